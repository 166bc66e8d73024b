"""Acerbi and Szekely's (2014) tests that Expected Shortfall is not understated.

The paper simulates each day's forecast distribution, which a table of VaR and ES does not hold. Here the losses
beyond VaR follow the Student-t with the forecasts' mean ratio of VaR to ES, and their sum is taken to be a shifted
gamma of the same mean and variance. The p-values then need no random draws.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from regimecl.evaluation.statistics.coverage import count_law


class ShortfallTests(NamedTuple):
    """Both statistics are zero on average for a right model, and negative when risk is understated."""

    z1: float = np.nan
    """One minus the mean of loss over ES on the days of a breach: are breaches too deep? NaN with no breach."""
    z1_p: float = np.nan
    z2: float = np.nan
    """One minus the sum of those ratios over the expected number of breaches: are they too deep or too many?"""
    z2_p: float = np.nan


def acerbi_szekely(returns: np.ndarray, var: np.ndarray, es: np.ndarray, level: float) -> ShortfallTests:
    """One-sided tests of one-day forecasts; `var` and `es` are positive losses at the same confidence `level`."""
    days = len(returns)
    tail = 1 - level
    breached = returns < -var
    if not days or np.isnan(var + es).any():
        return ShortfallTests()
    count = breached.sum()
    total = -np.sum(returns[breached] / es[breached])
    if not count:
        return ShortfallTests(z2=1.0, z2_p=1.0)

    ratios, variances = _student_tails(level)
    floor = np.mean(var / es).clip(ratios[0], ratios[-1])
    scale = np.interp(floor, ratios, variances) / (1 - floor)
    counts = np.arange(1, days + 1)[: max(int(3 * days * tail) + 40, count)]  # more breaches have no chance
    as_deep = special.gammaincc(counts * (1 - floor) / scale, np.maximum(total - counts * floor, 0) / scale)
    z2_p = min(count_law(days, level).chances[counts] @ as_deep, 1.0)
    return ShortfallTests(1 - total / count, as_deep[count - 1], 1 - total / (days * tail), z2_p)


@cache
def _student_tails(level: float) -> tuple[np.ndarray, np.ndarray]:
    """From 3 degrees of freedom up to the normal: VaR over ES, and the variance of loss over ES beyond VaR."""
    df = np.geomspace(3, 1000, 60)
    tail = 1 - level
    var = special.stdtrit(df, level)
    density = (1 + var**2 / df) ** (-(df + 1) / 2) / (np.sqrt(df) * special.beta(df / 2, 0.5))
    es = (df + var**2) / (df - 1) * density / tail
    mean_square = ((df - 1) * var * es + df) / (df - 2)
    return var / es, mean_square / es**2 - 1
