"""The page that reads and checks uploaded prices, forecasts from them, and starts a backtest."""

import io
from collections.abc import Sequence

import pandas as pd
import streamlit as st

from regimecl.dashboard.choices import chosen
from regimecl.dashboard.drawing import Slot, problem
from regimecl.dashboard.jobs import Inputs, Job, Upload
from regimecl.dashboard.naming import named_copies
from regimecl.dashboard.options import LABELS, UNTIL, WARM_UP, reading_options, reworded, text_option
from regimecl.dashboard.workspace import Workspace
from regimecl.data.checks.findings import Reading
from regimecl.data.panel import MIN_RETURNS, Panel, default_lead
from regimecl.data.readers.sources import inspect_prices
from regimecl.errors import DataError, RegimeclError
from regimecl.settings import CHALLENGERS, Settings, load_settings
from regimecl.views.blocks import Block, ReportSection, notices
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


def upload(workspace: Workspace) -> None:
    slot, job = Slot(), workspace.backtests.latest
    files = st.file_uploader("Daily prices, as CSV, Excel or Parquet", accept_multiple_files=True)
    left, right = st.columns(2)
    implied = left.file_uploader("Implied volatilities, if you have them", accept_multiple_files=True)
    events = right.file_uploader("A calendar of events, with a column date")
    uploaded = [file.file_id for file in (*files, *implied, events) if file]
    if job and files and not job.running and st.session_state.get("started") != (job, uploaded):
        job = None  # it is of other files
    slot.draw(ReportSection(TITLE, _answer(job)))
    if files:
        try:
            settings, copies = _settings(workspace.settings), named_copies(files)
            key, forecast = (uploaded, [copy.name for copy in copies], settings), st.container()
            reading = _read(key, copies, settings)
            Slot(first=False).draw(reading_section(reading, reworded))
            if not (reading.failures or reading.refusals or reading.prices.empty):
                series = [Upload(file.name, file.getvalue()) for file in implied]
                inputs = Inputs(
                    reading.prices, settings, series, Upload(events.name, events.getvalue()) if events else None
                )
                with forecast:
                    _forecast(key, inputs)
                if wanted := _backtest_wanted(workspace, reading.prices, settings):
                    started = workspace.backtests.start(copies[0].name, inputs._replace(settings=wanted))
                    st.session_state["started"] = started, uploaded
                    st.rerun()
        except RegimeclError as error:
            problem("That cannot be done.", reworded(error))
    if job and job.running:
        _progress(job)
    elif job and job.report["error"]:
        problem("The backtest stopped, and wrote nothing.", reworded(job.report["error"]))
    elif job and st.button("Open the run", type="primary"):
        chosen()["folder"], st.session_state[OPENING] = [str(job.out)], True
        st.rerun()


def _answer(job: Job | None) -> str:
    if job is None:
        return "Upload prices to see how they are read and what is forecast from them. Then backtest that, if you wish."
    state = "is running" if job.running else "has stopped" if job.report["error"] else "is ready"
    return f"The backtest {job.out} {state}."


@st.fragment(run_every=1)
def _progress(job: Job) -> None:
    if not job.running:
        st.rerun()
    if job.out:
        st.text(f"{job.report['stage']}: {job.report['fraction']:.0%}")
        st.progress(min(job.report["fraction"], 1.0))
        st.button("Cancel", on_click=job.cancel)


def _settings(given: Settings) -> Settings:
    data = reading_options(list(LABELS)[:_USUAL_OPTIONS], TITLE)
    with st.expander("More reading options"):
        data |= reading_options(list(LABELS)[_USUAL_OPTIONS:], TITLE)
        return load_settings(given, data=data, until=text_option(UNTIL, TITLE, "The last day"))


def _read(key: object, copies: Sequence[io.BytesIO], settings: Settings) -> Reading:
    """Read again only when the files, their names or the options have changed."""
    if st.session_state.get("reading", (None,))[0] != key:
        st.session_state["reading"] = key, inspect_prices(*copies, config=settings)
    return st.session_state["reading"][1]


def _forecast(key: object, inputs: Inputs) -> None:
    """It starts by itself, and again whenever the files or the options change."""
    before, job = st.session_state.get("forecast", (None, None))
    if before != key:
        if job:
            job.cancel()
        st.session_state["forecast"] = key, (job := Job(inputs))
    slot, title = Slot(first=False), "The forecast"
    if job.running:
        slot.draw(ReportSection(title, "It is being made, and will appear here."))
        _progress(job)
    elif error := job.report["error"]:
        slot.draw(ReportSection(title, f"There is none: {reworded(error)}."))
    else:
        rows = pd.DataFrame(job.report["rows"]).astype({"date": "datetime64[us]"})
        answer = f"The regime is {rows['regime'][0]}. No backtest has yet tested these figures on your prices."
        blocks: list[Block] = [*forecast_tables(rows), notices(map(reworded, job.report["notices"]))]
        slot.draw(ReportSection(title, answer, blocks, explained("VaR", "ES", "regime")))


def _backtest_wanted(workspace: Workspace, prices: pd.DataFrame, settings: Settings) -> Settings | None:
    """Its settings, once the button is pressed."""
    assets, running = list(prices["asset"].unique()), workspace.backtests.latest
    usual = dict.fromkeys([*settings.methods, *(() if "methods" in settings.model_fields_set else _YARDSTICKS)])
    slot, offered = Slot(first=False), list(dict.fromkeys([*usual, *_YARDSTICKS, *_METHODS, *settings.variants]))
    with slot.controls:
        methods = st.multiselect("Methods", offered, list(usual), width=420)
        challengers = st.multiselect("Challengers", CHALLENGERS, settings.challengers, width=440)
        first = assets.index(settings.lead if settings.lead in assets else default_lead(prices))
        lead = st.selectbox("Read regimes from", assets, first, width=170)
        years = st.number_input(WARM_UP, 0.0, None, float(settings.warmup_years), 0.5, "%g", width=130)
        begins = (
            f"The first {years:g} years are the warm-up" if years else f"Forecasts begin after {MIN_RETURNS} returns"
        )
        answer, refused = f"{begins}, and the first method is the champion.", not methods
        try:
            Panel.of(prices).warmup_end(lead, years)
        except DataError as error:
            answer, refused = f"It cannot start yet, as there is {reworded(error)}.", True
        pressed = st.button("Start the backtest", type="primary", disabled=refused or bool(running and running.running))
    slot.draw(ReportSection("Backtest it", answer, terms=models_explained([*offered, *CHALLENGERS], settings)))
    named = {"methods": methods, "challengers": challengers, "lead": lead, "warmup_years": years}
    return load_settings(settings, **named) if pressed else None
