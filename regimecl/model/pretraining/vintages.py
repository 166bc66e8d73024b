"""One net learns the corpus in date order, and is written down as each vintage comes due."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from regimecl.continual import Samples, Task, TrainingWindow
from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner
from regimecl.continual.plan import Minibatches
from regimecl.continual.spec import MethodSpec
from regimecl.errors import DataError
from regimecl.model.forecasting.base import BaseCrisis, Vintage, base_network, corrected
from regimecl.model.forecasting.step import SHORTEST_GUARDED
from regimecl.model.pretraining.rows import ORDERING, CorpusRows
from regimecl.model.pretraining.summaries import FEWEST_IN_CELL, error_distributions, prototypes
from regimecl.model.regimes.crises import Crisis, ended_crises, named_crises
from regimecl.model.regimes.detection import Regime
from regimecl.settings import Settings, load_settings

FEWEST_ROWS = 5000
MOST_EPOCHS = 20
PRIOR_ROWS = 500
"""Adds this over the rows known to the weight decay, so that a small corpus stays near the baseline."""
SPARSE_UNTIL = 1980
SUMMARISED_ROWS = 16_384
ORDINARY_CELLS = 128
CRISIS_CELLS = 64
LONG_WEEKEND = np.timedelta64(5, "D")
LONG_PAUSE = np.timedelta64(30, "D")
FEWEST_CRISIS_ROWS = 4 * FEWEST_IN_CELL
RIPENING = np.timedelta64(21, "D")
"""By this long after a crisis, its last ten-day labels have closed."""


def vintage_days(rows: CorpusRows, settings: Settings) -> list[np.datetime64]:
    """Regular New Year's Days, the one after each named crisis, and a day after the labels end or pause for long."""
    closes = rows.closes[:, ORDERING]
    if len(closes) < FEWEST_ROWS:
        raise DataError(
            f"the corpus is too small: it gives {len(closes):,} examples, and a base needs {FEWEST_ROWS:,}, which is "
            'about 13 years of one series; add series or years, or use base = "default"'
        )
    first = closes[FEWEST_ROWS - 1] + 1
    ends = np.unique(closes)
    pauses = np.diff(ends) > LONG_PAUSE
    # Prices that end on a Friday may only be pausing, so a closing vintage waits, unless `until` says that they end.
    closing = np.append(ends[:-1][pauses], ends[-1]) + LONG_WEEKEND
    if settings.until and np.datetime64(settings.until) <= ends[-1] + LONG_PAUSE:
        closing[-1] = np.datetime64(settings.until) + 1
    after_crises = {_year(crisis.end + RIPENING) + 1 for crisis in named_crises(settings)}
    years = [
        year
        for year in range(_year(first), _year(closing[-1]) + 1)
        if year in after_crises or year % (settings.pretrain.every_years if year > SPARSE_UNTIL else 10) == 0
    ]
    days = np.union1d(np.array([f"{year:04}-01-01" for year in years], closing.dtype), closing)
    days = days[(first <= days) & (days <= closing[-1])]
    return list(days[np.diff(np.searchsorted(closes, days), prepend=0) > 0])


def _year(day: np.datetime64) -> int:
    return int(str(day)[:4])


class Pretraining:
    """Nothing that it does for a vintage depends on a label that closed on or after that vintage's day."""

    def __init__(self, rows: CorpusRows, regimes: Sequence[Regime], settings: Settings) -> None:
        self.rows = rows
        self.regimes = regimes
        self.settings = settings
        self.rules = settings.pretrain
        rates = dict.fromkeys(("rate", "warmup_rate", "joint_rate"), self.rules.rate)
        learning = load_settings(settings, optimiser=rates | {"weight_decay": self.rules.weight_decay})
        spec = MethodSpec.of(*learning.method_of(self.rules.method))
        self.network = base_network(rows.inputs.shape[1], self.rules.hidden)
        self.learner = Learner(self.network, spec, self.rules.members, self.rules.batch)
        self._learnt = 0

    @one_thread()
    def vintage(self, day: np.datetime64) -> Vintage:
        """Call it for each day in turn."""
        history = self.rows.samples(day)
        crises = list(self._newly_ended(day))
        for span in self._tasks(len(history), day):
            self._learn(history, span)
        self._learnt = len(history)
        rows = self.rows
        weights = self.learner.weights.numpy().astype(np.float16)
        remembered = []
        for crisis in crises:
            inside = self._rows_of(crisis, day)
            self.learner.pin(crisis.name, history[inside], guarded=crisis.named)
            drawn = self.learner.rng(crisis.name).permutation(inside)[:SUMMARISED_ROWS]
            held = prototypes(rows, drawn, corrected(self.network, weights, rows.inputs[drawn]), CRISIS_CELLS)
            remembered.append(BaseCrisis(crisis.name, crisis.start, crisis.end, crisis.named, held))
        drawn = np.unique(self._draw(slice(0, len(history)), SUMMARISED_ROWS, "summary"))
        corrections = corrected(self.network, weights, rows.inputs[drawn])
        tails = error_distributions(rows, drawn, corrections, day)
        return Vintage(day, weights, tails, prototypes(rows, drawn, corrections, ORDINARY_CELLS), remembered)

    def _tasks(self, known: int, day: np.datetime64) -> list[slice]:
        """All history, or else the regimes since the last vintage. The first vintage is one task either way."""
        if self.learner.spec.has("joint") or not self._learnt:
            return [slice(0, known)]
        starts = {self.rows.known_before(regime.start) for regime in self.regimes if regime.detected < day}
        bounds = sorted({self._learnt, known, *(start for start in starts if start > self._learnt)})
        return [slice(*pair) for pair in pairwise(bounds)]

    def _learn(self, history: Samples, span: slice) -> None:
        """The tasks of a vintage share its steps by their rows."""
        learner = self.learner
        rules = self.rules
        size = span.stop - span.start
        share = size / (len(history) - self._learnt) if span.start else 1
        steps = max(1, min(round(rules.steps * share), MOST_EPOCHS * len(history) // rules.batch))
        window = TrainingWindow(history[: span.stop], span.start, span.start, PRIOR_ROWS / len(history))
        plan = learner.plan(window, steps)
        picks = self._draw(span, plan.batches.picks.size, "weighted batches")
        plan.batches = Minibatches(window.task, picks.reshape(plan.batches.picks.shape) - span.start)
        learner.accept(plan, learner.try_out(plan), window)
        learner.consolidate(Task(window.task))

    def _newly_ended(self, day: np.datetime64) -> Iterator[Crisis]:
        """The named crises, and the long detected ones that are not the same under another name."""
        ended = [each for each in ended_crises(self.regimes, self.settings, day - 1) if each.end + RIPENING < day]
        for crisis in ended:
            twin = any(each.named and each.start <= crisis.end and crisis.start <= each.end for each in ended)
            notable = crisis.named or (crisis.end - crisis.start >= SHORTEST_GUARDED and not twin)
            if not notable or crisis.name in self.learner.crises:
                continue
            days = self.rows.days[self._rows_of(crisis, day)]
            if len(days) >= FEWEST_CRISIS_ROWS and crisis.share_from(days.min()) >= self.settings.regimes.least_covered:
                yield crisis

    def _rows_of(self, crisis: Crisis, day: np.datetime64) -> np.ndarray:
        first = self.rows.known_before(crisis.start)
        last = self.rows.known_before(day)
        return first + np.flatnonzero(self.rows.days[first:last] <= crisis.end)

    def _draw(self, span: slice, count: int, purpose: str) -> np.ndarray:
        return self.rows.draw(span, self.rules.half_life_years, count, self.learner.rng(purpose))
