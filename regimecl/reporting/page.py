"""Sections as one HTML file that opens offline."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from regimecl.errors import DataError
from regimecl.io.atomic import PathLike, write_file
from regimecl.io.spreadsheet import csv_bytes
from regimecl.reporting import markup
from regimecl.reporting.blocks import Block, Chart, Headlines, Notes, ReportSection, Table
from regimecl.reporting.theme import PLOT_CONFIG
from regimecl.reporting.words import counted, file_name


def write_page(title: str, sections: Iterable[ReportSection], path: PathLike) -> None:
    page = Page(title)
    for section in sections:
        page.add(section)
    page.write(path)


class Page:
    """Text and tables are plain HTML. Figures and downloads travel as JSON, which page.html draws."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title, self._subtitle = title, subtitle
        self._links: list[str] = []
        self._sections: list[str] = []
        self._scripts: list[str] = []
        self._contents: dict[str, Any] = {"config": PLOT_CONFIG, "figures": [], "tables": []}

    def add(self, section: ReportSection, before: str = "", after: str = "") -> None:
        """`before` and `after` are trusted HTML, placed around the blocks."""
        rows = [[self._block(block) for block in row] for row in section.rows()]
        body = "\n".join(row[0] if len(row) == 1 else f'<div class="pair">{"".join(row)}</div>' for row in rows)
        anchor, title = f"{file_name(section.title)}-{len(self._links)}", escape(section.title)
        self._links.append(f'<a href="#{anchor}">{title}</a>')
        head = f"<div><h2>{title}</h2>{markup.answer(section.answer)}</div>"
        self._sections.append(f'<section id="{anchor}">{head}{before}\n{body}{after}</section>')

    def attach(self, script: str, **contents: Any) -> None:
        """Add trusted HTML to the end of the page, and data that it finds in `contents`."""
        self._scripts.append(script)
        self._contents |= contents

    def write(self, path: PathLike) -> None:
        """`path` then holds either the whole page or what it held before."""
        text = Template(markup.packaged("page.html")).substitute(
            title=escape(self._title),
            subtitle=escape(self._subtitle),
            css=markup.packaged("blocks.css"),
            links="".join(self._links),
            sections="\n".join(self._sections),
            contents=to_json_plotly(self._contents).replace("<", "\\u003c"),
            plotly=get_plotlyjs(),
            scripts="\n".join(self._scripts),
        )
        try:
            write_file(Path(path), text.encode(errors="replace"))
        except OSError as error:
            raise DataError(f"cannot write {path}: {error.strerror or error}; anything there is intact") from None

    def _block(self, block: Block) -> str:
        match block:
            case Headlines():
                return markup.headlines(block)
            case Notes():
                return markup.notes(block)
            case Chart():
                number = self._keep("figures", block.figure.to_dict())
                place = f'<div data-figure="{number}" style="height:{block.figure.layout.height or 340}px"></div>'
                return f"<figure><figcaption>{markup.caption(block)}</figcaption>{place}</figure>"
            case Table():
                number = self._keep("tables", {"name": f"{file_name(block.title)}.csv", "csv": csv_text(block.frame)})
                button = f'<button data-table="{number}">Download CSV</button>'
                return f"<figure><figcaption>{markup.caption(block)}{button}</figcaption>{_table(block)}</figure>"

    def _keep(self, kind: str, item: object) -> int:
        self._contents[kind].append(item)
        return len(self._contents[kind]) - 1


def csv_text(frame: pd.DataFrame) -> str:
    """With eight decimals, which halves the size of a report's downloads."""
    return csv_bytes(frame.round(dict.fromkeys(frame.select_dtypes("floating"), 8))).decode()


def _table(table: Table) -> str:
    summary = f"<summary>Show {counted(len(table.frame), 'row')}</summary>"
    return f"<details>{summary}{markup.table(table)}</details>" if table.folded else markup.table(table)
