"""A price's figures are fractions, shown in percent. A level's are in its own unit, and are shown as they are."""

import math
from typing import NamedTuple

import pandas as pd

from regimecl.data.series import levels_in


class Unit(NamedTuple):
    move: str
    """What a day's move is called."""
    figure: str
    """Format specs, which Python and Plotly both read."""
    tick: str

    def change(self, size: float) -> str:
        """The format of a change in a figure of that `size`, to the last digit that the figure shows."""
        if self.figure.endswith("%") or not size > 0:
            return f"+{self.figure}"
        return f"+.{max(2 - math.floor(math.log10(size)), 0)}f"


OF_PRICES, OF_LEVELS = Unit("log return", ".2%", ".2~%"), Unit("change", ".3g", ".3~g")


def price_axis(prices: pd.DataFrame) -> dict[str, object]:
    """For one asset's closes. A level may be negative, so it has no log scale."""
    if levels_in(prices):
        return {"title_text": "Level", "tickformat": ",~g", "hoverformat": ",.4~g"}
    return {"title_text": "Close, log scale", "hoverformat": ",.2f"} | log_axis(prices["close"])


def log_axis(values: pd.Series) -> dict[str, object]:
    """With ticks at 1, 2 and 5 times each power of ten, where the values span enough of those."""
    low, high = values.min(), values.max()
    return {"type": "log", "tickformat": ",~g", "dtick": "D2" if 5 * low < high < 500 * low else None}


def unit_of(forecasts: pd.DataFrame) -> Unit:
    """Of rows that are all of one kind, such as one asset's forecasts or prices."""
    return OF_LEVELS if levels_in(forecasts) else OF_PRICES
