"""The pages of a folder: their controls, and which sections of `reporting` they draw."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from regimecl.dashboard.book import book
from regimecl.dashboard.choices import one_of, some_of, switch
from regimecl.dashboard.controls import asset_among, horizon_among, model_among
from regimecl.dashboard.drawing import Slot
from regimecl.dashboard.options import with_notes_reworded
from regimecl.dashboard.results import Results
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.added.pages import added_pages
from regimecl.views.blocks import ReportSection
from regimecl.views.book.today import with_book
from regimecl.views.learning.forgetting import forgetting_section, matrix_section
from regimecl.views.learning.memory import memory_section, remembering_methods
from regimecl.views.learning.regimes import regime_names, regime_section, regimes_section
from regimecl.views.learning.serving import serving_section
from regimecl.views.today.asset import asset_risk_section
from regimecl.views.today.nights import nights_section
from regimecl.views.today.overview import today_section
from regimecl.views.validation.asset import asset_section
from regimecl.views.validation.scores import long_loss, losses_of
from regimecl.views.validation.verdict import models_section, verdict_section
from regimecl.wording import listed, loss_name


def pages_of(results: Results) -> dict[str, Callable[[], None]]:
    """By title, those that this folder has something for."""
    lacking, added = set[str](), {}
    if not results.store:
        run = results.run
        added = {title: partial(_added, build) for title, build in added_pages(run.extras).items()}
        lacking |= {"Versions and nights"}
        lacking |= set() if run.methods else {"Forgetting", "Crisis memory"}  # a table of forecasts has no learner
        lacking |= set() if run.supplied.has(run.champion, "vol") else {"Book"}
    return {title: partial(view, results) for title, view in PAGES.items() if title not in lacking} | added


def build_ahead(results: Results) -> None:
    """What is slow to make, with the choices that the pages begin with, and the morning's first page first."""
    today_section(results.last, results.freshness())
    run = results.run
    asset, loss, against = run.shown_asset, long_loss(run), _usual_rival(run)
    results.section(regimes_section, asset, loss, against)
    if (regime := _usual_regime(run)) is not None:
        results.section(regime_section, regime, asset, _usual_models(run, against))
    if not results.store:
        results.section(forgetting_section, (), False)
    results.section(memory_section, next(iter(remembering_methods(run)), None), asset)
    results.section(verdict_section, "Validation")
    results.section(asset_section, run.champion, asset, 1)
    results.section(models_section, loss, against)


def today(results: Results) -> None:
    last, slot, freshness = results.last, Slot(), results.freshness()
    with slot.controls:
        asset, horizon = asset_among(last.assets, last.lead), horizon_among(last.horizons)
    section = today_section(last, freshness, asset, horizon)
    if published := results.book():
        section = with_book(section, published, last.checks, freshness, results.book_before)
    slot.draw(section)


def asset_risk(results: Results) -> None:
    last, slot = results.last, Slot()
    with slot.controls:
        asset, model = asset_among(last.assets, last.lead), model_among(last.models, last.champion)
        horizon = horizon_among(last.horizons)
    slot.draw(asset_risk_section(last, results.freshness(), model, asset, horizon))


def regimes(results: Results) -> None:
    run, slot = _tested(results), Slot()
    with slot.controls:
        asset, loss, against = asset_among(run.assets, run.lead), _loss(run), _against(run)
        alone = len(run.assets) > 1 and switch("Errors of this asset alone")
    slot.draw(results.section(_regimes_of_asset if alone else regimes_section, asset, loss, against))
    if (first := _usual_regime(run)) is not None:
        slot, names, usual = Slot(first=False), regime_names(run), _usual_models(run, against)
        with slot.controls:
            regime = one_of("Regime", list(names), first, format_func=names.__getitem__, width=320)
            models = some_of("Models", run.models, listed(usual))
        slot.draw(results.section(regime_section, regime, asset, tuple(models) or usual))


def _regimes_of_asset(run: Run, asset: str, loss: str, against: str) -> ReportSection:
    return regimes_section(run.for_asset(asset), asset, loss, against)


def forgetting(results: Results) -> None:
    if results.store:
        Slot().draw(serving_section(results.store))
    measured = list(results.run.retention["model"].unique())
    slot = Slot(first=not results.store)
    with slot.controls:
        methods = some_of("Methods", measured, "All") if len(measured) > 1 else []
        absolute = bool(measured) and one_of("The matrix shows", ["Change since learnt", "Loss"], width=210) == "Loss"
    if not results.store:
        slot.draw(results.section(forgetting_section, tuple(methods), absolute))
    elif measured:
        slot.draw(results.section(matrix_section, absolute))


def crisis_memory(results: Results) -> None:
    run, slot = results.run, Slot()
    with slot.controls:
        method = one_of("Method", methods) if (methods := remembering_methods(run)) else None
        asset = asset_among(run.assets, run.lead) if method else run.shown_asset
    slot.draw(results.section(memory_section, method, asset))


def validation(results: Results) -> None:
    run = _tested(results)
    Slot().draw(with_notes_reworded(results.section(verdict_section, "Validation")))
    slot = Slot(first=False)
    with slot.controls:
        asset, model = asset_among(run.assets, run.lead), model_among(run.models, run.champion)
        horizon = horizon_among(run.horizons)
    slot.draw(results.section(asset_section, model, asset, horizon))
    slot = Slot(first=False)
    with slot.controls:
        loss, against = _loss(run), _against(run)
    slot.draw(results.section(models_section, loss, against))


def versions_and_nights(results: Results) -> None:
    assert results.store
    Slot().draw(nights_section(results.store))


def _added(build: Callable[[], list[ReportSection]]) -> None:
    for number, section in enumerate(build()):
        Slot(first=number == 0).draw(with_notes_reworded(section))


PAGES: dict[str, Callable[[Results], None]] = {
    "Today": today,
    "Asset": asset_risk,
    "Book": book,
    "Regimes": regimes,
    "Forgetting": forgetting,
    "Crisis memory": crisis_memory,
    "Validation": validation,
    "Versions and nights": versions_and_nights,
}


def _tested(results: Results) -> Run:
    """A run brings its tests. A store's are made once after each night."""
    if results.store:
        with st.spinner("Testing the whole ledger, once for this night"):
            results.run.summary()
    return results.run


def _loss(run: Run) -> str:
    return one_of("Loss", losses_of(run) or [long_loss(run)], long_loss(run), format_func=loss_name)


def _against(run: Run) -> str:
    return one_of("Against", list(dict.fromkeys([*run.challengers, *run.models])), _usual_rival(run))


def _usual_rival(run: Run) -> str:
    return run.reference or run.models[-1]


def _usual_models(run: Run, against: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([run.champion, against]))


def _usual_regime(run: Run) -> int | None:
    """The latest crisis, or else the latest regime. None if no forecast can be drawn against its outcome."""
    drawn = regime_names(run) if run.supplied.has(run.champion, "vol", horizon=run.headline_horizon) else {}
    return min(drawn, key=lambda number: run.regimes["state"][number] != "crisis", default=None)
