"""A price's figures are fractions, shown in percent. A level's are in its own unit, and are shown as they are."""

import math
from typing import Any, NamedTuple

import pandas as pd

from regimecl.data.series import levels_in


class Unit(NamedTuple):
    move: str
    """What a day's move is called."""
    figure: str
    """A format spec, which Python and Plotly both read."""

    def change(self, size: float) -> str:
        """The format of a change in a figure of that `size`, to the last digit that the figure shows."""
        if self is OF_LEVELS and size > 0:
            return f"+.{max(2 - math.floor(math.log10(size)), 0)}f"
        return f"+{self.figure}"


OF_PRICES = Unit("log return", ".2%")
OF_LEVELS = Unit("change", ".3g")


def unit_of(rows: pd.DataFrame) -> Unit:
    """Of rows that are all of one kind, such as one asset's forecasts or prices."""
    return OF_LEVELS if levels_in(rows) else OF_PRICES


def price_axis(prices: pd.DataFrame) -> dict[str, Any]:
    """The options of an axis of closes. A level may be negative, so it has no log scale.

    Ticks are at 1, 2 and 5 times each power of ten, where the closes span enough of those.
    """
    if levels_in(prices):
        return {"title": "Level", "spec": ",.4g"}
    ticks = "D2" if 5 < prices["close"].max() / prices["close"].min() < 500 else None
    return {"title": "Close, log scale", "spec": ",.2f", "type": "log", "dtick": ticks}
