"""The pages of a folder: their controls, and which sections of `reporting` they draw."""

import datetime as dt
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from regimecl.api.run import Run
from regimecl.backtesting.results import shown_asset
from regimecl.dashboard.drawing import Slot
from regimecl.dashboard.results import Results
from regimecl.reporting.asset import asset_section
from regimecl.reporting.blocks import ReportSection
from regimecl.reporting.extras import VIEWS, extra_sections
from regimecl.reporting.forgetting import forgetting_section
from regimecl.reporting.memory import memory_section, remembering_methods
from regimecl.reporting.nights import nights_section, store_freshness
from regimecl.reporting.regimes import regime_names, regime_section, regimes_section
from regimecl.reporting.scores import long_loss, losses_of
from regimecl.reporting.today import backtest_freshness, today_section
from regimecl.reporting.validation import models_section, verdict_section
from regimecl.store.store import Store
from regimecl.wording import counted, loss_name

Option = TypeVar("Option")


def pages_of(results: Results) -> dict[str, Callable[[], None]]:
    """By title, those that this folder has something for."""
    views = {"Today": today, "Regimes": regimes, "Forgetting": forgetting, "Crisis memory": crisis_memory}
    pages: dict[str, Callable[[], None]] = {
        title: partial(view, results) for title, view in (views | {"Validation": validation}).items()
    }
    if results.store:
        del pages["Forgetting"]  # it takes a backtest to measure
        pages["Versions and nights"] = partial(versions_and_nights, results.store)
    elif not results.run.methods:  # a table of forecasts has no learner
        del pages["Forgetting"], pages["Crisis memory"]
    for view, prefix in VIEWS.items():
        if any(name.startswith(prefix) for name in results.extras):
            pages[view.title()] = partial(extra, results, view)
    return pages


def build_ahead(results: Results) -> None:
    """The slowest sections, with the choices that their pages begin with."""
    run = results.run
    loss, against = long_loss(run), run.reference or run.models[-1]
    results.section(regimes_section, shown_asset(run), loss, against)
    results.section(forgetting_section, (), False)
    results.section(verdict_section, "Validation")
    results.section(asset_section, run.champion, shown_asset(run), 1)
    results.section(models_section, loss, against)


def today(results: Results) -> None:
    run, slot, now = results.run, Slot(), dt.date.today()
    with slot.controls:
        asset, horizon = _asset(run), _horizon(run)
    freshness = store_freshness(results.store.status(), now) if results.store else backtest_freshness(run, now)
    slot.draw(today_section(run, freshness, asset, horizon))


def regimes(results: Results) -> None:
    run, slot = results.run, Slot()
    with slot.controls:
        asset, loss, against = _asset(run), _loss(run), _against(run)
        alone = len(run.assets) > 1 and st.toggle("Errors of this asset alone")
    slot.draw(results.section(_regimes_of_asset if alone else regimes_section, asset, loss, against))
    if (names := regime_names(run)) and run.supplied.has(run.champion, "vol", horizon=run.headline_horizon):
        slot = Slot(first=False)
        with slot.controls:
            crisis = next((number for number in names if run.regimes["state"][number] == "crisis"), None)
            regime = _choice("Regime", list(names), crisis, format_func=names.__getitem__, width=320)
            usual = list(dict.fromkeys([run.champion, against]))
            models = st.multiselect("Models", run.models, usual, width=400)
        slot.draw(results.section(regime_section, regime, asset, tuple(models or usual)))


def _regimes_of_asset(run: Run, asset: str, loss: str, against: str) -> ReportSection:
    return regimes_section(run.for_asset(asset), asset, loss, against)


def forgetting(results: Results) -> None:
    run, slot = results.run, Slot()
    methods, absolute = [], False
    if measured := list(run.retention["model"].unique()):
        with slot.controls:
            methods = st.multiselect("Methods", measured, placeholder="All", width=400)
            absolute = _choice("The matrix shows", ["Change since learnt", "Loss"], width=210) == "Loss"
    slot.draw(results.section(forgetting_section, tuple(methods), absolute))


def crisis_memory(results: Results) -> None:
    run, slot = results.run, Slot()
    with slot.controls:
        method = _choice("Method", methods) if (methods := remembering_methods(run)) else None
    slot.draw(results.section(memory_section, method))


def validation(results: Results) -> None:
    run = results.run
    Slot().draw(results.section(verdict_section, "Validation"))
    slot = Slot(first=False)
    with slot.controls:
        asset, model, horizon = _asset(run), _choice("Model", run.models, run.champion), _horizon(run)
    slot.draw(results.section(asset_section, model, asset, horizon))
    slot = Slot(first=False)
    with slot.controls:
        loss, against = _loss(run), _against(run)
    slot.draw(results.section(models_section, loss, against))


def versions_and_nights(store: Store) -> None:
    Slot().draw(nights_section(store))


def extra(results: Results, view: str) -> None:
    for number, section in enumerate(extra_sections(view, results.extras)):
        Slot(first=number == 0).draw(section)


def _asset(run: Run) -> str:
    return _choice("Asset", run.assets, run.lead)


def _horizon(run: Run) -> int:
    return _choice("Horizon", run.horizons, format_func=lambda horizon: counted(horizon, "day"), width=130)


def _loss(run: Run) -> str:
    return _choice("Loss", losses_of(run) or [long_loss(run)], long_loss(run), format_func=loss_name)


def _against(run: Run) -> str:
    return _choice("Against", list(dict.fromkeys([*run.challengers, *run.models])), run.reference or run.models[-1])


def _choice(
    label: str,
    options: Sequence[Option],
    default: Option | None = None,
    format_func: Callable[[Any], str] = str,
    width: int = 190,
) -> Option:
    """A select box whose choice holds from page to page."""
    index = options.index(default) if default in options else 0
    return st.selectbox(label, options, index, format_func, key=label, persist_state="session", width=width)
