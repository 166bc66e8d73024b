import numpy as np
import pytest
from scipy import stats

from regimecl.evaluation.statistics.shortfall import acerbi_szekely


def student_var_es(df):
    var = stats.t.ppf(0.975, df)
    return var, stats.t.expect(args=(df,), lb=var, conditional=True)


def rejections(df, days, var, es):
    """How often Z1 and Z2 reject at 5%, on Student-t returns whose volatility moves."""
    rng = np.random.default_rng(0)
    vol = np.exp(rng.standard_normal(days))
    results = [acerbi_szekely(vol * rng.standard_t(df, days), vol * var, vol * es, 0.975) for _ in range(800)]
    return np.mean([(result.z1_p < 0.05, result.z2_p < 0.05) for result in results], axis=0)


def test_statistics_by_hand():
    returns = np.r_[-3.0, -6.0, np.zeros(38)]
    result = acerbi_szekely(returns, np.full(40, 2.0), np.full(40, 3.0), 0.975)
    assert (result.z1, result.z2) == pytest.approx((1 - 1.5, 1 - 3))


@pytest.mark.parametrize("df", [3, 5, 1000])
@pytest.mark.parametrize("days", [250, 2500])
def test_size(df, days):
    assert rejections(df, days, *student_var_es(df)) == pytest.approx([0.05, 0.05], abs=0.028)


def test_z2_sees_volatility_understated_by_a_fifth():
    var, es = student_var_es(5)
    assert rejections(5, 1000, 0.8 * var, 0.8 * es)[1] > 0.9


def test_z1_sees_a_normal_tail_behind_a_right_var():
    var, _ = student_var_es(4)
    z1, z2 = rejections(4, 2500, var, var * 2.338 / 1.96)
    assert z1 > 0.9 > z2


def test_the_papers_five_percent_limit_for_a_year():
    var, es = student_var_es(10)
    returns = np.r_[np.full(10, -es * 1.7 * 6.25 / 10), np.zeros(240)]
    result = acerbi_szekely(returns, np.full(250, var), np.full(250, es), 0.975)
    assert (result.z2, result.z2_p) == (pytest.approx(-0.7), pytest.approx(0.05, abs=0.01))


def test_no_breach_and_no_days():
    result = acerbi_szekely(np.zeros(30), np.ones(30), np.full(30, 1.3), 0.975)
    assert np.isnan(result.z1_p)
    assert (result.z2, result.z2_p) == (1, 1)
    assert np.isnan(acerbi_szekely(*np.empty((3, 0)), 0.975)).all()


def test_a_breach_every_day_with_es_equal_to_var():
    assert acerbi_szekely(np.full(300, -2.0), np.ones(300), np.ones(300), 0.975).z2_p < 1e-10
