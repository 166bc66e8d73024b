"""The stretches of history that are learnt one after another, and those that a name stands for."""

from bisect import bisect_left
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
    bounds = [*days.searchsorted(np.array([regime.start for regime in regimes])).tolist(), len(days)]
    episodes = list(map(Episode, (regime.state for regime in regimes), bounds, bounds[1:]))
    for crisis in named_crises(settings):
        if crisis.known <= days[-1] and crisis.name not in STATES:
            start, stop = days.searchsorted(np.array([crisis.start, crisis.end + 1])).tolist()
            episodes.append(Episode(crisis.name, start, stop, named=True))
    episodes.sort(key=lambda episode: bisect_left(bounds, episode.stop))
    return [episode for episode in episodes if len(episode) >= FEWEST_SESSIONS]


def episodes_like(episodes: list[Episode], days: np.ndarray, settings: Settings) -> list[Episode]:
    """Those that the `like` setting names. Raises if there are none."""
    like = settings.scenarios.like
    named = {crisis.name: crisis for crisis in named_crises(settings)}
    if chosen := [episode for episode in episodes if episode.like == like]:
        return chosen
    if like not in (names := [*STATES, *named]):
        raise SettingsError(f"like: {like!r} is neither a state nor a named crisis; {suggestion(like, names)}")
    others = ", ".join(dict.fromkeys(episode.like for episode in episodes))
    fix = others and f", or choose from {others}"
    if like in named and named[like].known > days[-1]:
        raise SettingsError(
            f"like: {like} has not ended by {days[-1]}, the last day read, so its dates would be look-ahead; "
            f"read prices to {named[like].end} or later{fix}"
        )
    raise DataError(
        f"the prices from {days[0]} to {days[-1]} hold no stretch of {FEWEST_SESSIONS} sessions like {like}; "
        f"give more history{fix}"
    )
