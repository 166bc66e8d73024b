"""Sections as HTML, for the report, a notebook and the dashboard.

The templates escape every string that they are given. A macro returns `Markup`, which another takes as it is.
"""

import base64
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from regimecl.io.atomic import PathLike, write_output
from regimecl.io.spreadsheet import csv_bytes
from regimecl.views.blocks import ReportSection, Table
from regimecl.wording import counted, file_name, listed

_LONG_TEXT = 60


def write_page(title: str, sections: Iterable[ReportSection], path: PathLike, subtitle: str = "") -> None:
    """One file that opens offline. `path` then holds either the whole page or what it held before."""
    from plotly.offline import get_plotlyjs

    page = TEMPLATES.get_template("page.html")
    text = page.render(title=title, subtitle=subtitle, sections=list(sections), plotly=get_plotlyjs())
    write_output(path, text.encode(errors="replace"))


def macros(template: str) -> Any:
    """The template's macros, as attributes."""
    return TEMPLATES.get_template(template).module


def _cells(table: Table) -> Iterable[tuple]:
    """Row by row, each cell's text, shade and CSS class."""
    columns = []
    for name in table.frame:
        texts = table.texts(name)
        css_class = "long" if max(map(len, texts)) > _LONG_TEXT else "n" if table.is_numeric(name) else ""
        columns.append([(text, shade, css_class) for text, shade in zip_longest(texts, table.shades(name))])
    return zip(*columns, strict=True)


def _csv(table: Table) -> str:
    """With eight decimals, which halves the size of a report's downloads."""
    frame = table.download()
    return csv_bytes(frame.round(dict.fromkeys(frame.select_dtypes("floating"), 8))).decode()


def _for_json(array: Any) -> object:
    """A chart's numbers as one of Plotly's typed arrays, and anything else of NumPy's or pandas's as a list."""
    if array.dtype == "float32" and array.ndim == 1:
        return {"dtype": "f4", "bdata": base64.b64encode(array.tobytes()).decode()}
    return array.tolist()


TEMPLATES = Environment(
    loader=PackageLoader("regimecl.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(cells=_cells, csv=_csv, counted=counted, file_name=file_name, listed=listed)
TEMPLATES.policies["json.dumps_kwargs"] = {"default": _for_json, "separators": (",", ":")}
BLOCKS = macros("blocks.html")
