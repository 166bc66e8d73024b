"""Acerbi and Szekely's (2014) tests that Expected Shortfall is not understated.

The paper simulates each day's forecast distribution, which a table of VaR and ES does not hold. Here the losses
beyond VaR follow the Student-t with the forecasts' mean ratio of VaR to ES, and their sum is taken to be a shifted
gamma of the same mean and variance. The p-values then need no random draws.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from regimecl.evaluation.statistics.exact import count_chances


class ShortfallTests(NamedTuple):
    """Both statistics are zero on average for a right model, and negative when risk is understated."""

    z1: float
    """One minus the mean of loss over ES on the days of a breach: are breaches too deep? NaN with no breach."""
    z1_p: float
    z2: float
    """One minus the sum of those ratios over the expected number of breaches: are they too deep or too many?"""
    z2_p: float


def acerbi_szekely(returns: np.ndarray, var: np.ndarray, es: np.ndarray, level: float) -> ShortfallTests:
    """One-sided tests of one-day forecasts; `var` and `es` are positive losses at the same confidence `level`."""
    days, tail = len(returns), 1 - level
    if not days:
        return ShortfallTests(np.nan, np.nan, np.nan, np.nan)
    breached = returns < -var
    count, total = int(breached.sum()), float(np.sum(-returns[breached] / es[breached]))
    if not count:
        return ShortfallTests(np.nan, np.nan, 1.0, 1.0)

    ratios, variances = _student_tails(level)
    floor = float(np.clip(np.mean(var / es), ratios[0], ratios[-1]))
    scale = np.interp(floor, ratios, variances) / (1 - floor)

    def chance_of_total(breaches: np.ndarray | int) -> np.ndarray:
        return special.gammaincc(breaches * (1 - floor) / scale, np.maximum(total - breaches * floor, 0) / scale)

    counts = np.arange(1, min(days, int(3 * days * tail) + 40) + 1)  # more breaches than this have no chance
    return ShortfallTests(
        z1=1 - total / count,
        z1_p=float(chance_of_total(count)),
        z2=1 - total / (days * tail),
        z2_p=min(1.0, float(count_chances(days, level)[counts] @ chance_of_total(counts))),
    )


@cache
def _student_tails(level: float) -> tuple[np.ndarray, np.ndarray]:
    """From 3 degrees of freedom up to the normal: VaR over ES, and the variance of loss over ES beyond VaR."""
    df, tail = np.geomspace(3, 1000, 60), 1 - level
    var = special.stdtrit(df, level)
    density = (1 + var**2 / df) ** (-(df + 1) / 2) / (np.sqrt(df) * special.beta(df / 2, 0.5))
    es = (df + var**2) / (df - 1) * density / tail
    mean_square = ((df - 1) * var * es + df) / (df - 2)
    return var / es, mean_square / es**2 - 1
