"""Any result as sections, a figure, a notebook's view or a report. `regimecl.display` calls these by name."""

import datetime as dt
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from regimecl.errors import RegimeclError
from regimecl.evaluation.backtesting.run import Run
from regimecl.io.atomic import PathLike
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.store.store import Store
from regimecl.version import __version__
from regimecl.views.added import federation
from regimecl.views.added.pages import added_pages
from regimecl.views.blocks import ReportSection
from regimecl.views.book.risk import book_sections
from regimecl.views.forecast import outlook_chart
from regimecl.views.html.notebook import figure_named, snippet
from regimecl.views.html.page import write_page
from regimecl.views.ledger import ledger_run
from regimecl.views.report import charted_sections, write_run_report
from regimecl.views.today.freshness import job_status, store_freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.today.nights import nights_section
from regimecl.views.today.overview import today_section
from regimecl.views.validation.verdict import verdict_section
from regimecl.wording import day

if TYPE_CHECKING:  # it imports torch, which no view may
    from regimecl.model.forecasting.outlook import Outlook


def sections_of(result: Any) -> Iterator[ReportSection]:
    """What a notebook shows of a result. Each section is built when it is reached."""
    match result:
        case Run():
            yield verdict_section(result)
            yield from federation.sections(result.extras)[:1]
        case Store():
            if result.status()["as_of"]:
                last = LastDay.of_store(result, ledger_run(result))
                yield today_section(last, store_freshness(job_status(result), dt.date.today()))
            yield nights_section(result)
        case BookFigures():
            yield from book_sections(result)
        case _:
            for build in added_pages(result.extras()).values():
                yield from build()


def plot(result: Any, chart: str | None) -> go.Figure:
    return figure_named(chart, sections_of(result))


def plot_forecasts(
    source: Run | Store, chart: str | None, model: str | None, asset: str | None, horizon: int
) -> go.Figure:
    if isinstance(source, Store) and chart == "nights":
        return figure_named(chart, [nights_section(source)])
    run = ledger_run(source) if isinstance(source, Store) else source
    return figure_named(chart, charted_sections(run, run._model(model), run._asset(asset), horizon))


def plot_outlook(outlook: "Outlook", asset: str) -> go.Figure:
    return figure_named(None, [ReportSection("", "", [outlook_chart(outlook, asset)])])


def html(result: Any) -> str:
    try:
        return snippet(repr(result), sections_of(result))
    except RegimeclError as error:  # such as a store that has yet to be made
        return snippet(repr(result), [ReportSection("", str(error))])


def write_report(result: Any, path: PathLike) -> None:
    """Of a run, a book or a sweep."""
    match result:
        case Run():
            write_run_report(result, path)
        case BookFigures():
            subtitle = f"By {result.model}, with regimecl {__version__}"
            write_page(f"The book on {day(result.as_of)}", sections_of(result), path, subtitle)
        case _:
            write_page(f"Tuning of {result.candidates['method'].iloc[0]}", sections_of(result), path)
