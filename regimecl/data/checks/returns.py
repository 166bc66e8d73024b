"""Returns and P&L in place of prices."""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.series import CLOSE_ONLY, PriceSeries
from regimecl.settings.data import option

_FEWEST_TO_JUDGE = 5
_LOOKS = {"returns": "returns", "percent": "returns in percent", "pnl": "P&L"}


def without_rates(histories: list[PriceSeries], notices: list[str]) -> list[PriceSeries]:
    """Columns of returns, less those that are no assets.

    `Mkt-RF` beside `RF` becomes `Mkt`, with the rate added back. A column that never changes is left out.
    """
    rate = next((history for history in histories if history.asset.upper() == "RF"), None)
    if rate and any(history.asset.endswith(f"-{rate.asset}") for history in histories):
        histories = [_with_rate(history, rate, notices) for history in histories if history is not rate]
    constant = [one.asset for one in histories if len(one.close) >= _FEWEST_TO_JUDGE and np.ptp(one.close) == 0]
    if not 0 < len(constant) < len(histories):
        return histories
    notices.append(f"left out as they never change: {', '.join(constant)}")
    return [history for history in histories if history.asset not in constant]


def _with_rate(history: PriceSeries, rate: PriceSeries, notices: list[str]) -> PriceSeries:
    asset = history.asset.removesuffix(f"-{rate.asset}")
    if asset == history.asset or not np.array_equal(history.stamps, rate.stamps):
        return history
    notices.append(f"{history.asset} is a return over {rate.asset}, which was added back to give {asset}")
    return replace(history, asset=asset, bars=history.bars + rate.bars - 1)


def plausible(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Refuses returns taken for prices, prices for returns, and percent for fractions. No repair may cover that up."""
    close = history.close
    day = history.stamps[:1]
    given = inspection.settings.values
    if not history.is_growth:
        negative = close < 0
        if not history.is_level and negative.mean() > 0.15 and np.diff(negative).sum() > max(1, 0.15 * len(close)):
            size = np.median(abs(close))
            guess = "returns" if size < 0.05 else "percent" if size < 5 else "pnl"
            fault = f"the values change sign, so they look like {_LOOKS[guess]} and not prices"
            capital = f" and {option('capital')}" if guess == "pnl" else ""
            raise inspection.refuse("values", day, fault, f"if so, give {option('values', guess)}{capital}")
    elif history.is_level:
        fault = "it is read as returns, which no level can be rebuilt from"
        raise inspection.refuse("values", day, fault, f"give its values, or take it out of {option('levels')}")
    elif len(close) >= _FEWEST_TO_JUDGE:
        size = np.median(abs(close - 1))
        guess = "prices" if (close > 1).all() else "percent"
        if size > 0.12 or (len(close) >= 30 and size > 0.005 and guess == "prices"):
            fault = f"a typical day's return would be {size:.0%}, so the values look like prices or another unit"
            check = f"check {option('capital' if given == 'pnl' else 'values')}"
            fix = check if given in (guess, "pnl") else f"give {option('values', guess)}"
            raise inspection.refuse("values", day, fault, fix)
        if 0 < size < 2e-4 and given == "percent":
            fault = f"a typical day's return is only {size:.4%}"
            inspection.note("values", day, fault, f"if these are fractions, give {option('values', 'returns')}")
    return history


def compounded(history: PriceSeries) -> PriceSeries:
    """Prices that start at 100, on the session before the first return."""
    first = history.days[0]
    stamps = np.append(np.busday_offset(first, -1) if np.is_busday(first) else first - 1, history.stamps)
    return PriceSeries(
        history.asset,
        stamps,
        CLOSE_ONLY * 100 * np.append(1, history.close).cumprod(),
        history.market,
        currency=history.currency,
    )
