"""A file or frame of positions as checked rows. No price is needed yet, and no column is passed over in silence."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.portfolio.columns import MEASURES, SIGNS, Column, is_header, roles_of
from regimecl.readers.tables import UNNAMED, dates_of, numbers_of, read_table
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

Weights: TypeAlias = str | os.PathLike[str] | Mapping[str, float] | pd.Series | pd.DataFrame
"""A file or frame of positions; a mapping or Series of weights; or a frame of weights with a column per asset on a
date index."""

ALWAYS = pd.Timestamp("1000-01-01")
"""The date of positions that have none."""

USUAL_LEVERAGE, MOST_LEVERAGE = 4, 20
"""Weights beyond these are doubted and refused, as they are likelier to be percentages."""

_SIDES = dict.fromkeys(("long", "l", "buy", "b", "receive"), 1) | dict.fromkeys(("short", "s", "sell", "pay"), -1)
_PENCE = {"GBp": "GBP", "GBX": "GBP", "gbx": "GBP", "ZAc": "ZAR", "ZAC": "ZAR", "ILA": "ILS"}
_MARGINED = r"(?i).*\b(fut|futures?|cfd|swaps?)\b.*"
_OPTION = r"(?i).*\b(opt|fop|options?|calls?|puts?|warrants?|swaptions?)\b.*"
_TOTAL = r"(?i)(grand |account |portfolio |sub-?)?(totals?|sum|summe):?"


class Positions(NamedTuple):
    rows: pd.DataFrame
    """`date`, `desk`, `asset` and `proxy`; the `measure` and its signed `amount`; a quantity's `price` and
    `multiplier`; the `value` stated beside a weight; the asset's `currency` and that which the money is `stated_in`,
    which may be empty; whether its prices are `in_pence`; and whether the position is `funded`, unlike a future."""
    notices: list[str]
    name: str


def read_positions(given: Weights, data: DataSettings | None = None, trades: bool = False) -> Positions:
    """`data` says how a file writes its dates and decimals. `trades` may repeat an asset, and may come to nothing."""
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else "trades" if trades else "weights"
    try:
        reader = _Reader(_table(given, data), data)
        rows = reader.rows()
        if not trades:
            reader.check_book(rows)
    except DataError as error:
        raise DataError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    return Positions(rows, [f"{name}: {notice}" for notice in reader.notices], name)


def _table(given: Weights, data: DataSettings | None) -> pd.DataFrame:
    if isinstance(given, str | os.PathLike):
        return read_table(given, data, is_header)
    if isinstance(given, Mapping | pd.Series):
        return pd.DataFrame(list(given.items()), columns=["asset", "weight"])
    if not isinstance(given, pd.DataFrame):
        raise SettingsError(f"weights must be a file, a mapping, a Series or a DataFrame, not {type(given).__name__}")
    if isinstance(given.index, pd.DatetimeIndex) and "asset" not in given:
        return given.fillna(0).rename_axis(index="date", columns="asset").stack().rename("weight").reset_index()
    if given.index.dtype.kind == "O" and not any(given.index.names):
        given = given.rename_axis(UNNAMED)
    return given.reset_index(drop=not any(given.index.names)).rename(columns=lambda name: str(name).lower())


class _Reader:
    def __init__(self, table: pd.DataFrame, data: DataSettings | None) -> None:
        self.table, self.data, self.notices = table, data, list[str]()
        self.columns, self._used = roles_of(table.columns), set[str]()
        self.table = self._without_footers()
        if self.table.empty:
            raise DataError("there are no rows; add one for each asset")
        self.assets = self._texts("asset")

    def rows(self) -> pd.DataFrame:
        self._refuse_options()
        amounts = pd.DataFrame({measure: self._numbers(measure) for measure in MEASURES})
        dates = dates_of(self._cells("date"), self.data) if "date" in self.columns else ALWAYS
        rows = pd.DataFrame({"asset": self.assets, "date": dates, "desk": self._texts("desk")})
        given = [name for name in MEASURES if name in self.columns]
        self._refuse(rows["asset"] == "", "has no asset; fill it in or remove the row")
        self._refuse(rows["date"].isna(), "has no date; fill it in or remove the row")
        self._refuse(amounts.isna().all(axis=1), f"has no {listed(given, last='or')}; fill it in or remove the row")
        # A rate's risk is its DV01 whatever else is stated, and a template may hold zeros where it means nothing.
        ranked = amounts[["dv01", "weight", "position", "quantity"]]
        rows["measure"] = (ranked.notna().astype(int) + ranked.fillna(0).ne(0)).idxmax(axis=1)
        amount = amounts.to_numpy()[np.arange(len(rows)), amounts.columns.get_indexer(rows["measure"])]
        counted = rows["measure"] == "quantity"
        rows["amount"] = self._signed(pd.Series(amount, rows.index))
        for role in ("price", "multiplier"):
            rows[role] = self._numbers(role).where(counted) if counted.any() else np.nan
        self._refuse(rows["multiplier"] <= 0, "has a multiplier that is not positive; correct it, or leave it empty")
        rows["value"] = amounts["position"].where(rows["measure"] == "weight")
        rows["proxy"] = self._texts("proxy")
        rows["funded"] = ~self._texts("type").str.fullmatch(_MARGINED) & (rows["measure"] != "dv01")
        rows = self._with_currencies(rows)
        self._note_unused(set(rows["measure"]) | ({"position"} if rows["value"].notna().any() else set()))
        return rows

    def check_book(self, rows: pd.DataFrame) -> None:
        if not rows["amount"].any():
            raise DataError(f"every {rows['measure'].iloc[0]} is zero; the portfolio must hold something")
        weights = rows[rows["measure"] == "weight"]
        twice = weights.duplicated(["date", "desk", "asset"]).reindex(rows.index, fill_value=False)
        self._refuse(twice, "has two weights at once; keep one, or add a date column")
        gross = weights["amount"].abs().groupby(weights["date"]).sum().max()
        if gross > USUAL_LEVERAGE and not self._texts("weight").str.contains("%").any():
            fault = f"the weights come to {gross:g} times the capital; write 25% or 0.25 for a quarter"
            if gross > MOST_LEVERAGE:
                raise DataError(f"{fault}, or call the column position if it holds currency")
            self.notices.append(fault)
        last = rows["date"].max()
        if gone := sorted(set(rows["asset"]) - set(rows["asset"][rows["date"] == last])):
            self.notices.append(
                f"each date gives the whole book, so it no longer holds {listed(gone)} on {last:%Y-%m-%d}; "
                "if the dates are those of purchases, remove that column"
            )

    def _cells(self, role: str) -> pd.Series:
        self._used.add(role)
        return self.table[self.columns[role].label]

    def _texts(self, role: str) -> pd.Series:
        if role not in self.columns:
            return pd.Series("", self.table.index, dtype="str")
        return self._cells(role).astype("str").fillna("").str.strip()

    def _numbers(self, role: str) -> pd.Series:
        if role not in self.columns:
            return pd.Series(np.nan, self.table.index)
        cells = self._cells(role)
        large = role in ("position", "quantity", "dv01", "multiplier")
        values = cells.astype(float) if cells.dtype.kind in "iuf" else numbers_of(cells, self.data, large)
        if self.columns[role].in_percent:
            values = values.where(self._texts(role).str.contains("%"), values / 100)
        return values.where(np.isfinite(values))

    def _without_footers(self) -> pd.DataFrame:
        """Without totals, and the small print below the last position."""
        names = self._texts("asset")
        amounts = pd.concat([self._texts(name) for name in MEASURES], axis=1).ne("").any(axis=1)
        texts = self.table.astype("str").fillna("")
        total = names.str.fullmatch(_TOTAL) | (names.eq("") & texts.iloc[:, 0].str.fullmatch(_TOTAL))
        below = ~(amounts & ~total)[::-1].cummax()[::-1]
        words = texts.apply(lambda column: column.str.count(r"[\s:]")).max(axis=1)
        small_print = below & ~amounts & (names.eq("") | (texts.ne("").sum(axis=1).eq(1) & words.gt(1)))
        if total.any():
            self.notices.append(f"row {total.idxmax()} is a total, and was left out")
        return self.table[~(total | small_print)]

    def _refuse_options(self) -> None:
        options = self._texts("type").str.fullmatch(_OPTION) | self._numbers("strike").gt(0)
        self._refuse(options, "is an option, and only linear positions are in scope; give its delta as a position")

    def _signed(self, amounts: pd.Series) -> pd.Series:
        """A broker may give a short both its side and a minus."""
        words = self._texts("side").str.lower()
        sides = words.map(_SIDES)
        self._refuse(words.ne("") & sides.isna(), "has a side that is not known; write long or short")
        self._refuse(sides.eq(1) & amounts.lt(0), "is long, but its amount is negative; correct one of them")
        return amounts.mask(sides.eq(-1), -amounts.abs())

    def _with_currencies(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A column's label or a cell's sign may say what its money is stated in, whatever the asset trades in."""
        written, local = self._texts("currency"), self._texts("local currency")
        own, stated = (column.replace(_PENCE).str.upper() for column in (local.mask(local == "", written), written))
        for codes in (own, stated):
            self._refuse(~codes.str.fullmatch("[A-Z]{3}|"), "has a currency that is not known; write it like USD")
        for role in ("position", "dv01"):
            column = self.columns.get(role, Column(""))
            signs = self._texts(role).str.extract(f"((?<![A-Za-z])[{re.escape(''.join(SIGNS))}])")[0].map(SIGNS)
            told = signs.where(stated == "").fillna(column.currency)
            stated = stated.mask((told != "") & rows["measure"].isin([role, "weight"]), told)
        in_pence = written.isin(_PENCE) & (stated == written.replace(_PENCE))
        rows["price"] /= np.where(in_pence, 100, 1)
        rows["amount"] /= np.where(in_pence & rows["measure"].isin(["position", "dv01"]), 100, 1)
        return rows.assign(currency=own.mask(own == "", stated), stated_in=stated, in_pence=in_pence)

    def _note_unused(self, measures: set[str]) -> None:
        used = {self.columns[role].label for role in self._used - (set(MEASURES) - measures)}
        if unused := [repr(label) for label in self.table if label not in used]:
            self.notices.append(f"not used: {listed(unused, 12)}")

    def _refuse(self, faulty: pd.Series, fault: str) -> None:
        if faulty.any():
            row = faulty.idxmax()
            raise DataError(f"{self.assets[row][:60] or f'row {row}'} {fault}")
