"""Whether a model's forecasts of an asset are so far off that beating them would prove nothing."""

import numpy as np

from regimecl.data.filters import trailing_mean

YEAR = 250
FEWEST_DAYS = 60
TOO_HIGH = 3
"""As a factor of volatility."""
TOO_LOW = 2
"""Too low a forecast costs more, and so is allowed less."""
LARGEST_ERROR = 5
"""In volatilities. A stretch is judged with larger errors capped, so that it takes more than one day to fail."""
DWARFING = 50
"""In volatilities. QLIKE charges such an error as much as years of ordinary days."""


def fault(returns: np.ndarray, vol: np.ndarray, var: np.ndarray, es: np.ndarray) -> str | None:
    """What is wrong with one-day forecasts of `returns`, with their 99% VaR and 97.5% ES or NaN; None if nothing."""
    if len(returns) >= FEWEST_DAYS:
        # A VaR under two volatilities, or an ES over four, is judged as the volatility that it implies.
        if _yearly_errors(returns / np.fmax(vol, es / 4)).min() < 1 / TOO_HIGH:
            return f"forecasts over {TOO_HIGH} times too high for months"
        if _yearly_errors(returns / np.fmin(vol, var / 2)).max() > TOO_LOW:
            return f"forecasts over {TOO_LOW} times too low for months"
    if (np.abs(returns) > DWARFING * vol).any():
        return f"a move of over {DWARFING} times the forecast, which swamps the mean loss"
    return None


def _yearly_errors(errors: np.ndarray) -> np.ndarray:
    """The root mean square in each stretch of a year, or in all there is."""
    squares = np.minimum(np.nan_to_num(errors) ** 2, LARGEST_ERROR**2)
    return np.sqrt(trailing_mean(squares, YEAR)[min(len(errors), YEAR) - 1 :])
