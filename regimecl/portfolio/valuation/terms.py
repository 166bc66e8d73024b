"""Rows of positions matched with the prices: what each moves by, and in which currency and unit."""

import numpy as np
import pandas as pd

from regimecl.errors import DataError, suggestion
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.currencies import HUNDREDTHS, REPORTING, currency_of_cash, is_rate
from regimecl.portfolio.positions import Kind
from regimecl.portfolio.valuation.quotes import Quotes
from regimecl.settings.data import option
from regimecl.wording import listed

_HIGHEST_YIELD = 25
"""A bond is priced near 100."""
_OFTEN_IN_HUNDREDTHS = (".L", ".JO", ".TA")


def with_terms(rows: pd.DataFrame, quotes: Quotes, currency: str | None) -> tuple[pd.DataFrame, str | None]:
    """The rows with their `factor` and every currency filled in, and the reporting currency, if there is one."""
    rows = _with_factors(rows, quotes)
    named = set(rows["currency"][rows["factor"] != ""]) - {""}
    if currency or rows["measure"].ne("weight").any() or rows[["currency", "stated_in"]].ne("").any(axis=None):
        rows = _with_quoted_currencies(rows, quotes)
    home = currency.upper() if currency else _only_currency(rows)
    # In a file that marks only what is foreign, the rest is in the currency that was asked for.
    if home in named:
        blank = rows["currency"].eq("") & rows["stated_in"].eq("") & rows["factor"].ne("")
        _refuse(rows, blank, "has no currency, though other rows have; fill it in")
    stated = rows["stated_in"].replace({REPORTING: home or ""})
    own = rows["currency"].mask(rows["currency"] == "", stated).replace({"": home or ""})
    foreign = own != (home or "")
    if (unclear := rows["measure"].isin(["position", "dv01"]) & stated.eq("") & foreign).any():
        _refuse(
            rows,
            unclear,
            f"may be in {own[unclear].iloc[0]} or in {home}; add a column currency, or ({home}) to its column's label",
        )
    _refuse(
        rows,
        foreign & rows["funded"] & ~rows["typed"] & rows["multiplier"].gt(1) & rows["measure"].eq("quantity"),
        "has a multiplier, and its currency risk depends on whether it is a future; add a column type",
    )
    _check_measures(rows, quotes)
    stated = stated.mask(stated == "", own.where(rows["value"].isna(), home or ""))
    return rows.assign(currency=own, stated_in=stated), home


def _refuse(rows: pd.DataFrame, faulty: pd.Series, fault: str) -> None:
    if faulty.any():
        raise DataError(f"{rows['label'][faulty].iloc[0]} {fault}")


def _closes(rows: pd.DataFrame, quotes: Quotes) -> np.ndarray:
    """The last of each row's factor."""
    codes, factors = pd.factorize(rows["factor"])
    return quotes.closes(list(factors), np.array([quotes.last_day]))[0, codes]


def _with_factors(rows: pd.DataFrame, quotes: Quotes) -> pd.DataFrame:
    """An asset moves by its own prices, or without enough of them by its proxy's. Cash has only its currency's risk."""
    known = quotes.assets
    asset, proxy = (
        rows[name].map({each: quotes.spelling(each) for each in rows[name].unique()}) for name in ("asset", "proxy")
    )
    borrowed = (proxy != "") & ~asset.map(quotes.has_history).astype(bool)
    cash = ~asset.isin(known) & ~borrowed & (rows["kind"].eq(Kind.CASH) | asset.str.upper().eq(rows["currency"]))
    factor = asset.mask(borrowed, proxy).mask(cash, "")
    if (lacking := rows["contract"].ne("") & (borrowed | ~asset.isin(known))).any():
        name = asset[lacking].iloc[0]
        _refuse(
            rows,
            lacking,
            f"is an option on {name!r}, which has too few prices or none; add them, or give their name in a column "
            f"underlying: {suggestion(name, known)}",
        )
    if unknown := [name for name in pd.unique(pd.concat([factor, proxy])) if name and name not in known]:
        raise DataError(
            f"the weights name {listed(map(repr, unknown), 12)}, but there are no such prices; add the prices, "
            f"correct the name, or name a stand-in in a column proxy: {suggestion(unknown[0], known)}"
        )
    counted = rows["measure"] == "quantity"
    _refuse(rows, borrowed & counted & rows["price"].isna(), "moves by its proxy, so its quantity needs a price")
    rows = rows.assign(asset=asset, proxy=proxy, factor=factor)
    for row, name in asset[cash].items():
        rows.loc[row, "currency"] = currency_of_cash(name) or rows["currency"][row]
    rows.loc[cash & counted, "amount"] *= rows["price"].where(rows["price"] > 0, 1)
    rows.loc[cash & counted, "measure"] = "position"
    rows.loc[cash & counted, "stated_in"] = rows["currency"]
    return rows


def _with_quoted_currencies(rows: pd.DataFrame, quotes: Quotes) -> pd.DataFrame:
    """Where the prices name an asset's currency, they know better than the file what it trades in."""
    codes = {asset: code for asset, code in quotes.currencies.items() if not is_rate(asset)}
    quoted = rows["asset"].map(codes).astype(TEXT).where(rows["asset"] == rows["factor"]).fillna("")
    known, in_pence, own = quoted != "", quoted.isin(HUNDREDTHS), quoted.replace(HUNDREDTHS)
    _refuse(
        rows,
        ~known
        & rows["currency"].eq("")
        & rows["measure"].eq("quantity")
        & rows["asset"].str.upper().str.endswith(_OFTEN_IN_HUNDREDTHS),
        "may be quoted in pence or cents; give its currency, as GBp for pence or GBP for pounds",
    )
    # A price is in pence if it is nearer to the close than to a hundredth of it. An option's is as its strike.
    as_quoted = rows["stated_in"].eq("") | rows["stated_in"].eq(own)
    likely = (rows["price"] > _closes(rows, quotes) / 10).where(rows["contract"] == "", ~rows["in_pence"])
    in_hundredths = in_pence & as_quoted & likely
    return rows.assign(
        currency=own.where(known, rows["currency"]),
        in_pence=in_pence.where(known, rows["in_pence"]),
        price=rows["price"] / np.where(in_hundredths, 100, 1),
    )


def _only_currency(rows: pd.DataFrame) -> str | None:
    own, stated = ({*rows[name]} - {""} for name in ("currency", "stated_in"))
    named = sorted(stated - {REPORTING} or own)
    if len(named) > 1 or (named and REPORTING in stated):
        these = f"several currencies, {listed(named, None)}" if named[1:] else "a base currency that is not named"
        raise DataError(
            f"the positions are in {these}; choose the one to report in with --currency (setting "
            "portfolio.currency), and give the exchange rates as prices"
        )
    return named[0] if named else None


def _check_measures(rows: pd.DataFrame, quotes: Quotes) -> None:
    level, measure, closes = rows["factor"].isin(quotes.levels), rows["measure"], _closes(rows, quotes)
    counted, bond = measure == "quantity", rows["kind"] == Kind.BOND
    if len(wrong := rows["factor"][(measure == "dv01") & ~level]):
        raise DataError(
            f"{wrong.iloc[0] or 'cash'} has a dv01, but is read as a price; read its yield with "
            f"{option('levels', wrong.iloc[0])}"
        )
    is_price = (rows["price"] / closes).between(0.5, 2)
    if len(wrong := rows["factor"][bond & ~level & (closes < _HIGHEST_YIELD) & ~is_price]):
        raise DataError(
            f"{wrong.iloc[0]} is held as a bond, but its closes look like a yield; read them with "
            f"{option('levels', wrong.iloc[0])} and give its dv01, or write fund as its type if it is one"
        )
    _refuse(
        rows, counted & rows["price"].le(0) & ~level, "has a price that is not positive; correct it, or leave it empty"
    )
    _refuse(
        rows,
        measure.isin(["weight", "position"]) & level,
        "is a level, which has no return to earn on money; give its dv01, or a quantity of it",
    )
    _refuse(rows, level & rows["contract"].ne(""), "is an option on a level, which cannot be valued; take it out")
    unsized = counted & rows["multiplier"].isna()
    _refuse(rows, unsized & rows["contract"].ne(""), "is an option with no multiplier; give it, such as 100")
    _refuse(
        rows,
        bond & counted & (rows["multiplier"].fillna(1) == 1),
        "is a bond, whose quantity may be a face amount; give its dv01 or its market value, or write fund as its type",
    )
    _refuse(
        rows,
        unsized & rows["kind"].isin([Kind.FUTURE, Kind.COMMODITY]),
        "may be counted in contracts, whose size is not known; give its multiplier, which may be 1, or its notional",
    )
