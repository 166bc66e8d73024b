"""Variational continual learning (Nguyen et al. 2018).

It minimises the expected loss plus `strength · KL(q ‖ prior) / n`, by the local reparameterisation trick. Unlike in the
paper, the log-variances get `settle_steps` at a task's close and no fit to convergence, in which weights that the data
hardly touch would drift to the prior's width and swamp the forecast. So `uncertainty` is no calibrated error.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from regimecl.continual import Part, Samples, Task, TrainingWindow
from regimecl.continual.plan import Descent, Penalty, Plan, WeightVariances
from regimecl.continual.settings import MemorySettings, Selection
from regimecl.schema import CapOrZero, Section, Steps

if TYPE_CHECKING:
    from torch import Tensor

    from regimecl.continual.memory import Memory


class VclSettings(Section):
    strength: NonNegativeFloat = 5.0
    """Weight of the KL term; 1 is the Bayesian value, and 0 turns the method off."""
    prior_variance: PositiveFloat = 1.0
    """Variance of each weight before any data."""
    initial_log_variance: float = -6.0
    """Where the posterior's log-variances start."""
    variance_rate: PositiveFloat = 0.05
    """Learning rate of the log-variances."""
    settle_steps: Steps = 40
    """Steps that fit the posterior to a task as it closes, or a copy to the coreset."""
    draws: int = Field(4, ge=1, le=10_000)
    """Antithetic pairs of weight samples per member that a forecast averages."""
    coreset: CapOrZero = 0
    """Rows withheld from the posterior, on which a throwaway copy is fitted before forecasting."""
    coreset_selection: Selection = "random"
    """How a task's coreset rows are chosen."""
    heads: bool = False
    """Give each regime state its own output layer on a shared body. That of an unseen state is untrained."""


class Vcl(Part):
    """The learner's weights are the means of a Gaussian, whose prior is the posterior of the last closed task.

    The first task is fitted plainly. Updates inside a task all start from the same prior, and only the fit at its
    close is propagated, so that each row enters the posterior once.
    """

    name = "vcl"
    settings: VclSettings = VclSettings()

    def prepare(self, plan: Plan, window: TrainingWindow) -> None:
        if self.state:
            self._make_variational(plan, self.state["prior_mean"], self.state["prior_log_variance"])

    def observe(self, descent: Descent, kept: float, window: TrainingWindow) -> None:
        if descent.log_variances is not None:
            self.state["log_variance"] = self.state["log_variance"].lerp(descent.log_variances, kept)

    def consolidate(self, task: Task) -> None:
        vcl = self.settings
        weights = self.learner.weights
        if not vcl.strength:
            return
        if not self.state:
            self.state = {key: weights.new_full(weights.shape, value) for key, value in self.unlearnt().items()}
        entering = self._exchange_with_coreset(task) if vcl.coreset else task.samples
        if entering:
            mean, log_variance = self._settle(entering, self.state["prior_mean"], self.state["prior_log_variance"])
            self.state |= {"prior_mean": mean, "prior_log_variance": log_variance, "log_variance": log_variance}

    def unlearnt(self) -> dict[str, float]:
        prior = np.log(self.settings.prior_variance)
        initial = self.settings.initial_log_variance
        return {"prior_mean": 0, "prior_log_variance": prior, "log_variance": initial}

    def forecasters(self, weights: Tensor) -> Tensor:
        """Antithetic samples of the posterior, or of a throwaway copy that has also seen the coreset."""
        import torch

        if not self.state:
            return weights
        log_variance = self.state["log_variance"]
        if coreset := self._coreset():
            weights, log_variance = self._settle(coreset, weights, log_variance)
        noise = np.random.default_rng(self.learner.settings.seed).standard_normal((self.settings.draws, *weights.shape))
        shifts = torch.from_numpy(noise).float() * (log_variance / 2).exp()
        return torch.cat([weights + shifts, weights - shifts]).flatten(0, 1)

    def _make_variational(self, plan: Plan, prior_mean: Tensor, prior_log_variance: Tensor) -> None:
        """Add the KL term. By the means it is a quadratic penalty like any other."""
        kl_weight = self.settings.strength / len(plan.batches.source)
        precision = (-prior_log_variance).exp()
        plan.penalty += Penalty.around(prior_mean, kl_weight * precision)
        # A variance that started wider than its prior would only add noise.
        start = self.state["log_variance"].minimum(prior_log_variance)
        plan.variances = WeightVariances(start, self.settings.variance_rate, precision, kl_weight)

    def _settle(self, samples: Samples, prior_mean: Tensor, prior_log_variance: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and log-variance, given `samples` and a prior. The learner does not move."""
        plan = self.learner.plain_plan(samples, self.settings.settle_steps)
        plan.rate = self.learner.settings.optimiser.rate
        self._make_variational(plan, prior_mean, prior_log_variance)
        descent = self.learner.try_out(plan, noise_seed=len(samples))
        assert descent.log_variances is not None
        return descent.weights.values, descent.log_variances

    def _coreset(self) -> Memory:
        from regimecl.continual.memory import Memory

        held = {key.removeprefix("coreset_"): value for key, value in self.state.items() if key.startswith("coreset_")}
        return Memory(**held) if held else Memory.empty()

    def _exchange_with_coreset(self, task: Task) -> Samples:
        """Give the task its share of the coreset. Returns the rows that are outside it now and not yet learnt."""
        vcl = self.settings
        before = self._coreset()
        rules = MemorySettings(size=vcl.coreset, selection=vcl.coreset_selection, allocation="equal")
        after = replace(self.learner.buffer_policy("coreset"), settings=rules).add_task(before, task)
        self.state |= {f"coreset_{key}": value for key, value in after.columns().items()}
        unlearnt = Samples.joined(before, task.samples)
        return unlearnt[~np.isin(unlearnt.ids, after.ids)]
