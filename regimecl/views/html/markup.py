"""The templates of the report and the dashboard.

They escape every string that they are given. A macro returns `Markup`, which another template takes as it is.
"""

from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.io.json import to_json_plotly

from regimecl.io.spreadsheet import csv_bytes
from regimecl.views.blocks import Table
from regimecl.wording import cell, listed

_LONG_TEXT = 60


class Cell(NamedTuple):
    text: str
    css_class: str
    shade: str | None


def cells(table: Table, most: int | None = None) -> list[tuple[Cell, ...]]:
    """Row by row."""
    columns = []
    for name, column in table.frame.iloc[:most].items():
        texts = [cell(value, table.format_of(name)) for value in column.tolist()]
        long = max(map(len, texts), default=0) > _LONG_TEXT
        css_class = "long" if long else "n" if is_numeric(column) else ""
        columns.append([Cell(text, css_class, shade) for text, shade in zip(texts, table.shades(name), strict=False)])
    return list(zip(*columns, strict=True))


def csv_cell(text: str) -> str:
    """For a download that a script puts together."""
    return csv_bytes(pd.DataFrame(columns=[text])).decode().removesuffix("\n")


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


TEMPLATES = Environment(
    loader=PackageLoader("regimecl.views"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(cells=cells, is_numeric=is_numeric, listed=listed, csv_cell=csv_cell)
TEMPLATES.policies.update({"json.dumps_function": to_json_plotly, "json.dumps_kwargs": {}})  # figures hold arrays


def macros(template: str) -> Any:
    """The template's macros, as attributes."""
    return TEMPLATES.get_template(template).module


BLOCKS = macros("blocks.html")
