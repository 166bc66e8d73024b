import numpy as np
import pandas as pd
import pytest

from regimecl.model.inputs.asset import asset_inputs
from regimecl.model.inputs.bars import Bars
from regimecl.model.inputs.calendar import calendar_inputs
from regimecl.model.inputs.robust import robust_inputs
from regimecl.model.inputs.seasons import seasonal_inputs

DAYS = pd.bdate_range("2000-01-03", periods=2600).to_numpy().astype("datetime64[D]")
RESULTS_DAYS = np.arange(len(DAYS)) % 65 == 30


def inputs_of(returns, scale=1):
    # Some days open with a gap, as the range falls short of the previous close.
    reach = np.abs(returns) * np.resize([1, 0.5, 1.2], len(returns)) + 0.002
    returns, reach = scale * returns, scale * reach
    bars = Bars(
        DAYS[: len(returns)], returns, reach, -0.8 * reach, np.ones(len(returns), bool), np.zeros(len(returns), bool)
    )
    return asset_inputs(bars) | seasonal_inputs(bars) | robust_inputs(bars) | calendar_inputs(bars)


def returns_with(jumps):
    rng = np.random.default_rng(0)
    return 0.01 * (rng.normal(size=len(DAYS)) + 6 * jumps * rng.choice([-1, 1], len(DAYS)))


def test_no_input_reads_a_later_day():
    returns = returns_with(RESULTS_DAYS)
    whole, cut = inputs_of(returns), inputs_of(returns[:2041])
    for name, values in cut.items():
        assert values[-500:].any(), f"{name} is silent, so it would hide a leak"
        np.testing.assert_array_equal(values, whole[name][:2041], err_msg=name)


def test_an_asset_that_moves_four_times_as_much_has_the_same_inputs():
    returns = returns_with(RESULTS_DAYS)
    calm, wild = inputs_of(returns), inputs_of(returns, scale=4)
    for name, values in calm.items():
        np.testing.assert_allclose(wild[name], values, atol=1e-3, err_msg=name)


def test_days_that_are_all_alike_give_the_ranges_inputs_that_the_base_was_trained_on():
    # Each day falls by 1% from its high to its low. Falls count more, so the baseline is 1.24 times a day's square.
    falls = np.full(len(DAYS), -0.01)
    bars = Bars(DAYS, falls, -falls, 0 * falls, np.ones(len(DAYS), bool), np.zeros(len(DAYS), bool))
    expected = {
        "true range 2": np.log(1 / 1.24 + 0.2),
        "log range 2": np.log(1 / 1.24 + 0.02) + 0.4,
        "geometric 3": np.log(1 / 1.24 + 0.05) + 0.6,
        "night 20": 2 * np.log((1 + 0.02 * 1.24) / (0.4 + 0.02 * 1.24)),
        "gap 5": 0,
        "weak close 3": 2 / np.sqrt(1.24),
    }
    inputs = robust_inputs(bars)
    assert {name: inputs[name][-1] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["yearly tomorrow", "year echo tomorrow", "quarter echo tomorrow"])
def test_seasons_announce_a_scheduled_jump_and_stay_quiet_on_unscheduled_ones(name):
    scheduled = inputs_of(returns_with(RESULTS_DAYS))[name][-1001:-1]
    eve = RESULTS_DAYS[-1000:]
    assert scheduled[eve].min() > scheduled[~eve].max()
    shuffled = np.random.default_rng(1).permutation(RESULTS_DAYS)
    assert np.abs(inputs_of(returns_with(shuffled))[name][-1000:]).mean() < 0.2 * np.abs(scheduled).mean()


def test_the_weekday_profile_knows_a_busy_friday_on_thursday():
    fridays = pd.DatetimeIndex(DAYS).day_of_week == 4
    profile = inputs_of(returns_with(0 * fridays) * np.where(fridays, 2, 1))["weekday tomorrow"][-1001:-1]
    assert profile[fridays[-1000:]].min() > 0 > profile[~fridays[-1000:]].max()
