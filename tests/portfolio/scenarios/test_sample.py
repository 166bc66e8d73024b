"""What the docs claim on the sample, worked out from the prices and the paths alone."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import kurtosis

import regimecl as rcl
from regimecl.portfolio.scenarios.holdout import compare_methods
from regimecl.portfolio.scenarios.sources import learn_all
from regimecl.portfolio.scenarios.windows import windows
from tests.portfolio.scenarios.planted import mean_correlation, prepared

pytestmark = pytest.mark.slow


def returns_of(prices):
    return np.log(prices.pivot(index="date", columns="asset", values="close")[prices["asset"].unique()]).diff().dropna()


def assert_alike(paths, past):
    days, deviation = paths.reshape(-1, past.shape[1]), past.std(axis=0)
    assert days.std(axis=0) == pytest.approx(deviation, rel=0.25)
    assert mean_correlation(days) == pytest.approx(mean_correlation(past), abs=0.1)
    assert np.median(kurtosis(days)) > 1
    for length in (1, 10):
        old, new = (
            rows.reshape(len(rows), -1) for rows in (windows(past / deviation, length), paths[:, :length] / deviation)
        )
        apart = cdist(old, old) + np.diag(np.full(len(old), np.inf))
        assert cdist(new, old).min() > 0.5 * apart.min()


def test_crisis_paths_are_like_the_days_of_crisis_regimes():
    prices = rcl.sample_prices()
    returns, crises = returns_of(prices), rcl.detect_regimes(prices).query("state == 'crisis'")
    past = np.concatenate([returns[crisis.start : crisis.end] for crisis in crises.itertuples()])
    assert_alike(rcl.draw_scenarios(prices).paths["log_return"].to_numpy().reshape(1000, 10, 20), past)


@pytest.mark.parametrize("seed", [0, 1])
def test_named_crises_are_remembered_to_the_end(seed):
    prices = rcl.sample_prices()
    history, episodes, settings = prepared(prices, seed=seed)
    generator = learn_all(history, history.returns, episodes, settings, lambda *_: None)
    spans = {"gfc-2008": slice("2008-09-01", "2009-03-31"), "covid-2020": slice("2020-02-20", "2020-05-29")}
    for name, span in spans.items():
        (episode,) = (episode for episode in episodes if episode.like == name)
        assert_alike(generator.draw(episode, 1000, np.random.default_rng(seed)), returns_of(prices)[span].to_numpy())


def test_after_2019_vcl_explains_held_out_2008_better_than_fine_tuning():
    table = compare_methods(*prepared(rcl.sample_prices(), until="2019"), lambda *_: None)
    scores = table.query("like == 'gfc-2008'").set_index("model")["log_likelihood"]
    assert scores["vcl"] > scores["finetune"]
