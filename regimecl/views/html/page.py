"""Sections as one HTML file that opens offline."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from regimecl.errors import DataError
from regimecl.io.atomic import PathLike, write_file
from regimecl.io.spreadsheet import csv_bytes
from regimecl.views.blocks import Block, Chart, ReportSection, Table
from regimecl.views.html.markup import BLOCKS, TEMPLATES, macros
from regimecl.wording import file_name

_HTML = macros("section.html")


def write_page(title: str, sections: Iterable[ReportSection], path: PathLike, subtitle: str = "") -> None:
    page = Page(title, subtitle)
    for section in sections:
        page.add(section)
    page.write(path)


class Page:
    """Text and tables are plain HTML. Figures and downloads travel as JSON, which page.html draws."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title, self._subtitle = title, subtitle
        self._links: list[tuple[str, str]] = []
        self._sections: list[str] = []
        self._scripts: list[str] = []
        self._contents: dict[str, Any] = {"figures": [], "tables": []}

    def add(self, section: ReportSection, before: str = "", after: str = "") -> None:
        """`before` and `after` stand around the blocks."""
        rows = [[self._block(block) for block in row] for row in section.rows()]
        anchor = f"{file_name(section.title)}-{len(self._links)}"
        self._sections.append(_HTML.section(anchor, section, rows, before, after))
        self._links.append((anchor, section.title))

    def attach(self, script: str, **contents: Any) -> None:
        """End the page with the script of that name in templates/, and data that it finds in `contents`."""
        self._scripts.append(script)
        self._contents |= contents

    def write(self, path: PathLike) -> None:
        """`path` then holds either the whole page or what it held before."""
        text = TEMPLATES.get_template("page.html").render(
            title=self._title,
            subtitle=self._subtitle,
            links=self._links,
            sections=self._sections,
            contents=self._contents,
            plotly=get_plotlyjs(),
            scripts=self._scripts,
        )
        try:
            write_file(Path(path), text.encode(errors="replace"))
        except OSError as error:
            raise DataError(f"cannot write {path}: {error.strerror or error}; anything there is intact") from None

    def _block(self, block: Block) -> str:
        match block:
            case Chart():
                return _HTML.chart(block, self._keep("figures", block.figure.to_dict() | {"config": block.config}))
            case Table():
                return _HTML.table(
                    block, self._keep("tables", {"name": block.csv_name, "csv": _csv_text(block.download)})
                )
        return BLOCKS.plain(block)

    def _keep(self, kind: str, item: object) -> int:
        self._contents[kind].append(item)
        return len(self._contents[kind]) - 1


def _csv_text(frame: pd.DataFrame) -> str:
    """With eight decimals, which halves the size of a report's downloads."""
    return csv_bytes(frame.round(dict.fromkeys(frame.select_dtypes("floating"), 8))).decode()
