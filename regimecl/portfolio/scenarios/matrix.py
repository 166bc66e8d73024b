"""Every asset's returns on the lead asset's calendar, and a stand-in for those that it lacks."""

from dataclasses import dataclass

import numpy as np

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.errors import DataError
from regimecl.portfolio.risk.proxies import Proxy


@dataclass(frozen=True)
class ReturnMatrix:
    days: np.ndarray
    assets: tuple[str, ...]
    lead: int
    returns: np.ndarray
    """Log returns [days, assets] between the lead's closes: 0 over a holiday, NaN where there is no price."""

    @classmethod
    def of(cls, panel: Panel, lead: str | None) -> "ReturnMatrix":
        """Of the assets that have enough returns to learn from."""
        index = panel.lead_index(lead)
        closes = panel.price_days(index)
        if len(closes) <= MIN_RETURNS:
            raise DataError(
                f"too little history: {panel.assets[index]} has {len(closes) - 1} returns, and scenarios need "
                f"{MIN_RETURNS}; give more history, or another lead"
            )
        returns = np.column_stack([_between(closes, panel, asset) for asset in range(len(panel.assets))])
        returns[:, index] = panel.returns[panel.rows(index)]
        kept = np.flatnonzero(np.isfinite(returns).sum(axis=0) >= MIN_RETURNS)
        assets = tuple(panel.assets[asset] for asset in kept)
        return cls(closes[1:], assets, assets.index(panel.assets[index]), returns[:, kept])


def _between(closes: np.ndarray, panel: Panel, asset: int) -> np.ndarray:
    days = panel.price_days(asset)
    levels = np.append(0, panel.returns[panel.rows(asset)].cumsum())
    latest = np.searchsorted(days, closes, side="right") - 1
    return np.diff(np.where((latest >= 0) & (closes - days[latest] <= LONGEST_HOLIDAY_DAYS), levels[latest], np.nan))


def backfilled(returns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`returns` with a proxy for each NaN.

    Longer histories are filled first and then serve as peers, so that assets which listed together stay correlated.
    """
    filled = returns.copy()
    known = np.isfinite(returns)
    for asset in np.argsort(-known.sum(axis=0), kind="stable"):
        if not (seen := known[:, asset]).all():
            candidates = filled.T[np.isfinite(filled).all(axis=0)]
            proxy = Proxy.fit(returns[seen, asset], candidates[:, seen])
            filled[~seen, asset] = proxy.moves(candidates[proxy.peers], rng.random(len(seen)))[~seen]
    return filled
