"""The book that a store publishes beside its assets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.portfolio.published import PublishedForecasts
from regimecl.portfolio.risk import Assessment
from regimecl.portfolio.source import ForecastSource


class NightsBook(NamedTuple):
    tables: dict[str, pd.DataFrame]
    breaches: pd.DataFrame
    """Of the one-day 99% VaR, on the sessions since the book was last published."""
    notices: list[str]


def assess(store: PublishedForecasts) -> NightsBook:
    """The one-day risk in full, with a year of its history, and the figures at each other horizon.

    It reads all history each night, as the scenarios and the worst year are found anew for that night's positions.
    """
    source = ForecastSource.of(store, None, None, None)
    assessment = Assessment(source, None, brief=True)
    risk = assessment.risk(1)
    horizons = assessment.by_horizon(lambda each: each.components()[["es_975", "var_99"]].reset_index(), "component")
    horizons = horizons[["horizon", "of", "name", *risk.figures]]
    last = source.published_book(source.last_day - 1)
    since = np.datetime64(last.about["as_of"], "D") if last else source.last_day
    return NightsBook(risk.extras() | {"portfolio_horizons": horizons}, assessment.breaches_after(since), risk.notices)
