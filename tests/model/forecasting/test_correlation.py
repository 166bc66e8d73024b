import numpy as np
import pandas as pd
import pytest

from regimecl.model.forecasting.correlation import Correlation, day_weights
from regimecl.settings.portfolio import SimulationSettings


def shocks(days, assets, seed=0):
    """With a correlation of one half."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(days, assets)) + random.normal(size=(days, 1))).add_prefix("A")


def learnt(*pieces):
    model = Correlation()
    for piece in pieces:
        model.learn(piece)
    return model.matrix()


def test_it_is_the_correlation_under_the_weights_of_the_days():
    rows, ages = shocks(900, 3), np.arange(900)[::-1]
    fast, slow = 0.5 ** (ages / 60), 0.5 ** (ages / 750)
    weights = 0.45 * fast / fast.sum() + 0.55 * slow / slow.sum()
    moments = rows.T * weights @ rows
    assert day_weights(900, 1, SimulationSettings()) == pytest.approx(weights)
    assert learnt(rows).to_numpy() == pytest.approx(moments.to_numpy() / np.sqrt(np.outer(*[np.diag(moments)] * 2)))


def test_pieces_give_the_figures_of_the_whole_and_a_young_asset_is_judged_on_its_own_days():
    rows = shocks(1000, 4)
    rows.loc[:849, "A3"] = np.nan
    whole = learnt(rows)
    pd.testing.assert_frame_equal(learnt(rows[:500].drop(columns="A3"), rows[500:501].iloc[:, ::-1], rows[501:]), whole)
    assert whole.loc["A3"][:3].mean() == pytest.approx(0.5, abs=0.1)


def test_it_is_positive_definite_with_gaps_and_more_assets_than_days():
    rows = shocks(60, 150)
    rows = rows.mask(np.random.default_rng(1).random(rows.shape) < 0.4).assign(empty=np.nan, flat=0.0, twin=rows["A0"])
    matrix = learnt(rows).to_numpy()
    assert np.linalg.eigvalsh(matrix).min() > 1e-5 and (np.diag(matrix) == 1).all() and (matrix == matrix.T).all()
