"""Returns and P&L in place of prices, or beside them."""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.inspection import Inspection, concatenated
from regimecl.data.series import PriceSeries
from regimecl.settings.data import option

_FIRST_BAR = np.array([[np.nan], [np.nan], [np.nan], [100]])
_FEWEST_TO_JUDGE = 5
_LOOKS = {"returns": "returns", "percent": "returns in percent", "pnl": "P&L"}


def without_rates(histories: list[PriceSeries], notices: list[str]) -> list[PriceSeries]:
    """Columns of returns, less those that are no assets.

    `Mkt-RF` beside `RF` becomes `Mkt`, with the rate added back. A column that never changes is left out.
    """
    rate = next((history for history in histories if history.asset.upper() == "RF"), None)
    if rate and any(history.asset.endswith(f"-{rate.asset}") for history in histories):
        histories = [_with_rate(history, rate, notices) for history in histories if history is not rate]
    constant = [history.asset for history in histories if _is_constant(history.returns)]
    if not 0 < len(constant) < len(histories):
        return histories
    notices.append(f"left out as they never change: {', '.join(constant)}")
    return [history for history in histories if history.asset not in constant]


def _with_rate(history: PriceSeries, rate: PriceSeries, notices: list[str]) -> PriceSeries:
    asset = history.asset.removesuffix(f"-{rate.asset}")
    aligned = np.array_equal(history.stamps, rate.stamps)
    if asset == history.asset or not aligned or history.returns is None or rate.returns is None:
        return history
    notices.append(f"{history.asset} is a return over {rate.asset}, which was added back to give {asset}")
    return replace(history, asset=asset, returns=history.returns + rate.returns)


def _is_constant(returns: np.ndarray | None) -> bool:
    return returns is not None and len(returns) >= _FEWEST_TO_JUDGE and np.ptp(returns) == 0


def vouched_for(histories: list[PriceSeries]) -> bool:
    """Whether a column beside the closes holds their simple returns, and not log, percent or next-day ones."""
    ordered = [history.in_order() for history in histories]
    given = np.hstack([history.returns[1:] for history in ordered if history.returns is not None])
    logs = np.hstack([np.diff(np.log(abs(history.close))) for history in ordered])
    both = np.isfinite(given + logs) & (logs != 0)
    if not both.any() or (given < -1).any():
        return False
    simple, log = np.median(abs(given - [np.expm1(logs), logs])[:, both], axis=1)
    return simple < 1e-5 and simple <= log


def plausible(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Refuses returns taken for prices, prices for returns, and percent for fractions. No repair may cover that up."""
    close, returns, day, given = history.close, history.returns, history.stamps[:1], inspection.settings.values
    if returns is None:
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
    elif np.isnan(close).all() and len(close) >= _FEWEST_TO_JUDGE:
        size, guess = np.median(abs(returns)), "prices" if (returns > 0).all() else "percent"
        if size > 0.12 or (len(close) >= 30 and size > 0.005 and guess == "prices"):
            fault = f"a typical day's return would be {size:.0%}, so the values look like prices or another unit"
            check = f"check {option('capital' if given == 'pnl' else 'values')}"
            fix = check if given in (guess, "pnl") else f"give {option('values', guess)}"
            raise inspection.refuse("values", day, fault, fix)
        if 0 < size < 2e-4 and given == "percent":
            fault = f"a typical day's return is only {size:.4%}"
            inspection.note("values", day, fault, f"if these are fractions, give {option('values', 'returns')}")
    return history


def compounded(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Prices from returns, forward from the first close, so that no price depends on a later return.

    Without closes the prices start at 100, on the session before the first return.
    """
    if history.returns is None:
        return history
    returns = history.returns[1:]
    if np.isnan(history.close[0]):
        day, returns = history.days[:1], history.returns
        before = np.busday_offset(day, -1) if np.is_busday(day) else day - 1
        history = concatenated([PriceSeries("", before, _FIRST_BAR), history], history)
    growth = np.where(np.isnan(returns), history.close[1:] / history.close[:-1], 1 + returns)
    close = history.close[0] * np.append(1, growth).cumprod()
    if len(broken := history.stamps[~np.isfinite(np.log(close))]):
        fix = f"check {option('values')}, and give an asset one kind only"
        raise inspection.refuse("values", broken[:1], "the returns do not compound into prices", fix)
    return replace(
        history, bars=np.vstack([history.bars[:3] * (close / history.close), close]), returns=None, beside={}
    )
