"""A file or frame of positions as checked rows. No price is needed yet, and no column is passed over in silence."""

import os
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.cells import Cells
from regimecl.portfolio.columns import LOCAL, MEASURES, Column, is_header
from regimecl.portfolio.currencies import currency_named, pair_of
from regimecl.readers.tables import UNNAMED, read_table
from regimecl.readers.words import CURRENCIES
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
_MARGINED = r"(?i).*\b(fut|futures?|cfd|swaps?|trs|forwards?|fwd|ndf)\b.*"
_BOND = r"(?i)((corporate|government|treasury|municipal) )?(bonds?|notes?|bills?)"
_OPTION = r"(?i).*\b(opt|fop|options?|calls?|puts?|warrants?|swaptions?)\b.*"


class Positions(NamedTuple):
    rows: pd.DataFrame
    """`date`, `desk`, `asset` and `proxy`; the `measure` and its signed `amount`; the `multiplier`, and a quantity's
    `price`; the `value` stated beside a weight; the asset's `currency` and that which the money or price is
    `stated_in`, either of which may be empty; whether its prices are `in_pence`; whether the position is `funded`,
    unlike a future; and whether its type was given, as `typed`."""
    notices: list[str]
    name: str


def read_positions(given: Weights, data: DataSettings | None = None, trades: bool = False) -> Positions:
    """`data` says how a file writes its dates and decimals. `trades` may repeat an asset, and may come to nothing."""
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else "trades" if trades else "weights"
    try:
        cells = Cells(_table(given, data), data)
        rows = _rows(cells)
        if not trades:
            _check_book(cells, rows)
    except DataError as error:
        raise DataError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    return Positions(rows, [f"{name}: {notice}" for notice in dict.fromkeys(cells.notices)], name)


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


def _rows(cells: Cells) -> pd.DataFrame:
    kinds = cells.texts("type")
    options = kinds.str.fullmatch(_OPTION) | cells.texts("right").str.fullmatch("(?i)[pc]|put|call")
    cells.refuse(
        options | cells.numbers("strike").gt(0),
        "is an option, and only linear positions are in scope; give its delta as a position",
    )
    margined, multiplier = kinds.str.fullmatch(_MARGINED), cells.numbers("multiplier")
    amounts, notional = _amounts(cells, margined, multiplier)
    dates = cells.dates() if "date" in cells.columns else ALWAYS
    rows = pd.DataFrame({"asset": cells.assets, "date": dates, "desk": cells.texts("desk")})
    given = [name for name in MEASURES if name in cells.columns]
    cells.refuse(rows["asset"] == "", "has no asset; fill it in or remove the row")
    cells.refuse(rows["date"].isna(), "has no date; fill it in or remove the row")
    cells.refuse(amounts.isna().all(axis=1), f"has no {listed(given, last='or')}; fill it in or remove the row")
    # A rate's risk is its DV01 whatever else is stated, and a template may hold zeros where it means nothing.
    ranked = amounts[["dv01", "weight", "position", "quantity"]]
    rows["measure"] = (ranked.notna().astype(int) + ranked.fillna(0).ne(0)).idxmax(axis=1)
    counted = rows["measure"] == "quantity"
    rows["amount"] = _signed(cells, amounts, rows["measure"])
    rows["price"] = cells.numbers("price").where(counted) if counted.any() else np.nan
    rows["multiplier"] = multiplier
    cells.refuse(counted & multiplier.le(0), "has a multiplier that is not positive; correct it, or leave it empty")
    cells.refuse(
        counted & kinds.str.fullmatch(_BOND) & multiplier.isna(),
        "is a bond, whose quantity may be a face amount; give its dv01 or its market value",
    )
    rows["value"] = amounts["position"].where(rows["measure"] == "weight")
    rows["proxy"] = cells.texts("proxy")
    rows["funded"], rows["typed"] = ~margined & (rows["measure"] != "dv01"), kinds != ""
    sources = rows["measure"].replace({"weight": "position", "quantity": "price"})
    sources = sources.mask(notional & (sources == "position"), "notional")
    used = {*rows["measure"], *sources} | ({"multiplier"} if counted.any() else set())
    rows = _with_currencies(cells, rows, sources)
    cells.note_unused({*MEASURES, "notional", "multiplier"} - used)
    return rows


def _amounts(cells: Cells, margined: pd.Series, multiplier: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Each measure, and where the position is the notional.

    A future's market value is often its gain, or nil, so its notional or its quantity and multiplier beat that.
    """
    amounts, notional = (
        pd.DataFrame({measure: cells.numbers(measure) for measure in MEASURES}),
        cells.numbers("notional"),
    )
    stated, sized = amounts.fillna(0).ne(0), notional.fillna(0).ne(0)
    cells.refuse(
        ~margined & ~stated["dv01"] & (amounts["position"].abs() < notional.abs() / 2),
        "has a notional far above its market value; give its type as future or swap, or remove one of the two",
    )
    cells.refuse(
        margined & ~stated["dv01"] & ~sized & stated["quantity"] & multiplier.isna() & stated["position"],
        "is held on margin, so its market value may be its gain; give its multiplier or its notional",
    )
    amounts.loc[margined & (sized | (stated["quantity"] & multiplier.notna())), ["weight", "position"]] = np.nan
    amounts.loc[margined & stated["dv01"], ["weight", "position", "quantity"]] = np.nan
    instead = amounts["position"].isna() & notional.notna() & ~stated["dv01"]
    return amounts.assign(position=amounts["position"].mask(instead, notional)), instead


def _signed(cells: Cells, amounts: pd.DataFrame, measure: pd.Series) -> pd.Series:
    """A broker may give a short both its side and a minus, or call it a type."""
    amount = pd.Series(amounts.to_numpy()[np.arange(len(amounts)), amounts.columns.get_indexer(measure)], amounts.index)
    words = cells.texts("side").str.lower()
    words = words.mask(words.eq("") & cells.texts("type").str.lower().eq("short"), "short")
    sides = words.map(_SIDES)
    cells.refuse(words.ne("") & sides.isna(), "has a side that is not known; write long or short")
    cells.refuse(sides.eq(1) & amount.lt(0), "is long, but its amount is negative; correct one of them")
    cells.refuse(
        sides.isna() & amounts.lt(0).any(axis=1) & amounts.gt(0).any(axis=1),
        "has amounts of both signs; give them the same sign, or add a column side",
    )
    return amount.mask(sides.eq(-1), -amount.abs())


def _with_currencies(cells: Cells, rows: pd.DataFrame, sources: pd.Series) -> pd.DataFrame:
    """A cell or its column's label may say what money is stated in, whatever the asset trades in."""
    written, local = cells.texts("currency"), cells.texts("local currency")
    traded_in, counted = local.mask(local == "", written), rows["measure"] == "quantity"
    own, stated = (column.replace(_PENCE).str.upper() for column in (traded_in, written))
    for codes in (own, stated):
        cells.refuse(~codes.str.fullmatch("[A-Z]{3}|"), "has a currency that is not known; write it like USD")

    # A quantity of EURJPY is that many euros bought with borrowed yen.
    pairs = rows["asset"].map({asset: pair_of(asset) or ("", "") for asset in rows["asset"].unique()})
    is_rate = counted & pairs.map(lambda pair: {code.lower() for code in pair} <= CURRENCIES)
    own, stated = (column.mask(is_rate, pairs.str[1]) for column in (own, stated))

    told = pd.Series("", rows.index, dtype=TEXT)
    for role in sources.unique():
        texts, label = cells.texts(role)[sources == role], cells.columns.get(role, Column(""))
        marked = texts[texts.str.contains(r"[^-+−–\d\seE.,'’()%=\"]")]  # noqa: RUF001
        named = pd.Series(map(currency_named, marked, stated[marked.index]), marked.index, dtype=TEXT)
        cells.refuse(
            named.eq("") & stated[marked.index].eq("") & (not label.currency),
            "has an amount in a currency that is not known; add a column currency",
        )
        told.loc[texts.index] = label.currency
        told.update(named[named != ""])
    in_pence = written.isin(_PENCE) & told.eq("")
    cells.refuse(
        in_pence & rows["measure"].isin(["position", "dv01"]),
        "trades in pence, and its value may be in pence or in pounds; give it in pounds, as GBP",
    )
    in_pence |= traded_in.isin(_PENCE) & (told.eq(LOCAL) | (told.eq("") & written.eq("")))
    rows["price"] /= np.where(in_pence, 100, 1)
    stated = told.mask(told == "", stated).mask(told == LOCAL, own)
    return rows.assign(
        currency=own, stated_in=stated, in_pence=traded_in.isin(_PENCE), funded=rows["funded"] & ~is_rate
    )


def _check_book(cells: Cells, rows: pd.DataFrame) -> None:
    if not rows["amount"].any():
        raise DataError(f"every {rows['measure'].iloc[0]} is zero; the portfolio must hold something")
    weights = rows[rows["measure"] == "weight"]
    twice = weights.duplicated(["date", "desk", "asset"]).reindex(rows.index, fill_value=False)
    cells.refuse(twice, "has two weights at once; keep one, or add a date column")
    gross = weights["amount"].abs().groupby(weights["date"]).sum().max()
    if gross > USUAL_LEVERAGE and not cells.texts("weight").str.contains("%").any():
        fault = f"the weights come to {gross:g} times the capital; write 25% or 0.25 for a quarter"
        if gross > MOST_LEVERAGE:
            raise DataError(f"{fault}, or call the column position if it holds currency")
        cells.notices.append(fault)
    last = rows["date"].max()
    gone = sorted(set(rows["asset"]) - set(rows["asset"][rows["date"] == last]))
    if gone or (weights.empty and rows["date"].min() < last):
        held = f"it no longer holds {listed(gone)}" if gone else "the earlier rows are no longer held"
        cells.notices.append(
            f"each date gives the whole book, so {held} on {last:%Y-%m-%d}; "
            "if the dates are those of purchases, remove that column"
        )
