import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import logsumexp

from regimecl.continual.samples import Samples
from regimecl.portfolio.scenarios.autoencoder import Autoencoder
from regimecl.settings.scenarios import ScenarioSettings

DAYS, ASSETS, LEAD = 3, 3, 1
PATH = np.random.default_rng(1).normal(size=(DAYS, ASSETS))


def model_and_weights():
    model = Autoencoder(ASSETS, LEAD, ScenarioSettings(horizon=DAYS, latents=1, factors=2, hidden=4))
    rng = np.random.default_rng(0)
    noise = torch.from_numpy(rng.normal(0, 0.2, model.size)).float()
    return model, (model.initial(rng) + noise * model.gaussian)[None]


def exact_log_likelihood(model, weights, counted):
    """By quadrature over the one latent, with scipy's multivariate t."""
    grid = np.linspace(-6, 6, 121)
    laws = model._decode(model._layers(weights), torch.tensor(grid).float()[None, :, None])
    yesterday = np.append(0, 2 * np.tanh(PATH[:-1, LEAD] / 2))[:, None]
    terms = []
    for drift, echo, log_scale, loadings in zip(*(field[0].double().numpy() for field in laws), strict=True):
        shape = (loadings @ loadings.T + np.diag(np.exp(2 * log_scale)))[np.ix_(counted, counted)]
        errors = (PATH - drift - echo * yesterday)[:, counted]
        terms.append(stats.multivariate_t(shape=shape, df=model.freedom).logpdf(errors).sum())
    return logsumexp(terms + stats.norm.logpdf(grid)) + np.log(grid[1] - grid[0])


def copies(counted, count):
    inputs = torch.tensor(PATH * counted).float().flatten()
    return inputs.expand(1, count, -1), torch.tensor(counted).float().expand(1, count, -1)


@pytest.mark.parametrize("counted", [[True, True, True], [False, True, True]])
def test_importance_sampling_gives_the_exact_likelihood_and_the_loss_bounds_it(counted):
    model, weights = model_and_weights()
    exact = exact_log_likelihood(model, weights, counted)
    importances = model.log_importances(weights, *copies(counted, 20_000), np.random.default_rng(0))[0].numpy()
    bound = -model.for_fit(0).losses(weights, *copies(counted, 20_000)).mean().item()

    assert logsumexp(importances) - np.log(20_000) == pytest.approx(exact, abs=0.02)
    assert bound == pytest.approx(importances.mean(), abs=0.05)
    assert bound < exact


def test_paths_are_drawn_from_the_density_that_is_scored():
    model, weights = model_and_weights()
    model._layers(weights)["latent"][:, 0] = 0  # the latent is ignored, so there is one law
    law = model._decode(model._layers(weights), torch.zeros(1, 1, 1))
    drift, echo, log_scale, loadings = (field[0, 0].numpy() for field in law)

    paths = model.generate(weights.expand(40_000, -1), np.random.default_rng(0)).numpy()

    errors = paths[:, 2] - drift - echo * 2 * np.tanh(paths[:, 1, LEAD, None] / 2)
    shape = loadings @ loadings.T + np.diag(np.exp(2 * log_scale))
    distances = np.einsum("ni,ij,nj->n", errors, np.linalg.inv(shape), errors)
    assert stats.kstest(distances / ASSETS, stats.f(ASSETS, model.freedom).cdf).pvalue > 0.01


def test_the_fisher_is_the_mean_of_each_paths_squared_gradient():
    model, weights = model_and_weights()
    model._layers(weights)["posterior"][:, -1, 1] = -20  # the latent is then all but certain
    paths = torch.from_numpy(np.random.default_rng(0).normal(size=(5, DAYS * ASSETS))).float()
    each = [model.gradient(weights, path[None, None], torch.ones(1, 1, ASSETS))[0] for path in paths]

    fisher = model.sensitivity(weights, Samples.of(paths, torch.ones(5, ASSETS)), "empirical")[0]

    torch.testing.assert_close(fisher, torch.stack(each).square().mean(dim=0), rtol=0.1, atol=0.01)


@pytest.mark.parametrize("shared", ["data", "latent"])
def test_exactly_one_matrix_of_the_decoder_is_shared(shared):
    model = Autoencoder(ASSETS, LEAD, ScenarioSettings(shared=shared))
    marks = model._layers(model.shared[None])
    matrix, marks[shared] = marks[shared][:, :-1], marks[shared][:, -1]
    assert matrix.all()
    assert not any(block.any() for block in marks.values())
