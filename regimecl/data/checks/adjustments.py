"""Moves of the closes that another column of the same source says are no returns.

A column needs no known label. It is tried as each thing that a source may state about a day's return, and believed
where it agrees with the closes on ordinary days and takes a jump out of them on another.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.splits import restated, without_splits
from regimecl.data.series import PriceSeries, SideColumn
from regimecl.io.shell import command_line
from regimecl.settings.data import option

_JUMP = 0.05
_AGREES = 0.1
"""The typical difference from the closes' returns, over a typical return, that rounding may explain."""
_FEWEST_DAYS = 3
_SHORTEST_CONTRACT = 4
"""In sessions. What changes more often is something else, such as the days to expiry."""
_LOWEST_RETURN = -50
"""A lower one is a code for a missing return."""
_SMALLEST_DIVIDEND = 1e-4
"""A smaller difference from the closes' return is rounding."""
_SAME_LEVEL = 0.003
_FARTHEST_VARIANT = 100


def with_total_returns(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Adjusted to a column of the closes' simple returns, as CRSP gives one. Beside it, a minus marks a midpoint."""
    if inspection.settings.columns or history.is_level:
        return history
    for column, values in history.beside.items():
        if column.kind != "return":
            continue
        unsigned = replace(history, bars=abs(history.bars))
        given = values[1:]
        seen = unsigned.moves
        known = np.isfinite(given + seen) & (given > _LOWEST_RETURN) & (history.gaps() > 0)
        if (moved := known & (seen != 0)).any() and given[known].min() >= -1:
            simple, log = np.median(abs(given - [np.expm1(seen), seen])[:, moved], axis=1)
            if simple <= min(log, 1e-5):  # and not log, percent or next-day returns
                differs = known & (abs(np.log1p(given) - seen) > _SMALLEST_DIVIDEND)
                return restated(unsigned, np.where(differs, np.log1p(given), np.nan), True, column, inspection)
    return history


def adjusted(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """With earlier prices scaled, as a vendor adjusts them. No other day's return changes."""
    if not (columns := sorted(history.beside)):  # sorted, so that their order in the file changes no digit
        return history
    history, start = inspection.behind_earlier(history)
    joining = history.moves[start - 1 : start]
    for kinds, check in (
        (("unknown", "change", "return"), _without_explained_jumps),
        (("split", "past split", "factor", "distribution"), without_splits),
        (("unknown",), _no_variant),
    ):
        for column in columns:
            if column.kind in kinds:
                history = check(history, column, inspection)
    # A split on the first new row leaves nothing to scale but the last earlier one.
    return history.take(slice(start - (not np.allclose(history.moves[start - 1 : start], joining)), None))


def without_rolls(history: PriceSeries, inspection: Inspection) -> PriceSeries:
    """Without the days on which the contract or currency changes, and with the earlier prices joined to the later."""
    for column in sorted(history.beside):
        if column.kind != "contract" or "keep-jumps" in inspection.settings.repair:
            continue
        rolls = np.abs(np.diff(pd.Series(history.beside[column]).ffill())) > 0
        if 0 < rolls.sum() <= 1 + len(rolls) / _SHORTEST_CONTRACT:
            fault = f"{column.label} changes, so the close's move is no return"
            effect = "the day was left out, and the earlier prices were joined to its close"
            inspection.note("roll", history.stamps[1:][rolls], fault, effect, "repaired")
            history = history.shifted(np.where(rolls, history.moves, 0)).take(np.append(True, ~rolls))
    return replace(history, beside={})


def _without_explained_jumps(history: PriceSeries, column: SideColumn, inspection: Inspection) -> PriceSeries:
    returns = history.moves
    size = np.abs(returns)
    if not (size > _JUMP).any():
        return history
    best = np.full(len(returns), np.nan)
    most = 0
    sure = False
    for growth, daily in _readings(history.beside[column], history.close, bool(inspection.settings.columns)):
        stated = np.log(growth)
        explained = (size > _JUMP) & (np.abs(stated) < size / 2)
        contrary = np.count_nonzero(np.abs(stated) > size + _JUMP)
        ordinary = ~np.isnan(stated) & ~explained & (size > 0)
        if explained.sum() > max(most, 4 * contrary) and _agree(stated[ordinary], returns[ordinary], exactly=not daily):
            best = np.where(explained, stated, np.nan)
            most = explained.sum()
            sure = daily
    # After a day that the file lacks, a previous close or a change rightly differs from the closes' return.
    return restated(history, best, sure & _follows_on(history.days), column, inspection)


def _readings(values: np.ndarray, close: np.ndarray, chosen: bool) -> Iterator[tuple[np.ndarray, bool]]:
    """Each day's growth by one meaning of the column, and whether ordinary days confirm that meaning."""
    now = values[1:]
    growth = close[1:] / close[:-1]
    step = values[1:] / values[:-1]
    if not chosen:
        yield step, True  # an adjusted close, which a user who names the closes does not want
    yield close[1:] / now, True  # the previous close
    yield 1 + now / 100, True  # the change, in percent, as a fraction or in points
    yield 1 + now, True
    yield close[1:] / (close[1:] - now), True
    yield growth + np.nan_to_num(now) / close[:-1], False  # a distribution
    for factor in (np.where(now > 0, now, 1), step):  # on its day alone, or on all days up to it
        yield growth * factor, False
        yield growth / factor, False


def _no_variant(history: PriceSeries, column: SideColumn, inspection: Inspection) -> PriceSeries:
    """Raises if the column moves with the closes but stands at another level, as an adjusted close does."""
    both = np.array([history.beside[column], history.close])
    both = both[:, both[0] > 0]
    apart = abs(np.log(both[0] / both[1]))
    offsets = both[0] - both[1]
    differs = apart > _SAME_LEVEL
    if inspection.settings.columns or not (differs[1:] & differs[:-1]).any() or apart.min() > np.log(_FARTHEST_VARIANT):
        return history
    # No adjustment keeps them a constant apart.
    if not np.allclose(offsets, offsets[0]) and (_agree(*np.diff(np.log(both))) or _agree(*np.diff(both))):
        fault = f"{column.label} moves with the closes at another level, so one of the two may be adjusted"
        fix = f"name the one to use, as with {option('columns', command_line(column.name))}"
        raise inspection.refuse("variant", history.stamps[:1], fault, fix)
    return history


def _agree(stated: np.ndarray, seen: np.ndarray, exactly: bool = False) -> bool:
    moved = seen != 0
    return moved.sum() >= _FEWEST_DAYS and np.median(abs(stated / seen - 1)[moved]) < (1e-9 if exactly else _AGREES)


def _follows_on(days: np.ndarray) -> np.ndarray:
    week = "1111100" if np.is_busday(days).all() else "1111111"
    return np.busday_count(days[:-1], days[1:], weekmask=week) == 1
