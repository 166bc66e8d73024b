"""Sections as Streamlit elements.

Streamlit reads Markdown in headings, labels, alerts and metrics, so no text from a file goes into one of those.
It goes into escaped HTML, `st.text`, a select box's options or a data frame.
"""

from functools import partial
from html import escape

import pandas as pd
import streamlit as st
from pandas.io.formats.style import Styler
from streamlit.delta_generator import DeltaGenerator

from regimecl.charts import markup
from regimecl.charts.section import Block, Chart, Headlines, Notes, Section, Table
from regimecl.charts.theme import PLOT_CONFIG, TINT, faded
from regimecl.charts.words import MISSING, cell, counted, file_name
from regimecl.spreadsheet import csv_bytes

_ROW_HEIGHT, _VISIBLE_ROWS = 30, 21


class Slot:
    """The place of a section. Controls made in `controls` stand under its answer, though they come first in code."""

    def __init__(self, first: bool = True) -> None:
        self._level = 1 if first else 2
        self._head = st.empty()
        self.controls = st.container(horizontal=True, vertical_alignment="bottom")

    def draw(self, section: Section) -> None:
        title = f'<h{self._level} class="rcl-title">{escape(section.title)}</h{self._level}>'
        self._head.html(title + markup.answer(section.answer))
        for number, row in enumerate(section.rows()):
            places = st.columns(2, gap="medium") if len(row) > 1 else [st.container()]
            for side, (place, block) in enumerate(zip(places, row, strict=True)):
                _draw(place, block, key=f"{section.title}-{number}-{side}")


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
    head = place.container(horizontal=True, vertical_alignment="bottom", wrap=False)
    head.html(markup.caption(table))
    download = partial(csv_bytes, table.frame)
    name = f"{file_name(table.title)}.csv"
    head.download_button("Download CSV", download, name, "text/csv", f"csv-{key}", on_click="ignore", type="tertiary")
    if table.folded:
        fold = place.expander(f"Show {counted(len(table.frame), 'row')}", key=f"fold-{key}", on_change="rerun")
        if not fold.open:
            return
        place = fold
    height = _ROW_HEIGHT * min(len(table.frame), _VISIBLE_ROWS) + 38
    first = {str(table.frame.columns[0]): st.column_config.Column(pinned=True)}
    place.dataframe(
        _styled(table), hide_index=True, height=height, row_height=_ROW_HEIGHT, placeholder=MISSING, column_config=first
    )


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
