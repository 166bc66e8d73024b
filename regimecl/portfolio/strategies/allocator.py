"""The allocator's walk: the forecaster's schedule and engine, with days of the whole calendar as examples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.continual.spec import MethodSpec
from regimecl.data.panel import NEVER
from regimecl.errors import DataError
from regimecl.model.forecasting.examples import RESERVED_WEEKS, Examples
from regimecl.model.forecasting.model_spec import LEARNT_HORIZONS
from regimecl.model.forecasting.schedule import Cursor, Schedule
from regimecl.model.forecasting.step import take_step
from regimecl.model.regimes.detection import find_regimes
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.portfolio.strategies.policy import Policy
from regimecl.portfolio.strategies.signals import peaks, policy_inputs
from regimecl.settings import WITHOUT_BASE, Settings, load_settings
from regimecl.settings.portfolio import PortfolioSettings

MEMBERS = 3
BATCH = 32
FEWEST_EXAMPLES = 20
FEWEST_HELD_OUT = 20
"""Days that a detected crisis needs to be gated. It is fewer than the forecaster's, whose rows are assets' days."""


@one_thread()
def walk_allocator(
    source: ForecastSource, aligned: AlignedReturns, specs: Sequence[MethodSpec]
) -> tuple[dict[str, np.ndarray], pd.DataFrame, pd.DataFrame]:
    """Each learner's weights [days, assets] after each close, a row per update, and the first learner's memory.

    The assets must come in the order that they listed. The weights are 0 in the warm-up.
    """
    settings = source.settings
    rules = settings.portfolio.allocation
    policy = Policy(rules)
    learners = [Learner(policy, spec, MEMBERS, BATCH) for spec in specs]
    classes, class_names = pd.factorize(
        np.array([*map(settings.asset_classes.get, aligned.assets, aligned.panel.markets)])
    )
    examples = _examples(settings.portfolio, aligned, classes)
    trainings = list(_schedule(source, examples).updates(source.panel, LEARNT_HORIZONS[-1]))
    bounds = examples.days.searchsorted([*(training.day for training in trainings), NEVER])
    all_peaks = peaks(aligned, rules.peak_fall)

    weights = {spec.name: np.zeros_like(aligned.returns) for spec in specs}
    updates = []
    for done, training in enumerate(trainings):
        last_known = examples.days[len(training.window.history) - 1]
        fewest = {crisis: 0 if crisis.named else FEWEST_HELD_OUT for crisis in training.crises}
        pins = fewest | dict.fromkeys(all_peaks, np.inf)  # peaks are never gated
        known = {crisis: rows for crisis, rows in pins.items() if crisis.end < last_known}
        reports = take_step(learners, training, examples, known)
        span = slice(*bounds[done : done + 2])
        for name, learner, report in zip(weights, learners, reports, strict=True):
            members, inputs, _ = for_each(learner.forecasters(), examples.samples[span])
            shares = policy.shares(members, inputs).double().sum(dim=0)
            weights[name][examples.rows[span], : shares.shape[1]] = shares / shares.sum(dim=1, keepdim=True)
            updates.append({"strategy": name, "date": training.day, "reason": training.reason} | vars(report))
        source.progress("allocating", (done + 1) / len(trainings))
    table = pd.DataFrame(updates).drop(columns="surprised").astype({"date": "datetime64[us]"})
    return weights, table, _memory_table(learners[0], class_names)


def _schedule(source: ForecastSource, examples: Examples) -> Schedule:
    """No base knows this task, so there is always a warm-up."""
    settings = source.settings
    rules = settings.portfolio.allocation
    first_day = source.panel.warmup_end(settings.lead, settings.warmup_years or WITHOUT_BASE["warmup_years"])
    first_day = max(first_day, min(examples.closes[FEWEST_EXAMPLES:], default=NEVER) + 1)
    if not (examples.days >= first_day).any():
        raise DataError("too little history: the assets to allocate have too few prices to learn from; give more")
    cursor = Cursor(source.lead, first_day, find_regimes(source.panel, settings))
    amounts = rules.model_dump(include={"steps", "warmup_steps", "window_days"}) | {"prior_rows": rules.prior_days}
    return Schedule(cursor, examples, load_settings(settings, training=amounts), examples.days[0])


def _memory_table(learner: Learner, class_names: np.ndarray) -> pd.DataFrame:
    """The days that a learner holds, each with its class, and the crisis or peak that pins it, if any."""
    held = learner.memory[learner.memory.ids.argsort(stable=True)]
    dates = held.ids.numpy().astype("datetime64[D]").astype("datetime64[us]")
    crises = np.array([*learner.crises, ""])
    return pd.DataFrame(
        {"date": dates, "asset_class": class_names[held.classes.numpy()], "crisis": crises[held.crisis.numpy()]}
    )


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


def _examples(portfolio: PortfolioSettings, aligned: AlignedReturns, classes: np.ndarray) -> Examples:
    """An example per day on which something can be held. Its outcome starts when its trade would be done.

    A day belongs to the class that then fell furthest, in its own volatilities. So each class's bad days have a buffer
    to themselves, and equity crashes cannot crowd out a sell-off in bonds.
    """
    horizon = portfolio.allocation.horizon
    delay = portfolio.trading.delay
    reach = delay + horizon
    rows = np.flatnonzero(aligned.holdable.any(axis=1))
    inputs = policy_inputs(aligned)[rows]
    padded = np.pad(aligned.returns.astype(np.float32), ((0, reach), (0, 0)))
    following = sliding_window_view(padded, horizon, axis=0)[rows + delay + 1]
    closes = np.append(aligned.days, np.full(reach, NEVER))[rows + reach]

    moves = pd.DataFrame(np.where(aligned.holdable[rows], following.sum(axis=2) * np.exp(inputs[:, :, 1]), np.nan).T)
    worst = moves.groupby(classes).mean().fillna(np.inf).to_numpy().argmin(axis=0)
    days = aligned.days[rows]
    reserved = days.astype(int) // 7 % RESERVED_WEEKS == 0
    flat = (torch.from_numpy(table).flatten(1) for table in (inputs, following))
    samples = Samples(*flat, *map(torch.from_numpy, (days.astype(int), worst, reserved)))
    return Examples(samples, closes, rows, days, *np.zeros((3, len(rows))))
