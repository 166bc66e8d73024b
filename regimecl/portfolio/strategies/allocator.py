"""The allocator's walk: the forecaster's schedule and engine, with days of the whole calendar as examples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner
from regimecl.continual.spec import MethodSpec
from regimecl.data.panel import NEVER
from regimecl.errors import DataError
from regimecl.model.forecasting.blueprint import LEARNT_HORIZONS
from regimecl.model.forecasting.examples import RESERVED_WEEKS, Examples
from regimecl.model.forecasting.schedule import Cursor, Schedule, ScheduledUpdate
from regimecl.model.forecasting.step import Pin, take_step
from regimecl.model.regimes.detection import find_regimes
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.portfolio.strategies.policy import Policy
from regimecl.portfolio.strategies.signals import SIGNALS, peaks, policy_inputs
from regimecl.settings import WITHOUT_BASE, Settings, load_settings

MEMBERS, BATCH = 3, 32
FEWEST_EXAMPLES = 20
FEWEST_HELD_OUT = 20
"""Days that a detected crisis needs to be gated. It is fewer than the forecaster's, whose rows are assets' days."""
PEAK_CLAIM = 0.5
"""How many detected crises a peak counts for, when they share the memory."""


class AllocatorWalk:
    """The assets must come in the order that they listed."""

    def __init__(self, source: ForecastSource, aligned: AlignedReturns, specs: Sequence[MethodSpec]) -> None:
        settings, rules = source.settings, source.settings.portfolio.allocation
        self.aligned, self.progress = aligned, source.progress
        self.policy = Policy(SIGNALS, rules.horizon, rules.risk_aversion, rules.max_tilt)
        self.learners = [Learner(self.policy, spec, MEMBERS, BATCH) for spec in specs]
        labels = [settings.asset_classes.get(*pair) for pair in zip(aligned.assets, aligned.panel.markets, strict=True)]
        classes, self.class_names = pd.factorize(np.array(labels))
        self.examples = _examples(source, aligned, classes)
        self.peaks = peaks(aligned, rules.peak_fall)

        # No base knows this task, so there is always a warm-up.
        first_day = source.panel.warmup_end(settings.lead, settings.warmup_years or WITHOUT_BASE["warmup_years"])
        ready = self.examples.closes[FEWEST_EXAMPLES : FEWEST_EXAMPLES + 1]
        if not len(ready) or max(ready[0] + 1, first_day) > aligned.days[-1]:
            raise DataError("too little history: the assets to allocate have too few prices to learn from; give more")
        cursor = Cursor(source.lead, max(ready[0] + 1, first_day), find_regimes(source.panel, settings))
        amounts = rules.model_dump(include={"steps", "warmup_steps", "window_days"}) | {"prior_rows": rules.prior_days}
        schedule = Schedule(cursor, self.examples, load_settings(settings, training=amounts), self.examples.days.min())
        self.trainings = list(schedule.updates(source.panel, LEARNT_HORIZONS[-1]))

    def run(self) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
        """Each learner's weights [days, assets] after each close, NaN in the warm-up; and a row per update."""
        weights = {each.spec.name: np.full(self.aligned.rows.shape, np.nan) for each in self.learners}
        bounds = np.searchsorted(self.examples.days, [*(training.day for training in self.trainings), NEVER])
        updates = []
        for done, training in enumerate(self.trainings):
            reports = take_step(self.learners, training, self.examples, self._pins(training))
            span = slice(*bounds[done : done + 2])
            for learner, report in zip(self.learners, reports, strict=True):
                weights[learner.spec.name][self.examples.rows[span]] = self._decide(learner, span)
                about = {"strategy": learner.spec.name, "date": training.day, "reason": training.reason}
                updates.append(about | {name: value for name, value in vars(report).items() if name != "remarks"})
            self.progress("allocating", (done + 1) / len(self.trainings))
        return weights, pd.DataFrame(updates).astype({"date": "datetime64[us]"})

    def memory(self) -> pd.DataFrame:
        """The days that the first learner holds: date, asset_class, and the crisis or peak that pins each, if any."""
        learner = self.learners[0]
        held = learner.memory
        columns = {
            "date": held.ids.numpy().astype("datetime64[D]").astype("datetime64[us]"),
            "asset_class": self.class_names[held.classes.numpy()],
            "crisis": np.array([*learner.crises, ""])[held.crisis.numpy()],
        }
        return pd.DataFrame(columns).sort_values("date", kind="stable", ignore_index=True)

    def _pins(self, training: ScheduledUpdate) -> list[Pin]:
        """The crises, and then the peaks, whose last day has an outcome. A peak is never gated."""
        pins = [Pin.of(crisis, FEWEST_HELD_OUT) for crisis in training.crises]
        pins += [Pin(peak, PEAK_CLAIM, np.inf) for peak in self.peaks]
        latest = self.examples.days[len(training.window.history) - 1]
        return [pin for pin in pins if pin.crisis.end < latest]

    @one_thread()
    def _decide(self, learner: Learner, span: slice) -> np.ndarray:
        members = learner.forecasters()
        inputs = self.examples.samples.inputs[span]
        shares = self.policy.shares(members, inputs.expand(len(members), -1, -1)).double().mean(dim=0).numpy()
        shares /= shares.sum(axis=1, keepdims=True)
        return np.pad(shares, ((0, 0), (0, len(self.aligned.assets) - shares.shape[1])))


def allocator_spec(method: str, settings: Settings) -> MethodSpec:
    """A method with the allocator's own rate, memory and gate. Its parts' strengths are those of the settings."""
    rules = settings.portfolio.allocation
    own = load_settings(
        settings,
        optimiser={"rate": rules.rate, "warmup_rate": 2 * rules.rate, "weight_decay": 0.003},
        memory={"size": rules.memory_size, "pinned_share": 0.9, "partition": "class"},
        agem={"reference": "pinned"},
        gate={"tolerance": rules.gate_tolerance},
    )
    return MethodSpec.of(*own.method_of(method), name=method)


def _examples(source: ForecastSource, aligned: AlignedReturns, classes: np.ndarray) -> Examples:
    """An example per day on which something can be held. Its outcome starts when its trade would be done.

    A day belongs to the class that then fell furthest, in its own volatilities. So each class's bad days have a buffer
    to themselves, and equity crashes cannot crowd out a sell-off in bonds.
    """
    portfolio = source.settings.portfolio
    horizon, reach = portfolio.allocation.horizon, portfolio.trading.delay + portfolio.allocation.horizon
    rows = np.flatnonzero(aligned.seasoned.any(axis=1))
    inputs = policy_inputs(aligned)[rows]
    padded = np.pad(aligned.returns.astype(np.float32), ((0, reach), (0, 0)))
    following = sliding_window_view(padded, horizon, axis=0)[rows + portfolio.trading.delay + 1]
    closes = np.append(aligned.days, np.full(reach, NEVER))[rows + reach]

    holdable = inputs[:, :, 0] > 0
    moves = pd.DataFrame(np.where(holdable, following.sum(axis=2) * np.exp(inputs[:, :, 1]), np.nan).T)
    worst = moves.groupby(classes).mean().fillna(np.inf).to_numpy().argmin(axis=0)
    days = aligned.days[rows]
    reserved = days.astype(int) // 7 % RESERVED_WEEKS == 0
    flat = (table.reshape(len(rows), table.shape[1] * table.shape[2]) for table in (inputs, following))
    samples = Samples(*map(torch.from_numpy, (*flat, days.astype(int), worst, reserved)))
    return Examples(samples, closes, rows, days, inputs[:, :, 1], *np.zeros((2, len(rows))))
