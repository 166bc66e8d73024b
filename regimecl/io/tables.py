"""Tables in the format that a file's name asks for. A user's text stays text in each."""

import gzip
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from regimecl.errors import SettingsError
from regimecl.io.atomic import PathLike, write_output
from regimecl.io.spreadsheet import csv_bytes

WORKBOOK = ".xlsx"
_SHEET_ROWS = 1_048_575
_SHEET_COLUMNS = 16_384
_NOT_WRITTEN = (".xls", ".xlsm", ".ods", ".html", ".gz", ".zip", ".feather", ".pkl", ".sqlite")


def ending_of(path: PathLike) -> str:
    name = Path(path).name.lower()
    return ".csv.gz" if name.endswith(".csv.gz") else Path(name).suffix


def check_ending(path: PathLike) -> None:
    """Refuse a name that promises another format. Call it before long work."""
    if (ending := ending_of(path)) in _NOT_WRITTEN:
        raise SettingsError(
            f"{path}: a table cannot be written as {ending}; end the name in .csv, .csv.gz, .json, .parquet or .xlsx"
        )


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """The columns of `frame`, as the ending asks or else as CSV. The file appears whole or not at all."""
    check_ending(path)
    if (ending := ending_of(path)) == WORKBOOK:
        write_workbook({"table": frame}, path)
    else:
        write_output(path, _encoded(frame, ending))


def _encoded(frame: pd.DataFrame, ending: str) -> bytes:
    if ending in (".parquet", ".pq"):
        return frame.to_parquet(index=False)
    if ending == ".json":
        return frame.to_json(orient="records", date_format="iso", double_precision=15).encode()
    return gzip.compress(csv_bytes(frame), mtime=0) if ending == ".csv.gz" else csv_bytes(frame)


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as JSON data: ISO days, UTC times in columns named `..._at`, null for the unknown, and floats in full."""
    dates = {
        name: column.dt.strftime("%Y-%m-%dT%H:%M:%SZ" if name.endswith("_at") else "%Y-%m-%d")
        for name, column in rows.select_dtypes(["datetime", "datetimetz"]).items()
    }
    return rows.assign(**dates).astype(object).where(rows.notna(), None).to_dict("records")


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: PathLike) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    for frame in sheets.values():
        if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise SettingsError(f"{path}: the table is too large for a sheet; end the name in .csv or .parquet")

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", " ", value))
        text.data_type = "s"  # or text that starts with = would be a formula
        return text

    workbook = Workbook(write_only=True)
    contents = io.BytesIO()
    for name, frame in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.freeze_panes = "A2"
        columns = [_values(column) for _, column in frame.items()]
        for row in (map(str, frame.columns), *zip(*columns, strict=True)):
            sheet.append([cell(sheet, value) for value in row])
    workbook.save(contents)
    write_output(path, contents.getvalue())


def _values(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "M":
        column = column.dt.tz_localize(None)
        column = column.dt.date if column.dropna().eq(column.dropna().dt.normalize()).all() else column
    return column.astype(object).where(column.notna(), None).tolist()
