"""How history is cut into regimes, and which stretches of it are named crises."""

import re
from collections import Counter
from operator import attrgetter
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from regimecl.schema import Section
from regimecl.settings.dates import FirstDay, LastDay

STATES = ("calm", "normal", "crisis")
"""In order of volatility."""


class DatedRegime(Section):
    """An entry of your own list of regimes."""

    start: FirstDay
    """The regime opens on the lead asset's first session from this day, and lasts until the next entry."""
    state: Literal["calm", "normal", "crisis"]
    """Its label. A crisis is pinned once the next entry has opened."""


class NamedCrisis(Section):
    """A crisis that is scored on its own, and pinned in memory once it has ended."""

    name: str = Field(min_length=1)
    """What reports and scenarios call it."""
    start: FirstDay
    """Its first day."""
    end: LastDay
    """Its last day, inclusive."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"the crisis {self.name!r} ends on {self.end}, before its start on {self.start}")
        if re.fullmatch(r"crisis-\d{4}-\d\d-\d\d", self.name):
            raise ValueError(f"names like {self.name!r} are kept for detected crises; choose another")
        return self


Crises = Annotated[tuple[NamedCrisis, ...], Field(max_length=1000)]


class RegimeSettings(Section):
    """How history is cut into regimes."""

    detector: Literal["jump", "yearly"] = "jump"
    """`jump` reads the lead asset's volatility; `yearly` opens a `normal` regime each January, for ablations."""
    half_life: float = Field(8.0, ge=1, le=250)
    """Half-life, in sessions, of the volatility that the jump model reads."""
    jump_penalty: PositiveFloat = 10.0
    """Evidence needed to move to `calm` or `normal`. More gives fewer and longer regimes."""
    crisis_penalty: PositiveFloat = 0.5
    """Evidence needed to enter `crisis`. Less is faster, with more false alarms."""
    crisis_ratio: float = Field(2.4, ge=1.5, le=10)
    """Volatility, as a multiple of the asset's usual level, above which a day is evidence of a crisis."""
    least_covered: float = Field(0.5, ge=0, le=1)
    """The share of a crisis that the prices must reach back over for it to be pinned. A sliver would lock the gate."""
    dated: tuple[DatedRegime, ...] = Field((), max_length=100_000)
    """Your own regimes, as tables of `start` and `state`, in place of the detector's."""
    crises: Crises = ()
    """Your named crises, as tables of `name`, `start` and `end`. One called `gfc-2008` or `covid-2020` replaces it."""
    built_in_crises: Crises = (
        NamedCrisis(name="gfc-2008", start="2008-09-01", end="2009-03-31"),
        NamedCrisis(name="covid-2020", start="2020-02-20", end="2020-05-29"),
    )
    """The crises that yours are added to. Models and stores keep their own list, whatever a later release adds."""

    @field_validator("dated")
    @classmethod
    def _in_date_order(cls, entries: tuple[DatedRegime, ...]) -> tuple[DatedRegime, ...]:
        return tuple(sorted(entries, key=attrgetter("start")))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for values, fault in (
            (Counter(entry.start for entry in self.dated), "two regimes start on {}; keep one"),
            (Counter(crisis.name for crisis in self.crises), "two crises are called {!r}; rename one"),
        ):
            if repeated := [value for value, count in values.items() if count > 1]:
                raise ValueError(fault.format(repeated[0]))
        if self.dated and self.detector == "yearly":
            raise ValueError('`dated` replaces the detector; leave out either it or detector = "yearly"')
        return self
