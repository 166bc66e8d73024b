"""Where volatility stands, by measures that one jump or one crisis moves little.

A jump says less about tomorrow than a run of large days, and the usual level is not the mean of the squares.
"""

import numpy as np

from regimecl.model.inputs.bars import Bars, Columns

SETTLING_DAYS = 15
"""The baseline means little before it has seen this many returns."""


def robust_inputs(bars: Bars) -> Columns:
    return _usual_levels(bars) | _without_jumps(bars) | _from_true_ranges(bars)


def _usual_levels(bars: Bars) -> Columns:
    level = np.log(bars.variance)
    ewma = bars.filters.ewma
    age = bars.filters.ages(len(level))
    counted = bars.live & (age >= SETTLING_DAYS)
    columns = {}
    for life in (60, 250, 1500):
        usual = _among_counted(ewma("level", level * counted, life), ewma("counted", counted, life), level)
        columns[f"level {life}"] = usual - level
    logs = np.log(bars.true_variance + 0.05 * bars.variance)
    columns |= {f"geometric {life}": ewma("geometric", logs, life) - level + 0.6 for life in (3, 12, 60, 250)}
    return columns | {"youth": 0.5 ** (age / 250)}


def _among_counted(mean: np.ndarray, share: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """A `mean` to which only a `share` of days added, as theirs. It tends to `otherwise` while they are few."""
    return (mean + 1e-4 * otherwise) / (share + 1e-4)


def _without_jumps(bars: Bars) -> Columns:
    sizes = np.abs(bars.returns)
    ewma = bars.filters.ewma
    variances = {f"calm {life}": ewma("calm", bars.calm, life) for life in (3, 10, 40)}
    before = bars.filters.delayed("return", bars.returns)
    variances |= {f"bipower {life}": np.pi / 2 * ewma("bipower", sizes * np.abs(before), life) for life in (2, 10)}
    columns = {name: bars.log_ratio(values) for name, values in variances.items()}
    return columns | {"size": sizes / bars.volatility - 0.75, "return before": before / bars.volatility}


def _from_true_ranges(bars: Bars) -> Columns:
    """A true range takes in the night's gap. All of these are 0 for an asset that has only closes."""
    known = bars.high > bars.low
    ewma = bars.filters.ewma
    share = {life: bars.range_share(life) for life in (0, 2, 8, 20, 40, 250, 400)}
    recent = {life: ewma("true variance", bars.true_variance, life) for life in (0, 2, 8)}
    columns = {f"true range {life}": share[life] * bars.log_ratio(variance) for life, variance in recent.items()}
    logs = np.log(bars.true_variance + 0.02 * bars.variance)
    level = np.log(bars.variance)
    for life in (2, 8, 40, 400):
        usual = _among_counted(ewma("log range", logs * known, life), share[life], level)
        columns[f"log range {life}"] = share[life] * (usual - level + 0.4)
    by_day = 0.4 * np.nan_to_num(bars.high - bars.low) ** 2
    floor = 0.02 * bars.variance
    for life in (20, 250):
        whole = ewma("night and day", bars.squares * known, life) + floor
        whole_over_day = whole / (ewma("day", by_day, life) + floor)
        columns[f"night {life}"] = 2 * share[life] * np.log(whole_over_day)
    gap = np.nan_to_num(bars.true_range - (bars.high - bars.low)) / bars.expected
    # Positive when the close is near the day's low.
    weakness = np.nan_to_num(bars.high + bars.low)
    columns |= {f"gap {life}": np.arcsinh(2 * ewma("gap", gap, life)) for life in (0, 5, 100)}
    for life in (0, 3):
        columns[f"weak close {life}"] = ewma("weak close", weakness, life) / bars.volatility * np.sqrt(1 + life)
    return columns | {"has ranges": share[8]}
