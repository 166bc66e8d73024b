"""Any result as sections, a figure, a notebook's view or a report. `regimecl.display` hands its calls on to these.

The views of a store and of a book are imported where they are needed, as a backtest's report should not wait for them.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from regimecl.display import DisplayedForecasts
from regimecl.errors import RegimeclError
from regimecl.evaluation.backtesting.run import Run
from regimecl.io.atomic import PathLike
from regimecl.version import __version__
from regimecl.views.added.pages import added_sections
from regimecl.views.blocks import ReportSection
from regimecl.views.forecast import outlook_chart
from regimecl.views.html import write_page
from regimecl.views.notebook import figure_named, snippet, titled
from regimecl.views.report import charted_sections, write_run_report
from regimecl.views.validation.verdict import verdict_section
from regimecl.wording import day

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


def sections_of(result: Any) -> Iterator[ReportSection]:
    """What a notebook shows of a result. Each section is built when it is reached."""
    if isinstance(result, Run):
        yield verdict_section(result)
    elif isinstance(result, DisplayedForecasts):
        from regimecl.views.store.nights import store_sections

        yield from store_sections(result)
    else:
        from regimecl.views.book.risk import BookFigures, book_sections

        yield from book_sections(result) if isinstance(result, BookFigures) else added_sections(result.extras())


def plot(result: Any, chart: str | None) -> "Figure":
    return figure_named(chart, sections_of(result))


def plot_forecasts(source: Any, chart: str | None, model: str | None, asset: str | None, horizon: int) -> "Figure":
    """Of a run or a store."""
    if not isinstance(run := source, Run):
        from regimecl.views.ledger import ledger_run

        if chart == "nights":
            return plot(source, chart)
        run = ledger_run(source)
    return figure_named(chart, charted_sections(run, run._model(model), run._asset(asset), horizon))


def plot_outlook(outlook: Any, asset: str) -> "Figure":
    return titled(outlook_chart(outlook, asset))


def html(result: Any) -> str:
    try:
        return snippet(repr(result), sections_of(result))
    except RegimeclError as error:  # such as a store that has yet to be made
        return snippet(repr(result), [ReportSection("", str(error))])


def write_report(result: Any, path: PathLike) -> None:
    """Of a run, a sweep or a book."""
    if isinstance(result, Run):
        write_run_report(result, path)
    elif hasattr(result, "candidates"):
        write_page(f"Tuning of {result.candidates['method'].iloc[0]}", sections_of(result), path)
    else:
        subtitle = f"By {result.model}, with regimecl {__version__}"
        write_page(f"The book on {day(result.as_of)}", sections_of(result), path, subtitle)
