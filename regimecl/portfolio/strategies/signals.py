"""What the allocator sees after each day's last close, and the peaks that it remembers. All of it is causal."""

import numpy as np

from regimecl.data.filters import Filters, ewma
from regimecl.evaluation.challengers.returns import VARIANCE_FLOOR
from regimecl.model.regimes.crises import Crisis
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.portfolio.valuation.periods import latest_where

SIGNALS = 9
"""Volatility and two changes in it, two betas, two trends, the basket's stress, and beta in stress."""
USUAL_HALF_LIFE = 40
LARGEST_SIGNAL = 3.0
PEAK_CLAIM = 0.5
RUN_UP_DAYS = 91
"""A peak is remembered from this many calendar days before it."""


def inverse_volatility(aligned: AlignedReturns) -> np.ndarray:
    """[days, assets]: weights that sum to 1 over the assets that can be held, or are all 0 if there are none."""
    return _shares(np.where(aligned.holdable, _vol(aligned, USUAL_HALF_LIFE) ** -1, 0))


def equal_weights(aligned: AlignedReturns) -> np.ndarray:
    return _shares(aligned.holdable)


def policy_inputs(aligned: AlignedReturns) -> np.ndarray:
    """[days, assets, 2 + signals], as `Policy` reads them; zeros for an asset that cannot be held."""
    holdable = aligned.holdable
    basket = _basket(aligned)
    fast, usual, slow = (np.log(_vol(aligned, half_life)) for half_life in (8, USUAL_HALF_LIFE, 250))
    fast_basket, slow_basket = (ewma(basket**2, half_life) + VARIANCE_FLOOR for half_life in (10, 250))
    stress = np.log(fast_basket / slow_basket)[:, None] / 2
    beta, slow_beta = (_beta(aligned, basket, half_life) - 1 for half_life in (30, 250))
    trends = (_trend(aligned, half_life) / np.exp(usual) for half_life in (20, 120))
    relative = usual - _total(np.where(holdable, equal_weights(aligned) * usual, 0))
    signals = 2 * relative, 3 * (fast - usual), 3 * (usual - slow), beta, slow_beta, *trends, stress, stress * beta
    bounded = np.dstack(np.broadcast_arrays(*signals)).clip(-LARGEST_SIGNAL, LARGEST_SIGNAL)
    table = np.dstack([holdable, np.log(inverse_volatility(aligned) + ~holdable), bounded])
    return np.where(holdable[..., None], table, 0).astype(np.float32)


def peaks(aligned: AlignedReturns, fall: float) -> list[Crisis]:
    """Record highs of the equal-weight basket from which it fell by `fall` yearly volatilities.

    Each spans the run-up and the turn, and is known on the day that the fall reaches that depth.
    """
    days = aligned.days
    returns = np.log1p(_basket(aligned))
    level = returns.cumsum()
    record = np.maximum.accumulate(level)
    top = latest_where(level == record)
    years = (days - days[aligned.holdable.any(axis=1).argmax()]).astype(int) / 365.25
    deep = np.flatnonzero((record - level > fall * np.sqrt((returns**2).cumsum() / years.clip(1))) & (years >= 1))
    tops, firsts = np.unique(top[deep], return_index=True)
    return [
        Crisis(f"peak-{day}", day - RUN_UP_DAYS, known, known, claim=PEAK_CLAIM)
        for day, known in zip(days[tops], days[deep[firsts]], strict=True)
    ]


def _basket(aligned: AlignedReturns) -> np.ndarray:
    return _total(Filters().delayed("weights", equal_weights(aligned).T).T * aligned.returns)[:, 0]


def _own_filter(aligned: AlignedReturns, values: np.ndarray, half_life: float) -> np.ndarray:
    """A filter of a value per panel row, run on each asset's own calendar."""
    return aligned.latest(np.concatenate([ewma(values[span], half_life) for span in aligned.panel.spans()]))


def _vol(aligned: AlignedReturns, half_life: float) -> np.ndarray:
    """Yearly. The floor keeps a price that has stopped moving from drawing all the weight."""
    squares = aligned.panel.returns**2
    floor = np.maximum(0.05 * _own_filter(aligned, squares, 1000), VARIANCE_FLOOR)
    return np.sqrt(np.maximum(_own_filter(aligned, squares, half_life), floor) * aligned.sessions_per_year)


def _trend(aligned: AlignedReturns, half_life: float) -> np.ndarray:
    """The mean return, scaled so that noise of the yearly volatility gives about that volatility."""
    return _own_filter(aligned, aligned.panel.returns, half_life) * np.sqrt(half_life * aligned.sessions_per_year)


def _beta(aligned: AlignedReturns, basket: np.ndarray, half_life: float) -> np.ndarray:
    """To the basket, on smoothed returns, since news that comes after Tokyo's close reaches it a day late."""
    own = ewma(aligned.returns.T, 1)
    common = ewma(basket, 1) * aligned.listed.T
    return (ewma(own * common, half_life) / (ewma(common**2, half_life) + 1e-14)).T


def _total(values: np.ndarray) -> np.ndarray:
    """Summed asset by asset, so that one which lists later changes no earlier figure, not even by rounding."""
    return values.cumsum(axis=1)[:, -1:]


def _shares(scores: np.ndarray) -> np.ndarray:
    total = _total(scores)
    return scores / np.where(total > 0, total, 1)
