"""Scheduled events, such as results days: how much variance they add to the sessions ahead, and added to the last.

An event adds `excess · usual` to one session's variance. `usual` is the asset's variance on other days, and `excess`
is the fading mean of what such events have added, in that unit, shrunk to a prior. The session is the one that the
calendar implies, or a neighbour if the asset's past moves say so. That also settles a missing time of day.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regimecl.data.calendars import EVERY_DAY, Calendar
from regimecl.data.covariates import AFTER_CLOSE, ANY_TIME, EVENT, RESULTS, Lookup
from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import ScreenedPanel
from regimecl.model.inputs.bars import last_variance
from regimecl.settings import Settings

SHIFTS = np.array([-1, 0, 1])
"""Sessions from the one that the calendar implies."""
TIMED_CHANCES = np.log([[0.02], [0.96], [0.02]])
UNTIMED_CHANCES = np.log([[0.02], [0.49], [0.49]])
RESULTS_EXCESS = 5.0
OTHER_EXCESS = 1.0
PRIOR_EVENTS = 4.0
TIMING_DECAY = 0.5 ** (1 / 400)
SIZE_DECAY = 0.5 ** (1 / 1000)
LARGEST_EXCESS = 60.0
RECENT_HALF_LIFE = 15
SLOW_HALF_LIFE = 750
RECENT_SHARE = 0.25
"""`usual` is a geometric mean of those two variances, as an event's size follows a storm only in part."""
QUARTER = 70
"""Sessions. While results are due within so many, the calendar replaces what the prices tell of their season."""
MONTH = 21
FIRST_SESSIONS = 30
"""An asset trades every day if it had more than four weekend days among so many of its first sessions."""
_UNTIMED = " untimed"
_SUMS = " sums"


class Schedule(NamedTuple):
    """The events of one kind whose time of day is given, or those whose is not."""

    sessions: np.ndarray
    """[SHIFTS, events]."""
    known: np.ndarray


class EventVariance(NamedTuple):
    """What all of an asset's events add, per session."""

    ahead: np.ndarray
    """[sessions, horizons], and last that of a MONTH."""
    share: np.ndarray
    """The events' share of the variance that was expected of the session itself."""
    results_share: np.ndarray
    results_due: np.ndarray
    novelty: np.ndarray
    """How far the size of results still rests on the prior, from 1 down to 0."""


def event_variance(
    lookup: Lookup, panel: ScreenedPanel, bank: FilterBank, settings: Settings, horizons: Sequence[int]
) -> EventVariance | None:
    """For each row of the panel, or None without a calendar. No figure rests on an event before it was announced."""
    names = [name for name in lookup.names if name.startswith(EVENT)]
    store = settings.store
    if not (len(panel.days) and (names or settings.data.events)):
        return None
    parts = []
    years = panel.days.astype("datetime64[Y]")
    span = years.min() - 1, years.max() + 3
    for place, rows, filters in panel.filtered(bank):
        asset = panel.assets[place]
        days = panel.days[rows]
        early = filters.cumsum("events' sessions", np.ones(len(days))) <= FIRST_SESSIONS
        weekends = filters.cumsum("early weekends", ~np.is_busday(days) & early)
        week = EVERY_DAY if weekends[-1] > 4 else None
        sessions = Calendar.of(asset, panel.markets[place], week, store.closes, store.calendar).sessions(*span)
        kinds = dict(_schedules(lookup, names, asset, sessions, filters))
        parts.append(_asset_variance(kinds, days, panel.capped[rows], sessions, [*horizons, MONTH], filters))
    return EventVariance(*map(np.concatenate, zip(*parts, strict=True)))


def _schedules(
    lookup: Lookup, names: Sequence[str], asset: str, calendar: np.busdaycalendar, filters: Filters
) -> Iterator[tuple[str, Schedule]]:
    """Each kind that the asset has, or has had: its sums go on fading when the calendar no longer lists it."""
    earlier = [name.removesuffix(_SUMS) for name in filters.states if name.endswith(_SUMS)]
    for kind in sorted({*earlier, *names, *(name + _UNTIMED for name in names)}):
        rows = np.concatenate([lookup.rows(kind.removesuffix(_UNTIMED), owner) for owner in (asset, "")])
        rows = rows[(lookup.values[rows] == ANY_TIME) == kind.endswith(_UNTIMED)]
        if len(rows) or kind in earlier:
            dates = lookup.dates[rows] + (lookup.values[rows] == AFTER_CLOSE)
            sessions = np.busday_offset(dates, SHIFTS[:, None], "forward", busdaycal=calendar)
            yield kind, Schedule(sessions, lookup.known[rows])


def _asset_variance(
    kinds: Mapping[str, Schedule],
    days: np.ndarray,
    returns: np.ndarray,
    calendar: np.busdaycalendar,
    horizons: Sequence[int],
    filters: Filters,
) -> EventVariance:
    first = filters.first_day("events' day", days)
    squares = returns**2
    held = {kind: _held(schedule, days, first) for kind, schedule in kinds.items()}
    ordinary = ~np.any([np.zeros(len(days), bool), *(own[1] | own[2] for own in held.values())], axis=0)
    earlier = last_variance(filters)  # for a calendar that joins a running model
    recent, slow = (
        (filters.ewma("ordinary squares", squares * ordinary, life, earlier) + 1e-12)
        / (filters.ewma("ordinary days", ordinary, life, 1) + 1e-8)
        for life in (RECENT_HALF_LIFE, SLOW_HALF_LIFE)
    )
    usual = slow * (recent / slow) ** RECENT_SHARE
    recent_before, usual_before = filters.delayed("between events", np.array([recent, usual]), earlier or 1.0)
    excess = np.minimum((squares - recent_before) / usual_before, LARGEST_EXCESS)
    ends = np.busday_offset(days, np.array([*horizons, QUARTER])[:, None], "backward", busdaycal=calendar)

    ahead = np.zeros(ends.shape)
    today = np.zeros(len(days))
    results_today, due, novelty = np.zeros((3, len(days)))
    for kind, schedule in kinds.items():
        is_results = kind.removesuffix(_UNTIMED) == RESULTS
        prior = RESULTS_EXCESS if is_results else OTHER_EXCESS
        chances = _chances(kind, held[kind], squares / recent_before, filters)
        sums = filters.fading_sum(kind + _SUMS, np.vstack([held[kind] * excess, held[kind]]), SIZE_DECAY)
        total, count = (chances * sums.reshape(2, *chances.shape)).sum(axis=1)
        size = np.maximum((total + PRIOR_EVENTS * prior) / (count + PRIOR_EVENTS), 0)
        expected = np.zeros(ends.shape)
        for chance, shifted in zip(chances, schedule.sessions, strict=True):
            expected += chance * _due(shifted, schedule.known, days, ends)
        ahead += size * usual * expected
        added = filters.delayed(kind, size, prior) * usual_before * (chances * held[kind]).sum(axis=0)
        today += added
        if is_results:
            results_today = results_today + added
            due = due + expected[-1]
            novelty = np.maximum(novelty, (expected[-1] > 0) * PRIOR_EVENTS / (count + PRIOR_EVENTS))
    whole = recent_before + today
    return EventVariance(ahead[:-1].T, today / whole, results_today / whole, due > 0.5, novelty)


def _held(schedule: Schedule, days: np.ndarray, first: np.datetime64) -> np.ndarray:
    """[SHIFTS, days]: whether each day holds an event. One on a day without a price falls to the next."""
    rows = np.searchsorted(days, schedule.sessions)
    held = np.zeros((len(SHIFTS), len(days) + 1), bool)
    counted = (schedule.sessions >= first) & (schedule.known <= days.take(rows, mode="clip"))
    np.put_along_axis(held, np.where(counted, rows, len(days)), True, axis=1)
    return held[:, :-1]


def _due(sessions: np.ndarray, known: np.ndarray, days: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[horizons, days]: how many announced events lie after each day, up to its horizon's end."""
    announced = np.searchsorted(days, known)
    past = np.searchsorted(days, sessions)
    starts = np.minimum([np.maximum(np.searchsorted(end, sessions), announced) for end in ends], past)
    leaving = np.bincount(past, minlength=len(days) + 1)
    return np.array([np.bincount(own, minlength=len(days) + 1) - leaving for own in starts]).cumsum(axis=1)[:, :-1]


def _chances(kind: str, held: np.ndarray, squares: np.ndarray, filters: Filters) -> np.ndarray:
    """[SHIFTS, days]: the posterior of the session that takes the move, by Student's t with 4 degrees of freedom."""
    ratio = 1 + RESULTS_EXCESS
    evidence = 2.5 * np.log((2 + squares) / (2 + squares / ratio)) - np.log(ratio) / 2
    odds = filters.fading_sum(f"{kind} timing", held * evidence, TIMING_DECAY)
    odds = odds + (UNTIMED_CHANCES if kind.endswith(_UNTIMED) else TIMED_CHANCES)
    chances = np.exp(odds - odds.max(axis=0))
    return chances / chances.sum(axis=0)
