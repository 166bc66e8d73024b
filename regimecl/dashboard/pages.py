"""The pages of a folder. Each yields its sections in turn, after making the choices that each depends on."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import streamlit as st

from regimecl.dashboard.book import book
from regimecl.dashboard.choices import Choices
from regimecl.dashboard.drawing import draw_sections
from regimecl.dashboard.options import with_notes_reworded
from regimecl.dashboard.results import Results
from regimecl.views.added.pages import added_pages, added_sections
from regimecl.views.blocks import ReportSection
from regimecl.views.learning.forgetting import forgetting_section
from regimecl.views.learning.gains import learning_section
from regimecl.views.learning.memory import memory_section, remembering_methods
from regimecl.views.learning.regimes import errors_section, history_section, regime_names
from regimecl.views.learning.similar import similar_section
from regimecl.views.store.nights import nights_section
from regimecl.views.store.versions import serving_section
from regimecl.views.today.asset import asset_risk_section
from regimecl.views.today.overview import today_section
from regimecl.views.validation.asset import asset_section
from regimecl.views.validation.verdict import models_section, verdict_section

Sections = Iterator[ReportSection]

_TESTING = "The whole ledger is being tested with the last night, and the results will appear here."


def today(results: Results, choose: Choices) -> Sections:
    freshness = results.freshness()
    book = results.kept(results.book_today, freshness)
    yield results.kept(today_section, results.last, freshness, choose.asset(), choose.horizon(), book)


def asset_risk(results: Results, choose: Choices) -> Sections:
    asset = choose.asset()
    model = choose.model()
    yield results.kept(asset_risk_section, results.last, results.freshness(), model, asset, choose.horizon())


def days_like_today(results: Results, _: Choices) -> Sections:
    yield results.section(similar_section)


def regimes(results: Results, choose: Choices) -> Sections:
    run = results.run
    names = {"all": "All", **regime_names(run)[::-1]}
    if learns := run.methods and not results.store:
        yield results.section(learning_section, "Regimes", ())
    asset = choose.asset()
    regime = choose.one("Regime", list(names), text=names.get, width=320)
    history = results.section(history_section, asset, choose.model(), None if regime == "all" else regime)
    yield history if learns else replace(history, title="Regimes")

    comparison = choose.comparison()
    if len(run.assets) > 1 and choose.switch("Errors of this asset alone"):
        yield errors_section(run.for_asset(asset), *comparison)
    elif _is_tested(results, choose):
        yield results.section(errors_section, *comparison)
    else:
        yield ReportSection("Errors by regime", _TESTING)


def forgetting(results: Results, choose: Choices) -> Sections:
    chosen = choose.methods()
    if results.store:
        yield results.kept(serving_section, results.store)
    yield results.section(learning_section, "Named crises" if results.store else "Forgetting", chosen)
    yield results.section(forgetting_section, chosen)


def crisis_memory(results: Results, choose: Choices) -> Sections:
    methods = remembering_methods(results.run)
    yield results.section(memory_section, *(choose.model("Method", methods), choose.asset()) if methods else ())


def validation(results: Results, choose: Choices) -> Sections:
    if tested := _is_tested(results, choose):
        results.verdict = results.section(verdict_section, "Validation")
        yield with_notes_reworded(results.verdict) if results.uploaded else results.verdict
    elif earlier := results.verdict:
        yield replace(earlier, answer=f"{_TESTING} Before that night: {earlier.answer}")
    else:
        yield ReportSection("Validation", _TESTING)
    asset = choose.asset()
    model = choose.model()
    run = results.run if tested else results.kept(results.run.for_asset, asset)
    yield results.kept(asset_section, run, model, asset, choose.horizon())
    if tested:
        yield results.section(models_section, *choose.comparison())


def versions_and_nights(results: Results, _: Choices) -> Sections:
    if results.store:
        yield nights_section(results.store)


PAGES: dict[str, Callable[[Results, Choices], Sections] | None] = {
    "Today": today,
    "Asset": asset_risk,
    "Book": None,
    "Days like today": days_like_today,
    "Regimes": regimes,
    "Forgetting": forgetting,
    "Crisis memory": crisis_memory,
    "Validation": validation,
    "Versions and nights": versions_and_nights,
}
"""Book has a form among its figures, and so draws itself."""


def titles_of(results: Results) -> list[str]:
    """Of the pages that a folder has something for."""
    if results.store:
        return list(PAGES)
    run = results.run
    needs = {"Book": run.supplied.has(run.champion, "vol"), "Forgetting": run.methods, "Crisis memory": run.methods}
    return [title for title in list(PAGES)[:-1] if needs.get(title, True)] + added_pages(run.extras)


def draw_page(results: Results, title: str) -> None:
    if page := PAGES.get(title):
        draw_sections(page(results, Choices(results)))
    elif title in PAGES:
        book(results)
    else:
        draw_sections(added_sections(results.run.extras, title))


def _is_tested(results: Results, choose: Choices) -> bool:
    """If not, a page that is shown draws itself again once it is."""
    if not (tested := results.is_tested()) and choose.shown:
        _await_tests(results)
    return tested


@st.fragment(run_every=1)
def _await_tests(results: Results) -> None:
    if results.is_tested():
        st.rerun()
