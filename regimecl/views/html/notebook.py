"""Sections for a notebook: their words and main tables as HTML, and their figures one at a time."""

from collections.abc import Iterable
from dataclasses import replace

import plotly.graph_objects as go

from regimecl.errors import SettingsError, suggestion
from regimecl.views.blocks import Chart, Headlines, Notes, ReportSection
from regimecl.views.charts.theme import plain
from regimecl.views.html.markup import BLOCKS, TEMPLATES
from regimecl.wording import file_name

MOST_TABLES, MOST_ROWS = 2, 30


def snippet(title: str, sections: Iterable[ReportSection]) -> str:
    """It needs no script, so it also shows where a notebook is only rendered."""
    parts = [(section.answer, _parts(section)) for section in sections]
    return TEMPLATES.get_template("notebook.html").render(title=title, sections=parts)


def figure_named(name: str | None, sections: Iterable[ReportSection]) -> go.Figure:
    """With its title, which a page would set above it. No name means the first. Later sections are not built."""
    names = []
    for chart in (block for section in sections for block in section.blocks if isinstance(block, Chart)):
        names.append(chart.name or file_name(chart.title))
        if name in (None, names[-1]):
            title = {"text": plain(chart.heading), "x": 0, "xanchor": "left", "y": 1, "yanchor": "top", "pad": {"t": 8}}
            layout = chart.figure.layout
            room = {"margin_t": (layout.margin.t or 0) + 36, "height": (layout.height or 340) + 36}
            return chart.figure.update_layout(title=title, legend_y=1 - 36 / room["height"], **room)
    if not names:
        raise SettingsError("this result has nothing to plot")
    raise SettingsError(f"this result has no chart {name!r}; {suggestion(str(name), dict.fromkeys(names))}")


def _parts(section: ReportSection) -> list[str]:
    parts = []
    for block in (block for row in section.rows() for block in row):
        if isinstance(block, Headlines | Notes):
            parts.append(BLOCKS.plain(block))
    for table in (replace(table, most_rows=MOST_ROWS) for table in section.tables[:MOST_TABLES]):
        parts += [BLOCKS.caption(table, table.full_note), BLOCKS.table(table)]
    return parts
