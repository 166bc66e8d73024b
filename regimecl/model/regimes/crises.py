"""Crises, named and detected, and the day from which each may be used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from regimecl.data.panel import NEVER, Panel
from regimecl.model.regimes.detection import Regime
from regimecl.settings import Settings

NAMED_CLAIM = 3.0


@dataclass(frozen=True)
class Crisis:
    """The calendar days from `start` to `end`, inclusive."""

    name: str
    start: np.datetime64
    end: np.datetime64
    known: np.datetime64
    """The day on whose close it was first known to be over. Using its dates any earlier is look-ahead."""
    named: bool = False
    claim: float = 1.0
    """How many detected crises it counts for, when they share the pinned memory."""

    def share_from(self, day: np.datetime64) -> float:
        """How much of it a history that begins on `day` holds."""
        return min(max((self.end + 1 - day) / (self.end + 1 - self.start), 0), 1)


def named_crises(settings: Settings) -> list[Crisis]:
    """The built-in crises and the user's, in order of their end, whether or not that has come."""
    listed = (*settings.regimes.built_in_crises, *settings.regimes.crises)
    spans = {crisis.name: (np.datetime64(crisis.start), np.datetime64(crisis.end)) for crisis in listed}
    crises = [
        Crisis(name, start, end, known=end, named=True, claim=NAMED_CLAIM) for name, (start, end) in spans.items()
    ]
    return sorted(crises, key=lambda crisis: crisis.known)


def ended_crises(regimes: Sequence[Regime], settings: Settings, day: np.datetime64 = NEVER) -> list[Crisis]:
    """The crises known to be over by the close of `day`, in that order, so a later day only appends.

    A named crisis and a detected one may overlap. A named one that ended before the first regime is left out.
    """
    named = [crisis for crisis in named_crises(settings) if crisis.end >= regimes[0].start]
    detected = [
        Crisis(f"crisis-{regime.start}", regime.start, after.start - 1, known=after.detected)
        for regime, after in pairwise(regimes)
        if regime.state == "crisis"
    ]
    return sorted((crisis for crisis in named + detected if crisis.known <= day), key=lambda crisis: crisis.known)


def crisis_table(
    regimes: Sequence[Regime], settings: Settings, panel: Panel, pinned: Mapping[str, np.datetime64]
) -> pd.DataFrame:
    """The crises that have ended by the last price, then the named ones under way, each with its day of pinning."""
    last_day = panel.days.max()
    begun = [crisis for crisis in named_crises(settings) if crisis.start <= last_day < crisis.end]
    crises = ended_crises(regimes, settings, last_day) + begun
    rows = [(each.name, each.start, each.end, pinned.get(each.name), each.named) for each in crises]
    return pd.DataFrame(rows, columns=["name", "start", "end", "pinned", "named"])
