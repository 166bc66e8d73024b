"""Jumps in the closes that another column of the same source says are no returns.

No label is needed. A column is tried as each thing that a source may state about a day's return, and believed where it
agrees with the closes on ordinary days and takes a jump out of them on another.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regimecl.market.inspection import Inspection
from regimecl.market.series import PriceSeries, SideColumn
from regimecl.settings.data import option

_JUMP = 0.05
_PLAIN_SPLIT = 0.15
"""A smaller move may be real although a factor of its size is listed, as the closes may be adjusted already."""
_AGREES, _AGREES_CLOSELY = 0.2, 0.02
"""The typical difference from the closes' returns, over a typical return."""


def adjusted(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """With earlier prices scaled, as a vendor adjusts them. No other day's return changes."""
    for column, values in sorted(history.beside.items()):  # so that the order of the columns changes no digit
        returns = np.log(history.close[1:] / history.close[:-1])
        if not (np.abs(returns) > _JUMP).any():
            break
        stated, sure = _testimony(column, values, history.close, returns)
        # After a day that the file lacks, a previous close or a change rightly differs from the closes' return.
        sure = (sure and not inspection.settings.columns) & (
            np.abs(returns) > _PLAIN_SPLIT if column.is_factor else _follows_on(history.days)
        )
        for certain in (True, False):
            if not (rows := np.isfinite(stated) & (sure == certain)).any():
                continue
            seen, said = np.expm1([returns[rows][0], stated[rows][0]])
            fault = f"the close moves by {seen:+.1%}, but {column.label} makes that {said:+.1%}, as after a split"
            if _is_applied(history.days[1:][rows], fault, certain, inspection):
                steps = np.append(np.where(rows, returns - stated, 0), 0)
                history = replace(history, bars=history.bars * np.exp(steps[::-1].cumsum()[::-1]))
    return replace(history, beside={})


def _is_applied(days: np.ndarray, fault: str, certain: bool, inspection: Inspection) -> bool:
    if not certain or "keep-jumps" in inspection.settings.repair:
        return inspection.offer("adjustment", days, fault, "adjust", "scales the earlier prices to match")
    effect = f"the earlier prices were scaled to match, which {option('repair', 'keep-jumps')} prevents"
    inspection.note("adjustment", days, fault, effect, "repaired")
    return True


def _testimony(
    column: SideColumn, values: np.ndarray, close: np.ndarray, returns: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The column's log returns on the days of the jumps that it explains, and whether its meaning is beyond doubt."""
    size = np.abs(returns)
    best, most, sure = np.full(len(returns), np.nan), 0, False
    for growth, daily in _readings(values, close, column.is_factor):
        stated = np.log(growth)
        explained = (size > _JUMP) & (np.abs(stated) < size / 2)
        # A list of splits may hold those that the closes do reflect, beside one that they do not.
        contrary = 0 if column.is_factor else np.count_nonzero(np.abs(stated) > size + _JUMP)
        ordinary = ~np.isnan(stated) & ~explained & (size > 0)
        if explained.sum() <= max(most, 4 * contrary) or (daily and ordinary.sum() < 3):
            continue
        misfit = np.median(np.abs(stated - returns)[ordinary] / size[ordinary]) if ordinary.any() else 0
        if misfit < _AGREES or (column.is_factor and not daily):
            best, most = np.where(explained, stated, np.nan), explained.sum()
            sure = column.is_factor or (daily and misfit < _AGREES_CLOSELY)
    return best, sure


def _readings(values: np.ndarray, close: np.ndarray, is_factor: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """Each day's growth by one meaning of the column, and whether that meaning can be tested on ordinary days."""
    now, growth, step = values[1:], close[1:] / close[:-1], values[1:] / values[:-1]
    if not is_factor:
        yield step, True  # an adjusted close
        yield close[1:] / now, True  # the previous close
        yield 1 + now / 100, True  # the change, in percent, as a fraction or in points
        yield 1 + now, True
        yield close[1:] / (close[1:] - now), True
        yield growth + np.nan_to_num(now) / close[:-1], False  # a distribution
    # A factor stands on its day alone or on all days up to it, and multiplies or divides.
    event = np.where(now > 0, now, 1)
    factor = step if ((event[1:] == event[:-1]) & (event[1:] != 1)).any() else event
    yield growth * factor, False
    yield growth / factor, False


def _follows_on(days: np.ndarray) -> np.ndarray:
    week = "1111100" if np.is_busday(days).all() else "1111111"
    return np.busday_count(days[:-1], days[1:], weekmask=week) == 1
