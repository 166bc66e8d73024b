"""The page that reads and checks uploaded prices, forecasts from them, and starts a backtest."""

from typing import Any

import streamlit as st

from regimecl.dashboard.choices import chosen, remembered
from regimecl.dashboard.drawing import Slot, problem
from regimecl.dashboard.jobs import Job
from regimecl.dashboard.naming import named_copies
from regimecl.dashboard.options import LABELS, UNTIL, WARM_UP, reading_options, reworded, text_option
from regimecl.dashboard.tasks import Inputs, Upload, forecast
from regimecl.dashboard.workspace import Workspace
from regimecl.data.panel import Panel
from regimecl.data.readers.sources import inspect_prices
from regimecl.errors import DataError, RegimeclError
from regimecl.settings import CHALLENGERS, Settings, load_settings
from regimecl.views.blocks import ReportSection, notices
from regimecl.views.forecast import forecast_tables
from regimecl.views.glossary import explained, models_explained
from regimecl.views.reading import reading_section

TITLE = "New backtest"
OPENING = "opening a run"
"""The key in the session's state by which this page asks the app to show the first page of the chosen folder."""

_YARDSTICKS = ("finetune", "base")
"""Beside the champion, these show what protection kept and what learning added."""
_METHODS = ("ewc", "si", "vcl", "agem", "replay", "joint", "frozen")
_USUAL_OPTIONS = 6
_INVITATION = (
    "Upload prices to see how they are read and what is forecast from them. Then add implied volatilities and events, "
    "or backtest that, if you wish."
)


def upload(workspace: Workspace) -> None:
    slot = Slot()
    backtests = workspace.backtests
    answer = _INVITATION
    files = st.file_uploader("Daily prices, as CSV, Excel or Parquet", accept_multiple_files=True)
    if job := backtests.latest:
        if files and not job.is_alive() and st.session_state.get("started") != (job, files):
            job = None  # it is of other files
        else:
            state = "is running" if job.is_alive() else "has stopped" if job.report["error"] else "is ready"
            answer = f"The backtest {backtests.out} {state}."
    slot.draw(ReportSection(TITLE, answer))
    try:
        if files:
            _use(files, workspace)
    except RegimeclError as error:
        problem("That cannot be done.", reworded(error))
    if job and job.is_alive():
        _progress(job, shown=True)
    elif job and job.report["error"]:
        problem("The backtest stopped, and wrote nothing.", reworded(job.report["error"]))
    elif job and st.button("Open the run", type="primary"):
        chosen()["folder"] = [str(backtests.out)]
        st.session_state[OPENING] = True
        st.rerun()


def _use(files: list[Any], workspace: Workspace) -> None:
    left, right = st.columns(2)
    implied = left.file_uploader("Implied volatilities, if you have them", accept_multiple_files=True)
    events = right.file_uploader("A calendar of events, with a column date")
    data = reading_options(list(LABELS)[:_USUAL_OPTIONS], TITLE)
    with st.expander("More reading options"):
        data |= reading_options(list(LABELS)[_USUAL_OPTIONS:], TITLE)
        settings = load_settings(workspace.settings, data=data, until=text_option(UNTIL, TITLE, "The last day"))
    copies = named_copies(files)
    above = st.container()
    key = [file.file_id for file in files], [copy.name for copy in copies], settings
    reading = remembered("reading", key, lambda: inspect_prices(*copies, config=settings))
    Slot(2).draw(reading_section(reading, reworded))
    if reading.failures or reading.refusals or reading.prices.empty:
        return
    series = [[Upload(file.name, file.getvalue()) for file in kind if file] for kind in (implied, [events])]
    inputs = Inputs(reading.prices, settings, *series)
    with above:
        _forecast((key, series), inputs)
    if wanted := _backtest_wanted(inputs, workspace.backtests.busy):
        job = workspace.backtests.start(copies[0].name, inputs._replace(settings=wanted))
        st.session_state["started"] = job, files
        st.rerun()


@st.fragment(run_every=1)
def _progress(job: Job, shown: bool = False) -> None:
    if not job.is_alive():
        st.rerun()
    if shown:
        st.text(f"{job.report['stage']}: {job.report['fraction']:.0%}")
        st.progress(min(float(job.report["fraction"]), 1.0))
        st.button("Cancel", on_click=job.cancel)


def _forecast(key: object, inputs: Inputs) -> None:
    """It starts by itself, and again whenever the files or the options change."""
    _, before = st.session_state.get("forecast", (None, None))
    job = remembered("forecast", key, lambda: Job(forecast, inputs))
    section = ReportSection("The forecast", "")
    if before and before is not job:
        before.cancel()
    if job.is_alive():
        section.answer = "It is being made, and will appear here."
        _progress(job)
    elif error := job.report["error"]:
        section.answer = f"There is none: {reworded(error)}."
    else:
        rows, remarks = job.report["result"]
        section.answer = f"The regime is {rows['regime'][0]}. No backtest has yet tested these figures on your prices."
        section.blocks = *forecast_tables(rows), notices(map(reworded, remarks))
        section.terms = explained("VaR", "ES", "regime")
    Slot(2).draw(section)


def _backtest_wanted(inputs: Inputs, busy: bool) -> Settings | None:
    """Its settings, once the button is pressed."""
    panel = Panel.of(inputs.prices)
    settings = inputs.settings
    assets = panel.assets
    usual = dict.fromkeys(
        settings.methods if "methods" in settings.model_fields_set else settings.methods + _YARDSTICKS
    )
    slot = Slot(2)
    offered = list(usual | dict.fromkeys([*_YARDSTICKS, *_METHODS, *settings.variants]))
    with slot.controls:
        methods = st.multiselect("Methods", offered, list(usual), width=420)
        challengers = st.multiselect("Challengers", CHALLENGERS, settings.challengers, width=440)
        first = assets.index(settings.lead if settings.lead in assets else panel.lead(None))
        lead = st.selectbox("Read regimes from", assets, first, width=170)
        years = st.number_input(WARM_UP, 0.0, None, float(settings.warmup_years), 0.5, "%g", width=130)
        answer = "Forecasts begin after the warm-up, and the first method is the champion."
        try:
            panel.warmup_end(lead, years)
        except DataError as error:
            answer = f"It cannot start yet, as there is {reworded(error)}."
            busy = True
        pressed = st.button("Start the backtest", type="primary", disabled=busy or not methods)
    slot.draw(ReportSection("Backtest it", answer, terms=models_explained([*offered, *CHALLENGERS], settings)))
    if pressed:
        return load_settings(settings, methods=methods, challengers=challengers, lead=lead, warmup_years=years)
    return None
