"""Crises, named and detected, and the day from which each may be used."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from regimecl.regimes.ledger import Regime
from regimecl.settings import Settings

BUILT_IN = {"gfc-2008": ("2008-09-01", "2009-03-31"), "covid-2020": ("2020-02-20", "2020-05-29")}


@dataclass(frozen=True)
class Crisis:
    """The calendar days from `start` to `end`, inclusive."""

    name: str
    start: np.datetime64
    end: np.datetime64
    known: np.datetime64
    """The day on whose close it was first known to be over. Using its dates any earlier is look-ahead."""
    named: bool


def named_crises(settings: Settings) -> list[Crisis]:
    """The built-in crises and the user's, in order of their end, whether or not that has come."""
    own = {crisis.name: (str(crisis.start), str(crisis.end)) for crisis in settings.regimes.crises}
    crises = [
        Crisis(name, np.datetime64(start), np.datetime64(end), known=np.datetime64(end), named=True)
        for name, (start, end) in (BUILT_IN | own).items()
    ]
    return sorted(crises, key=lambda crisis: crisis.known)


def ended_crises(regimes: Sequence[Regime], settings: Settings, day: np.datetime64) -> list[Crisis]:
    """The crises known to be over by the close of `day`, in that order, so a later day only appends.

    A named crisis and a detected one may overlap. A named one that ended before the first regime is left out.
    """
    named = [crisis for crisis in named_crises(settings) if crisis.end >= regimes[0].start]
    detected = [
        Crisis(f"crisis-{regime.start}", regime.start, after.start - 1, known=after.detected, named=False)
        for regime, after in pairwise(regimes)
        if regime.state == "crisis"
    ]
    return sorted((crisis for crisis in named + detected if crisis.known <= day), key=lambda crisis: crisis.known)
