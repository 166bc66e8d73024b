"""The page that reads and checks an uploaded price file, and starts a backtest of it."""

import io
from collections.abc import Sequence

import streamlit as st

from regimecl.dashboard.choices import chosen
from regimecl.dashboard.drawing import Slot, problem
from regimecl.dashboard.jobs import BacktestProcess
from regimecl.dashboard.naming import named_copies
from regimecl.dashboard.options import LABELS, UNTIL, WARM_UP, reading_options, reworded, text_option
from regimecl.dashboard.workspace import Workspace
from regimecl.data.checks.findings import Reading
from regimecl.data.panel import MIN_RETURNS, default_lead
from regimecl.data.readers.sources import inspect_prices
from regimecl.errors import RegimeclError
from regimecl.settings import CHALLENGERS, Settings, load_settings
from regimecl.views.blocks import ReportSection
from regimecl.views.glossary import models_explained
from regimecl.views.reading import reading_section

TITLE = "New backtest"
OPENING = "opening a run"
"""The key in the session's state by which this page asks the app to show the first page of the chosen folder."""

_METHODS = ("ewc", "si", "vcl", "agem", "replay", "finetune", "joint", "frozen", "base")
_USUAL_OPTIONS = 6


def upload(workspace: Workspace) -> None:
    slot, job = Slot(), workspace.backtests.latest
    files = st.file_uploader("Daily prices, as CSV, Excel or Parquet", accept_multiple_files=True)
    uploaded = [file.file_id for file in files]
    if job and files and not job.running and st.session_state.get("started") != (job, uploaded):
        job = None  # it is of other files
    slot.draw(ReportSection(TITLE, _answer(job)))
    if files:
        try:
            settings, copies = _settings(workspace.settings), named_copies(files)
            reading = _read(uploaded, copies, settings)
            Slot(first=False).draw(reading_section(reading, reworded))
            sound = not (reading.failures or reading.refusals or reading.prices.empty)
            if sound and (wanted := _backtest_wanted(workspace, reading, settings)):
                st.session_state["started"] = (
                    workspace.backtests.start(copies[0].name, reading.prices, wanted),
                    uploaded,
                )
                st.rerun()
        except RegimeclError as error:
            problem("That cannot be done.", reworded(error))
    if job and job.running:
        _progress(job)
    elif job and job.error:
        problem("The backtest stopped, and wrote nothing.", reworded(job.error))
    elif job and st.button("Open the run", type="primary"):
        chosen()["folder"], st.session_state[OPENING] = [str(job.out)], True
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


def _settings(given: Settings) -> Settings:
    data = reading_options(list(LABELS)[:_USUAL_OPTIONS], TITLE)
    with st.expander("More reading options"):
        data |= reading_options(list(LABELS)[_USUAL_OPTIONS:], TITLE)
        return load_settings(given, data=data, until=text_option(UNTIL, TITLE, "The last day"))


def _read(uploaded: list[str], copies: Sequence[io.BytesIO], settings: Settings) -> Reading:
    """Read again only when the files, their names or the options have changed."""
    key = uploaded, [copy.name for copy in copies], settings.data, settings.until
    if st.session_state.get("reading", (None,))[0] != key:
        st.session_state["reading"] = key, inspect_prices(*copies, config=settings)
    return st.session_state["reading"][1]


def _backtest_wanted(workspace: Workspace, reading: Reading, settings: Settings) -> Settings | None:
    """Its settings, once the button is pressed."""
    assets, running = list(reading.prices["asset"].unique()), workspace.backtests.latest
    slot, offered = Slot(first=False), list(dict.fromkeys([*settings.methods, *_METHODS, *settings.variants]))
    with slot.controls:
        methods = st.multiselect("Methods", offered, settings.methods, width=300)
        challengers = st.multiselect("Challengers", CHALLENGERS, settings.challengers, width=440)
        first = assets.index(settings.lead if settings.lead in assets else default_lead(reading.prices))
        lead = st.selectbox("Read regimes from", assets, first, width=170)
        years = st.number_input(WARM_UP, 0.0, None, float(settings.warmup_years), 0.5, "%g", width=130)
        pressed = st.button(
            "Start the backtest", type="primary", disabled=not methods or bool(running and running.running)
        )
    begins = f"The first {years:g} years are the warm-up" if years else f"Forecasts begin after {MIN_RETURNS} returns"
    terms = models_explained([*offered, *CHALLENGERS], settings)
    slot.draw(ReportSection("Backtest it", f"{begins}, and the first method is the champion.", terms=terms))
    named = {"methods": methods, "challengers": challengers, "lead": lead, "warmup_years": years}
    return load_settings(settings, **named) if pressed else None
