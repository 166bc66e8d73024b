"""The one-day breaches of a book and of its desks in the last twelve months, against Basel's limits."""

import numpy as np
import pandas as pd

from regimecl.evaluation.traffic_light import WINDOW, ZONES, rolling_zones
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.walk import BookWalk
from regimecl.settings import Settings
from regimecl.wording import counted

MOST_EXCEPTIONS = {"99": 12, "975": 30}
"""In twelve months, beyond which a desk loses its internal model (Basel's MAR32.19)."""
OUTCOMES = {"date": "datetime64[us]", "desk": TEXT, "var_99": float, "var_975": float, "gain": float}
"""A one-day VaR and what followed it. The whole book has no desk."""


def exceptions(hypothetical: pd.DataFrame, published: pd.DataFrame, desks: list[str]) -> pd.DataFrame:
    """For the book and then each desk: its one-day breaches on the days of the `hypothetical` outcomes.

    Both tables have the columns of OUTCOMES. Where a VaR was published, that and the book which was held then count.
    """
    both = pd.concat([published.assign(published=True), hypothetical.assign(published=False)])
    both = both[both["date"].isin(hypothetical["date"]) & (both["published"] | ~both["date"].isin(published["date"]))]
    both, rows = both[both["var_99"] > 0].sort_values("date"), []
    for own in (both[both["desk"].isna()], *(both[both["desk"] == desk] for desk in desks)):
        breached = {level: (-own["gain"] > own[f"var_{level}"]).to_numpy() for level in MOST_EXCEPTIONS}
        within = all(breached[level].sum() <= most for level, most in MOST_EXCEPTIONS.items()) if len(own) else None
        zone = ZONES[rolling_zones(breached["99"])[2][-1]] if len(own) else None
        rows.append((len(own), *(int(each.sum()) for each in breached.values()), within, zone, own["published"].sum()))
    counts = [f"exceptions_{level}" for level in MOST_EXCEPTIONS]
    return pd.DataFrame(rows, columns=["days", *counts, "within_limits", "zone", "published"])


def exceptions_sentence(about: pd.Series) -> str:
    """From a row of the table `portfolio_risk`."""
    days, published = about["exceptions_days"], about.get("exceptions_published", 0)
    basis = f"{published} of these days are as published, and the rest" if published else "These days"
    basis += " are a backtest of the positions as they are given now"
    exceptions = counted(int(about["exceptions_99"]), "exception")
    return (
        f"In its last {days} sessions the one-day VaR had {exceptions} at 99% and "
        f"{about['exceptions_975']} at 97.5%, so its traffic light is {about['exceptions_zone']}. "
        f"{basis if published < days else 'All are as published'}."
    )


def outcomes_of(walk: BookWalk, days: np.ndarray, desks: list[str], settings: Settings) -> pd.DataFrame:
    """The last 250 that a one-day walk has."""
    known = np.flatnonzero(~np.isnan(walk.realised[0]))[-WINDOW:]
    tables = [
        pd.DataFrame(figures[known, 1:], columns=settings.risk.columns).assign(
            date=days[known], desk=desk, gain=gain[known]
        )
        for desk, figures, gain in zip([None, *desks], walk.figures, walk.realised, strict=False)
    ]
    return pd.concat(tables)[list(OUTCOMES)].astype(OUTCOMES)
