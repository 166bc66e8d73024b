"""Files of any supported format as grids or frames, refused early if they unpack to too much."""

import gzip
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from regimecl.data.readers.grid import CELLS_PER_ROW, LONGEST_LINE, Grid, check_width, line_ends, text_grid, too_large
from regimecl.data.readers.workbooks import xls_sheets, xlsx_sheets
from regimecl.errors import DataError, RegimeclError
from regimecl.settings.data import DataSettings

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".prn", ".gz", ".zip", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq")

_BYTES_PER_ROW = 100
_WORKBOOK_BYTES_PER_ROW = 10  # a workbook is parsed far more slowly than text
_PACKING = 100
_ANY_TEXT, _ANY_WORKBOOK = 64 * 2**20, 4 * 2**20
"""Bytes that may be unpacked from however small a file."""
_SMALLEST_BYTE_LIMIT = 2**20


def read_file(file: Path | IO[bytes], settings: DataSettings) -> list[Grid] | pd.DataFrame:
    """A grid for a text file or for each sheet of a workbook, or the frame in a Parquet file."""
    try:
        if not isinstance(file, Path):
            return _read(_rewound(file), settings)
        with file.open("rb") as stream:
            return _read(stream if stream.seekable() else _rewound(stream), settings)
    except FileNotFoundError:
        raise DataError("no such file; give a price file, a folder, `sample` or yahoo:TICKER") from None
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror or error}") from None


def _rewound(stream: IO[Any]) -> IO[bytes]:
    if stream.seekable():
        stream.seek(0)
    contents = stream.read()
    return io.BytesIO(contents.encode("utf-8-sig") if isinstance(contents, str) else contents)


def _read(stream: IO[bytes], settings: DataSettings) -> list[Grid] | pd.DataFrame:
    magic = stream.read(4)
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    _check_bytes(size, _BYTES_PER_ROW, settings)
    if magic == b"PAR1":
        with _damaged("Parquet file"):
            return _parquet(stream, settings)
    if magic == b"\xd0\xcf\x11\xe0":
        with _damaged("workbook", "save it as xlsx or CSV, without a password"):
            return [_unwrapped(grid, settings) for grid in xls_sheets(stream, settings)]
    if magic.startswith(b"\x1f\x8b"):
        with _damaged("gzip file"):
            contents = _measured(gzip.GzipFile(fileobj=stream, mode="rb"), size, settings)
    elif magic == b"PK\x03\x04":
        with _damaged("workbook or zip file"):
            archive = zipfile.ZipFile(stream)
            if "[Content_Types].xml" in archive.namelist():
                unpacked = sum(part.file_size for part in archive.infolist())
                _check_bytes(unpacked, _WORKBOOK_BYTES_PER_ROW, settings)
                _check_packing(unpacked, size, _ANY_WORKBOOK, "save the table as CSV")
                return [_unwrapped(grid, settings) for grid in xlsx_sheets(stream, settings)]
            contents = _measured(archive.open(_only_member(archive)), size, settings)
    else:
        contents = _measured(stream, size, settings)
    return [_unwrapped(text_grid(contents, settings), settings)]


@contextmanager
def _damaged(kind: str, fix: str = "export it again") -> Iterator[None]:
    """Decoders raise nearly anything on damaged input."""
    try:
        yield
    except (RegimeclError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"it is a damaged or incomplete {kind} ({str(error)[:100]!r}); {fix}") from None


def _check_bytes(size: int, per_row: int, settings: DataSettings) -> None:
    limit = max(per_row * settings.max_rows, _SMALLEST_BYTE_LIMIT)
    if size > limit:
        raise too_large(f"the limit of {limit / 1e6:,.0f} MB once unpacked")


def _check_packing(unpacked: int, size: int, allowed: int, fix: str) -> None:
    """Prices shrink about five times. What shrinks far more is filler, and would cost minutes to find that out."""
    if unpacked > max(_PACKING * size, allowed):
        raise DataError(f"too large: it unpacks to over {_PACKING} times its size; if it does hold prices, {fix}")


def _measured(stream: Any, packed: int, settings: DataSettings) -> bytes:
    """All of a stream, after a first pass that keeps nothing and stops at the limits."""
    size = rows = 0
    while block := stream.read(LONGEST_LINE):
        size += len(block)
        ends = line_ends(block)
        rows += ends
        if rows > settings.max_rows + 1:
            raise too_large(f"the limit of {settings.max_rows:,} rows")
        if not ends and len(block) == LONGEST_LINE:
            raise DataError(f"too large: a line is over the limit of {LONGEST_LINE >> 20} MB; is it a table of prices?")
        _check_bytes(size, _BYTES_PER_ROW, settings)
        _check_packing(size, packed, _ANY_TEXT, "unpack it first")
    stream.seek(0)
    return stream.read()


def _only_member(archive: zipfile.ZipFile) -> str:
    members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(members) != 1:
        raise DataError(f"the archive holds {len(members)} files; unpack it and give the folder, or save it as xlsx")
    return members[0]


def _parquet(stream: IO[bytes], settings: DataSettings) -> pd.DataFrame:
    file = pyarrow.parquet.ParquetFile(stream)
    about = file.metadata
    check_width(about.num_columns, settings)
    if about.num_rows > settings.max_rows:
        raise too_large(f"the limit of {settings.max_rows:,} rows")
    if about.num_rows * about.num_columns > CELLS_PER_ROW * settings.max_rows:
        raise too_large(f"{CELLS_PER_ROW * settings.max_rows:,} cells")
    unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    _check_bytes(unpacked, _BYTES_PER_ROW, settings)
    # Text stays in dictionaries, where a long cell costs nothing to repeat.
    texts = [field.name for field in file.schema_arrow if field.type in (pa.string(), pa.large_string())]
    table = pyarrow.parquet.ParquetFile(stream, read_dictionary=texts).read(use_threads=False)
    return table.to_pandas(date_as_object=False)


def _unwrapped(grid: Grid, settings: DataSettings) -> Grid:
    """A spreadsheet that opens CSV with the wrong delimiter keeps each whole line in its first column."""
    if len(grid.columns) != 1:
        return grid
    lines = grid.columns[0].to_pylist()
    if sum(any(delimiter in line for delimiter in ",;\t") for line in lines) <= len(lines) / 2:
        return grid
    return text_grid("\n".join([*lines, ""]).encode("utf-8-sig"), settings)
