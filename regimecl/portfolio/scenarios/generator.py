"""An autoencoder that learns episodes one after another, keeping its shared layer by VCL, EWC or not at all.

VCL is that of Nguyen et al. (2018), with four departures. A regime can be three weeks long, so its own weights start
from the last regime's, which are their prior mean too. A named crisis leaves the shared layer alone. The weights are
drawn once per step, and not per unit. And the posterior is cold. Nothing is calibrated after sampling.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.descent import descend
from regimecl.continual.plan import Adam, Descent, Minibatches, Penalty, Plan, WeightVariances
from regimecl.errors import SettingsError
from regimecl.portfolio.scenarios.autoencoder import Autoencoder
from regimecl.portfolio.scenarios.episodes import Episode
from regimecl.portfolio.scenarios.matrix import ReturnMatrix
from regimecl.portfolio.scenarios.windows import circular_windows
from regimecl.settings import Settings

Method = Literal["vcl", "ewc", "finetune"]

BATCH = 16
PRIOR_VARIANCE = 0.03
"""Of a decoder weight: around zero if it is shared, and around the last regime's if it is an episode's own."""
INITIAL_LOG_VARIANCE = -6.0
VARIANCE_RATE = 0.05
TEMPERATURE = 1 / 30
"""Of the posterior. A mean-field one lets the many weights behind an output stray independently, so at 1 it is too
wide: it forgets, and its noise in the loadings that all assets have in common is drawn as correlation."""
FISHER_PATHS = 256
WEIGHTS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Scaler:
    """Each asset's mean and standard deviation on the days that an episode was learnt from."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, returns: np.ndarray) -> "Scaler":
        return cls(returns.mean(axis=0), np.maximum(returns.std(axis=0), 1e-6))

    def samples(self, paths: np.ndarray) -> Samples:
        """From returns [paths, days, assets]. An asset with a NaN in a path does not count in it."""
        scaled = torch.from_numpy((paths - self.mean) / self.deviation).float()
        counted = scaled.isfinite().all(dim=1)
        return Samples.of(scaled.where(counted[:, None], 0).flatten(1), counted.float())


@dataclass(frozen=True)
class _Head:
    """What is kept of an episode. The shared layer's places in it are stale, and are never read."""

    scaler: Scaler
    weights: Tensor
    log_variances: Tensor


class Generator:
    """It keeps no past return: only the shared layer, and each episode's scaler, encoder and own layer."""

    def __init__(self, method: Method, history: ReturnMatrix, settings: Settings) -> None:
        own = settings.scenarios
        self.model = model = Autoencoder(len(history.assets), history.lead, own)
        self.method, self.seed, self.steps, self.strength = method, settings.seed, own.steps, own.ewc_strength
        self.rate = {"vcl": own.rate, "ewc": own.ewc_rate, "finetune": own.finetune_rate}[method]
        self.weights = model.initial(np.random.default_rng(self.seed))[None]
        self.log_variances = torch.full_like(self.weights, INITIAL_LOG_VARIANCE)
        """Only VCL reads them."""
        self.heads: dict[Episode, _Head] = {}
        self._prior = Penalty.around(torch.zeros_like(self.weights), 1 / PRIOR_VARIANCE)
        """The shared layer's, against a loss that is summed over paths."""

    def draw(self, episode: Episode, paths: int, rng: np.random.Generator) -> np.ndarray:
        """Log returns [paths, days, assets]. Each path has its own draw of the weights."""
        counts = np.diff([*range(0, paths, max(1, WEIGHTS_AT_ONCE // self.model.size)), paths])
        drawn = [self.model.generate(self._sampled(episode, count, rng), rng) for count in counts]
        scaler = self.heads[episode].scaler
        return torch.cat(drawn).numpy() * scaler.deviation + scaler.mean

    def log_likelihood(self, episode: Episode, path: np.ndarray, draws: int, rng: np.random.Generator) -> float:
        """Importance-sampled log density of log returns [days, assets], in nats; an asset with a NaN is left out."""
        scaler = self.heads[episode].scaler
        sample = scaler.samples(path[None])
        inputs, targets = sample.inputs.expand(draws, 1, -1), sample.targets.expand(draws, 1, -1)
        importances = self.model.log_importances(self._sampled(episode, draws, rng), inputs, targets, rng)
        jacobian = len(path) * np.log(scaler.deviation) @ sample.targets[0].numpy()
        return float(importances.logsumexp(dim=0)) - math.log(draws) - jacobian

    def _sampled(self, episode: Episode, count: int, rng: np.random.Generator) -> Tensor:
        """Today's shared layer with the episode's own weights, [count, size]."""
        head, shared = self.heads[episode], self.model.shared
        means = self.weights.where(shared, head.weights)
        if self.method != "vcl":
            return means.expand(count, -1)
        deviations = (self.log_variances.where(shared, head.log_variances) / 2).exp() * self.model.decoder
        shocks = torch.from_numpy(rng.standard_normal((count, self.model.size), np.float32))
        return means + deviations * shocks

    def _plan(self, batches: Minibatches, paths: float, own_only: bool) -> Plan:
        shared = self.model.shared
        own = Penalty.around(self.weights, torch.where(self.model.decoder, 1 / PRIOR_VARIANCE, 1.0))
        held = self._prior * (0.0 if own_only else 1.0)
        penalty = Penalty(
            held.importance.where(shared, own.importance), held.weighted_anchor.where(shared, own.weighted_anchor)
        )
        plan = Plan(self.model, Adam.at(self.weights), self.rate, batches, penalty * (1 / paths))
        if self.method == "vcl":
            start = self.log_variances.where(shared, INITIAL_LOG_VARIANCE)
            precision = self._prior.importance.where(shared, own.importance)
            plan.variances = WeightVariances(start, VARIANCE_RATE, precision, TEMPERATURE / paths)
        return plan

    def _accept(self, plan: Plan, descent: Descent, episode: Episode, scaler: Scaler, paths: float) -> None:
        weights, log_variances = descent.weights.values, self.log_variances
        if not weights.isfinite().all():
            raise SettingsError(f"the {self.method} autoencoder diverged at a rate of {self.rate:g}; lower its rate")
        if (
            descent.log_variances is not None and plan.variances
        ):  # a noisy step must not widen a posterior beyond its prior
            log_variances = descent.log_variances.minimum(-plan.variances.prior_precision.log())
        self.heads[episode] = _Head(scaler, weights, log_variances)
        if episode.named:
            return
        self.weights, self.log_variances = weights, log_variances
        if self.method == "vcl":
            self._prior = Penalty.around(weights, (-log_variances).exp())
        elif self.method == "ewc":
            fisher = self.model.for_fit(episode.start).fisher(weights, plan.batches.source.thinned(FISHER_PATHS))
            self._prior += Penalty.around(weights, self.strength * paths * fisher)


def learn(generators: Sequence[Generator], episode: Episode, returns: np.ndarray) -> None:
    """Teach an episode's returns [days, assets], which have no gaps, to generators that differ only in how they learn.

    They descend as a stack, on the same batches. A named crisis repeats days of regimes, which must enter the
    posterior once, so it fits only its own weights.
    """
    first, scaler = generators[0], Scaler.of(returns)
    samples = scaler.samples(circular_windows(returns, first.model.days))
    paths = len(returns) / first.model.days  # windows overlap, and a day counts once
    rng = np.random.default_rng([first.seed, episode.start, episode.stop])
    latent_seed, weight_seed = rng.integers(1 << 62, size=2).tolist()
    batches = Minibatches(samples, rng.integers(len(samples), size=(1, first.steps * (1 if first.heads else 4), BATCH)))
    for variational in (True, False):  # apart, or they would take turns at one stream of latents
        if stack := [generator for generator in generators if (generator.method == "vcl") == variational]:
            plans = [generator._plan(batches, paths, episode.named) for generator in stack]
            model = first.model.for_fit(latent_seed, episode.named)
            descents = descend([replace(plan, model=model) for plan in plans], weight_seed)
            for generator, plan, descent in zip(stack, plans, descents, strict=True):
                generator._accept(plan, descent, episode, scaler, paths)
