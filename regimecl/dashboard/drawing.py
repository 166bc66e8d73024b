"""Sections as Streamlit elements.

Streamlit reads Markdown in headings, labels, alerts and metrics, so no text from a file goes into one of those.
It goes into a template, `st.text`, a select box's options or a data frame.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any
from zlib import crc32

import pandas as pd
import streamlit as st

from regimecl.io.spreadsheet import csv_bytes
from regimecl.views.blocks import ReportSection, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.html import BLOCKS, macros
from regimecl.wording import MISSING, cell, counted

HTML = macros("dashboard.html")

_ROW_HEIGHT = 30
_VISIBLE_ROWS = 21
_PLAIN_ROWS = 25
"""A longer table gets a grid that sorts and searches. Plain HTML draws faster, and wraps its text."""


class Slot:
    """The place of a section. Controls made in `controls` stand under its answer, though they come first in code."""

    def __init__(self, level: int = 1) -> None:
        self._level = level
        self._head = st.empty()

    @cached_property
    def controls(self) -> Any:
        return st.container(horizontal=True, vertical_alignment="bottom")

    def draw(self, section: ReportSection) -> None:
        self._head.html(BLOCKS.heading(section, self._level))
        draw_blocks(section)


def draw_sections(sections: Iterator[ReportSection], level: int = 1) -> None:
    """The controls that are made on the way to a section become its own."""
    slot = Slot(level)
    with slot.controls:
        section = next(sections, None)
    if section:
        slot.draw(section)
        draw_sections(sections, 2)


def draw_blocks(section: ReportSection) -> None:
    for number, row in enumerate(section.rows()):
        places: Any = st.columns(2, gap="medium") if len(row) > 1 else [st]
        for side, place in enumerate(places):
            block = row[side]
            key = f"{crc32(section.title.encode())}-{number}-{side}"
            if isinstance(block, Chart):
                _chart(place, block, key)
            elif isinstance(block, Table):
                _table(place, block, key)
            else:
                place.html(BLOCKS.plain(block))


def problem(heading: str, cause: object) -> None:
    """`heading` is Markdown, so it must be ours."""
    st.error(heading)
    st.text(str(cause))


def _chart(place: Any, chart: Chart, key: str) -> None:
    place.html(HTML.chart_caption(chart, f"chart-{key}"))
    frame = place.container(key=f"chart-{key}") if chart.least_width else place
    frame.plotly_chart(chart.figure, theme=None, config=chart.config, key=key, alt=chart.heading)


def _table(place: Any, table: Table, key: str) -> None:
    rows = len(table.frame)
    shown = not table.folded or st.session_state.get(f"show-{key}")
    kind = "grid" if shown and rows > _PLAIN_ROWS else "plain"
    head = place.container(key=f"table-head-{kind}-{key}", horizontal=True, vertical_alignment="bottom")
    head.html(BLOCKS.caption(table))
    if table.folded:
        head.toggle(f"Show {counted(rows, 'row')}", key=f"show-{key}")
    file = lambda: csv_bytes(table.download()), f"{table.file_stem}.csv", "text/csv"
    head.download_button("Download CSV", *file, f"csv-{key}", on_click="ignore", type="tertiary")
    if kind == "grid":
        _grid(place, table)
    elif shown:
        place.html(BLOCKS.table(table))


def _grid(place: Any, table: Table) -> None:
    """Cells read as in the report, and numbers still sort by value."""
    frame = table.frame.head(table.most_rows).reset_index(drop=True)
    columns = {}
    formats = {}
    styles = pd.DataFrame("", frame.index, frame.columns)
    for name in table.frame:
        heading = table.heading_of(name)
        if table.is_numeric(name):
            formats[name] = partial(cell, spec=table.format_of(name))
            columns[name] = st.column_config.Column(heading, alignment="right")
        else:  # left alone, the grid fits a column of text to its first few rows
            frame[name] = texts = table.texts(name)
            columns[name] = st.column_config.Column(heading, width=min(24 + 7 * max(map(len, [heading, *texts])), 640))
        if shades := table.shades(name):
            styles[name] = [f"background-color:{shade}" if shade else "" for shade in shades]
    place.dataframe(
        frame.style.format(formats).apply(lambda _: styles, axis=None),
        hide_index=True,
        alt=table.heading,
        height=_ROW_HEIGHT * min(len(frame), _VISIBLE_ROWS) + 37,
        row_height=_ROW_HEIGHT,
        placeholder=MISSING,
        column_config=columns,
    )
