"""Opens, highs and lows that cannot be right. They are blanked, and the closes stay as they are."""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.look_ahead import looks_ahead
from regimecl.data.series import PriceSeries

_ROUNDING = 1e-4
_LONGEST_WICK = 1.5


def with_sound_ranges(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without the opens, highs and lows that cannot be right, judged by the closes up to their own."""
    if np.isnan(history.bars[:3]).all():
        return history
    first, high, low, close = history.bars
    before = np.append(close[0], close[:-1])
    ceiling = np.maximum(close, before) * _LONGEST_WICK
    floor = np.minimum(close, before) / _LONGEST_WICK
    faults = {
        "the high is under the low": high < low,
        "the high or low is zero, negative or not a number": (low <= 0) | np.isinf(high) | np.isinf(low),
        "the close is outside the high and low": (close > high * (1 + _ROUNDING)) | (close < low * (1 - _ROUNDING)),
        "the high or low is far from this close and the last": (high > ceiling) | (low < floor),
        "the high equals the low": high == low,
    }
    bad = np.zeros(len(close), bool)
    for fault, found in faults.items():
        if (new := found & ~bad).any():
            inspection.note("range", history.stamps[new], fault, "both were dropped")
        bad |= found
    if (odd := (first > ceiling) | (first < floor)).any():
        inspection.note("open", history.stamps[odd], "the open is zero or far from the close", "it was dropped")
    bars = np.array([first, np.maximum(high, close), np.minimum(low, close), close])
    bars[0, odd] = bars[1:3, bad | np.isnan(high - low)] = np.nan
    earlier = None if np.isnan(high).all() else inspection.earlier()
    if (ahead := looks_ahead(replace(history, bars=bars), earlier)).any():
        fault = "the highs and lows foretell the next return, so they were set after the close"
        end = "on" if ahead[bars[1] > bars[2]][-1] else f"to {history.days[ahead][-1]}"
        effect = f"they were dropped from that day {end}, to prevent look-ahead"
        if earlier is None or not np.isnan(earlier.bars[1, -1]):  # or it was said before
            inspection.note("look_ahead", history.stamps[ahead][:1], fault, effect, "repaired")
        bars[:3, ahead] = np.nan
    return replace(history, bars=bars)
