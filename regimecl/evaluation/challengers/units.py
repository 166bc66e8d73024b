"""Whether somebody's forecasts have the sign and the unit of the returns that they forecast."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.errors import DataError
from regimecl.model.tails.table import NORMAL_MULTIPLES
from regimecl.settings.data import option

NEARBY = 61
"""Sessions around a day whose mean absolute return is the size that is usual then."""

ANNUALISED, PERCENT, MONEY = 7, 30, 500
"""From each of these multiples of the usual size, a figure is in that unit. No model is so prudent."""


def usual_sizes(panel: Panel) -> np.ndarray:
    """Per row, a volatility that uses later days too, and so serves only to judge. NaN where the price stands still."""
    sizes = pd.Series(np.abs(panel.returns)).groupby(panel.asset_of).rolling(NEARBY, 1, center=True).mean().to_numpy()
    return np.where(sizes > 1e-12, sizes * np.sqrt(np.pi / 2), np.nan)


def multiple_of_usual(values: np.ndarray, column: str, usual: np.ndarray) -> float:
    """The median figure, over what normal returns of the `usual` volatility would give. 1 if that cannot be told."""
    ratios = np.abs(values) / (usual * NORMAL_MULTIPLES.get(column, NORMAL_MULTIPLES["var_99"]))
    return float(np.median(ratios[ratios > 0])) if (ratios > 0).any() else 1.0


def check_figures(values: np.ndarray, column: str, usual: np.ndarray, where: Callable[[int], str]) -> None:
    """Refuse a column of the wrong sign or unit. `usual` is the volatility over each value's horizon."""
    negative = values < 0
    if negative.sum() > (values > 0).sum():
        raise DataError(f"{column} is negative; VaR and ES are losses, written as positive numbers, so change its sign")
    if negative.any():
        first = int(negative.argmax())
        raise DataError(f"{column} is {values[first]:g} {where(first)}, and cannot be negative; correct it")
    if not (values > 0).any():
        raise DataError(f"{column} is zero throughout; leave it out, or write it with more decimals")
    multiple = multiple_of_usual(values, column, usual)
    if multiple > MONEY:
        unit = f"in money or basis points; write it as a fraction, or for money give {option('capital')}"
    elif multiple > PERCENT:
        unit = "in percent; write 2.5% as 0.025, or with its % sign"
    elif multiple > ANNUALISED and column == "vol":
        unit = "annualised; give it over the horizon itself, so divide a one-day vol by the root of 252"
    elif multiple < 1 / (ANNUALISED if column == "vol" else PERCENT):
        unit = (
            "a variance; give its root" if column == "vol" else "in another unit than the returns; write 2.5% as 0.025"
        )
    else:
        return
    size = f"{multiple:,.0f} times" if multiple > 1 else f"1/{1 / multiple:,.0f} of"
    raise DataError(f"{column} is about {size} what the returns suggest, so it seems to be {unit}")
