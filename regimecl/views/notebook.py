"""Sections for a notebook: their words and main tables as HTML, and their figures one at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from regimecl.errors import SettingsError, suggestion
from regimecl.views.blocks import Headlines, Notes, ReportSection
from regimecl.views.charts.chart import Chart, plain
from regimecl.views.html import BLOCKS, TEMPLATES
from regimecl.wording import file_name

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

MOST_TABLES = 2
MOST_ROWS = 30
_TITLE_HEIGHT = 36


def snippet(title: str, sections: Iterable[ReportSection]) -> str:
    """It needs no script, so it also shows where a notebook is only rendered."""
    parts = []
    for section in sections:
        parts.append(BLOCKS.answer(section.answer))
        parts += [BLOCKS.plain(block) for block in section.blocks if block and isinstance(block, Headlines | Notes)]
        for table in (replace(table, most_rows=MOST_ROWS) for table in section.tables[:MOST_TABLES]):
            parts += [BLOCKS.caption(table), BLOCKS.table(table)]
    return TEMPLATES.get_template("notebook.html").render(title=title, parts=parts)


def figure_named(name: str | None, sections: Iterable[ReportSection]) -> "Figure":
    """No name means the first. Later sections are not built."""
    names = []
    for chart in (block for section in sections for block in section.blocks if isinstance(block, Chart)):
        names.append(chart.name or file_name(chart.title))
        if name in (None, names[-1]):
            return titled(chart)
    raise SettingsError(f"this result has no chart {name!r}; {suggestion(str(name), dict.fromkeys(names))}")


def titled(chart: Chart) -> "Figure":
    """With the title that a page would set above it."""
    chart.height += _TITLE_HEIGHT
    chart.layout["margin_t"] += _TITLE_HEIGHT
    title = {"text": plain(chart.heading), "x": 0, "y": 1, "yanchor": "top", "pad": {"t": 8}}
    return chart.set_layout(title=title).figure
