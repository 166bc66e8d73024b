"""A price's figures are fractions, shown in percent. A level's are in its own unit, and are shown as they are."""

from typing import NamedTuple

import pandas as pd

from regimecl.backtesting.results import RunResults


class Unit(NamedTuple):
    move: str
    """What a day's move is called."""
    figure: str
    """Format specs, which Python and Plotly both read."""
    tick: str


OF_PRICES, OF_LEVELS = Unit("log return", ".2%", ".0%"), Unit("change", ".3g", ".3g")


def levels_of(forecasts: pd.DataFrame) -> set[str]:
    """The assets that have the figures of a rise."""
    return set(forecasts["asset"][forecasts["var_99_up"].notna()]) if "var_99_up" in forecasts else set()


def unit_of(run: RunResults, asset: str) -> Unit:
    return OF_LEVELS if asset in levels_of(run.latest()) else OF_PRICES
