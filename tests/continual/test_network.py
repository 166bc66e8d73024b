"""Everything that the net derives on paper, against autograd on an obvious forward pass."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from regimecl.continual.model import Model, for_each
from regimecl.continual.network import Network
from regimecl.continual.samples import Samples
from regimecl.errors import SettingsError
from tests.continual.toys import Gaussian, normal

MODELS, ROWS, INPUTS, OUTPUTS = 3, 12, 5, 2
SHAPES = [((), 1), ((7,), 1), ((7, 4, 6), 1), ((), 3), ((7,), 3), ((7, 4), 3)]


@pytest.fixture(params=SHAPES, ids=str)
def net(request):
    hidden, heads = request.param
    return Network(INPUTS, hidden, OUTPUTS, Gaussian(), heads)


def problem(net):
    """Weights, inputs whose last column is the head, and targets."""
    rng = np.random.default_rng(0)
    inputs = normal(rng, MODELS, ROWS, INPUTS + 1)
    inputs[:, :, -1] = torch.from_numpy(rng.integers(net.heads, size=(MODELS, ROWS)))
    return normal(rng, MODELS, net.size) / 2, inputs, normal(rng, MODELS, ROWS, OUTPUTS)


def obvious_outputs(net, weights, inputs, log_variances=None, noise=None):
    """One model's outputs, [rows, outputs]."""
    units, start = inputs[:, :INPUTS], 0
    for depth, (rows, columns) in enumerate(net.shapes):
        span, start = slice(start, start + rows * columns), start + rows * columns
        tap = units.relu() if depth else units
        units = tap @ weights[span].view(rows, columns).T
        if noise:
            variance = tap.square() @ log_variances[span].exp().view(rows, columns).T
            units = units + (variance + 1e-12).sqrt() * torch.randn(rows, len(inputs), generator=noise).T
        if net.hidden and not depth:
            units, skip = units[:, : net.hidden[0]], units[:, net.hidden[0] :]
    units = units + skip if net.hidden else units
    return units.view(len(inputs), net.heads, OUTPUTS)[torch.arange(len(inputs)), inputs[:, -1].long()]


def obvious_loss(net, weights, inputs, targets, *noisy):
    return (obvious_outputs(net, weights, inputs, *noisy) - targets).square().sum(dim=1).mean() / 2


def autograd(function, *at):
    at = [each.clone().requires_grad_() for each in at]
    return torch.autograd.grad(function(*at), at)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5 * float(expected.abs().max()))


def test_outputs_losses_and_gradients(net):
    weights, inputs, targets = problem(net)
    for model, (at, rows, wanted) in enumerate(zip(weights, inputs, targets, strict=True)):
        assert_close(net.predict(weights, rows)[model].T, obvious_outputs(net, at, rows))
        assert_close(
            net.losses(*for_each(weights, Samples.of(rows, wanted)))[model].mean(), obvious_loss(net, at, rows, wanted)
        )
        (expected,) = autograd(lambda w, rows=rows, wanted=wanted: obvious_loss(net, w, rows, wanted), at)
        assert_close(net.gradient(weights, inputs, targets)[model], expected)


def test_the_variational_gradient(net):
    weights, inputs, targets = problem(net)
    log_variances = normal(np.random.default_rng(1), MODELS, net.size) - 3
    found = net.variational_gradient(log_variances, torch.Generator().manual_seed(5), weights, inputs, targets)
    for model in range(MODELS):

        def loss(means, spreads, model=model):
            return obvious_loss(net, means, inputs[model], targets[model], spreads, torch.Generator().manual_seed(5))

        for actual, expected in zip(found, autograd(loss, weights[model], log_variances[model]), strict=True):
            assert_close(actual[model], expected)


@pytest.mark.parametrize(("of", "power"), [("empirical", 2), ("outputs", 1), ("outputs", 2)])
def test_sensitivities_equal_a_loop_over_samples(net, of, power):
    weights, inputs, targets = problem(net)

    def one_sample(at, row):
        rows, wanted = inputs[0, row : row + 1], targets[0, row : row + 1]
        if of == "outputs":
            return autograd(lambda w: obvious_outputs(net, w, rows).square().sum(), at)[0]
        return autograd(lambda w: obvious_loss(net, w, rows, wanted), at)[0]

    expected = torch.stack([sum(one_sample(at, row).abs() ** power for row in range(ROWS)) / ROWS for at in weights])
    assert_close(net.sensitivity(weights, Samples.of(inputs[0], targets[0]), of, power), expected)


def test_the_model_fisher_of_a_unit_gaussian_is_the_squared_jacobian_whatever_the_targets(net):
    weights, inputs, targets = problem(net)
    jacobian = torch.autograd.functional.jacobian(lambda at: obvious_outputs(net, at, inputs[0]), weights[0])
    samples = Samples.of(inputs[0].repeat(2000, 1), 100 + targets[0].repeat(2000, 1))
    found = net.sensitivity(weights[:1], samples, "model")[0]
    torch.testing.assert_close(found, jacobian.square().sum(dim=1).mean(dim=0), rtol=0.12, atol=1e-6)


def test_a_new_net_is_silent_yet_its_outputs_can_learn(net):
    _, inputs, targets = problem(net)
    weights = net.initial(np.random.default_rng(0))[None]
    assert not net.predict(weights, inputs[0]).any()
    assert net.gradient(weights, inputs[:1], targets[:1])[0, net.layer_of() == len(net.shapes) - 1].any()


@dataclass(frozen=True)
class Line(Model):
    """A model that gives only its losses."""

    size: int = INPUTS

    def initial(self, rng):
        return torch.zeros(self.size)

    def losses(self, weights, inputs, targets):
        return ((inputs * weights[:, None]).sum(dim=2) - targets[:, :, 0]).square() / 2


def test_a_model_that_gives_only_its_losses_gets_the_rest_from_autograd():
    rng = np.random.default_rng(0)
    weights, inputs, targets = normal(rng, 1, INPUTS), normal(rng, 300, INPUTS), normal(rng, 300, 1)
    per_sample = (inputs @ weights.T - targets) * inputs
    assert_close(Line().gradient(weights, inputs[None], targets[None])[0], per_sample.mean(dim=0))
    samples = Samples.of(inputs, targets)
    assert_close(Line().sensitivity(weights, samples, "empirical")[0], per_sample.square().mean(dim=0))
    with pytest.raises(SettingsError, match="cannot use mas or a model Fisher"):
        Line().sensitivity(weights, samples, "model")

    log_variances, noise = torch.full_like(weights, -1.0), torch.Generator().manual_seed(3)
    found = Line().variational_gradient(log_variances, noise, weights, inputs[None], targets[None])
    shift = torch.randn(INPUTS, generator=noise.manual_seed(3)) * torch.tensor([[1], [-1]])
    expected = autograd(
        lambda means, spreads: Line().losses(means + (spreads / 2).exp() * shift, inputs[None], targets[None]).mean(),
        weights,
        log_variances,
    )
    assert_close(torch.cat(found), torch.cat(expected))
