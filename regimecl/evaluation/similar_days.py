"""The past days that were most like today, and what followed them. This is a description, and not a forecast."""

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel

MONTH = 21
QUARTER = 63
TRAITS = ["vol_week", "vol_quarter", "return_month", "drawdown"]
"""What days are compared on."""


def similar_days(
    prices: pd.DataFrame, regimes: pd.DataFrame, memory: pd.DataFrame, crises: pd.DataFrame, count: int
) -> pd.DataFrame:
    """See `Run.days_like_today`. `prices` are the lead's, and `memory` is the champion's."""
    days = _described(prices).dropna(subset=TRAITS)
    traits = days[TRAITS].assign(vol_week=np.log(days["vol_week"]), vol_quarter=np.log(days["vol_quarter"]))
    traits = traits.replace(-np.inf, np.nan)
    days["distance"] = np.sqrt((((traits - traits[-1:].mean()) / traits.std()) ** 2).mean(axis=1))
    days["regime"] = np.maximum(regimes["start"].searchsorted(days["date"], "right") - 1, 0)
    days["state"] = regimes["state"].array.take(days["regime"])
    # A day of today's own regime or quarter is like today only because it is recent.
    past = days[:-QUARTER].query("regime < @days.regime.max()").sort_values("distance")
    remembered = memory[memory["role"] != "ordinary"].assign(crisis=lambda rows: episode_of(rows["crisis"], crises))
    kinds = {
        "today": days[-1:],
        "regime": past.drop_duplicates("regime").head(count),
        "remembered": past.merge(remembered[["date", "crisis"]]).drop_duplicates("crisis").head(count),
    }
    table = pd.concat([rows.assign(kind=kind) for kind, rows in kinds.items()], ignore_index=True)
    return table[["kind", "date", "state", "crisis", "distance", *TRAITS, "next_vol", "next_return", "next_worst_day"]]


def episode_of(names: pd.Series, crises: pd.DataFrame) -> pd.Series:
    """The detector finds the named crises too, under names of its own. Such a name gives way to the named one's."""
    pairs = crises[~crises["named"]].merge(crises[crises["named"]], "cross", suffixes=("", "_named"))
    pairs = pairs.query("start_named <= end and end_named >= start").drop_duplicates("name")
    return names.replace(dict(pairs[["name", "name_named"]].to_numpy()))


def _described(prices: pd.DataFrame) -> pd.DataFrame:
    panel = Panel.of(prices)
    moves = pd.Series(panel.returns)
    path = moves.cumsum()
    squares = moves**2
    columns = {
        "date": panel.days.astype("datetime64[us]"),
        "vol_week": np.sqrt(squares.ewm(halflife=5).mean()),
        "vol_quarter": np.sqrt(squares.rolling(QUARTER).mean()),
        "return_month": path.diff(MONTH),
        "drawdown": path.rolling(4 * QUARTER, min_periods=1).max() - path,
        "next_vol": np.sqrt(squares.rolling(MONTH).mean()).shift(-MONTH),
        "next_return": path.diff(MONTH).shift(-MONTH),
        "next_worst_day": moves.rolling(MONTH).min().shift(-MONTH),
    }
    return pd.DataFrame(columns)
