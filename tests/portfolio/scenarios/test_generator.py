from dataclasses import replace

import numpy as np
import pytest
import torch

from regimecl.portfolio.scenarios.generator import Generator, learn
from regimecl.portfolio.scenarios.holdout import compare_methods, score_blocks, withheld_days
from tests.portfolio.scenarios.planted import mean_correlation, planted, prepared

CLOSES, REGIMES = planted(("crisis", 0.04, 0.8), ("calm", 0.005, 0.0), ("normal", 0.01, 0.1))


def silent(stage, fraction):
    pass


def learnt(method, **scenarios):
    history, episodes, settings = prepared(CLOSES, regimes=REGIMES, scenarios=scenarios)
    generator = Generator(method, history, settings)
    for episode in episodes:
        learn([generator], episode, history.returns[episode.rows])
    return generator, history, episodes


@pytest.mark.parametrize(("shared", "crisis_miss"), [("latent", 0.05), ("data", 0.1)])
def test_a_planted_crisis_is_still_drawn_after_two_quiet_regimes(shared, crisis_miss):
    generator, _, (crisis, calm, _) = learnt("vcl", shared=shared)
    for episode, volatility, correlation, miss in ((crisis, 0.04, 0.8, crisis_miss), (calm, 0.005, 0.0, 0.1)):
        days = generator.draw(episode, 500, np.random.default_rng(0)).reshape(-1, 4)
        assert days.std(axis=0) == pytest.approx(volatility, rel=0.25)
        assert mean_correlation(days) == pytest.approx(correlation, abs=miss)


def test_vcl_and_ewc_forget_less_of_a_planted_crisis_than_fine_tuning_at_the_same_rate():
    own = dict.fromkeys(["rate", "ewc_rate", "finetune_rate"], 0.02) | {"steps": 30, "shared": "data"}
    history, episodes, settings = prepared(CLOSES, regimes=REGIMES, scenarios=own)
    crisis = compare_methods(history, episodes, settings, silent).set_index(["like", "model"]).loc["crisis"]
    forgotten = crisis["when_learnt"] - crisis["log_likelihood"]

    assert (crisis["blocks"] == 6).all()
    others = max(forgotten["vcl"], forgotten["ewc"], 0)
    assert forgotten["finetune"] > max(2 * others, others + 0.05)
    gains = crisis["log_likelihood"] - crisis.loc["finetune", "log_likelihood"]
    np.testing.assert_allclose(crisis["over_finetune"], gains, atol=1e-9)
    true_entropy = np.log(2 * np.pi * np.e * 0.04**2) / 2 + np.log(3.4 * 0.2**3) / 8
    assert crisis.loc["vcl", "when_learnt"] == pytest.approx(-true_entropy, abs=0.15)


def test_ewc_without_strength_is_fine_tuning():
    same = {"steps": 4, "ewc_rate": 0.01, "finetune_rate": 0.01}
    plain = learnt("finetune", **same)[0].weights
    assert torch.equal(learnt("ewc", ewc_strength=0, **same)[0].weights, plain)
    assert not torch.allclose(learnt("ewc", ewc_strength=10, **same)[0].weights, plain)


def test_the_shared_posterior_narrows_and_a_named_crisis_leaves_it_alone():
    generator, history, episodes = learnt("vcl", steps=4)
    shared = generator.model.shared
    spreads = [generator.heads[episode].log_variances[0, shared] for episode in episodes]
    assert (spreads[2] <= spreads[0] + 1e-5).all()
    assert spreads[2].mean() < spreads[0].mean()

    before = generator.weights, generator.log_variances, generator.draw(episodes[0], 3, np.random.default_rng(0))
    named = replace(episodes[0], like="mine", stop=100, named=True)
    learn([generator], named, history.returns[named.rows])

    assert torch.equal(generator.heads[named].weights[0, shared], before[0][0, shared])
    assert not torch.equal(generator.heads[named].weights, before[0])
    assert torch.equal(generator.log_variances, before[1])
    np.testing.assert_array_equal(generator.draw(episodes[0], 3, np.random.default_rng(0)), before[2])


def test_a_generator_learns_the_same_alone_and_in_a_stack():
    history, episodes, settings = prepared(CLOSES, regimes=REGIMES, scenarios={"steps": 3})
    stack = [Generator(method, history, settings) for method in ("finetune", "vcl", "ewc")]
    for episode in episodes:
        learn(stack, episode, history.returns[episode.rows])
    for generator in stack:
        torch.testing.assert_close(generator.weights, learnt(generator.method, steps=3)[0].weights, atol=1e-3, rtol=0)


def test_a_withheld_day_changes_no_score_but_its_own_blocks():
    closes = CLOSES.copy()
    closes.iloc[:30, 3] = np.nan  # so that a proxy is fitted too
    history, episodes, settings = prepared(closes, regimes=REGIMES, scenarios={"steps": 2, "horizon": 20})
    assert np.flatnonzero(withheld_days(180, settings)).tolist() == [*range(20), *range(80, 100), *range(160, 180)]

    def scores(shocked):
        returns = history.returns.copy()
        returns[shocked] += 0.05
        generators = {method: Generator(method, history, settings) for method in ("vcl", "ewc")}
        return score_blocks(generators, replace(history, returns=returns), episodes, settings, silent)["now"]

    plain = scores(slice(0))
    assert np.flatnonzero(scores(slice(80, 100)) != plain).tolist() == [2, 3]
    assert (scores(slice(100, 101)) != plain).all()
