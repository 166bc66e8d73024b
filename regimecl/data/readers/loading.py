"""Each kind of source as unchecked histories."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import pandas as pd

from regimecl.data.checks.findings import Extract
from regimecl.data.covariates import IMPLIED_VOL
from regimecl.data.readers.columns import NoTableError
from regimecl.data.readers.extract import extract
from regimecl.data.readers.files import SUFFIXES, read_file
from regimecl.data.readers.header import table_in, table_of
from regimecl.data.readers.yahoo import PREFIX, Yahoo, download
from regimecl.data.series import DateRange, PriceSeries, clean_name, histories_in, is_laid_out
from regimecl.errors import DataError, SettingsError, blaming
from regimecl.io.atomic import PathLike
from regimecl.settings import Settings
from regimecl.settings.data import DataSettings, option

SAMPLE = "sample"

_UNNAMED = "asset"


def name_of(source: Any) -> str:
    """A source as messages call it."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return f"the {type(source).__name__}"
    return clean_name(os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "file"))


def stem_of(path: PathLike) -> str:
    """`spx` of data/spx.2024.csv."""
    return clean_name(Path(path).name.split(".")[0])


def expanded(source: Any) -> list[Any]:
    """A folder's price files by name, a list's sources, or else the source itself."""
    if isinstance(source, list | tuple):
        return [one for item in source for one in expanded(item)]
    if not isinstance(source, str | os.PathLike) or source == SAMPLE or not os.fspath(source):
        return [source]
    try:
        entries = sorted(Path(source).expanduser().iterdir(), key=str)
    except (OSError, ValueError, RuntimeError):
        return [source]
    wanted = [entry for entry in entries if entry.suffix.lower() in SUFFIXES and not entry.is_dir()]
    beside = (".", "~$", "readme", "license", "licence", "notice")
    return [entry for entry in wanted if not entry.name.lower().startswith(beside)] or [source]


def load(source: Any, window: DateRange, settings: DataSettings, yahoo: Yahoo) -> Extract:
    """One file, ticker or pandas object. Raises if nothing can be read from it."""
    name = name_of(source)
    with blaming(name):
        if is_laid_out(source):
            quotes = source.assign(close=pd.to_numeric(source[IMPLIED_VOL])) if IMPLIED_VOL in source else source[:0]
            found = Extract(histories_in(source, window), "a frame of prices", (), histories_in(quotes, window))
        elif isinstance(source, pd.DataFrame | pd.Series):
            found = _pandas(source, window, settings)
        elif isinstance(source, str) and source == SAMPLE:
            chosen = [history for history in _sample() if history.asset in settings.columns] or _sample()
            histories = [history.where(window.holds(history.stamps)) for history in chosen]
            found = Extract(histories, "adjusted closes that ship with regimecl, for tests and examples only")
        elif isinstance(source, str) and source.lower().startswith(PREFIX):
            found = download(source[len(PREFIX) :], window, settings, yahoo)
        else:
            found = _file(_opened(source), stem_of(name) or _UNNAMED, window, settings)
    return replace(found, source=name)


@cache
def _sample() -> list[PriceSeries]:
    found = _file(Path(__file__).parents[1] / "sample.csv.gz", SAMPLE, DateRange(), DataSettings())
    return [replace(history, market="us") for history in found.histories]


def sample_assets() -> tuple[str, ...]:
    return tuple(history.asset for history in _sample())


def _pandas(prices: pd.DataFrame | pd.Series, window: DateRange, settings: DataSettings) -> Extract:
    form = f"a {type(prices).__name__}"
    name = ""
    if isinstance(prices, pd.Series):
        label = prices.name[-1] if isinstance(prices.name, tuple) else prices.name
        name = "" if label is None else clean_name(label)
        prices = prices.to_frame("value")
        settings = settings.model_copy(update={"columns": ()})
    return extract(table_of(prices, form, settings), name or _UNNAMED, window, settings)


def _opened(source: Any) -> Path | IO[bytes]:
    """A file's path, or a file that is open."""
    if hasattr(source, "read"):
        return source
    if not isinstance(source, str | os.PathLike):
        raise SettingsError(f"prices cannot be a {type(source).__name__}; give a DataFrame, a Series or a path")
    path = os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser raises on a name such as ~x.csv)
    if "://" in path:
        raise SettingsError("addresses are not fetched; download the file first, or use yahoo:TICKER")
    if not path or "\0" in path:
        raise SettingsError("that is not a path; give a price file, a folder, `sample` or yahoo:TICKER")
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise DataError(f"the folder holds no price files ({', '.join(SUFFIXES)}); check the path")
    return Path(path)


def _file(file: Path | IO[bytes], name: str, window: DateRange, settings: DataSettings) -> Extract:
    contents = read_file(file, settings)
    if isinstance(contents, pd.DataFrame):
        return extract(table_of(contents, "Parquet", settings), name, window, settings)
    sheets = {}
    faults = []
    for grid in contents:
        try:
            sheets[clean_name(grid.sheet)] = extract(table_in(grid, settings), name, window, settings)
        except DataError as error:
            guess = grid.guessed_code_page and f"; if it is not in {grid.guessed_code_page}, give {option('encoding')}"
            faults.append(DataError(f"{grid.form}: {error}" if grid.sheet else f"{error}{guess}"))
            if not isinstance(error, NoTableError):
                raise faults[-1] from None
    if not sheets:
        raise faults[0] if faults else DataError("no prices found: the workbook has no visible sheet")
    found = [one.renamed(name, sheet) if len(sheets) > 1 else one for sheet, one in sheets.items()]
    return Extract(
        [history for one in found for history in one.histories],
        ". ".join(one.description for one in found),
        [notice for one in found for notice in one.notices],
        [history for one in found for history in one.implied],
    )


def anchored(source: str) -> str:
    """A source that means the same from any working directory."""
    is_path = source not in (SAMPLE, "") and not source.lower().startswith(PREFIX) and "://" not in source
    # Links are kept, since a feed may repoint one such as latest.csv.
    return os.path.abspath(Path(source).expanduser()) if is_path else source  # noqa: PTH100


def with_anchored_series(settings: Settings) -> Settings:
    """With the source of each series `anchored`."""
    data = settings.data
    paths = {"implied": tuple(map(anchored, data.implied)), "events": anchored(data.events)}
    outside = {name: one.model_copy(update={"source": anchored(one.source)}) for name, one in settings.outside.items()}
    data = data.model_copy(update={key: path for key, path in paths.items() if path})
    return settings.model_copy(update={"data": data, "outside": outside})
