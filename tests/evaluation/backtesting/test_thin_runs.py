import numpy as np
import pytest

from regimecl import load_run
from tests.evaluation.backtesting.simulated import simulated_run
from tests.evaluation.backtesting.test_run_folder import assert_same


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        {"scales": {"alone": 1, "fedavg": 1.1}, "days": 300, "crises": None, "pit": np.nan},
        {"scales": {"si": 1}, "assets": ["<img src=x>"], "days": 300, "horizons": (1,)},
        {"days": 24},
        {"days": 21},
    ],
    ids=["federated", "one model, asset and horizon", "three days", "no outcome yet"],
)
def test_thin_runs_save_with_their_report_and_load(shape, tmp_path):
    run = simulated_run(**shape)
    run.save(tmp_path / "run")
    assert_same(load_run(tmp_path / "run"), run)
