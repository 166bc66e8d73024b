"""The pages of a folder: their controls, and the sections of `views` that they draw."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from regimecl.dashboard.book import book
from regimecl.dashboard.choices import asset_of, horizon_of, model_of, models_of, one_of, switch
from regimecl.dashboard.drawing import Slot
from regimecl.dashboard.options import with_notes_reworded
from regimecl.dashboard.results import Results
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.added.pages import added_pages
from regimecl.views.blocks import ReportSection
from regimecl.views.book.today import book_today
from regimecl.views.learning.forgetting import forgetting_section
from regimecl.views.learning.gains import learning_section
from regimecl.views.learning.memory import memory_section, remembering_methods
from regimecl.views.learning.regimes import errors_section, history_section, regime_names
from regimecl.views.learning.serving import serving_section
from regimecl.views.learning.similar import similar_section
from regimecl.views.today.asset import asset_risk_section
from regimecl.views.today.nights import nights_section
from regimecl.views.today.overview import today_section
from regimecl.views.validation.asset import asset_section
from regimecl.views.validation.scores import long_loss, losses_of
from regimecl.views.validation.verdict import models_section, verdict_section
from regimecl.wording import loss_name

_ALL = -1
_TESTING = "The whole ledger is being tested with the last night, and the results will appear here."


def pages_of(results: Results) -> dict[str, Callable[[], None]]:
    """By title, those that this folder has something for."""
    pages: dict[str, Callable[[], None]] = {title: partial(view, results) for title, view in PAGES.items()}
    if results.store:
        return pages
    run, lacking = results.run, {"Versions and nights"}
    lacking |= set() if run.methods else {"Forgetting", "Crisis memory"}  # a table of forecasts has no learner
    lacking |= set() if run.supplied.has(run.champion, "vol") else {"Book"}
    pages |= {title: partial(_added, build) for title, build in added_pages(run.extras).items()}
    return {title: page for title, page in pages.items() if title not in lacking}


def build_ahead(results: Results) -> None:
    """What is slow to make, with the choices that the pages begin with, and the morning's first page first."""
    run = results.run
    today_section(results.last, results.freshness())
    results.is_tested()  # a large store's tests run meanwhile
    asset, compared = run.shown_asset, (long_loss(run), _usual_rival(run))
    results.section(history_section, asset, (), None)
    results.section(similar_section)
    if run.methods:
        results.section(learning_section, "Forgetting", ())
        results.section(forgetting_section, (), False)
        results.section(memory_section, next(iter(remembering_methods(run)), None), asset)
    results.is_tested(patience=None)
    results.verdict = results.section(verdict_section, "Validation")
    results.section(asset_section, run.champion, asset, 1)
    results.section(models_section, *compared)
    results.section(errors_section, *compared)


def today(results: Results) -> None:
    last, slot, freshness = results.last, Slot(), results.freshness()
    with slot.controls:
        asset, horizon = asset_of(last.run), horizon_of(last.run)
    of_book = [book_today(book, freshness, last.as_of, results.book_before) for book in filter(None, [results.book()])]
    slot.draw(today_section(last, freshness, asset, horizon, *of_book))


def asset_risk(results: Results) -> None:
    run, slot = results.run, Slot()
    with slot.controls:
        asset, model, horizon = asset_of(run), model_of(run), horizon_of(run)
    slot.draw(asset_risk_section(results.last, results.freshness(), model, asset, horizon))


def regimes(results: Results) -> None:
    run, learns = results.run, bool(results.run.methods) and not results.store
    if learns:
        Slot().draw(replace(results.section(learning_section, "Forgetting", ()), title="Regimes"))
    slot, names = Slot(first=not learns), {_ALL: "All", **regime_names(run)[::-1]}
    with slot.controls:
        asset, regime = asset_of(run), one_of("Regime", list(names), format_func=names.__getitem__, width=320)
        models = models_of(run, run.models, "Models", "The champion")
    history = results.section(history_section, asset, models, None if regime == _ALL else regime)
    slot.draw(history if learns else replace(history, title="Regimes"))
    slot = Slot(first=False)
    with slot.controls:
        loss, against = _loss(run), _against(run)
        alone = len(run.assets) > 1 and switch("Errors of this asset alone")
    if alone:
        slot.draw(errors_section(run.for_asset(asset), loss, against))
    elif results.is_tested():
        slot.draw(results.section(errors_section, loss, against))
    else:
        slot.draw(ReportSection("Errors by regime", _TESTING))
        _await_tests(results)


def days_like_today(results: Results) -> None:
    Slot().draw(results.section(similar_section))


def forgetting(results: Results) -> None:
    run, slot = results.run, Slot()
    with slot.controls:
        methods = models_of(run, run.methods, "Methods", "Protected and unprotected") if len(run.methods) > 1 else ()
    slot.draw(results.section(learning_section, "Forgetting", methods))
    if results.store:
        Slot(first=False).draw(serving_section(results.store))
    slot = Slot(first=False)
    with slot.controls:
        absolute = one_of("The matrix shows", ["Change since learnt", "Loss"], width=210) == "Loss"
    slot.draw(results.section(forgetting_section, methods, absolute))


def crisis_memory(results: Results) -> None:
    run, slot = results.run, Slot()
    with slot.controls:
        method = model_of(run, methods, "Method") if (methods := remembering_methods(run)) else None
        asset = asset_of(run) if method else run.shown_asset
    slot.draw(results.section(memory_section, method, asset))


def validation(results: Results) -> None:
    run, tested = results.run, results.is_tested()
    verdict = ReportSection("Validation", _TESTING)
    if tested:
        verdict = results.verdict = results.section(verdict_section, "Validation")
    elif earlier := results.verdict:
        verdict = replace(earlier, answer=f"{_TESTING} Before that night: {earlier.answer}")
    Slot().draw(with_notes_reworded(verdict) if results.uploaded else verdict)
    slot = Slot(first=False)
    with slot.controls:
        asset, model, horizon = asset_of(run), model_of(run), horizon_of(run)
    if not tested:
        slot.draw(asset_section(run.for_asset(asset), model, asset, horizon))
        _await_tests(results)
        return
    slot.draw(results.section(asset_section, model, asset, horizon))
    slot = Slot(first=False)
    with slot.controls:
        loss, against = _loss(run), _against(run)
    slot.draw(results.section(models_section, loss, against))


def versions_and_nights(results: Results) -> None:
    assert results.store
    Slot().draw(nights_section(results.store))


PAGES: dict[str, Callable[[Results], None]] = {
    "Today": today,
    "Asset": asset_risk,
    "Book": book,
    "Days like today": days_like_today,
    "Regimes": regimes,
    "Forgetting": forgetting,
    "Crisis memory": crisis_memory,
    "Validation": validation,
    "Versions and nights": versions_and_nights,
}


def _added(build: Callable[[], list[ReportSection]]) -> None:
    for number, section in enumerate(build()):
        Slot(first=number == 0).draw(section)


@st.fragment(run_every=2)
def _await_tests(results: Results) -> None:
    if results.is_tested():
        st.rerun()


def _loss(run: Run) -> str:
    return one_of("Loss", losses_of(run) or [long_loss(run)], long_loss(run), format_func=loss_name)


def _against(run: Run) -> str:
    return model_of(run, list(dict.fromkeys([*run.challengers, *run.models])), "Against", _usual_rival(run))


def _usual_rival(run: Run) -> str:
    return run.reference or run.models[-1]
