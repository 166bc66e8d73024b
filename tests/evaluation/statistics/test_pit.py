import numpy as np
import pytest
from scipy import stats

from regimecl.evaluation.statistics.pit import uniformity


@pytest.mark.parametrize("days", [15, 30, 101, 3000])
def test_p_value_is_scipys(days):
    values = np.random.default_rng(days).random(days) ** 1.05
    assert uniformity(np.append(values, np.nan)) == pytest.approx(stats.kstest(values, "uniform").pvalue, abs=0.001)


def test_size_and_power():
    rng = np.random.default_rng(0)
    fat = rng.standard_t(4, (600, 1000))
    assert np.mean([uniformity(row) < 0.05 for row in stats.t.cdf(fat, 4)]) == pytest.approx(0.05, abs=0.025)
    assert np.mean([uniformity(row) < 0.05 for row in stats.norm.cdf(fat / np.sqrt(2))]) > 0.95


def test_nothing_known():
    assert np.isnan(uniformity(np.full(3, np.nan)))
