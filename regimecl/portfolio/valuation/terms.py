"""Rows of positions matched with the prices: what each moves by, and in which currency and unit."""

import numpy as np
import pandas as pd

from regimecl.errors import DataError, suggestion
from regimecl.portfolio.currencies import HUNDREDTHS, REPORTING, currency_of_cash, is_rate
from regimecl.portfolio.positions import Kind
from regimecl.portfolio.valuation.quotes import FEWEST_RETURNS, Quotes
from regimecl.portfolio.valuation.refusals import refuse
from regimecl.settings.data import option
from regimecl.wording import listed

_HIGHEST_YIELD = 25
"""A bond is priced near 100."""
_OFTEN_IN_HUNDREDTHS = (".L", ".JO", ".TA")


def with_terms(rows: pd.DataFrame, quotes: Quotes, currency: str | None) -> tuple[pd.DataFrame, str]:
    """The rows with their `factor` and every currency filled in, and the reporting currency, which may be empty.

    They also gain the factor's `last` close, and whether they are `counted` in units, an `option`, or on a `level`.
    """
    rows = _with_factors(rows.assign(counted=rows["measure"] == "quantity", option=rows["contract"] != ""), quotes)
    priced = rows["factor"] != ""
    named = set(rows["currency"][priced]) - {""}
    if currency or rows["measure"].ne("weight").any() or rows[["currency", "stated_in"]].ne("").any(axis=None):
        rows = _with_quoted_currencies(rows, quotes)
    home = currency.upper() if currency else _only_currency(rows)
    stated = rows["stated_in"].replace(REPORTING, home)
    blank = rows["currency"] == ""
    rows["currency"] = own = rows["currency"].mask(blank, stated).replace("", home)
    foreign = own != home
    unstated = stated == ""
    faults = {
        # In a file that marks only what is foreign, the rest is in the currency that was asked for.
        "{label} has no currency, though other rows have; fill it in": (blank & unstated & priced & (home in named)),
        "{label} may be in {currency} or in {home}; add a column currency, or ({home}) to its column's label": (
            foreign & unstated & rows["measure"].isin(["position", "dv01"])
        ),
        "{label} has a multiplier, and its currency risk depends on whether it is a future; add a column type": (
            foreign & rows["funded"] & ~rows["typed"] & rows["multiplier"].gt(1) & rows["counted"]
        ),
    }
    refuse(rows, faults, home=home)
    _check_measures(rows)
    return rows.assign(stated_in=stated.mask(unstated, own.where(rows["value"].isna(), home))), home


def _with_factors(rows: pd.DataFrame, quotes: Quotes) -> pd.DataFrame:
    """An asset moves by its own prices, or without enough of them by its proxy's. Cash has only its currency's risk."""
    known = quotes.assets
    asset, proxy = (rows[name].map(quotes.spelling) for name in ("asset", "proxy"))
    borrowed = (proxy != "") & ~asset.isin([name for name, days in quotes.days.items() if len(days) > FEWEST_RETURNS])
    unpriced = ~asset.isin(known)
    cash = unpriced & ~borrowed & (rows["kind"].eq(Kind.CASH) | asset.str.upper().eq(rows["currency"]))
    factor = asset.mask(borrowed, proxy).mask(cash, "")
    rows = rows.assign(asset=asset, proxy=proxy, factor=factor, level=factor.isin(quotes.levels))
    if (lacking := rows["option"] & (borrowed | unpriced)).any():
        fault = (
            "{label} is an option on {asset!r}, which has too few prices or none; add them, or give their name in a "
            "column underlying: {hint}"
        )
        refuse(rows, {fault: lacking}, hint=suggestion(asset[lacking.idxmax()], known))
    if unknown := [name for name in dict.fromkeys([*factor, *proxy]) if name and name not in known]:
        raise DataError(
            f"the weights name {listed(map(repr, unknown), 12)}, but there are no such prices; add the prices, "
            f"correct the name, or name a stand-in in a column proxy: {suggestion(unknown[0], known)}"
        )
    unvalued = borrowed & rows["counted"] & rows["price"].isna()
    refuse(rows, {"{label} moves by its proxy, so its quantity needs a price": unvalued})
    for row, name in asset[cash].items():
        rows.loc[row, "currency"] = currency_of_cash(name) or rows["currency"][row]
    money = cash & rows["counted"]
    rows.loc[money, "amount"] *= rows["price"].where(rows["price"] > 0, 1)
    rows.loc[money, "stated_in"] = rows["currency"]
    rows.loc[money, ["measure", "counted"]] = "position", False
    return rows.assign(last=quotes.closes(factor, quotes.last_day))


def _with_quoted_currencies(rows: pd.DataFrame, quotes: Quotes) -> pd.DataFrame:
    """Where the prices name an asset's currency, they know better than the file what it trades in."""
    codes = {asset: code for asset, code in quotes.currencies.items() if not is_rate(asset)}
    quoted = rows["asset"].map(lambda asset: codes.get(asset, "")).where(rows["asset"] == rows["factor"], "")
    known = quoted != ""
    in_pence = quoted.isin(HUNDREDTHS)
    own = quoted.replace(HUNDREDTHS)
    currency = own.where(known, rows["currency"])
    unclear = currency.eq("") & rows["counted"] & rows["asset"].str.upper().str.endswith(_OFTEN_IN_HUNDREDTHS)
    fault = "{label} may be quoted in pence or cents; give its currency, as GBp for pence or GBP for pounds"
    refuse(rows, {fault: unclear})
    # A price is in pence if it is nearer to the close than to a hundredth of it. An option's is as its strike.
    likely = (rows["price"] > rows["last"] / 10).mask(rows["option"], ~rows["in_pence"])
    in_hundredths = in_pence & likely & (rows["stated_in"].eq("") | rows["stated_in"].eq(own))
    return rows.assign(
        currency=currency,
        in_pence=in_pence.where(known, rows["in_pence"]),
        price=rows["price"] / np.where(in_hundredths, 100, 1),
    )


def _only_currency(rows: pd.DataFrame) -> str:
    own, stated = ({*rows[name]} - {""} for name in ("currency", "stated_in"))
    named = sorted(stated - {REPORTING} or own)
    if named[1:] or (named and REPORTING in stated):
        these = f"several currencies, {listed(named, None)}" if named[1:] else "a base currency that is not named"
        raise DataError(
            f"the positions are in {these}; choose the one to report in with --currency (setting "
            "portfolio.currency), and give the exchange rates as prices"
        )
    return "".join(named)


def _check_measures(rows: pd.DataFrame) -> None:
    level = rows["level"]
    counted = rows["counted"]
    bond = rows["kind"] == Kind.BOND
    unsized = counted & rows["multiplier"].isna()
    as_level = option("levels", "{factor}")
    faults = {
        f"{{label}} has a dv01, but is read as a price; read its yield with {as_level}": (
            rows["measure"].eq("dv01") & ~level
        ),
        f"{{factor}} is held as a bond, but its closes look like a yield; read them with {as_level} and give its "
        "dv01, or write fund as its type if it is one": (
            bond & ~level & (rows["last"] < _HIGHEST_YIELD) & ~(rows["price"] / rows["last"]).between(0.5, 2)
        ),
        "{label} has a price that is not positive; correct it, or leave it empty": (
            counted & rows["price"].le(0) & ~level
        ),
        "{label} is a level, which has no return to earn on money; give its dv01, or a quantity of it": (
            level & rows["measure"].isin(["weight", "position"])
        ),
        "{label} is an option on a level, which cannot be valued; take it out": level & rows["option"],
        "{label} is an option with no multiplier; give it, such as 100": unsized & rows["option"],
        "{label} is a bond, whose quantity may be a face amount; give its dv01 or its market value, or write fund as "
        "its type": bond & counted & (rows["multiplier"].fillna(1) == 1),
        "{label} may be counted in contracts, whose size is not known; give its multiplier, which may be 1, or its "
        "notional": unsized & rows["kind"].isin([Kind.FUTURE, Kind.COMMODITY]),
    }
    refuse(rows, faults)
