"""The page that reads and checks an uploaded price file, and starts a backtest of it."""

import io
from typing import Any, get_args

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from regimecl.dashboard.drawing import Slot, problem
from regimecl.dashboard.jobs import BacktestProcess
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import RegimeclError
from regimecl.market.findings import Reading
from regimecl.market.panel import MIN_RETURNS, default_lead
from regimecl.readers.sources import inspect_prices
from regimecl.reporting.blocks import ReportSection
from regimecl.reporting.reading import reading_section
from regimecl.settings import CHALLENGERS, Settings, load_settings
from regimecl.settings.data import Repair

OPEN_NEXT = "folder to open"
"""The key in the session's state by which this page asks the app to show a run."""

_METHODS = ("ewc", "si", "vcl", "agem", "replay", "finetune", "joint", "frozen", "base")
_RARER_OPTIONS = {
    "since": "Since",
    "capital": "Capital of the P&L",
    "timezone": "Time zone",
    "encoding": "Encoding",
    "sheet": "Sheet",
}
"""The other settings of `[data]` that a refusal may advise, with their labels."""


def upload(workspace: Workspace) -> None:
    job = workspace.backtests.latest
    Slot().draw(ReportSection("New backtest", _answer(job)))
    if files := st.file_uploader("Daily prices, as CSV, Excel or Parquet", accept_multiple_files=True):
        try:
            settings = load_settings(workspace.settings, data=_reading_options())
            reading = _read(files, settings)
            Slot(first=False).draw(reading_section(reading))
            if not (reading.failures or reading.refusals or reading.prices.empty):
                _start(workspace, files[0].name, reading, settings)
        except RegimeclError as error:
            problem("That cannot be done.", error)
    if job and job.running:
        _progress(job)
    elif job and job.error:
        problem("The backtest stopped, and wrote nothing.", job.error)
    elif job and st.button("Open the run", type="primary"):
        st.session_state[OPEN_NEXT] = str(job.out)
        st.rerun()


def _answer(job: BacktestProcess | None) -> str:
    if job is None:
        return "Upload a price file to see how it is read and checked, then backtest it in a process of its own."
    state = "is running" if job.running else "has stopped" if job.error else "is ready"
    return f"The backtest {job.out} {state}."


@st.fragment(run_every=1)
def _progress(job: BacktestProcess) -> None:
    if not job.running:
        st.rerun()
    st.text(f"{job.stage}: {job.fraction:.0%}")
    st.progress(min(job.fraction, 1.0))
    st.button("Cancel", on_click=job.cancel)


def _reading_options() -> dict[str, Any]:
    """Those left alone are None, so that the settings file decides."""
    with st.container(horizontal=True):
        unset: dict[str, Any] = {"index": None, "placeholder": "Automatic", "width": 150}
        options = {
            "values": st.selectbox("The file holds", ["prices", "returns", "percent", "log", "pnl"], **unset),
            "date_order": st.selectbox("Date order", ["dmy", "mdy", "ymd"], **unset),
            "decimal": st.selectbox("Decimal mark", [".", ","], format_func="1{}5".format, **unset),
            "columns": st.text_input("Column of closes", placeholder="Automatic", width=150) or None,
            "repair": st.multiselect("Repairs", get_args(Repair), placeholder="None", width=260) or None,
        }
    with st.expander("More reading options"), st.container(horizontal=True):
        return options | {key: st.text_input(label, width=150) or None for key, label in _RARER_OPTIONS.items()}


def _read(files: list[UploadedFile], settings: Settings) -> Reading:
    """Read again only when the files or the options have changed."""
    key = [file.file_id for file in files], settings.data
    if st.session_state.get("reading", (None,))[0] != key:
        st.session_state["reading"] = key, inspect_prices(*map(_copy, files), config=settings)
    return st.session_state["reading"][1]


def _copy(file: UploadedFile) -> io.BytesIO:
    copy = io.BytesIO(file.getvalue())
    copy.name = file.name
    return copy


def _start(workspace: Workspace, name: str, reading: Reading, settings: Settings) -> None:
    assets, running = list(reading.prices["asset"].unique()), workspace.backtests.latest
    warm_up = f"The first {settings.warmup_years:g} years are the warm-up"
    begins = warm_up if settings.warmup_years else f"Forecasts begin after {MIN_RETURNS} returns"
    slot = Slot(first=False)
    slot.draw(ReportSection("Backtest it", f"{begins}, and the first method is the champion."))
    with slot.controls:
        offered = list(dict.fromkeys([*settings.methods, *_METHODS, *settings.variants]))
        methods = st.multiselect("Methods", offered, settings.methods, width=300)
        challengers = st.multiselect("Challengers", CHALLENGERS, settings.challengers, width=440)
        first = assets.index(settings.lead if settings.lead in assets else default_lead(reading.prices))
        lead = st.selectbox("Read regimes from", assets, first, width=170)
        if st.button("Start the backtest", type="primary", disabled=not methods or bool(running and running.running)):
            chosen = load_settings(settings, methods=methods, challengers=challengers, lead=lead)
            workspace.backtests.start(name, reading.prices, chosen)
            st.rerun()
