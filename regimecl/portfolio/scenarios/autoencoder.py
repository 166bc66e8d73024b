"""A variational autoencoder of paths of standardised returns, as a model for the continual engine.

The latent says what kind of spell a path is, and the decoder turns it into the distribution of that path's days:
a multivariate Student-t with a factor covariance, whose mean answers the lead asset's return of the day before. So
volatility and correlation cluster, and a short crisis is enough to fit it. The factors are integrated out rather than
encoded: an encoder that must infer them learns too little of the correlation.
"""

import copy
import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.model import Model
from regimecl.settings.scenarios import ScenarioSettings

LOG_BOUND = 2.0
"""Soft bound on log scales, so that no draw explodes and no density collapses on an unchanged price."""
DRIFT_GAIN, ECHO_GAIN = 0.2, 0.5
"""A mean is mostly noise, so it moves less per unit of weight than a scale does."""


class _Days(NamedTuple):
    """The distribution of a path's days. Each field is [models, batch, assets]; the loadings add [factors]."""

    drift: Tensor
    echo: Tensor
    """The response to the lead asset's return of the day before."""
    log_scale: Tensor
    loadings: Tensor


class Autoencoder(Model):
    """A sample's inputs are a path [days, assets], flattened; its targets are 1 for an asset that counts, else 0.

    The weights are one episode's encoder, its prior on the latents, and the two layers of the decoder. Each matrix
    ends in a row of biases. The prior is learnt because a short fit leaves the latents narrower than a fixed one.
    """

    gaussian: Tensor

    def __init__(self, assets: int, lead: int, settings: ScenarioSettings) -> None:
        self.assets = assets
        self.lead = lead
        self.days = settings.horizon
        self.latents = settings.latents
        self.hidden = settings.hidden
        self.freedom = settings.freedom
        self.factors = min(settings.factors, assets)
        self._shapes = {
            "summary": (6, self.hidden + 2 * self.latents),
            "posterior": (self.hidden + 1, 2 * self.latents),
            "prior": (1, 2 * self.latents),
            "latent": (self.latents + 1, self.hidden),
            "data": (self.hidden + 1, (assets + 1) * (self.factors + 3)),
        }
        self._spans = list(map(math.prod, self._shapes.values()))
        self.size = sum(self._spans)
        self.gaussian, self.shared = marks = torch.zeros(2, self.size, dtype=torch.bool)
        """Which weights are the decoder's, and which of those all episodes share."""
        layers = self._layers(marks)
        layers["latent"][0] = layers["data"][0] = True
        layers[settings.shared][1, :-1] = True  # not the biases, which hold an episode's mean correlation
        self._noise = torch.Generator()
        self._own_only = False

    def for_fit(self, seed: int, own_only: bool = False) -> Self:
        """A copy whose latents are drawn from `seed`. With `own_only`, the shared layer has no gradient."""
        model = copy.copy(self)
        model._noise = torch.Generator().manual_seed(seed)
        model._own_only = own_only
        return model

    def initial(self, rng: np.random.Generator) -> Tensor:
        gains = {"summary": 0.3, "posterior": 0.1, "prior": 0.0, "latent": 0.5, "data": 0.1}
        blocks = [rng.normal(0, gains[name] / shape[0] ** 0.5, shape).ravel() for name, shape in self._shapes.items()]
        return torch.from_numpy(np.concatenate(blocks)).float()

    def losses(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """A one-draw estimate of each path's negative evidence lower bound.

        A stack's models share the draws, unless each has a single path of its own, as for the Fisher.
        """
        models, batch, _ = inputs.shape
        shocks = torch.randn(models if batch == 1 else 1, batch, self.latents, generator=self._noise)
        log_density, gap, log_ratio = self._explain(weights, inputs, targets, shocks)
        return ((gap**2 + (2 * log_ratio).exp() - 1) / 2 - log_ratio).sum(dim=-1) - log_density

    def gradient(self, weights: Tensor, inputs: Tensor, targets: Tensor, seeds: Iterable[int] = ()) -> Tensor:
        return super().gradient(weights, inputs, targets).masked_fill_(self.shared & self._own_only, 0)

    def log_importances(self, weights: Tensor, inputs: Tensor, targets: Tensor, rng: np.random.Generator) -> Tensor:
        """`log p(path, z) - log q(z | path)` at one draw of z per model and path, [models, batch].

        The mean of their exponentials estimates a path's likelihood without bias.
        """
        shocks = normal(rng, *inputs.shape[:2], self.latents)
        log_density, gap, log_ratio = self._explain(weights, inputs, targets, shocks)
        return log_density + ((shocks**2 - (gap + log_ratio.exp() * shocks) ** 2) / 2 + log_ratio).sum(dim=-1)

    def _explain(self, weights: Tensor, inputs: Tensor, counted: Tensor, shocks: Tensor) -> tuple[Tensor, ...]:
        """Each path's log density at a draw of its latents, and their mean and log deviation in units of the prior."""
        layers = self._layers(weights)
        paths = inputs.unflatten(-1, (self.days, -1))
        mean, log_deviation = self._encode(layers, paths, counted)
        centre, log_width = layers["prior"].chunk(2, dim=-1)
        law = self._decode(layers, mean + log_deviation.exp() * shocks)
        return self._log_density(law, paths, counted), (mean - centre) / log_width.exp(), log_deviation - log_width

    def generate(self, weights: Tensor, rng: np.random.Generator) -> Tensor:
        """A path from each model, [models, days, assets]."""
        count = len(weights)
        layers = self._layers(weights)
        centre, log_width = layers["prior"].chunk(2, dim=-1)
        drift, echo, log_scale, loadings = self._decode(layers, centre + log_width.exp() * normal(rng, *centre.shape))
        common = normal(rng, count, self.days, self.factors) @ loadings[:, 0].mT
        own = normal(rng, count, self.days, self.assets) * log_scale.exp()
        mixing = torch.from_numpy(self.freedom / rng.chisquare(self.freedom, (count, self.days, 1))).float().sqrt()
        paths = drift + (common + own) * mixing
        for day in range(1, self.days):
            paths[:, day] += echo[:, 0] * self._signal(paths[:, day - 1])
        return paths

    def _layers(self, weights: Tensor) -> dict[str, Tensor]:
        blocks = zip(self._shapes.items(), weights.split_with_sizes(self._spans, dim=1), strict=True)
        return {name: block.unflatten(1, shape) for (name, shape), block in blocks}

    def _signal(self, returns: Tensor) -> Tensor:
        """What a day tells the next. Bounded, so that a path cannot feed on itself."""
        return 2 * (returns[..., self.lead, None] / 2).tanh()

    def _encode(self, layers: dict[str, Tensor], paths: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log deviation of the latents, from the sizes, the trend and the persistence of a path's moves."""
        share = (counted / counted.sum(dim=-1, keepdim=True))[..., None]
        average = paths @ share
        lead = paths[..., self.lead, None]
        sizes = torch.cat([paths**2 @ share, average**2, lead**2], dim=-1).mean(dim=2) + 0.01
        trend = average.mean(dim=2) / sizes[..., 1:2].sqrt()
        persistence = (lead[:, :, 1:] * lead[:, :, :-1]).mean(dim=2) / sizes[..., 2:]
        summary = torch.cat([sizes.log(), 3 * trend, 3 * persistence], dim=-1)
        hidden, skip = _affine(summary, layers["summary"]).split_with_sizes([self.hidden, 2 * self.latents], dim=-1)
        mean, log_deviation = (_affine(hidden.tanh(), layers["posterior"]) + skip).chunk(2, dim=-1)
        return mean, log_deviation.clamp(-5, 1)

    def _decode(self, layers: dict[str, Tensor], latents: Tensor) -> _Days:
        """Each asset's outputs are added to a row that all assets have in common, whose scale sizes the path."""
        outputs = _affine(_affine(latents, layers["latent"]).tanh(), layers["data"])
        common, each = outputs.unflatten(-1, (self.assets + 1, -1)).split_with_sizes([1, self.assets], dim=2)
        drift, echo, log_scale, loadings = common.add(each, alpha=0.5).split_with_sizes([1, 1, 1, self.factors], -1)
        size = _bounded(common[..., 2:3]).exp()
        return _Days(
            drift=(DRIFT_GAIN * size * drift).squeeze(-1),
            echo=ECHO_GAIN * echo.squeeze(-1),
            log_scale=_bounded(log_scale.squeeze(-1)) - 1,
            loadings=size * loadings,
        )

    def _log_density(self, law: _Days, paths: Tensor, counted: Tensor) -> Tensor:
        """Of whole paths, by Woodbury's identity, so that the cost is linear in the assets."""
        yesterday = torch.nn.functional.pad(self._signal(paths), (0, 0, 1, -1))
        inverse_scale = counted * (-law.log_scale).exp()
        errors = (paths - law.drift[:, :, None] - law.echo[:, :, None] * yesterday) * inverse_scale[:, :, None]
        loadings = law.loadings * inverse_scale[..., None]
        root = torch.linalg.cholesky_ex(loadings.mT @ loadings + torch.eye(self.factors)).L
        explained = torch.linalg.solve_triangular(root, (errors @ loadings).mT, upper=False).square().sum(dim=-2)
        distances = (errors.square().sum(dim=-1) - explained).clamp(min=0)
        log_volume = (law.log_scale * counted).sum(dim=-1) + root.diagonal(dim1=-2, dim2=-1).log().sum(dim=-1)
        count = counted.sum(dim=-1)
        power = (self.freedom + count) / 2
        peak = power.lgamma() - math.lgamma(self.freedom / 2) - count / 2 * math.log(self.freedom * math.pi)
        return self.days * (peak - log_volume) - power * (distances / self.freedom).log1p().sum(dim=-1)


def _affine(inputs: Tensor, layer: Tensor) -> Tensor:
    """`inputs` [models, batch, columns] through each model's matrix and biases."""
    matrix, biases = layer.split_with_sizes([layer.shape[1] - 1, 1], dim=1)
    return torch.baddbmm(biases, inputs, matrix)


def _bounded(logs: Tensor) -> Tensor:
    return LOG_BOUND * (logs / LOG_BOUND).tanh()


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))
