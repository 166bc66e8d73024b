"""Sections as Streamlit elements.

Streamlit reads Markdown in headings, labels, alerts and metrics, so no text from a file goes into one of those.
It goes into escaped HTML, `st.text`, a select box's options or a data frame.
"""

from functools import partial
from html import escape
from zlib import crc32

import pandas as pd
import streamlit as st
from pandas.io.formats.style import Styler
from streamlit.delta_generator import DeltaGenerator
from streamlit.elements.lib.column_types import ColumnConfig

from regimecl.io.spreadsheet import csv_bytes
from regimecl.reporting import markup
from regimecl.reporting.blocks import Block, Chart, Headlines, Notes, ReportSection, Table
from regimecl.reporting.theme import PLOT_CONFIG, TINT, faded
from regimecl.reporting.words import MISSING, cell, counted, file_name

_ROW_HEIGHT, _VISIBLE_ROWS = 30, 21
_PLAIN_ROWS = 16
"""A longer table gets a grid that sorts and searches. Plain HTML draws faster, and wraps its text."""


class Slot:
    """The place of a section. Controls made in `controls` stand under its answer, though they come first in code."""

    def __init__(self, first: bool = True) -> None:
        self._level = 1 if first else 2
        self._head = st.empty()
        self.controls = st.container(horizontal=True, vertical_alignment="bottom")

    def draw(self, section: ReportSection) -> None:
        title = f'<h{self._level} class="rcl-title">{escape(section.title)}</h{self._level}>'
        self._head.html(title + markup.answer(section.answer))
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
        case Headlines():
            place.html(markup.headlines(block))
        case Notes():
            place.html(markup.notes(block))
        case Chart():
            place.html(markup.caption(block))
            place.plotly_chart(block.figure, theme=None, config=PLOT_CONFIG, key=key, alt=block.title)
        case Table():
            _table(place, block, key)


def _table(place: DeltaGenerator, table: Table, key: str) -> None:
    rows, name = len(table.frame), f"{file_name(table.title)}.csv"
    head = place.container(key=f"table-head-{key}", horizontal=True, vertical_alignment="bottom")
    head.html(markup.caption(table))
    shown = not table.folded or head.toggle(f"Show {counted(rows, 'row')}", key=f"show-{key}")
    download = partial(csv_bytes, table.frame)
    head.download_button("Download CSV", download, name, "text/csv", f"csv-{key}", on_click="ignore", type="tertiary")
    if shown and rows <= _PLAIN_ROWS:
        place.html(markup.table(table))
    elif shown:
        height = _ROW_HEIGHT * min(rows, _VISIBLE_ROWS) + 37
        columns = {str(name): _column(values.iloc[: table.most_rows]) for name, values in table.frame.items()}
        place.dataframe(
            _styled(table),
            hide_index=True,
            alt=table.title,
            height=height,
            row_height=_ROW_HEIGHT,
            placeholder=MISSING,
            column_config=columns,
        )


def _column(values: pd.Series) -> ColumnConfig:
    """Left alone, the grid fits a column of text to its first few rows."""
    if values.dtype != "str":
        return st.column_config.Column(alignment="right" if values.dtype.kind in "iuf" else None)
    longest = max(map(len, [str(values.name), *values.dropna()]))
    return st.column_config.Column(width=min(24 + 7 * longest, 640))


def _styled(table: Table) -> Styler:
    """Cells read as in the report, and still sort by value."""
    frame = table.frame.iloc[: table.most_rows].reset_index(drop=True)
    for name in frame.select_dtypes(["bool", "boolean", "datetime", "object"], exclude="str"):
        frame[name] = [cell(value, table.formats.get(name)) for value in frame[name]]
    styles = pd.DataFrame("", frame.index, frame.columns)
    for name, tints in table.tints.items():
        shades = [f"background-color:{faded(tint, TINT)}" if isinstance(tint, str) else "" for tint in tints]
        styles[name] = shades[: len(frame)]
    formats = {name: partial(cell, spec=table.formats.get(name)) for name in frame}
    return frame.style.format(formats).apply(lambda _: styles, axis=None)
