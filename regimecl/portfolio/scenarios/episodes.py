"""The stretches of history that are learnt one after another, and those that a name stands for."""

from dataclasses import dataclass

import numpy as np

from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.model.regimes.crises import named_crises
from regimecl.model.regimes.detection import Regime
from regimecl.settings import Settings
from regimecl.settings.regimes import STATES

FEWEST_SESSIONS = 10
"""A shorter stretch has no volatility to speak of, and is not learnt."""


@dataclass(frozen=True)
class Episode:
    """A regime or a named crisis, as the rows `start:stop` of a history."""

    like: str
    """The regime's state, or the crisis's name."""
    start: int
    stop: int
    named: bool = False

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def __len__(self) -> int:
        return self.stop - self.start


def episodes_of(days: np.ndarray, regimes: list[Regime], settings: Settings) -> list[Episode]:
    """In the order of learning: each regime, then the named crises that ended in it."""
    starts = np.searchsorted(days, np.array([regime.start for regime in regimes])).tolist()
    stops = [*starts[1:], len(days)]
    placed = [(stop, Episode(one.state, start, stop)) for one, start, stop in zip(regimes, starts, stops, strict=True)]
    for crisis in named_crises(settings):
        if crisis.known <= days[-1] and crisis.name not in STATES:
            start, stop = np.searchsorted(days, np.array([crisis.start, crisis.end + 1])).tolist()
            placed.append((min(end for end in stops if end >= stop), Episode(crisis.name, start, stop, named=True)))
    return [episode for _, episode in sorted(placed, key=lambda pair: pair[0]) if len(episode) >= FEWEST_SESSIONS]


def check_name(settings: Settings) -> None:
    names = [*STATES, *(crisis.name for crisis in named_crises(settings))]
    if (like := settings.scenarios.like) not in names:
        raise SettingsError(f"like: {like!r} is neither a state nor a named crisis; {suggestion(like, names)}")


def episodes_like(episodes: list[Episode], days: np.ndarray, settings: Settings) -> list[Episode]:
    """Those that the `like` setting names. Raises if there are none."""
    like = settings.scenarios.like
    if chosen := [episode for episode in episodes if episode.like == like]:
        return chosen
    others = ", ".join(dict.fromkeys(episode.like for episode in episodes))
    fix = f", or choose from {others}" if others else ""
    for crisis in named_crises(settings):
        if crisis.name == like and crisis.known > days[-1]:
            raise SettingsError(
                f"like: {like} has not ended by {days[-1]}, the last day read, so its dates would be look-ahead; "
                f"read prices to {crisis.end} or later{fix}"
            )
    raise DataError(
        f"the prices from {days[0]} to {days[-1]} hold no stretch of {FEWEST_SESSIONS} sessions like {like}; "
        f"give more history{fix}"
    )
