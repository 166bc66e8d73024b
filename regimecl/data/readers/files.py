"""Files of any supported format as grids or frames, refused early if they unpack to too much."""

import gzip
import io
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import pandas as pd

from regimecl.data.readers.grid import LONGEST_LINE, Grid, line_ends, text_grid
from regimecl.data.readers.limits import check_limit, check_shape
from regimecl.data.readers.workbooks import xls_sheets, xlsx_sheets
from regimecl.errors import DataError, RegimeclError
from regimecl.settings.data import DataSettings

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".prn", ".gz", ".zip", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq")

_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
_PARQUET = b"PAR1"
_KINDS = {_GZIP: "gzip file", _ZIP: "workbook or zip file", _XLS: "workbook", _PARQUET: "Parquet file"}
_BYTES_PER_ROW = 100
"""For each row that `max_rows` allows."""
_ANY_SIZE = 64 * 2**20
"""So many bytes may be unpacked from however small a file."""
_WORKBOOK_COST = 12
"""A workbook's bytes count so many times, as it is parsed that much more slowly than text."""
_PACKING = 100


def read_file(file: Path | IO[bytes], settings: DataSettings) -> list[Grid] | pd.DataFrame:
    """A grid for a text file or for each sheet of a workbook, or the frame in a Parquet file."""
    try:
        with file.open("rb") if isinstance(file, Path) else _copied(file) as stream:
            contents = _decoded(stream if stream.seekable() else _copied(stream), settings)
    except FileNotFoundError:
        raise DataError("no such file; check the path, or for prices give `sample` or yahoo:TICKER") from None
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror or error}") from None
    return [_unwrapped(grid, settings) for grid in contents] if isinstance(contents, list) else contents


def _copied(stream: IO[Any]) -> IO[bytes]:
    if stream.seekable():
        stream.seek(0)
    contents = stream.read()
    return io.BytesIO(contents.encode("utf-8-sig") if isinstance(contents, str) else contents)


def _decoded(stream: IO[bytes], settings: DataSettings) -> list[Grid] | pd.DataFrame:
    """The format is told by the first bytes."""
    magic = next(filter(stream.read(4).startswith, _KINDS), None)
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    _check_size(size, size, settings)
    if magic is None:
        return _text(stream, size, settings)
    try:
        if magic == _GZIP:
            return _text(gzip.open(stream), size, settings)
        if magic == _ZIP:
            return _unzipped(stream, size, settings)
        return xls_sheets(stream, settings) if magic == _XLS else _parquet(stream, settings)
    except (RegimeclError, MemoryError):
        raise
    except Exception as error:  # decoders raise nearly anything on damaged input
        raise DataError(
            f"it is a damaged or incomplete {_KINDS[magic]} ({str(error)[:100]!r}); export it again, or save it as "
            "xlsx or CSV without a password"
        ) from None


def _check_size(unpacked: int, packed: int, settings: DataSettings, cost: int = 1) -> None:
    """Prices shrink about five times. What shrinks far more is filler, and would cost minutes to find that out."""
    check_limit(unpacked, max(_BYTES_PER_ROW * settings.max_rows // cost, 2**20), "bytes once unpacked")
    if unpacked > max(_PACKING * packed, _ANY_SIZE / cost):
        raise DataError(
            f"too large: it unpacks to over {_PACKING} times its size; if it does hold prices, unpack it or "
            "save it as CSV"
        )


def _text(stream: Any, packed: int, settings: DataSettings) -> list[Grid]:
    """All of a stream, read after a first pass that keeps nothing and stops at the limits."""
    rows = -1  # the header is none
    while block := stream.read(LONGEST_LINE):
        rows += (ends := line_ends(block))
        if not ends and len(block) == LONGEST_LINE:
            raise DataError("too large: a line is over the limit of 4 MB; is it a table of prices?")
        check_limit(rows, settings.max_rows, "rows")
        _check_size(stream.tell(), packed, settings)
    stream.seek(0)
    return [text_grid(stream.read(), settings)]


def _unzipped(stream: IO[bytes], size: int, settings: DataSettings) -> list[Grid]:
    archive = zipfile.ZipFile(stream)
    members = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
    if "[Content_Types].xml" in members:
        _check_size(sum(part.file_size for part in archive.infolist()), size, settings, _WORKBOOK_COST)
        return xlsx_sheets(stream, settings)
    if len(members) != 1:
        raise DataError(f"the archive holds {len(members)} files; unpack it and give the folder, or save it as xlsx")
    return _text(archive.open(members[0]), size, settings)


def _parquet(stream: IO[bytes], settings: DataSettings) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile  # slow to import

    about = ParquetFile(stream).metadata
    check_shape(about.num_rows, about.num_columns, settings)
    unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    _check_size(unpacked, unpacked, settings)
    # Text stays in dictionaries, where a long cell costs nothing to repeat.
    file = ParquetFile(stream, read_dictionary=range(about.num_columns))
    return file.read(use_threads=False).to_pandas(date_as_object=False)


def _unwrapped(grid: Grid, settings: DataSettings) -> Grid:
    """A spreadsheet that opens CSV with the wrong delimiter keeps each whole line in its first column."""
    lines = grid.columns[0].to_pylist() if len(grid.columns) == 1 else []
    if sum(bool(re.search("[,;\t]", line)) for line in lines) <= len(lines) / 2:
        return grid
    return text_grid("\n".join([*lines, ""]).encode("utf-8-sig"), settings)
