import numpy as np
import pandas as pd

from regimecl.features.asset import asset_inputs

DAYS = pd.bdate_range("2000-01-03", periods=2600).to_numpy().astype("datetime64[D]")
RESULTS_DAYS = np.arange(len(DAYS)) % 65 == 30


def inputs_of(returns):
    reach = np.abs(returns) + 0.002
    return asset_inputs(DAYS[: len(returns)], returns, reach, -reach, (1, 10)).columns


def returns_with(jumps):
    rng = np.random.default_rng(0)
    return 0.01 * (rng.normal(size=len(DAYS)) + 6 * jumps * rng.choice([-1, 1], len(DAYS)))


def test_no_input_reads_a_later_day():
    returns = returns_with(RESULTS_DAYS)
    whole, cut = inputs_of(returns), inputs_of(returns[:2041])
    for name, values in cut.items():
        assert values[-500:].any(), f"{name} is silent, so it would hide a leak"
        np.testing.assert_array_equal(values, whole[name][:2041], err_msg=name)


def test_seasons_announce_a_scheduled_jump_and_stay_quiet_on_unscheduled_ones():
    scheduled = inputs_of(returns_with(RESULTS_DAYS))["yearly tomorrow"][-1001:-1]
    eve = RESULTS_DAYS[-1000:]
    assert scheduled[eve].min() > scheduled[~eve].max()
    shuffled = np.random.default_rng(1).permutation(RESULTS_DAYS)
    assert np.abs(inputs_of(returns_with(shuffled))["yearly tomorrow"][-1000:]).mean() < 0.2 * np.abs(scheduled).mean()
