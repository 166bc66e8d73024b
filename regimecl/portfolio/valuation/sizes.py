"""How much each row of positions holds, checked against whatever else the row states.

Beside their terms, the rows have their `line`, the `period` of their date, whether that is the `latest`, and the day on
which they were `opened`. Of that day they have the `close`, the `worth` of their currency in the reporting one, and the
`exchange` into it from the stated one.
"""

import numpy as np
import pandas as pd

from regimecl.portfolio.currencies import HUNDREDTHS
from regimecl.portfolio.positions import Kind
from regimecl.portfolio.valuation.refusals import refuse
from regimecl.wording import listed

ANOTHER_UNIT = 50
"""A price that is so many times another is taken to be in another unit."""
_FAR_FROM_THE_CLOSE = 1.25


def sizes_of(rows: pd.DataFrame, dated: bool) -> tuple[np.ndarray, list[str]]:
    """[5, rows]: weights; money, units and DV01 in the row's currency; and the value that stands beside a weight.

    Also notices. Units are what one point of the close is worth, and leave out options.
    """
    amount = rows["amount"]
    exchange = rows["exchange"]
    price = rows["price"]
    weighted = rows["measure"] == "weight"
    counted = rows["counted"] & ~rows["option"]
    priced = counted & price.notna() & ~rows["level"]
    pence = np.where(rows["in_pence"], 100, 1)
    scale = (price * exchange / rows["close"]).where(priced, 1 / pence)
    own = counted & (rows["factor"] == rows["asset"])
    latest = rows["latest"]
    fault = (
        "the price given for {asset} is {scale:,.0f} times its last close; if it is in pence write GBp as its "
        "currency, or else give its value"
    )
    refuse(rows.assign(scale=scale), {fault: own & (not dated) & (scale > ANOTHER_UNIT)})
    notices = []
    if len(far := rows["asset"][own & latest & (np.abs(np.log(scale * pence)) > np.log(_FAR_FROM_THE_CLOSE))].unique()):
        notices.append(
            f"the price given for {listed(far)} is far from the last close, and was used; check the ticker and the unit"
        )
    if (own & ~priced & ~latest & ~rows["level"]).any():
        notices.append(
            "earlier quantities were valued at the closes, which is wrong if those were adjusted for later splits or "
            "dividends; add a price column"
        )
    value = rows["value"].abs() * exchange
    multiplier = rows["multiplier"].fillna(1)
    _check_values(rows.assign(value=rows["value"].abs(), implied=(rows["quantity"] * price * multiplier).abs()), value)
    _check_weights(rows.assign(value=value * rows["worth"], weight=amount.abs())[weighted & (value > 0)])
    money, dv01 = (amount * exchange * (rows["measure"] == measure) for measure in ("position", "dv01"))
    return np.array(
        [amount * weighted, money, amount * multiplier * scale * counted, dv01, value.where(weighted, 0)]
    ), notices


def _check_values(rows: pd.DataFrame, value: pd.Series) -> None:
    """A value must be what its quantity and price imply. The price may be in the value's currency or the asset's."""
    exchange = rows["exchange"]
    worth = rows["worth"]
    implied = rows["implied"]
    bond = rows["kind"] == Kind.BOND
    # Brokers convert at rates of their own, and add a bond's accrued interest.
    leeway = np.where(bond | (exchange != 1), 0.15, 0.03) * value + 1e-4 * (value * worth).sum() / worth
    in_hundredths = bond | (rows["currency"].isin(HUNDREDTHS.values()) & rows["stated_in"].ne(rows["currency"]))
    misfit = rows["measure"].ne("dv01") & rows["factor"].ne("") & (value > 0) & (implied > 0)
    for scale in (1, exchange, np.where(in_hundredths, 0.01, 1), np.where(bond, 0.01 * exchange, 1)):
        misfit &= (implied * scale - value).abs() > leeway
    fault = (
        "{label} has a value of {value:,.2f}, but its quantity and price come to {implied:,.2f}; correct one of them, "
        "or give its multiplier, its type or the currency of each"
    )
    refuse(rows, {fault: misfit & (rows["funded"] | rows["multiplier"].notna())})


def _check_weights(rows: pd.DataFrame) -> None:
    """Beside their values, weights must all be of the same capital."""
    weight = rows["weight"]
    totals = rows.groupby("period")[["weight", "value"]].transform("sum")
    misfit = (rows["value"] / totals["value"] * totals["weight"] - weight).abs() - 0.1 * weight
    fault = (
        "the weight of {asset} does not fit its value, as when each account has weights of its own; remove the "
        "weights, or add a column account"
    )
    refuse(rows, {fault: misfit >= max(misfit.max(), 0.01)})
