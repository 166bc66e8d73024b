"""Causal filters with named state. Running one in pieces gives the figures of running it at once, to the bit."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

_FEW_STEPS = 128
"""Up to here a plain loop is as quick as LAPACK."""


@dataclass
class Filters:
    """The filters of one series, which run along the last axis. Each is called once on the steps at hand.

    A state is a float or an array of fixed shape. It is replaced and never changed, so that copies may share it.
    """

    age: int = 0
    """How many steps came before those at hand."""
    states: dict[str, Any] = field(default_factory=dict)
    undoing: Sequence[int] = ()
    """The steps at hand that show the step before to have been a bad print, which every sum then forgets."""
    in_doubt: bool = False
    """Whether the last step at hand may yet turn out to be one."""

    def afresh(self) -> "Filters":
        """Without a state, for a first part of the same steps."""
        return Filters(undoing=self.undoing)

    def ages(self, steps: int) -> np.ndarray:
        """How many steps precede each of those at hand."""
        return np.arange(self.age, self.age + steps)

    def fading_sum(self, name: str, news: np.ndarray, decay: float, start: float = 0.0) -> np.ndarray:
        """s[t] = decay · s[t - 1] + news[t], with `start` before the first step."""
        start = self.states.get(name, start)
        sums = fading_sum(news, decay, start)
        earlier = (self.states.pop(f"{name} undoubted", start), start)

        def at(step: int) -> Any:
            return earlier[step] if step < 0 else sums.item(step) if sums.ndim == 1 else sums[..., step].copy()

        for step in self.undoing[: bisect_left(self.undoing, news.shape[-1])]:
            sums[..., step:] = fading_sum(news[..., step:], decay, at(step - 2))
        self.states[name] = at(news.shape[-1] - 1)
        if self.in_doubt:
            self.states[f"{name} undoubted"] = at(news.shape[-1] - 2)
        return sums

    def ewma(self, name: str, values: np.ndarray, half_life: float, earlier: float = 0.0) -> np.ndarray:
        """The exponentially weighted mean of the values so far, with no prior. A half-life of 0 gives the values.

        A mean that begins after the series' first step takes the values that it missed to have been `earlier`.
        """
        if not half_life:
            return values
        decay = 0.5 ** (1 / half_life)
        news = np.multiply(values, 1 - decay, dtype=float)
        sums = self.fading_sum(f"{name} {half_life}", news, decay, earlier * (1 - decay**self.age))
        sums /= _weight_so_far(decay, self.age, values.shape[-1])
        return sums

    def cumsum(self, name: str, values: np.ndarray) -> np.ndarray:
        return self.fading_sum(name, values, 1.0)

    def preceded(self, name: str, values: np.ndarray, count: int, filler: float = 0.0) -> np.ndarray:
        """The values after the `count` that came before them, which are `filler` before the first step."""
        before = self.states[name] if name in self.states else np.full((*values.shape[:-1], count), filler)
        longer = np.concatenate([before, values], axis=-1)
        self.states[name] = longer[..., -count:].copy()
        return longer

    def delayed(self, name: str, values: np.ndarray, first: float = 0.0) -> np.ndarray:
        """The value of the step before."""
        return self.preceded(f"last {name}", values, 1, first)[..., :-1]

    def first_day(self, name: str, days: np.ndarray) -> np.datetime64:
        """The calendar day after the last session before `days`, or else the first of them."""
        numbers = days.astype(int)
        return np.datetime64(int(self.delayed(name, numbers, numbers[0] - 1)[0]) + 1, "D")

    def trailing_max(self, name: str, values: np.ndarray, window: int) -> np.ndarray:
        """The largest of the last `window` values, or of all so far."""
        largest = self.preceded(f"{name} {window}", values, window - 1, -np.inf)
        covered = 1
        while step := min(covered, window - covered):
            largest = np.maximum(largest[step:], largest[:-step])
            covered = covered + step
        return largest


class FilterBank(dict[str, dict[str, Any]]):
    """The states of many series' filters, by series and name."""

    def of(self, series: str, age: int) -> Filters:
        return Filters(age, self.setdefault(series, {}))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)((series, dict(states)) for series, states in self.items())

    def to_plain(self) -> dict[str, Any]:
        """Per filter, the places of the series that have it, and their states as one array."""
        kept = defaultdict(list)
        for place, states in enumerate(self.values()):
            for name, state in states.items():
                kept[name].append((place, state))
        filters = {name: [*map(np.array, zip(*pairs, strict=True))] for name, pairs in kept.items()}
        return {"series": list(self), "filters": filters}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        states: list[dict[str, Any]] = [{} for _ in plain["series"]]
        for name, (places, values) in plain["filters"].items():
            for place, state in zip(places.tolist(), values.tolist() if values.ndim == 1 else values, strict=True):
                states[place][name] = state
        return cls(zip(plain["series"], states, strict=True))


def fading_sum(news: np.ndarray, decay: float, start: ArrayLike = 0.0) -> np.ndarray:
    """Along the last axis, each step's news plus `decay` times the sum before it. `start` precedes the first step.

    Each product and each sum is rounded by itself either way, so the count of steps changes no figure.
    """
    if news.shape[-1] > _FEW_STEPS and news.size:
        # A banded triangular system. scipy.signal.lfilter gives the same bits, but takes a second to import.
        from scipy.linalg.lapack import dtbtrs

        sums = np.array(news, float, order="C")
        sums[..., 0] += np.multiply(start, decay)
        band = np.full((sums.shape[-1], 2), -decay).T
        columns = sums.reshape(-1, sums.shape[-1]).T
        return dtbtrs(band, columns, trans="T", diag="U", overwrite_b=True)[0].T.reshape(news.shape)
    total: Any = start
    steps = news.tolist() if news.ndim == 1 else news.T
    return np.array([total := total * decay + step for step in steps], float).reshape(news.shape[::-1]).T


def ewma(values: np.ndarray, half_life: float) -> np.ndarray:
    """As in `Filters`, for a series that is at hand from its first step on."""
    return Filters().ewma("values", values, half_life)


def trailing(totals: np.ndarray, sessions: int) -> np.ndarray:
    """From running totals along the last axis, the sum of the last `sessions` up to each."""
    sums = totals.copy()
    sums[..., sessions:] -= totals[..., :-sessions]
    return sums


def trailing_sum(values: np.ndarray, window: int, lasting: np.ndarray | bool = True) -> np.ndarray:
    """Per step, the sum of the last `window` values, or of all so far. Earlier ones count only if `lasting`."""
    return trailing(np.cumsum(values * lasting), window) + values * np.logical_not(lasting)


def trailing_mean(values: np.ndarray, window: int, lasting: np.ndarray | bool = True) -> np.ndarray:
    """Per step, the mean of the last `window` values, or of all so far."""
    return trailing_sum(values, window, lasting) / np.minimum(np.arange(len(values)) + 1, window)


@lru_cache(maxsize=32)
def _weight_so_far(decay: float, age: int, steps: int) -> np.ndarray:
    return -np.expm1(np.log(decay) * np.arange(age + 1, age + steps + 1))
