"""The sheets of Excel workbooks, old and new, as grids.

openpyxl and xlrd tell a cell's format. python-calamine does not, so it would hide which numbers are percentages.
"""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import IO, Any

from regimecl.data.readers.cells import cell_text
from regimecl.data.readers.grid import Grid, columns_of
from regimecl.data.readers.limits import check_limit
from regimecl.errors import DataError, suggestion
from regimecl.settings.data import DataSettings, option

_SHEET_ROWS = 2**20
_LITERALS = r'"[^"]*"|\\.'


def xlsx_sheets(stream: IO[bytes], settings: DataSettings) -> list[Grid]:
    import openpyxl  # slow to import, and rarely needed

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # writers often state them wrongly
        return ([_text(cell.value, cell.number_format) for cell in cells] for cells in sheet.iter_rows())

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        visible = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
        return [_grid(name, rows(book[name]), settings) for name in _chosen(visible, settings.sheet)]


def xls_sheets(stream: IO[bytes], settings: DataSettings) -> list[Grid]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=stream.read(), logfile=io.StringIO(), formatting_info=True, ragged_rows=True
    )

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return str(moment if cell.value >= 1 else moment.time())
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return _text(cell.value, style and style.format_str)

    names = _chosen({sheet.name: not sheet.visibility for sheet in book}, settings.sheet)
    return [_grid(name, (list(map(text, cells)) for cells in book[name]), settings) for name in names]


def _chosen(visible: dict[str, bool], sheet: str | None) -> Iterable[str]:
    if sheet and sheet not in visible:
        raise DataError(f"it has no sheet {sheet!r} for {option('sheet')}; {suggestion(sheet, visible)}")
    return [sheet] if sheet else filter(visible.get, visible)


def _grid(name: str, rows: Iterable[list[str]], settings: DataSettings) -> Grid:
    kept = []
    width = 0
    for row in rows:
        kept.append(row)
        width = max(width, len(row))
        if len(kept) > _SHEET_ROWS:
            raise ValueError("a sheet has more rows than the format allows")
        check_limit(len(kept) * width, settings.max_rows, "cells in a sheet")
    return Grid(columns_of(kept), f"sheet {name!r}", name)


def _text(value: object, number_format: str | None) -> str:
    """A percentage as it is shown. The format `0.00%` holds a fraction, and `0.00"%"` the number itself."""
    if isinstance(value, int | float) and "%" in (number_format := re.sub("[_*]%", "", number_format or "")):
        return cell_text(value * 100.0 if "%" in re.sub(_LITERALS, "", number_format) else value) + "%"
    return cell_text(value)
