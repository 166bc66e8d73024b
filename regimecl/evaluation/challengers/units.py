"""Whether somebody's forecasts have the sign and the unit of the returns that they forecast."""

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


def in_money(figures: pd.Series, usual: np.ndarray, capital: float) -> bool:
    """Whether they are nearer to money on this capital than to fractions."""
    multiple = _multiple_of_usual(figures, usual)
    return abs(np.log(multiple / capital)) < abs(np.log(multiple))


def over_capital(figures: pd.Series, capital: float) -> pd.Series:
    """As a loss in logs, like the returns, so that a day is a breach exactly if its loss in money was one."""
    if figures.max() >= capital:
        raise DataError(f"{figures.name} reaches the whole capital; give a larger {option('capital')}")
    return figures / capital if figures.name == "vol" else -np.log1p(-figures / capital)


def check_figures(table: pd.DataFrame, column: str, usual: np.ndarray) -> None:
    """Refuse a column of the wrong sign or unit. `usual` is the volatility over each row's horizon."""
    for row in table[table[column] < 0].itertuples():
        raise DataError(
            f"{column} is negative for {row.asset} on {row.date:%Y-%m-%d}; VaR and ES are losses, written as positive "
            "numbers, so change its sign"
        )
    if not table[column].any():
        raise DataError(f"{column} is zero throughout; leave it out, or write it with more decimals")
    multiple = _multiple_of_usual(table[column], usual)
    if multiple > MONEY:
        unit = f"in money or basis points; write it as a fraction, or for money give {option('capital')}"
    elif multiple > PERCENT:
        unit = "in percent; write 2.5% as 0.025, or with its % sign"
    elif multiple > ANNUALISED and column == "vol":
        unit = "annualised; give it over the horizon itself, so divide a one-day vol by the root of 252"
    elif multiple < 1 / (ANNUALISED if column == "vol" else PERCENT):
        unit = "a variance, or in another unit than the returns; give a volatility, and write 2.5% as 0.025"
    else:
        return
    raise DataError(f"{column} is about {multiple:.2g} times what the returns suggest, so it seems to be {unit}")


def _multiple_of_usual(figures: pd.Series, usual: np.ndarray) -> float:
    """The median figure, over what normal returns of the `usual` volatility would give. 1 if that cannot be told."""
    ratios = figures.abs() / usual / NORMAL_MULTIPLES.get(figures.name, NORMAL_MULTIPLES["var_99"])
    return np.nan_to_num(ratios[ratios > 0].median(), nan=1)
