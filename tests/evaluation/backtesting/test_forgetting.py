import numpy as np
import pandas as pd
import pytest

from tests.evaluation.backtesting.simulated import simulated_run


def run_with(matrix, **given):
    """`matrix` maps each `after` to the loss on regimes 0, 1 and 2, of which 1 is a crisis."""
    rows = [
        ("si+agem", after, regime, loss, regime <= after)
        for after, losses in matrix.items()
        for regime, loss in enumerate(losses)
        if loss is not None
    ]
    retention = pd.DataFrame(rows, columns=["model", "after", "regime", "loss", "trained"])
    return simulated_run({"si+agem": 1}, days=60, retention=retention, **given)


def test_measures_by_hand():
    run = run_with({-1: [4, 8, 2], 0: [2, 6, 9], 1: [1, 4, 3], 2: [3, 5, 1]})
    own = run.forgetting().loc["si+agem"]
    assert own["average_forgetting"] == pytest.approx((3 / 1 - 1 + 5 / 4 - 1) / 2)
    assert own["crisis_forgetting"] == pytest.approx(5 / 4 - 1)
    assert own["backward_transfer"] == pytest.approx((1 - 3 / 2 + 1 - 5 / 4) / 2)
    assert own["forward_transfer"] == pytest.approx((1 - 6 / 8 + 1 - 3 / 2) / 2)
    assert own["past_regimes"] == 2
    assert run.forgetting_matrix().loc[0].tolist() == [2, 6, 9]
    assert run.summary().loc["si+agem", "average_forgetting"] == own["average_forgetting"]


def test_regimes_of_the_warm_up_are_learnt_together():
    own = run_with({-1: [4, 8, 2], 1: [1, 4, 1], 2: [2, 2, 1]}).forgetting().loc["si+agem"]
    assert own["average_forgetting"] == pytest.approx((1 - 0.5) / 2)
    assert own["forward_transfer"] == pytest.approx(0.5)


def test_a_regime_without_rows_is_skipped():
    own = run_with({0: [1, None, 9], 1: [1, None, 3], 2: [1.5, None, 1]}).forgetting().loc["si+agem"]
    assert (own["average_forgetting"], own["past_regimes"]) == (0.5, 1)
    assert np.isnan([own["crisis_forgetting"], own["forward_transfer"]]).all()


def test_a_crisis_is_forgotten_only_from_the_day_it_was_learnt():
    forgotten = simulated_run(days=60).forgetting()["forgetting_of_2008"]
    assert forgotten.to_dict() == pytest.approx({"si+agem": 0.02, "finetune": 0.2})


def test_no_retention_gives_no_rows():
    run = simulated_run(days=60, retention=None, crisis_losses=None)
    assert run.forgetting().empty
    assert run.forgetting_matrix().empty
    assert run.summary()["average_forgetting"].isna().all()
