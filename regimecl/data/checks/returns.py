"""Returns and P&L in place of prices, or beside them."""

from dataclasses import replace

import numpy as np

from regimecl.data.series import PriceSeries

_FIRST_PRICE = 100.0
_FEWEST_TO_JUDGE = 5


def without_rates(histories: list[PriceSeries], notices: list[str]) -> list[PriceSeries]:
    """Columns of returns, less those that are no assets.

    `Mkt-RF` beside `RF` becomes `Mkt`, with the rate added back. A column that never changes is left out.
    """
    kept = histories
    rate = next((history for history in histories if history.asset.upper() == "RF"), None)
    if rate and any(history.asset.endswith(f"-{rate.asset}") for history in histories):
        kept = [_with_rate(history, rate, notices) for history in histories if history is not rate]
    constant = [history.asset for history in kept if _is_constant(history.returns)]
    if not constant or len(constant) == len(kept):
        return kept
    notices.append(f"left out as they never change: {', '.join(constant)}")
    return [history for history in kept if history.asset not in constant]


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
    given = np.concatenate([history.returns[1:] for history in ordered if history.returns is not None])
    ratios = np.concatenate([np.abs(history.close[1:] / history.close[:-1]) for history in ordered])
    both = np.isfinite(given) & np.isfinite(ratios) & (ratios > 0) & (ratios != 1)
    if not both.any() or (given < -1).any():
        return False
    simple, log = (np.median(np.abs(given[both] - form)) for form in (ratios[both] - 1, np.log(ratios[both])))
    return bool(simple < 1e-5 and simple <= log)


def compounded(history: PriceSeries) -> PriceSeries:
    """Prices from returns, forward from the first close, so that no price depends on a later return.

    Without closes the prices start at 100, on the session before the first return.
    """
    if history.returns is None:
        return history
    returns = history.returns
    if np.isnan(history.close[0]):
        days = history.days
        weekends = not np.is_busday(days[0])
        before = days[0] - 1 if weekends else np.busday_offset(days[0], -1)
        start = np.array([[np.nan], [np.nan], [np.nan], [_FIRST_PRICE]])
        stamps = np.append(before.astype("datetime64[us]"), history.stamps)
        returns = np.append(np.nan, returns)
        history = replace(history, stamps=stamps, bars=np.hstack([start, history.bars]))
    growth = np.where(np.isnan(returns[1:]), history.close[1:] / history.close[:-1], 1 + returns[1:])
    close = history.close[0] * np.cumprod(np.append(1, growth))
    bars = np.vstack([history.bars[:3] * (close / history.close), close])
    return replace(history, bars=bars, returns=None, beside={})
