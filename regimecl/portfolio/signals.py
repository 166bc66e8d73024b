"""What the allocator sees after each day's last close, and the peaks that it remembers. All of it is causal."""

import numpy as np

from regimecl.challengers.history import VARIANCE_FLOOR
from regimecl.forecasting.filters import delayed, ewma
from regimecl.portfolio.board import Board
from regimecl.regimes.crises import Crisis

SIGNALS = (
    "vol",
    "vol change",
    "slow vol change",
    "beta",
    "slow beta",
    "trend",
    "slow trend",
    "stress",
    "beta in stress",
)
ANCHOR_HALF_LIFE = 40
LARGEST_SIGNAL = 3.0
RUN_UP_DAYS = 91
"""A peak is remembered from this many calendar days before it."""


def inverse_volatility(board: Board) -> np.ndarray:
    """[days, assets]: weights that sum to 1 over the assets that can be held, or are all 0 if there are none."""
    return _shares(np.where(board.seasoned, _vol(board, ANCHOR_HALF_LIFE) ** -1, 0))


def equal_weights(board: Board) -> np.ndarray:
    return _shares(board.seasoned.astype(float))


def policy_inputs(board: Board) -> np.ndarray:
    """[days, assets, 2 + signals], as `Policy` reads them; zeros for an asset that cannot be held."""
    anchor, equal = inverse_volatility(board), equal_weights(board)
    fast, usual, slow = (np.log(_vol(board, half_life)) for half_life in (8, ANCHOR_HALF_LIFE, 250))
    basket = _basket(board)
    fast_basket, slow_basket = (ewma(basket**2, half_life) + VARIANCE_FLOOR for half_life in (10, 250))
    stress = np.log(fast_basket / slow_basket)[:, None] / 2
    beta, slow_beta = (_beta(board, basket, half_life) - 1 for half_life in (30, 250))
    trend, slow_trend = (_trend(board, half_life) / np.exp(usual) for half_life in (20, 120))
    relative = usual - _total(np.where(board.seasoned, equal * usual, 0))
    signals = 2 * relative, 3 * (fast - usual), 3 * (usual - slow), beta, slow_beta, trend, slow_trend, stress
    columns = np.broadcast_arrays(*signals, stress * beta)
    log_anchor = np.log(anchor, out=np.zeros_like(anchor), where=board.seasoned)
    table = np.dstack([board.seasoned, log_anchor, np.dstack(columns).clip(-LARGEST_SIGNAL, LARGEST_SIGNAL)])
    return np.where(board.seasoned[:, :, None], table, 0).astype(np.float32)


def peaks(board: Board, fall: float) -> list[Crisis]:
    """Record highs of the equal-weight basket from which it fell by `fall` yearly volatilities.

    Each spans the run-up and the turn, and is known on the day that the fall reaches that depth.
    """
    returns = np.log1p(_basket(board))
    level = returns.cumsum()
    record = np.maximum.accumulate(level)
    top = np.maximum.accumulate(np.where(level == record, np.arange(len(level)), 0))
    years = np.maximum((board.days - board.days[board.seasoned.any(axis=1).argmax()]).astype(int) / 365.25, 1e-9)
    deep = np.flatnonzero((record - level > fall * np.sqrt((returns**2).cumsum() / years)) & (years >= 1))
    tops, firsts = np.unique(top[deep], return_index=True)
    return [
        Crisis(f"peak-{day}", day - RUN_UP_DAYS, known, known, named=False)
        for day, known in zip(board.days[tops], board.days[deep[firsts]], strict=True)
    ]


def _basket(board: Board) -> np.ndarray:
    return _total(delayed(equal_weights(board).T).T * board.returns)[:, 0]


def _own_filter(board: Board, values: np.ndarray, half_life: float) -> np.ndarray:
    """A filter of a value per panel row, run on each asset's own calendar."""
    return board.latest(np.concatenate([ewma(values[span], half_life) for span in board.panel.spans()]))


def _vol(board: Board, half_life: float) -> np.ndarray:
    """Yearly. The floor keeps a price that has stopped moving from drawing all the weight."""
    squares = board.panel.returns**2
    floor = np.maximum(0.05 * _own_filter(board, squares, 1000), VARIANCE_FLOOR)
    return np.sqrt(np.maximum(_own_filter(board, squares, half_life), floor) * board.sessions_per_year)


def _trend(board: Board, half_life: float) -> np.ndarray:
    """The mean return, scaled so that noise of the yearly volatility gives about that volatility."""
    return _own_filter(board, board.panel.returns, half_life) * np.sqrt(half_life * board.sessions_per_year)


def _beta(board: Board, basket: np.ndarray, half_life: float) -> np.ndarray:
    """To the basket, on smoothed returns, since news that comes after Tokyo's close reaches it a day late."""
    own, common = ewma(board.returns.T, 1), ewma(basket, 1) * (board.rows.T >= 0)
    return (ewma(own * common, half_life) / (ewma(common**2, half_life) + 1e-14)).T


def _total(values: np.ndarray) -> np.ndarray:
    """Summed asset by asset, so that one which lists later changes no earlier figure, not even by rounding."""
    return values.cumsum(axis=1)[:, -1:]


def _shares(scores: np.ndarray) -> np.ndarray:
    total = _total(scores)
    return scores / np.where(total > 0, total, 1)
