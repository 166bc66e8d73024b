import numpy as np
import pytest
from scipy import stats

from regimecl.evaluation.statistics import coverage
from regimecl.evaluation.statistics.traffic_light import ZONES, rolling_zones


def breaching(days, on):
    breached = np.zeros(days, bool)
    breached[on] = True
    return breached


def test_kupiec_by_hand():
    statistic = 2 * (8 * np.log(8 / 2.5) + 242 * np.log(242 / 247.5))
    assert coverage.kupiec(breaching(250, slice(8)), 0.99).usual == pytest.approx(stats.chi2.sf(statistic, 1))


@pytest.mark.parametrize("on", [[0, 1, 7, 60], [5, 80, 99], [0, 40, 41, 42, 98, 99]])
def test_christoffersen_is_the_likelihood_ratio_of_the_table_of_transitions(on):
    breached = breaching(100, on)
    transitions = stats.contingency.crosstab(breached[:-1], breached[1:]).count
    statistic = stats.chi2_contingency(transitions, correction=False, lambda_="log-likelihood").statistic
    assert coverage.independence(breached).usual == pytest.approx(stats.chi2.sf(statistic, 1))
    statistic += stats.chi2.isf(coverage.kupiec(breached, 0.97).usual, 1)
    assert coverage.christoffersen(breached, 0.97).usual == pytest.approx(stats.chi2.sf(statistic, 2))


def test_a_year_without_a_breach_fails_kupiec_but_not_the_exact_test():
    year = breaching(250, [])
    assert coverage.kupiec(year, 0.99).usual == pytest.approx(stats.chi2.sf(-500 * np.log(0.99), 1))
    assert coverage.binomial(year, 0.99) == pytest.approx(0.99**250 + stats.binom.sf(4, 250, 0.01))
    assert coverage.independence(year).usual == 1


def test_christoffersen_sees_a_cluster_that_kupiec_misses():
    clustered, spread = breaching(1000, slice(500, 510)), breaching(1000, slice(50, None, 100))
    assert coverage.kupiec(clustered, 0.99).usual == pytest.approx(1)
    assert max(coverage.christoffersen(clustered, 0.99).usual, coverage.independence(clustered).usual) < 1e-10
    assert min(coverage.christoffersen(spread, 0.99).usual, coverage.independence(spread).usual) > 0.5


def test_too_few_days_give_no_p_value():
    none, one = breaching(0, []), breaching(1, [0])
    assert np.isnan([coverage.kupiec(none, 0.99).usual, coverage.binomial(none, 0.99)]).all()
    assert np.isnan([coverage.christoffersen(one, 0.99).usual, coverage.independence(one).usual]).all()
    assert np.isnan(coverage.overlapping_coverage(breaching(9, []), 0.99, 10))
    assert coverage.binomial(one, 0.99) == pytest.approx(0.01)


def rejections(test, df, days, true_rate):
    """How often `test` rejects, at 5%, a 10-day 99% VaR that is really breached at `true_rate`."""
    rng = np.random.default_rng(0)
    var = np.full(days, -np.quantile(rng.standard_t(df, (200_000, 10)).sum(axis=1), true_rate))
    samples = (np.convolve(rng.standard_t(df, days + 9), np.ones(10), "valid") for _ in range(400))
    return np.mean([test(returns < -var) < 0.05 for returns in samples])


def allowing_for_overlap(breached):
    return coverage.overlapping_coverage(breached, 0.99, 10)


@pytest.mark.parametrize("df", [3, 1000])
@pytest.mark.parametrize("days", [250, 5000])
def test_size_with_overlap(df, days):
    assert rejections(allowing_for_overlap, df, days, 0.01) <= 0.07


def test_ignoring_the_overlap_rejects_a_right_model():
    assert rejections(lambda breached: coverage.binomial(breached, 0.99), 5, 5000, 0.01) > 0.25


@pytest.mark.parametrize("true_rate", [0.003, 0.02])
def test_power_with_overlap(true_rate):
    assert rejections(allowing_for_overlap, 5, 5000, true_rate) > 0.6


def test_overlap_with_no_breach_and_with_nothing_else():
    assert allowing_for_overlap(breaching(250, [])) == 1
    assert allowing_for_overlap(breaching(5000, [])) < 1e-4
    assert allowing_for_overlap(breaching(250, slice(None))) < 1e-10


def test_rolling_light_equals_arch_on_every_window():
    traffic_light = pytest.importorskip("arch", minversion="9").univariate.traffic_light
    rng = np.random.default_rng(0)
    returns, var = -2.0 * (rng.random(900) < np.repeat([0.005, 0.1, 0.01], 300)), np.ones(900)
    days, counts, zones = rolling_zones(returns < -var)
    for last in range(0, 900, 3):
        expected = traffic_light(returns[: last + 1], var[: last + 1], window=min(last + 1, 250))
        assert (days[last], counts[last], ZONES[zones[last]]) == (expected.nobs, expected.exceptions, expected.zone)
    assert set(zones) == {0, 1, 2}


@pytest.mark.parametrize(("count", "zone"), [(0, "green"), (4, "green"), (5, "yellow"), (9, "yellow"), (10, "red")])
def test_basel_limits(count, zone):
    assert ZONES[rolling_zones(np.arange(250) < count)[2][-1]] == zone
