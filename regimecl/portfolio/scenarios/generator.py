"""An autoencoder that learns episodes one after another, keeping its shared layer by VCL, EWC or not at all.

VCL is that of Nguyen et al. (2018), with four departures. A regime can be three weeks long, so its own weights start
from the last regime's, which are their prior mean too. A named crisis leaves the shared layer alone. The weights are
drawn once per step, and not per unit. And the posterior is cold. Nothing is calibrated after sampling.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from regimecl.continual import Samples
from regimecl.continual.descent import descend, one_thread
from regimecl.continual.model import for_each
from regimecl.continual.plan import Adam, Descent, Minibatches, Penalty, Plan, WeightVariances
from regimecl.errors import SettingsError
from regimecl.portfolio.scenarios.autoencoder import Autoencoder, normal
from regimecl.portfolio.scenarios.episodes import Episode
from regimecl.portfolio.scenarios.matrix import ReturnMatrix
from regimecl.portfolio.scenarios.windows import circular_windows
from regimecl.settings import Settings

Method = Literal["vcl", "ewc", "finetune"]
Scales = tuple[np.ndarray, np.ndarray]

BATCH = 16
PRIOR_VARIANCE = 0.03
"""Of a decoder weight: around zero if it is shared, and around the last regime's if it is an episode's own."""
INITIAL_LOG_VARIANCE = -6.0
VARIANCE_RATE = 0.05
TEMPERATURE = 1 / 30
"""Of the posterior. A mean-field one lets the many weights behind an output stray independently, so at 1 it is too
wide: it forgets, and its noise in the loadings that all assets have in common is drawn as correlation."""
FISHER_PATHS = 256
DRAWS = 256
"""Importance samples of the latents and the weights, per path."""
WEIGHTS_AT_ONCE = 1 << 22


class _Head(NamedTuple):
    """What is kept of an episode. The shared layer's places in it are stale, and are never read."""

    mean: np.ndarray
    deviation: np.ndarray
    """Of each asset, on the days that were learnt from."""
    weights: Tensor
    log_variances: Tensor


class Generator:
    """It keeps no past return: only the shared layer, and each episode's scales, encoder and own layer."""

    def __init__(self, method: Method, history: ReturnMatrix, settings: Settings) -> None:
        self.method = method
        self.seed = settings.seed
        self.settings = settings.scenarios
        self.model = Autoencoder(len(history.assets), history.lead, self.settings)
        self.weights = self.model.initial(np.random.default_rng(self.seed))[None]
        self.log_variances = torch.full_like(self.weights, INITIAL_LOG_VARIANCE)
        """Only VCL reads them."""
        self.heads: dict[Episode, _Head] = {}
        self._prior = Penalty.around(0 * self.weights, 1 / PRIOR_VARIANCE)
        """The shared layer's, against a loss that is summed over paths."""

    def draw(self, episode: Episode, paths: int, rng: np.random.Generator) -> np.ndarray:
        """Log returns [paths, days, assets]. Each path has its own draw of the weights."""
        head = self.heads[episode]
        chunks = torch.arange(paths).split(max(1, WEIGHTS_AT_ONCE // self.model.size))
        drawn = [self.model.generate(self._sampled(head, len(chunk), rng), rng) for chunk in chunks]
        return torch.cat(drawn).numpy() * head.deviation + head.mean

    def log_likelihood(self, episode: Episode, path: np.ndarray, rng: np.random.Generator) -> float:
        """Importance-sampled log density of log returns [days, assets], in nats per asset and day.

        An asset with a NaN is left out.
        """
        head = self.heads[episode]
        counted = np.isfinite(path).all(axis=0)
        sample = _samples((path[None] - head.mean) / head.deviation)
        importances = self.model.log_importances(*for_each(self._sampled(head, DRAWS, rng), sample), rng)
        total = float(importances.logsumexp(dim=0)) - math.log(DRAWS)
        return total / path[:, counted].size - np.log(head.deviation[counted]).mean()

    def _sampled(self, head: _Head, count: int, rng: np.random.Generator) -> Tensor:
        """Today's shared layer with an episode's own weights, [count, size]."""
        model = self.model
        means = self.weights.where(model.shared, head.weights).expand(count, -1)
        deviations = (self.log_variances.where(model.shared, head.log_variances) / 2).exp() * model.gaussian
        return means + deviations * normal(rng, *means.shape) if self.method == "vcl" else means

    def _plan(self, model: Autoencoder, batches: Minibatches, episode: Episode, paths: float) -> Plan:
        shared = model.shared
        settings = self.settings
        own = Penalty.around(self.weights, torch.where(model.gaussian, 1 / PRIOR_VARIANCE, 1.0) * ~shared)
        penalty = own if episode.named else own + self._prior * shared
        rate = {"vcl": settings.rate, "ewc": settings.ewc_rate, "finetune": settings.finetune_rate}[self.method]
        plan = Plan(model, Adam.at(self.weights), rate, batches, penalty * (1 / paths))
        if self.method == "vcl":
            start = self.log_variances.where(shared, INITIAL_LOG_VARIANCE)
            precision = self._prior.importance.where(shared, own.importance)
            plan.variances = WeightVariances(start, VARIANCE_RATE, precision, TEMPERATURE / paths)
        return plan

    def _accept(self, plan: Plan, descent: Descent, episode: Episode, paths: float, scales: Scales) -> None:
        weights = descent.weights.values
        log_variances = self.log_variances
        if not weights.isfinite().all():
            raise SettingsError(f"the {self.method} autoencoder diverged at a rate of {plan.rate:g}; lower its rate")
        if plan.variances:  # a noisy step must not widen a posterior beyond its prior
            log_variances = (-plan.variances.prior_precision.log()).clamp(max=descent.log_variances)
        self.heads[episode] = _Head(*scales, weights, log_variances)
        if episode.named:
            return
        self.weights = weights
        self.log_variances = log_variances
        if self.method == "vcl":
            self._prior = Penalty.around(weights, (-log_variances).exp())
        elif self.method == "ewc":
            samples = plan.batches.source.thinned(FISHER_PATHS)
            fisher = self.model.for_fit(episode.start).sensitivity(weights, samples, "empirical")
            self._prior += Penalty.around(weights, self.settings.ewc_strength * paths * fisher)


@one_thread()
def learn(generators: Sequence[Generator], episode: Episode, returns: np.ndarray) -> None:
    """Teach an episode's returns [days, assets], which have no gaps, to generators that differ only in how they learn.

    They descend as a stack, on the same batches. A named crisis repeats days of regimes, which must enter the
    posterior once, so it fits only its own weights.
    """
    first = generators[0]
    mean = returns.mean(axis=0)
    deviation = returns.std(axis=0).clip(1e-6)
    samples = _samples(circular_windows((returns - mean) / deviation, first.model.days))
    paths = len(returns) / first.model.days  # windows overlap, and a day counts once
    rng = np.random.default_rng([first.seed, episode.start, episode.stop])
    latent_seed, weight_seed = rng.integers(1 << 62, size=2).tolist()
    steps = first.settings.steps * (1 if first.heads else 4)
    batches = Minibatches(samples, rng.integers(len(samples), size=(1, steps, BATCH)))
    # VCL descends apart from the others, and must not take turns with them at one stream of latents.
    plain, variational = (first.model.for_fit(latent_seed, episode.named) for _ in range(2))
    plans = [each._plan(variational if each.method == "vcl" else plain, batches, episode, paths) for each in generators]
    for generator, plan, descent in zip(generators, plans, descend(plans, weight_seed), strict=True):
        generator._accept(plan, descent, episode, paths, (mean, deviation))


def _samples(paths: np.ndarray) -> Samples:
    """From standardised returns [paths, days, assets]. An asset with a NaN in a path does not count in it."""
    scaled = torch.from_numpy(paths).float()
    counted = scaled.isfinite().all(dim=1)
    return Samples.of(scaled.where(counted[:, None], 0).flatten(1), counted.float())
