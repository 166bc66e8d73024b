"""Today's weights on the days of each named crisis, as they were."""

import numpy as np
import pandas as pd

from regimecl.portfolio.aligned import AlignedReturns
from regimecl.portfolio.simulation import sessions_of, shortfall
from regimecl.regimes.crises import Crisis

COLUMNS = {"crisis": "str", "start": "datetime64[us]", "end": "datetime64[us]", "days": "int64"}
FIGURES = ["es_975", "worst_day", "max_drawdown"]


def max_drawdown(returns: np.ndarray) -> float:
    """The deepest fall from a high, the starting capital included, as a positive fraction."""
    wealth = np.cumprod(np.append(1, np.maximum(1 + returns, 0)))
    return float(1 - (wealth / np.maximum.accumulate(wealth)).min())


def stressed(aligned: AlignedReturns, weights: np.ndarray, crises: list[Crisis]) -> tuple[pd.DataFrame, list[str]]:
    """A row of losses per crisis, and a notice for each whose figures are missing because prices are."""
    rows, notices = [], []
    for crisis in crises:
        days = np.flatnonzero((aligned.days >= crisis.start) & (aligned.days <= crisis.end))
        covered = aligned.priced[days].all(axis=0) & (aligned.panel.listed < crisis.start) & bool(len(days))
        lacking = [asset for asset, gap in zip(aligned.assets, (weights != 0) & ~covered, strict=True) if gap]
        returns, sessions = aligned.returns[days] @ weights, sessions_of(aligned, weights)[days]
        if lacking or not sessions.any():
            rows.append([crisis.name, crisis.start, crisis.end, 0, *[np.nan] * len(FIGURES)])
            cause = f"prices are missing for {', '.join(lacking)}" if lacking else "the assets share no session in it"
            notices.append(f"no stressed ES for {crisis.name}: {cause}")
        else:
            # A day on which one market was shut counts where it hurt, but does not dilute the tail.
            days_counted = returns[sessions | (returns < np.quantile(returns[sessions], 0.025))]
            losses = shortfall(days_counted, 0.975), -returns.min(), max_drawdown(returns)
            rows.append([crisis.name, crisis.start, crisis.end, len(days_counted), *losses])
    return pd.DataFrame(rows, columns=[*COLUMNS, *FIGURES]).astype(COLUMNS | dict.fromkeys(FIGURES, float)), notices
