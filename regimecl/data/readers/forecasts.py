"""Somebody's table of forecasts, from a file or a frame, with its columns found and typed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from regimecl.data.readers.tables import dates_of, numbers_of, read_table
from regimecl.data.readers.words import fold, meaning
from regimecl.data.series import clean_name
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.settings.data import DataSettings

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame

LONGEST_HORIZON = 366

_SYNONYMS = {"volatility": "vol", "valueatrisk": "var", "expectedshortfall": "es", "cvar": "es", "modelname": "model"}
_BOOKS = ("book", "desk", "portfolio")


def read_forecasts(given: Table, figures: Sequence[str], data: DataSettings) -> pd.DataFrame:
    """The columns `date` and `horizon`, any of `figures`, and `asset` and `model` if the table has them.

    Rows without a figure are left out. The index holds the numbers by which a message names rows.
    """
    if not isinstance(given, pd.DataFrame) and (not os.path.exists(given) or os.path.isdir(given)):  # noqa: PTH110, PTH112
        raise DataError("there is no such file; give one file of forecasts")
    cells = _of_frame(given) if isinstance(given, pd.DataFrame) else read_table(given, data)
    found = _columns(list(cells.columns), figures)
    rows = pd.DataFrame({name: _numbers(cells[found[name]], data) for name in figures if name in found})
    rows = rows.dropna(how="all").dropna(axis="columns", how="all")
    if rows.empty:
        raise DataError("it holds no forecast; add a row for each day")
    cells = cells.loc[rows.index]
    keys: dict[str, pd.Series] = {name: _names(cells[found[name]]) for name in ("model", "asset") if name in found}
    keys["date"] = _dates(cells[found["date"]], data)
    keys["horizon"] = _numbers(cells[found["horizon"]], data) if "horizon" in found else pd.Series(1.0, rows.index)
    for name, values in keys.items():
        if values.isna().any():
            raise DataError(f"row {values.isna().idxmax()} has no {name}; fill it in or remove the row")
    spellings: dict[str, str] = {}
    for model in keys["model"].unique() if "model" in keys else ():
        if (other := spellings.setdefault(fold(model).rstrip("."), model)) != model:
            raise DataError(f"the models {other!r} and {model!r} seem to be one; spell it alike, or name them apart")
    if (odd := ~keys["horizon"].isin(range(1, LONGEST_HORIZON + 1))).any():
        raise DataError(
            f"row {odd.idxmax()} has the horizon {keys['horizon'][odd.idxmax()]:g}; "
            f"give a whole number of sessions, from 1 to {LONGEST_HORIZON}"
        )
    rows = pd.concat([pd.DataFrame(keys).astype({"horizon": "int64"}), rows], axis=1).drop_duplicates()
    if (twice := rows.duplicated(list(keys))).any():
        row = rows.loc[twice.idxmax()]
        of = f" of {row['asset']}" if "asset" in row else ""
        raise DataError(
            f"row {row.name} is a second forecast{of} on {row['date']:%Y-%m-%d}; "
            "keep one, or tell them apart with a column asset, model or horizon"
        )
    return rows


def name_of(given: Table) -> str:
    """Of the model in a table that names none."""
    return "house" if isinstance(given, pd.DataFrame) else clean_name(Path(given).name.split(".")[0]) or "house"


def _of_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """With the dates or names of its index as columns, and its rows numbered from 0."""
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
        frame = frame.rename_axis("date")
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return frame.reset_index(drop=True).set_axis(list(map(str, frame.columns)), axis="columns")


def _columns(labels: list[str], figures: Sequence[str]) -> dict[str, str]:
    """The label of each column that is there. `VaR 97.5%` is `var_975`, and dates and assets go by many names."""
    wanted = {name.replace("_", ""): name for name in ("model", "horizon", "date", "asset", *figures)}
    found: dict[str, str] = {}
    for label in labels:
        word = re.sub("|".join(_SYNONYMS), lambda synonym: _SYNONYMS[synonym[0]], _bare(label))
        if name := wanted.get(re.sub(r"^(\d+)(var|es)$", r"\2\1", word)):
            if name in found:
                raise DataError(f"the columns {found[name]!r} and {label!r} both give {name}; keep one")
            found[name] = label
    ranked = sorted((bool(known.asset), known.rank, known.role, label) for label in labels if (known := meaning(label)))
    books = [(False, 0, "asset", label) for label in labels if fold(label) in _BOOKS]
    for qualified, _, role, label in (*ranked, *books):
        if role == "date" or (role == "asset" and not qualified):  # `model name` names no asset
            found.setdefault(role, label)
    if "date" not in found or found.keys().isdisjoint(figures):
        raise DataError(
            f"the columns are {', '.join(labels)}; a table of forecasts needs date, asset and any of "
            f"{', '.join(figures)}, and may add model and horizon"
        )
    return found


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", fold(text))


def _numbers(cells: pd.Series, data: DataSettings) -> pd.Series:
    if cells.dtype.kind not in "iuf":
        return numbers_of(cells, data)
    values = pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
    if np.isinf(values).any():
        raise DataError(
            f"row {np.isinf(values).idxmax()} is infinite under {cells.name!r}; correct it or leave it empty"
        )
    return values


def _dates(cells: pd.Series, data: DataSettings) -> pd.Series:
    naive = isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "M"
    return (cells.dt.normalize() if naive else dates_of(cells, data)).astype("datetime64[us]")


def _names(cells: pd.Series) -> pd.Series:
    return cells.map({name: clean_name(name) or None for name in cells.dropna().unique()}).astype(TEXT)
