from itertools import product

import numpy as np
import pytest
from scipy import stats

from regimecl.evaluation.statistics import coverage, multiple
from regimecl.evaluation.statistics.traffic_light import red_chance


def test_exact_p_values_weigh_the_statistics_over_every_series():
    days, level = 8, 0.8
    series = np.array(list(product([False, True], repeat=days)))
    counts = series.sum(axis=1)
    chances = (1 - level) ** counts * level ** (days - counts)
    kupiec = np.array([coverage.kupiec(one, level) for one in series])
    independence = np.array([coverage.independence(one) for one in series])
    both = np.array([coverage.christoffersen(one, level) for one in series])
    for place in range(len(series)):
        as_far = [p[:, 0] <= p[place, 0] * (1 + 1e-6) for p in (kupiec, independence, both)]
        assert kupiec[place, 1] == pytest.approx(chances[as_far[0]].sum())
        assert independence[place, 1] == pytest.approx(as_far[1][counts == counts[place]].mean())
        assert both[place, 1] == pytest.approx(chances[as_far[2]].sum())


@pytest.mark.parametrize(("days", "nominal"), [(250, 0.095), (500, 0.071), (1250, 0.064)])
def test_exact_kupiec_keeps_its_size_where_the_usual_one_does_not(days, nominal):
    counts = np.arange(60)
    chances = stats.binom.pmf(counts, days, 0.01)
    usual, exact = np.transpose([coverage.kupiec(np.arange(days) < count, 0.99) for count in counts])
    assert chances[usual < 0.05].sum() == pytest.approx(nominal, abs=0.001)
    assert 0.01 < chances[exact < 0.05].sum() <= 0.05


def test_long_series_lose_no_probability_and_a_cluster_is_seen():
    spread, clustered = np.arange(8000) % 100 == 50, np.arange(8000) // 80 == 50
    assert coverage.conditional_coverage_law(8000, 0.99)[1].sum() == pytest.approx(1, abs=1e-9)
    assert min(coverage.christoffersen(spread, 0.99).exact, coverage.independence(spread).exact) > 0.3
    assert max(coverage.christoffersen(clustered, 0.99).exact, coverage.independence(clustered).exact) < 1e-10


def test_too_few_days_give_no_p_value():
    one = np.array([True])
    assert np.isnan(
        [coverage.kupiec(one[:0], 0.99), coverage.independence(one), coverage.christoffersen(one, 0.99)]
    ).all()


def test_holms_rule():
    assert multiple.rejected({"a": 0.03, "b": 0.01, "c": 0.04}, 0.05) == ["b"]
    assert multiple.rejected({"a": 0.02, "b": 0.01, "c": 0.04}, 0.05) == ["a", "b", "c"]
    assert multiple.rejected({"a": 0.02, "b": 0.02, "c": 0.02}, 0.05) == []


def test_the_chance_of_a_red_light():
    assert red_chance(250) == red_chance(5000) == pytest.approx(stats.binom.sf(9, 250, 0.01))
    assert red_chance(1) == pytest.approx(0.01)
