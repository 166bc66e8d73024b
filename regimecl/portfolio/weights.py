"""What a portfolio holds: weights or positions, fixed or dated, long or short."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.readers.tables import dates_of, numbers_of, read_table
from regimecl.settings.data import DataSettings

Weights: TypeAlias = str | os.PathLike[str] | Mapping[str, float] | pd.Series | pd.DataFrame
"""A file or frame of `asset,weight` or `asset,position`, perhaps with `date`; a mapping or Series of weights; or a
frame of weights with a column per asset on a date index."""

ALWAYS = pd.Timestamp("1000-01-01")
"""The date of weights that have none."""

_SPELLINGS = {
    "asset": ("asset", "ticker", "symbol"),
    "date": ("date",),
    "weight": ("weight", "weights"),
    "position": ("position", "market value", "market_value", "exposure", "value"),
}


@dataclass(frozen=True)
class Holdings:
    """The whole book on each date. It is held from that date's close until the next date's, rebalanced daily."""

    weights: pd.DataFrame
    """Fractions of capital, a row per date and a column per asset; negative is short, and the rest is cash."""
    capital: pd.Series
    """Per date, in currency; NaN if unknown."""

    @property
    def assets(self) -> list[str]:
        return list(self.weights.columns)

    def on(self, day: Any) -> pd.Series:
        """The weights held from the close of `day`, without those of zero."""
        weights = self.weights.iloc[self._row(day)]
        return weights[weights != 0].rename("weight").rename_axis("asset")

    def capital_on(self, day: Any) -> float | None:
        capital = float(self.capital.iloc[self._row(day)])
        return None if np.isnan(capital) else capital

    def daily(self, days: np.ndarray) -> np.ndarray:
        """[days, assets]: the weights held from each day's close, and zeros before the first date."""
        rows = np.searchsorted(self.weights.index.to_numpy().astype("datetime64[D]"), days, side="right") - 1
        return np.where(rows[:, None] >= 0, self.weights.to_numpy()[rows], 0.0)

    def until(self, day: Any) -> Self:
        """What was known by `day`, without the assets that had never been held by then."""
        weights = self.weights.iloc[: self._row(day) + 1]
        return type(self)(weights.loc[:, (weights != 0).any()], self.capital.iloc[: len(weights)])

    def require(self, known: Sequence[str]) -> None:
        """Raise unless every asset is among `known`."""
        unknown = [asset for asset in self.assets if asset not in known]
        if unknown:
            same_letters = [name for name in known if name.casefold() == unknown[0].casefold()]
            hint = f"did you mean {same_letters[0]!r}?" if same_letters else suggestion(unknown[0], known)
            raise DataError(
                f"the weights name {', '.join(map(repr, unknown))}, but there are no such prices; "
                f"add the prices or correct the name (cash needs no row): {hint}"
            )

    def _row(self, day: Any) -> int:
        row = int(self.weights.index.searchsorted(pd.Timestamp(day), side="right")) - 1
        if row < 0:
            raise DataError(
                f"the weights begin on {self.weights.index[0]:%Y-%m-%d}, after {pd.Timestamp(day):%Y-%m-%d}; "
                "give later prices or earlier weights"
            )
        return row


def read_weights(given: Weights | Holdings, capital: float | None = None, data: DataSettings | None = None) -> Holdings:
    """Checked holdings. Weights are taken as they are, never rescaled.

    Positions are values in one currency. They are divided by `capital`, or without it by their gross value.
    `data` says how a file writes its dates and decimals.
    """
    if isinstance(given, Holdings):
        return given
    try:
        return _holdings(_rows(given, data), capital)
    except DataError as error:
        name = os.fspath(given) if isinstance(given, str | os.PathLike) else "weights"
        raise DataError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None


def _rows(given: Weights, data: DataSettings | None) -> pd.DataFrame:
    """The columns date, asset, and weight or position."""
    if isinstance(given, str | os.PathLike):
        table = read_table(given, data)
    elif isinstance(given, Mapping | pd.Series):
        table = pd.DataFrame(list(given.items()), columns=["asset", "weight"])
    elif isinstance(given, pd.DataFrame) and isinstance(given.index, pd.DatetimeIndex) and "asset" not in given:
        table = given.fillna(0).rename_axis(index="date", columns="asset").stack().rename("weight").reset_index()
    elif isinstance(given, pd.DataFrame):
        table = given.reset_index(drop=not any(given.index.names)).rename(columns=lambda name: str(name).lower())
    else:
        raise SettingsError(f"weights must be a file, a mapping, a Series or a DataFrame, not {type(given).__name__}")

    found = {role: next((name for name in names if name in table), None) for role, names in _SPELLINGS.items()}
    measure = "weight" if found["weight"] else "position"
    if not found["asset"] or not found[measure]:
        raise DataError(
            f"the columns are {', '.join(map(str, table.columns))}; the header must be asset,weight (fractions of "
            "capital) or asset,position (values in one currency, not numbers of shares), and may add date"
        )
    rows = pd.DataFrame({"asset": table[found["asset"]].fillna("").astype(str)})
    if rows.empty:
        raise DataError("there are no rows; add one for each asset")
    amounts = table[found[measure]]
    rows[measure] = amounts.astype(float) if amounts.dtype.kind in "iuf" else numbers_of(amounts, data)
    rows["date"] = dates_of(table["date"], data) if found["date"] else ALWAYS
    faults = {"asset": rows["asset"] == "", measure: ~np.isfinite(rows[measure]), "date": rows["date"].isna()}
    for column, faulty in faults.items():
        if faulty.any():
            row = faulty.idxmax()
            raise DataError(f"{rows['asset'][row] or f'row {row}'} has no {column}; fill it in or remove the row")
    return rows


def _holdings(rows: pd.DataFrame, capital: float | None) -> Holdings:
    measure = "weight" if "weight" in rows else "position"
    if measure == "weight" and (twice := rows.duplicated(["date", "asset"])).any():
        raise DataError(f"{rows['asset'][twice.idxmax()]} has two weights at once; keep one, or add a date column")
    book = rows.groupby(["date", "asset"])[measure].sum().unstack(fill_value=0.0)[rows["asset"].unique()]
    gross = book.abs().sum(axis=1)
    if not gross.any():
        raise DataError(f"every {measure} is zero; the portfolio must hold something")
    if measure == "position":
        base = gross.where(gross > 0) if capital is None else pd.Series(float(capital), book.index)
        return Holdings(book.div(base, axis=0).fillna(0.0), base)
    if np.isclose(book.sum(axis=1), 100, atol=1).any() or gross.max() >= 100:
        raise DataError(
            f"the weights come to {gross.max():g} times the capital; write 25% or 0.25 for a quarter, "
            "or call the column position if it holds currency"
        )
    return Holdings(book, pd.Series(np.nan if capital is None else float(capital), book.index))
