"""Somebody's table of forecasts, from a file or a frame, with its columns found and typed."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from regimecl.data.readers.loading import stem_of
from regimecl.data.readers.tables import dates_of, numbers_of, read_table
from regimecl.data.readers.words import bare, lookalikes, meaning
from regimecl.data.series import clean_name
from regimecl.errors import DataError
from regimecl.io.atomic import PathLike
from regimecl.io.dtypes import TEXT
from regimecl.settings.data import DataSettings

Table: TypeAlias = PathLike | pd.DataFrame

LONGEST_HORIZON = 366

_SYNONYMS = {"volatility": "vol", "valueatrisk": "var", "expectedshortfall": "es", "cvar": "es", "modelname": "model"}
_BOOKS = ("book", "desk", "portfolio")


def read_forecasts(given: Table, figures: Sequence[str], data: DataSettings) -> pd.DataFrame:
    """The columns `date` and `horizon`, any of `figures`, and `asset` and `model` if the table has them.

    Rows without a figure are left out. The index holds the numbers by which a message names rows.
    """
    cells = _of_frame(given) if isinstance(given, pd.DataFrame) else read_table(given, data)
    found = _columns(list(cells), figures)
    values = pd.DataFrame({name: numbers_of(cells[found[name]], data) for name in figures if name in found})
    values = values.dropna(how="all").dropna(axis="columns", how="all")
    if values.empty:
        raise DataError("it holds no forecast; add a row for each day")
    readers = {"model": _names, "asset": _names, "date": dates_of, "horizon": numbers_of}
    keys = pd.DataFrame(
        {name: read(cells.loc[values.index, found[name]], data) for name, read in readers.items() if name in found}
    )
    keys["horizon"] = keys.get("horizon", 1)
    for name in keys:
        for row in keys.index[keys[name].isna()]:
            raise DataError(f"row {row} has no {name}; fill it in or remove the row")
    for one, other, *_ in lookalikes(keys["model"].unique() if "model" in keys else ()):
        raise DataError(f"the models {one!r} and {other!r} seem to be one; spell it alike, or name them apart")
    for row, horizon in keys["horizon"][~keys["horizon"].isin(range(1, LONGEST_HORIZON + 1))].items():
        raise DataError(
            f"row {row} has the horizon {horizon:g}; give a whole number of sessions, from 1 to {LONGEST_HORIZON}"
        )
    rows = keys.astype({"horizon": "int64"}).join(values).drop_duplicates()
    for row, second in rows[rows.duplicated(list(keys))].iterrows():
        raise DataError(
            f"row {row} is a second forecast of {second.get('asset', 'the asset')} on {second['date']:%Y-%m-%d}; "
            "keep one, or tell them apart with a column asset, model or horizon"
        )
    return rows


def name_of(given: Table) -> str:
    """Of the model in a table that names none."""
    return "house" if isinstance(given, pd.DataFrame) else stem_of(given) or "house"


def _of_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """With the dates or names of its index as columns, and its rows numbered from 0."""
    if isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.rename_axis(frame.index.name or "date")
    levels = [level for level in frame.index.names if level and level not in frame]
    return frame.reset_index(levels).reset_index(drop=True).rename(columns=str)


def _columns(labels: list[str], figures: Sequence[str]) -> dict[str, str]:
    """The label of each column that is there. `VaR 97.5%` is `var_975`, and dates and assets go by many names."""
    wanted = {bare(name): name for name in ("model", "horizon", "date", "asset", *figures)}
    found: dict[str, str] = {}
    for label in labels:
        word = re.sub("|".join(_SYNONYMS), lambda synonym: _SYNONYMS[synonym[0]], bare(label))
        name = wanted.get(re.sub(r"^(\d+)(var|es)$", r"\2\1", word))
        if name in found:
            raise DataError(f"the columns {found[name]!r} and {label!r} both give {name}; keep one")
        if name:
            found[name] = label
    for label in sorted(labels, key=lambda label: (bare(label) in _BOOKS, bool(meaning(label).asset), meaning(label))):
        role, _, qualifier = meaning(label)
        if role == "date":
            found.setdefault(role, label)
        elif (role == "asset" and not qualifier) or bare(label) in _BOOKS:  # `model name` names no asset
            found.setdefault("asset", label)
    if "date" not in found or found.keys().isdisjoint(figures):
        raise DataError(
            f"the columns are {', '.join(labels)}; a table of forecasts needs date, asset and any of "
            f"{', '.join(figures)}, and may add model and horizon"
        )
    return found


def _names(cells: pd.Series, _: DataSettings) -> pd.Series:
    return cells.map({name: clean_name(name) or None for name in cells.dropna().unique()}).astype(TEXT)
