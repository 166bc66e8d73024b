"""The methods on the product's own net and likelihood."""

from functools import cache

import numpy as np
import pytest
import torch

from regimecl.continual.spec import known_parts
from regimecl.model.forecasting.likelihood import VarianceLikelihood
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import load_settings
from tests.continual.toys import normal
from tests.markets import closes, long_prices

VARIANTS = {"heads": {"method": "vcl", "vcl": {"heads": True}}, "coreset": {"method": "vcl", "vcl": {"coreset": 50}}}
METHODS = ("si+agem", *sorted(known_parts()), *VARIANTS)


def walk_of(methods, members=3, batch=128, **config):
    settings = load_settings(
        config,
        methods=methods,
        variants=VARIANTS,
        warmup_years=2,
        network={"members": members},
        training={"warmup_steps": 20, "steps": 3, "batch": batch},
        vcl={"settle_steps": 3},
    )
    return Walk(settings, long_prices(closes(start="2006-06", until="2009-06")))


@cache
def forecasts_of(methods, *shape):
    return dict(iter(walk_of(methods, *shape).run().forecasts.groupby("model")))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(3, 128), (1, 128), (1, 37)], ids=str)
@pytest.mark.parametrize("method", ["si+agem", "ewc", "coreset"])
def test_forecasts_do_not_depend_on_who_shares_the_stack(method, shape):
    alone, together = forecasts_of((method,), *shape)[method], forecasts_of(METHODS, *shape)[method]
    assert np.array_equal(alone[["vol", "var_99"]], together[["vol", "var_99"]])


def test_vcl_reports_its_uncertainty_and_heads_change_its_forecasts():
    forecasts = forecasts_of(METHODS, 3, 128)
    assert forecasts["si"]["uncertainty"].isna().all()
    assert (forecasts["vcl"]["uncertainty"] / forecasts["vcl"]["vol"]).between(1e-6, 1).all()
    assert not np.allclose(forecasts["heads"]["vol"], forecasts["vcl"]["vol"])


@pytest.fixture(params=[(1,), (1, 10), (1, 5, 20), "base"], ids=str)
def likelihood(request):
    """One of the product's objectives, random outputs for it, and targets, which are real for the learner's."""
    if request.param == "base":
        random = np.random.default_rng(0)
        return VarianceLikelihood(), normal(random, 2, 3, 500) / 2, normal(random, 2, 6, 500).exp()
    walk = walk_of("finetune", risk={"horizons": request.param})
    network = walk.state.networks["finetune"]
    outputs = normal(np.random.default_rng(0), 2, network.outputs, 500) / 2
    return network.objective, outputs, walk.examples.samples.targets[:1000].view(2, 500, -1).mT.contiguous()


def test_the_likelihoods_slopes_are_the_derivative_of_its_losses(likelihood):
    objective, outputs, targets = likelihood
    expected = torch.func.grad(lambda at: objective.losses(at, targets).sum())(outputs)
    given = outputs.clone(), targets.clone()
    np.testing.assert_allclose(objective.slopes(outputs.numpy(), targets.numpy()), expected, rtol=1e-4, atol=1e-5)
    assert torch.equal(outputs, given[0]) and torch.equal(targets, given[1])
    assert objective.errors(outputs, targets).min() >= 0


def test_on_its_own_draws_the_likelihoods_slopes_average_zero(likelihood):
    """Otherwise the model Fisher would be taken under another distribution than the model's."""
    objective, outputs, _ = likelihood
    outputs = outputs[:, :, :1].repeat(1, 1, 40_000)
    drawn = objective.draw(outputs, np.random.default_rng(0))
    slopes = torch.from_numpy(objective.slopes(outputs.numpy(), drawn.numpy()))
    assert (slopes.mean(dim=2).abs() <= 4 * slopes.std(dim=2) / 200).all()
