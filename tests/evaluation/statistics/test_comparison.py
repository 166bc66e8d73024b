import numpy as np
import pytest
from arch.bootstrap import MCS

from regimecl.evaluation.statistics.comparison import confidence_set_pvalues, diebold_mariano


def overlapping(rng, days):
    """Noise of unit variance, correlated as ten-day losses are."""
    return np.convolve(rng.standard_normal(days + 9), np.ones(10), "valid") / np.sqrt(10)


def test_statistic_is_newey_west_with_25_lags():
    losses = overlapping(np.random.default_rng(0), 400) - 0.3
    errors = losses - losses.mean()
    variance = errors @ errors + 2 * sum((1 - lag / 26) * (errors[lag:] @ errors[:-lag]) for lag in range(1, 26))
    assert diebold_mariano(losses, 10)[0] == pytest.approx(losses.sum() / np.sqrt(variance))


def rejections(days, gap):
    rng = np.random.default_rng(1)
    return np.mean([diebold_mariano(overlapping(rng, days) + gap, 10)[1] < 0.05 for _ in range(500)])


@pytest.mark.parametrize("days", [70, 1000])
def test_size_over_a_crisis_and_over_years(days):
    assert 0.03 < rejections(days, 0) < 0.10


def test_power():
    assert rejections(1000, 0.35) > 0.9


def test_equal_losses_tie_and_short_ones_are_untested():
    losses = np.arange(60.0)
    assert diebold_mariano(losses - losses, 1) == (0, 1)
    assert np.isnan(diebold_mariano(np.append(losses[:49], np.nan), 1)).all()
    assert np.isnan(confidence_set_pvalues(np.ones((499, 2)), 10, 100, 0)).all()


def test_confidence_set_drops_the_bad_model_and_gives_twins_one_result():
    rng = np.random.default_rng(0)
    good, near, bad = (overlapping(rng, 1000) for _ in range(3))
    losses = np.column_stack([bad + 1, good, near - near.mean() + good.mean() + 0.01, good])
    p = confidence_set_pvalues(losses, 10, 200, seed=0)
    assert (p[0], p[1], p[3]) == (0, 1, 1)
    assert 0.5 < p[2] < 1
    assert confidence_set_pvalues(losses, 10, 200, seed=0).tolist() == p.tolist()
    assert confidence_set_pvalues(losses[:, :1], 10, 200, seed=0).tolist() == [1]


def test_confidence_set_is_archs():
    rng = np.random.default_rng(2)
    losses = np.column_stack([overlapping(rng, 1000) + gap for gap in (0, 0.1, 0.2, 0.3, 0.05)])
    theirs = MCS(losses, size=0.1, reps=4000, block_size=31, bootstrap="circular", seed=0)
    theirs.compute()
    expected = theirs.pvalues["Pvalue"].sort_index()
    assert expected.between(0.05, 0.95).any()
    np.testing.assert_allclose(confidence_set_pvalues(losses, 10, 4000, seed=0), expected, atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("days", [500, 4000])
def test_confidence_set_seldom_drops_one_of_four_equal_models(days):
    rng = np.random.default_rng(0)
    samples = (np.column_stack([overlapping(rng, days) for _ in range(4)]) for _ in range(400))
    assert (
        np.mean([confidence_set_pvalues(losses, 10, 200, seed=seed) < 0.1 for seed, losses in enumerate(samples)]) < 0.1
    )
