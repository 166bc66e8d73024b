"""A book's options: the volatility of each, and its state at any close."""

import numpy as np
import pandas as pd

from regimecl.errors import SettingsError, suggestion
from regimecl.portfolio.valuation import pricing
from regimecl.portfolio.valuation.quotes import Quotes
from regimecl.portfolio.valuation.refusals import refuse
from regimecl.portfolio.valuation.sizes import ANOTHER_UNIT
from regimecl.settings.portfolio import PortfolioSettings
from regimecl.wording import listed

FIELDS = pricing.TERMS | {"contract": object, "vol_source": object, "line": int, "units": float}
FIELDS |= dict.fromkeys(("price", "quote", "vol_beta", "quantity", "multiplier"), float)
"""Of options at a close, as a structured array. `units` is the share of capital that a point of the `price` is worth.
`quote` is the volatility or the price that the row gave, and `vol_beta` the part of its series' moves that it takes."""


def as_options(table: pd.DataFrame) -> np.ndarray:
    options = np.zeros(len(table), list(FIELDS.items()))
    for name in FIELDS.keys() & table.columns:
        options[name] = table[name]
    return options


def vols_in(options: np.ndarray, others: np.ndarray, requoted: bool = False) -> np.ndarray:
    """The volatility that each contract has among `others`, or NaN. With `requoted`, only where its quote is new."""
    places = {contract: place for place, contract in enumerate(others["contract"])}
    place = np.array([places.get(contract, -1) for contract in options["contract"]], int)
    vol, quote = (np.append(others[name], np.nan)[place] for name in ("implied_vol", "quote"))
    return np.where((quote > 0) & (quote != options["quote"]), vol, np.nan) if requoted else vol


def contracts_of(
    rows: pd.DataFrame, quotes: Quotes, rules: PortfolioSettings, currency: str
) -> tuple[pd.DataFrame, list[str]]:
    """The rows that are options, with the `implied_vol` of the day on which they were opened, and notices.

    The rows are as `sizes` describes them.
    """
    if rows.empty:
        return rows, []
    for unknown in rules.dividend_yields.keys() - quotes.days.keys():
        hint = suggestion(unknown, quotes.assets)
        raise SettingsError(f"portfolio.dividend_yields: there is no asset {unknown!r}; {hint}")
    units = rows["amount"] * rows["multiplier"]
    pence = np.where(rows["in_pence"], 100, 1)
    given = rows["implied_vol"]
    # Without a price, the value tells it, if there is no doubt of its currency.
    at_home = rows["currency"].eq(currency) & rows["exchange"].eq(1) & ~rows["in_pence"] & rows["value"].ne(0)
    price = (rows["price"] * rows["exchange"] * pence).fillna((rows["value"] / units).abs().where(at_home))
    rows = rows.assign(
        contract=rows["asset"] + " " + rows["contract"],
        quantity=rows["amount"],
        units=units / pence,
        quote=given.fillna(price),
        vol_source=np.select([given.notna(), price.notna()], ["row", "price"], "series"),
        spot=rows["close"],
        days=(rows["expiry"] - rows["opened"]).dt.days,
        rate=rules.rate,
        dividend_yield=rows["asset"].map(rules.dividend_yields).fillna(rules.rate * rows["on_future"]),
    )
    solved, from_series = (rows["vol_source"] == source for source in ("price", "series"))
    rows.loc[solved, "implied_vol"] = pricing.implied_vol(as_options(rows[solved]), price[solved].to_numpy())
    for asset, own in rows[from_series].groupby("asset"):
        rows.loc[own.index, "implied_vol"] = quotes.implied.levels(asset, own["opened"])
    lacking = rows["implied_vol"].isna()
    faults = {
        "{label} has a strike of {strike:g}, and a close of {spot:g}; give both in one unit": (
            ~(rows["strike"] / rows["spot"]).between(1 / ANOTHER_UNIT, ANOTHER_UNIT)
        ),
        "{label} has a price of {quote:g}, which no volatility explains at a strike of {strike:g} and a close of "
        "{spot:g}; give the price of one unit at that close, or its implied_vol": lacking & solved,
        "{label} has no volatility; give its implied_vol or its price, or an implied series that is named after its "
        "underlying and reaches its date": lacking,
    }
    refuse(rows, faults)
    assets = rows["asset"][from_series & rows["latest"]].unique()
    late = listed(asset for asset in assets if not quotes.implied.reaches(asset, quotes.days[asset][-1]))
    notice = f"the implied series of {late} is older than the last price, and values options as it stands"
    return rows, [notice] if late else []


def options_on(
    contracts: pd.DataFrame, days: np.ndarray, periods: np.ndarray, quotes: Quotes, rules: PortfolioSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The options that are alive at the close of each day, one day after another, and the place of each one's day.

    `periods` has each day's place among the book's dates. A volatility that a row gave has since moved with its
    series. The `units` are still of the option's own currency.
    """
    held = pd.DataFrame({"period": periods, "day": days}).reset_index(names="place").merge(contracts, on="period")
    held = held[held["expiry"] > held["day"]]
    options = as_options(held)
    level, change = np.zeros((2, len(held)))
    on = held["day"].to_numpy()
    opened = held["opened"].to_numpy()
    for asset, own in held.groupby("asset").indices.items():
        level[own] = quotes.implied.levels(asset, on[own])
        if (opened[own] != on[own]).any():
            change[own] = quotes.implied.changes(asset, opened[own], on[own], hindsight=False)
    options["days"] = (held["expiry"] - held["day"]).dt.days
    options["spot"] = quotes.closes(held["asset"], on)
    options["vol_beta"] = np.sqrt(np.minimum(rules.implied_days / options["days"], 1))
    moved = options["implied_vol"] * np.exp(options["vol_beta"] * np.nan_to_num(change))
    options["implied_vol"] = np.where(np.isnan(options["quote"]) & (level > 0), level, moved)
    options["price"] = pricing.price(options)
    return options, held["place"].to_numpy()
