"""Sections as Streamlit elements.

Streamlit reads Markdown in headings, labels, alerts and metrics, so no text from a file goes into one of those.
It goes into a template, `st.text`, a select box's options or a data frame.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING
from zlib import crc32

import pandas as pd
import streamlit as st

from regimecl.io.spreadsheet import csv_bytes
from regimecl.views.blocks import Block, Chart, ReportSection, Table
from regimecl.views.columns import TINTS
from regimecl.views.html.markup import BLOCKS, is_numeric, macros
from regimecl.wording import MISSING, cell

if TYPE_CHECKING:  # these are not public, so they may move
    from pandas.io.formats.style import Styler
    from streamlit.delta_generator import DeltaGenerator
    from streamlit.elements.lib.column_types import ColumnConfig

HTML = macros("dashboard.html")
_ROW_HEIGHT, _VISIBLE_ROWS = 30, 21
_PLAIN_ROWS = 25
"""A longer table gets a grid that sorts and searches. Plain HTML draws faster, and wraps its text."""


class Slot:
    """The place of a section. Controls made in `controls` stand under its answer, though they come first in code."""

    def __init__(self, first: bool = True) -> None:
        self._level = 1 if first else 2
        self._head = st.empty()
        self.controls = st.container(horizontal=True, vertical_alignment="bottom")

    def draw(self, section: ReportSection) -> None:
        self._head.html(HTML.heading(section, self._level))
        draw_blocks(section)


def draw_blocks(section: ReportSection) -> None:
    for number, row in enumerate(section.rows()):
        places = st.columns(2, gap="medium") if len(row) > 1 else [st.container()]
        for side, (place, block) in enumerate(zip(places, row, strict=True)):
            _draw(place, block, key=f"{crc32(section.title.encode())}-{number}-{side}")


def problem(heading: str, cause: object) -> None:
    """`heading` is Markdown, so it must be ours."""
    st.error(heading)
    st.text(str(cause))


def _draw(place: DeltaGenerator, block: Block, key: str) -> None:
    match block:
        case Chart():
            _chart(place, block, key)
        case Table():
            _table(place, block, key)
        case _:
            place.html(BLOCKS.plain(block))


def _chart(place: DeltaGenerator, chart: Chart, key: str) -> None:
    place.html(HTML.chart_caption(chart, f"chart-{key}"))
    frame = place.container(key=f"chart-{key}") if chart.least_width else place
    frame.plotly_chart(chart.figure, theme=None, config=chart.config, key=key, alt=chart.heading)


def _table(place: DeltaGenerator, table: Table, key: str) -> None:
    rows, name = len(table.frame), table.csv_name
    kind = "grid" if rows > _PLAIN_ROWS else "plain"
    head = place.container(key=f"table-head-{kind}-{key}", horizontal=True, vertical_alignment="bottom")
    head.html(BLOCKS.caption(table, table.full_note))
    shown = not table.folded or head.toggle(table.unfold_label, key=f"show-{key}")
    download = partial(csv_bytes, table.download)
    head.download_button("Download CSV", download, name, "text/csv", f"csv-{key}", on_click="ignore", type="tertiary")
    if shown and rows <= _PLAIN_ROWS:
        place.html(BLOCKS.table(table))
    elif shown:
        height = _ROW_HEIGHT * min(rows, _VISIBLE_ROWS) + 37
        columns = {
            str(name): _column(table.heading_of(name), values.iloc[: table.most_rows])
            for name, values in table.frame.items()
        }
        place.dataframe(
            _styled(table),
            hide_index=True,
            alt=table.heading,
            height=height,
            row_height=_ROW_HEIGHT,
            placeholder=MISSING,
            column_config=columns,
        )


def _column(heading: str, values: pd.Series) -> ColumnConfig:
    """Left alone, the grid fits a column of text to its first few rows."""
    if not pd.api.types.is_string_dtype(values.dropna()):
        return st.column_config.Column(heading, alignment="right" if is_numeric(values) else None)
    longest = max(map(len, [heading, *values.dropna()]))
    return st.column_config.Column(heading, width=min(24 + 7 * longest, 640))


def _styled(table: Table) -> Styler:
    """Cells read as in the report, and still sort by value."""
    frame = table.frame.iloc[: table.most_rows].reset_index(drop=True)
    for name in frame.select_dtypes(["bool", "boolean", "datetime", "object"], exclude="string"):
        frame[name] = [cell(value, table.format_of(name)) for value in frame[name]]
    styles = pd.DataFrame("", frame.index, frame.columns)
    for name in {*table.tints, *TINTS} & set(frame):
        styles[name] = [f"background-color:{shade}" if shade else "" for shade in table.shades(name)[: len(frame)]]
    formats = {name: partial(cell, spec=table.format_of(name)) for name in frame}
    return frame.style.format(formats).apply(lambda _: styles, axis=None)
