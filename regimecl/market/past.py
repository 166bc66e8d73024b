"""Causal filters that can stop at a cut day, and later go on from what they kept there, to the bit.

A computation is written once, on a `Past`. On all history it also keeps its filters' states at the cut. On the days
since the cut it recalls those states, in the order that it kept them, and gives the same figures for those days.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_FEW_STEPS = 128
"""Up to here a plain loop is as quick as scipy's filter, which takes a second to import."""


@dataclass
class Past:
    """What one computation knows of one series before the steps at hand. Filters run along the last axis.

    Whether a filter is called, and when, must not depend on the values or on how many there are.
    """

    age: int = 0
    """How many steps came before those at hand."""
    stop: int = 0
    """How many of the steps at hand precede a cut at which states are to be kept. At 0, none is."""
    states: list[np.ndarray] = field(default_factory=list)
    """Those that are kept, or one array of all that are to be recalled."""
    _recalled: int = 0

    def recall(self, at_start: ArrayLike) -> Any:
        """The next state that was kept, in the shape of `at_start`, which stands in for it on a series' first step."""
        if not self.age:
            return at_start
        first = self._recalled
        if isinstance(at_start, float):
            self._recalled += 1
            return self.states[0].item(first)
        self._recalled += np.size(at_start)
        return self.states[0][first : self._recalled].reshape(np.shape(at_start))

    def keep(self, state: ArrayLike) -> None:
        if self.stop:
            self.states.append(np.array(state, float).ravel())

    def ages(self, steps: int) -> np.ndarray:
        """How many steps precede each of those at hand."""
        return np.arange(self.age, self.age + steps)

    def fading_sum(self, news: np.ndarray, decay: float, start: float = 0.0) -> np.ndarray:
        """Each step's news plus `decay` times the sum before it, which is `start` on the series' first step."""
        sums = fading_sum(news, decay, self.recall(start if news.ndim == 1 else np.full(news.shape[:-1], start)))
        if self.stop:
            self.keep(sums[..., self.stop - 1])
        return sums

    def ewma(self, values: np.ndarray, half_life: float) -> np.ndarray:
        """Exponentially weighted mean of the values so far, with no prior. A half-life of 0 gives the values."""
        if not half_life:
            return values
        decay = 0.5 ** (1 / half_life)
        sums = self.fading_sum(np.multiply(values, 1 - decay, dtype=float), decay)
        sums /= _weight_so_far(decay, self.age, values.shape[-1])
        return sums

    def cumsum(self, values: np.ndarray) -> np.ndarray:
        sums = np.concatenate([[self.recall(0.0)], values]).cumsum()
        self.keep(sums[self.stop])
        return sums[1:]

    def preceded(self, values: np.ndarray, count: int, filler: float = 0.0) -> np.ndarray:
        """The values after the `count` that came before them, which are `filler` before the series' first step."""
        longer = np.concatenate([self.recall(np.full((*values.shape[:-1], count), filler)), values], axis=-1)
        self.keep(longer[..., self.stop : self.stop + count])
        return longer

    def delayed(self, values: np.ndarray, first: float = 0.0) -> np.ndarray:
        """The value of the step before."""
        return self.preceded(values, 1, first)[..., :-1]

    def trailing_max(self, values: np.ndarray, window: int) -> np.ndarray:
        """The largest of the last `window` values, or of all so far."""
        largest, covered = self.preceded(values, window - 1, -np.inf), 1
        while step := min(covered, window - covered):
            largest, covered = np.maximum(largest[step:], largest[:-step]), covered + step
        return largest


@dataclass
class Cut:
    """All that a walk keeps of the days before `day`."""

    day: np.datetime64
    states: dict[str, dict[str, list[np.ndarray]]] = field(default_factory=dict)
    """Of the filters, by computation and series."""
    records: dict[str, Any] = field(default_factory=dict)
    """Whatever else a computation keeps, as arrays and JSON values."""

    def keeping(self, computation: str, series: str, days: np.ndarray) -> Past:
        """For a series that is at hand from its first day on."""
        past = Past(stop=int(days.searchsorted(self.day)))
        self.states.setdefault(computation, {})[series] = past.states
        return past

    def resuming(self, computation: str, series: str, age: int) -> Past:
        """For a series that is at hand from the cut on, and had `age` steps before it."""
        return Past(age, states=[np.concatenate(self.states[computation][series])]) if age else Past()

    def to_plain(self) -> dict[str, Any]:
        states = {}
        for computation, kept in self.states.items():
            joined = {series: np.concatenate(own) for series, own in kept.items() if own}
            ends = np.cumsum([len(own) for own in joined.values()], dtype=int)
            states[computation] = [list(joined), ends, np.concatenate([np.empty(0), *joined.values()])]
        return {"day": self.day, "states": states, "records": self.records}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Cut":
        states = {
            computation: {name: [own] for name, own in zip(series, np.split(values, ends), strict=False)}
            for computation, (series, ends, values) in plain["states"].items()
        }
        return cls(plain["day"], states, plain["records"])


def fading_sum(news: np.ndarray, decay: float, start: Any = 0.0) -> np.ndarray:
    """Along the last axis, each step's news plus `decay` times the sum before it. `start` precedes the first step.

    Each product and each sum is rounded by itself either way, so the count of steps changes no figure.
    """
    if news.shape[-1] > _FEW_STEPS:
        from scipy.signal import lfilter

        return lfilter([1.0], [1.0, -decay], news, zi=np.multiply(start, decay)[..., None])[0]
    steps = news.tolist() if news.ndim == 1 else news.T
    return np.array([start := start * decay + step for step in steps], float).reshape(news.shape[::-1]).T


@lru_cache(maxsize=32)
def _weight_so_far(decay: float, age: int, steps: int) -> np.ndarray:
    return -np.expm1(np.log(decay) * np.arange(age + 1, age + steps + 1))
