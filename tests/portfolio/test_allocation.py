import numpy as np
import pandas as pd
import pytest
import torch

import regimecl as rcl
from regimecl.continual.samples import Samples
from regimecl.portfolio.strategies.policy import Policy
from regimecl.portfolio.strategies.signals import SIGNALS, inverse_volatility, peaks, policy_inputs
from regimecl.settings.portfolio import AllocationSettings
from tests.markets import closes
from tests.portfolio.books import board_of, normal_returns, prices_of, two_pasts

POLICY = Policy(AllocationSettings(horizon=2, risk_aversion=20, max_tilt=3))


def quick(**allocation):
    return {"warmup_years": 1, "portfolio": {"allocation": {"steps": 3, "warmup_steps": 10} | allocation}}


@pytest.fixture(scope="module")
def walked():
    prices = closes(("SP500", "JPM", "KO", "XOM"), "2005-07", "2010-03")
    prices.loc[:"2007-03", "XOM"] = np.nan
    prices.loc["2009-10":, "JPM"] = np.nan
    classes = {"SP500": "broad", "KO": "broad", "JPM": "banks", "XOM": "energy"}
    return rcl.allocate(prices, config=quick(memory_size=90) | {"asset_classes": classes})


def test_the_untrained_policy_is_inverse_volatility_and_the_tilt_is_bounded():
    aligned = board_of(normal_returns(2000) * [1, 3])
    inputs = torch.from_numpy(policy_inputs(aligned)[100:]).flatten(1)[None]
    untilted = inverse_volatility(aligned)[100:]
    untrained = POLICY.shares(POLICY.initial(np.random.default_rng(0))[None], inputs)[0].numpy()
    assert untrained == pytest.approx(untilted, abs=1e-6)
    assert untilted.mean(axis=0) == pytest.approx([0.75, 0.25], abs=0.02)
    tilt = POLICY.shares(torch.full((1, POLICY.size), 50.0), inputs)[0].numpy() / untilted
    assert np.abs(np.log(tilt[:, 0] / tilt[:, 1])).max() == pytest.approx(np.log(9), rel=1e-4)


def test_the_signals_of_volatility_rise_for_the_asset_whose_moves_have_doubled():
    steady = np.tile([0.001, -0.001], 1250)
    doubled = np.r_[steady[:-40], 2 * steady[-40:]]
    fast, usual, slow = np.log(4 - 3 * 0.5 ** (40 / np.array([8, 40, 250]))) / 2
    signals = policy_inputs(board_of({"A": doubled, "B": steady}))[-1, :, 2:5]
    assert signals[0] == pytest.approx([usual, 3 * (fast - usual), 3 * (usual - slow)], abs=0.005)
    assert signals[1] == pytest.approx([-usual, 0, 0], abs=0.005)


def test_the_loss_is_mean_semivariance_of_the_whole_portfolio():
    inputs = torch.zeros(1, 1, 3, 2 + SIGNALS)
    inputs[..., :2, 0] = 1
    following = torch.tensor([[[0.04, -0.03, 0.0, -0.01, -0.9, -0.9]]])
    arguments = torch.zeros(1, POLICY.size), inputs.flatten(2), following
    assert POLICY.errors_on(arguments[0], Samples.of(arguments[1][0], following[0])).item() == pytest.approx(
        100 * 20 * 0.02**2 / 2
    )
    assert POLICY.losses(*arguments).item() == pytest.approx(100 * (20 * 0.02**2 - 0.02 + 0.02) / 2, abs=1e-6)


def test_the_fisher_is_the_mean_squared_gradient():
    inputs = torch.from_numpy(policy_inputs(board_of(normal_returns(70)))[64:]).flatten(1)
    noise = torch.Generator().manual_seed(0)
    samples = Samples.of(inputs, 0.02 * torch.randn(6, 4, generator=noise))
    weights = 0.2 * torch.randn(2, POLICY.size, generator=noise)
    rows = zip(samples.inputs, samples.targets, strict=True)
    each = [POLICY.gradient(weights, *(part.expand(2, 1, -1) for part in row)) for row in rows]
    torch.testing.assert_close(
        POLICY.sensitivity(weights, samples, "empirical"), torch.stack(each).square().mean(dim=0)
    )


def test_a_peak_is_known_only_once_the_fall_is_deep():
    returns = np.tile([0.006, -0.005], 300)
    returns[501:511] = -0.01
    aligned = board_of({"A": returns, "B": returns})
    (peak,) = peaks(aligned, fall=0.5)
    assert peak.name == f"peak-{aligned.days[500]}"
    assert peak.known == peak.end == aligned.days[505]
    assert peaks(board_of({"A": returns[:505], "B": returns[:505]}), fall=0.5) == []


def test_weights_are_long_only_and_hold_only_what_has_prices(walked):
    weights = walked.weights
    assert list(walked.returns) == ["agem", "finetune", "equal-weight", "inverse-vol"]
    assert (weights >= 0).all(axis=None)
    assert weights.sum(axis=1).to_numpy() == pytest.approx(1)
    assert weights.index.to_period("W").is_unique
    assert not weights.loc[:"2007-06-20", "XOM"].any()
    assert weights.loc["2007-07":, "XOM"].all()
    assert not weights.loc["2009-10-12":, "JPM"].any()
    assert walked.daily.query("date > '2009-10-20'")["exposure"].to_numpy() == pytest.approx(1, abs=0.02)


def test_memory_holds_crises_and_peaks_in_a_buffer_per_class(walked):
    memory, updates = walked.memory, walked.updates.set_index("strategy")
    assert memory.groupby("asset_class").size().to_dict() == {"banks": 30, "broad": 30, "energy": 30}
    assert "gfc-2008" in set(memory["crisis"])
    assert memory["crisis"].str.startswith("peak-").any()
    assert updates["projected"]["agem"].sum() > 0 == updates["projected"]["finetune"].sum()
    assert set(updates["gate"]["finetune"]) == {"none"} != set(updates["gate"]["agem"])


def test_without_memory_the_learner_is_fine_tuning():
    config = quick(memory_size=0) | {"gate": {"enabled": False}}
    returns = rcl.allocate(closes(start="2007", until="2009-06"), config=config).returns
    assert returns["agem"].to_numpy() == pytest.approx(returns["finetune"], abs=1e-7)
    assert returns["agem"].to_numpy() != pytest.approx(returns["inverse-vol"], abs=1e-5)


def test_the_learner_may_be_variational():
    config = quick() | {"vcl": {"settle_steps": 2}}
    result = rcl.allocate(closes(start="2007", until="2008-06"), method="vcl+agem", config=config)
    assert result.weights.sum(axis=1).to_numpy() == pytest.approx(1)
    assert result.updates["kept"].all()
    assert result.returns["vcl+agem"].to_numpy() != pytest.approx(result.returns["finetune"], abs=1e-6)


BOLD = {"steps": 6, "warmup_steps": 10, "rate": 0.01, "max_tilt": 8, "risk_aversion": 20, "prior_days": 0}


@pytest.mark.slow
@pytest.mark.parametrize(("allocation", "most"), [(BOLD | {"window_days": 90}, 0.8), ({}, 0.95)])
def test_memory_keeps_a_lesson_that_fine_tuning_forgets(allocation, most):
    """Calm years pay for holding the stocks, and two crashes, five years apart, punish it.

    The defaults keep fine-tuning near inverse volatility, so that it has less to forget, and memory less to save.
    """
    noise = np.random.default_rng(0).standard_normal((4, 1900))
    stocks = 0.004 + 0.01 * (0.95 * noise[0] + 0.3 * noise[1:3])
    for first in (300, 1800):
        stocks[:, first : first + 60] -= 0.012
    prices = prices_of({"A": stocks[0], "B": stocks[1], "haven": 0.01 * noise[3]})
    days = prices["date"].unique()
    crises = [
        {"name": name, "start": days[first], "end": days[first + 60]} for name, first in (("a", 300), ("b", 1800))
    ]
    config = {"warmup_years": 1, "portfolio": {"allocation": allocation}}
    config["regimes"] = {"detector": "yearly", "crises": crises}
    second = rcl.allocate(prices, config=config).by_crisis().query("crisis == 'b'").set_index("strategy")
    assert second["max_drawdown"]["agem"] < most * second["max_drawdown"]["finetune"]


def test_wrong_calls_name_their_cause():
    prices = closes(start="2008", until="2009-03")
    for options, error, cause in [
        ({"assets": "JPM,K0"}, rcl.SettingsError, "no 'K0'"),
        ({"assets": ["JPM"]}, rcl.DataError, "needs two assets"),
        ({"method": "finetune"}, rcl.SettingsError, "always runs"),
        ({"method": "mas"}, rcl.SettingsError, "cannot use mas"),
        ({"until": "2008-06"}, rcl.DataError, "too little history"),
    ]:
        with pytest.raises(error, match=cause):
            rcl.allocate(prices, config=quick(), **options)


def test_no_look_ahead():
    real, other, cut = two_pasts()
    whole, altered = (rcl.allocate(prices, config=quick()) for prices in (real, other))
    then = rcl.allocate(real, until=cut, config=quick())
    assert then.weights.index[-1] == cut
    assert "gfc-2008" not in set(whole.memory["crisis"])
    assert altered.weights["NEW"].iloc[-1] > 0
    for result in (whole, altered):
        pd.testing.assert_frame_equal(result.weights.loc[:cut, list(then.weights)], then.weights, rtol=1e-6)
        pd.testing.assert_frame_equal(result.returns[:cut], then.returns, atol=1e-8)


def test_an_update_sees_no_outcome_of_its_own_day_or_later():
    real, other, _ = two_pasts(cut="2008-09-30")
    rows = [rcl.allocate(prices, ["SP500", "JPM"], config=quick()).updates for prices in (real, other)]
    pd.testing.assert_frame_equal(*(updates[updates["date"] <= "2008-10-01"] for updates in rows))
    warm_up = rows[0].iloc[0]
    sessions = real.index[real.index < warm_up["date"]]
    assert warm_up["rows"] == len(sessions) - 60 - (1 + 10)
