"""The sheets of Excel workbooks, old and new, as grids."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import IO, Any

from regimecl.data.readers.cells import cell_text
from regimecl.data.readers.grid import Grid, too_large
from regimecl.errors import DataError, suggestion
from regimecl.settings.data import DataSettings, option

_SHEET_ROWS = 2**20
_LITERALS = r'"[^"]*"|\\.'


def xlsx_sheets(stream: IO[bytes], settings: DataSettings) -> list[Grid]:
    import openpyxl  # slow to import, and rarely needed

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # writers often state them wrongly
        for cells in sheet.iter_rows():
            yield [_text(cell.value, cell.number_format) for cell in cells]

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        visible = {sheet.title: sheet.sheet_state == "visible" for sheet in workbook.worksheets}
        return [_grid(name, rows(workbook[name]), settings) for name in _chosen(visible, settings)]


def xls_sheets(stream: IO[bytes], settings: DataSettings) -> list[Grid]:
    import xlrd

    book = xlrd.open_workbook(
        file_contents=stream.read(), logfile=io.StringIO(), formatting_info=True, ragged_rows=True
    )

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return cell_text(moment if cell.value >= 1 else moment.time())
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return _text(cell.value, style.format_str if style else "")

    visible = {sheet.name: sheet.visibility == 0 for sheet in book.sheets()}
    return [
        _grid(name, (list(map(text, cells)) for cells in book.sheet_by_name(name).get_rows()), settings)
        for name in _chosen(visible, settings)
    ]


def _chosen(visible: dict[str, bool], settings: DataSettings) -> list[str]:
    if settings.sheet is None:
        return [name for name, shown in visible.items() if shown]
    if settings.sheet not in visible:
        hint = suggestion(settings.sheet, visible)
        raise DataError(f"it has no sheet {settings.sheet!r} for {option('sheet')}; {hint}")
    return [settings.sheet]


def _grid(name: str, rows: Iterable[list[str]], settings: DataSettings) -> Grid:
    kept, width = [], 0
    for row in rows:
        kept.append(row)
        width = max(width, len(row))
        if len(kept) > _SHEET_ROWS:
            raise ValueError("a sheet has more rows than the format allows")
        if len(kept) * width > settings.max_rows:
            raise too_large(f"the limit of {settings.max_rows:,} cells in a sheet")
    return Grid.of_rows(kept, f"sheet {name!r}", name)


def _text(value: object, number_format: str | None) -> str:
    """A percentage as it is shown. The format `0.00%` holds a fraction, and `0.00"%"` the number itself."""
    if isinstance(value, int | float) and "%" in (number_format := re.sub("[_*]%", "", number_format or "")):
        scaled = "%" in re.sub(_LITERALS, "", number_format)
        return f"{cell_text(value * 100.0 if scaled else value)}%"
    return cell_text(value)
