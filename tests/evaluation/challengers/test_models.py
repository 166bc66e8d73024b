"""Each model against a slow, obvious derivation, or against the library that it could have used."""

from functools import cache

import numpy as np
import pytest
from arch import arch_model
from scipy.optimize import approx_fprime
from sklearn.linear_model import GammaRegressor

from regimecl.data.covariates import covariate_table
from regimecl.data.filters import FilterBank, Filters
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers import ewma, gjr_fit, har, historical
from regimecl.evaluation.challengers.gjr import Gjr, backcast
from regimecl.evaluation.challengers.gjr_search import NORMAL, loglikelihood, search
from regimecl.evaluation.challengers.returns import histories_of
from regimecl.settings import load_settings
from regimecl.settings.forecast import RiskSettings
from tests.markets import closes, long_prices

POINT = np.array([0.05, 0.02, 0.02, 0.12, 0.9, 6.0])


@cache
def panel_of(asset="SP500"):
    return screen(Panel.of(long_prices(closes([asset], "2000", "2009"))))


def history_of(asset="SP500", first_day="1999", monthly=False):
    return next(histories_of(panel_of(asset), np.datetime64(first_day, "D"), monthly, FilterBank()))


def inverted(point):
    """From arch's parameters."""
    return Gjr(*point[:5], 1 / point[5])


def har_vol(history, horizon):
    """By one fit on 2,000 returns."""
    job = har.Job(history._replace(fits={2000: slice(None)}, filters=Filters()), panel_of(), [covariate_table()])
    return har.forecasts(load_settings(risk={"horizons": [horizon]}), job)["vol"][:, -1]


def gjr_t(percent):
    return arch_model(percent, p=1, o=1, q=1, dist="t", rescale=False)


def test_refits_come_each_january_or_month_and_as_a_young_history_doubles():
    def openings(*terms):
        return [str(day) for day in panel_of().days[list(history_of("SP500", *terms).fits)]]

    assert openings("2006-07-01") == ["2006-07-03", "2007-01-03", "2008-01-02", "2009-01-02"]
    assert openings("2009-10-15", True) == ["2009-10-15", "2009-11-02", "2009-12-01"]
    assert list(history_of().fits)[:6] == [60, 120, 240, 251, 480, 499]


def test_gjr_forecasts_are_those_of_arch():
    percent = 100 * history_of().returns
    expected = gjr_t(percent).fix(POINT).forecast(horizon=10, start=1000).variance.to_numpy()
    mean, vol = inverted(POINT).forecasts(percent, slice(1000, None), (1, 10), Filters()).values()
    np.testing.assert_allclose(vol**2, (expected + 0.05**2).cumsum(axis=1)[:, [0, 9]], rtol=1e-9)
    np.testing.assert_allclose(mean[-1], [0.05, 0.5])


@pytest.mark.parametrize("by_day", [False, True])
def test_the_scores_are_the_gradient_of_the_likelihood(by_day):
    percent = 100 * history_of().returns
    numerical = approx_fprime(inverted(POINT), lambda point: loglikelihood(Gjr(*point), percent)[0], 1e-8)
    np.testing.assert_allclose(loglikelihood(inverted(POINT), percent, by_day)[1].sum(axis=1), numerical, rtol=1e-3)


def test_a_step_to_an_infinite_variance_has_no_likelihood_and_raises_nothing():
    with np.errstate(all="ignore"):
        assert np.isnan(loglikelihood(gjr_fit.TYPICAL._replace(inverse_nu=0.6), 100 * history_of().returns)[0])


@pytest.mark.parametrize("asset", ["SP500", "JPM", "AMD"])
def test_a_fit_from_the_last_one_is_as_likely_as_archs_own(asset):
    history = history_of(asset)
    sizes = [300, 500, 1000, 1250, 2300]
    for size, fit in zip(sizes, gjr_fit.fits_of((history._replace(fits=sizes), [])), strict=True):
        percent = 100 * history.returns[:size]
        own = gjr_t(percent).fit(disp="off", backcast=backcast(percent))
        ours = Gjr(*fit["model"]).scaled(100)
        assert not fit["fault"]
        assert loglikelihood(inverted(own.params.to_numpy()), percent)[0] == pytest.approx(own.loglikelihood)
        assert loglikelihood(ours, percent)[0] > own.loglikelihood - 0.01


def test_a_normal_fit_is_archs():
    returns = history_of("JPM").returns
    unit = returns / returns.std()
    own = arch_model(unit, p=1, o=1, q=1, rescale=False).fit(disp="off", backcast=backcast(unit))
    _, ours = search(unit, gjr_fit.TYPICAL._replace(inverse_nu=NORMAL))
    np.testing.assert_allclose(ours[:5], own.params, atol=1e-3)


@pytest.mark.parametrize(
    ("point", "fault"),
    [
        (POINT, ""),
        (POINT * np.nan, "did not converge"),
        ([0, 0.02, 0.02, 0.12, 0.9, 2.05], "was degenerate"),
        ([0, 0.02, 0.05, 0.12, 0.9, 6], "was degenerate"),
        ([0, 5.0, 0.02, 0.12, 0.9, 6], "was degenerate"),
        ([0, 1e-6, 0.001, 0.0, 0.9, 6], "was degenerate"),
    ],
)
def test_unsound_estimates_are_caught(point, fault):
    returns = history_of().returns
    assert gjr_fit.fault_of(inverted(point), returns / returns.std()) == fault


def test_har_without_its_prior_is_a_gamma_regression(monkeypatch):
    monkeypatch.setattr(har, "SHRINKAGE", 1e-6)
    monkeypatch.setattr(har, "caught_up", lambda vol, *_: vol)
    history = history_of()
    regressors, usual = har.inputs(history)
    ahead = np.array([np.mean(history.returns[day + 1 : day + 11] ** 2) for day in range(60, 1990)]) / usual[60:1990]
    expected = GammaRegressor(alpha=0, solver="newton-cholesky", tol=1e-9).fit(regressors[1:9, 60:1990].T, ahead)
    np.testing.assert_allclose(har_vol(history, 10) ** 2, 10 * usual * expected.predict(regressors[1:9].T), rtol=1e-3)


def test_ranges_sharpen_har():
    random, days = np.random.default_rng(0), len(panel_of().days)
    vol = 0.01 * np.exp(np.convolve(random.normal(0, 0.15, days), 0.95 ** np.arange(200))[:days])
    paths = np.cumsum(random.normal(size=(days, 100)) * vol[:, None] / 10, axis=1)
    returns = paths[:, -1]

    def error(high, low):
        forecast = har_vol(history_of()._replace(returns=returns, high=high, low=low), 1)
        return np.mean(np.log(forecast[2000:-1] / vol[2001:]) ** 2)

    missing = np.full(days, np.nan)
    assert error(paths.max(axis=1) - returns, paths.min(axis=1) - returns) < 0.7 * error(missing, missing)
    assert error(np.zeros(days), np.zeros(days)) == error(missing, missing)


def test_ewma_is_riskmetrics():
    returns = history_of().returns
    variance = np.average(returns[:700] ** 2, weights=0.94 ** np.arange(700)[::-1])
    np.testing.assert_allclose(ewma.volatilities(returns, (1, 10))[699], np.sqrt([variance, 10 * variance]))


@pytest.mark.parametrize("day", [59, 130, 499, 509, 2200])
@pytest.mark.parametrize(("column", "days"), [(0, 1), (1, 10)])
def test_historical_simulation_reads_the_last_500_scenarios(day, column, days):
    returns = history_of().returns
    figures = historical.forecasts(RiskSettings(), returns, returns)
    got = {name: values[day, column] for name, values in figures.items()}
    scenarios = np.array([returns[end - days : end].sum() for end in range(days, day + 2)])[-500:]
    outcome = returns[day + 1 : day + 1 + days].sum()
    assert got["var_99"] == pytest.approx(-np.quantile(scenarios, 0.01, method="weibull"))
    assert got["var_975"] == pytest.approx(-np.quantile(scenarios, 0.025, method="weibull"))
    assert got["es_975"] == pytest.approx(-np.sort(scenarios).repeat(40)[: len(scenarios)].mean())
    assert got["vol"] ** 2 == pytest.approx(days * np.mean(returns[: day + 1][-500:] ** 2))
    below = (np.sum(scenarios < outcome) + 0.5) / (len(scenarios) + 1)
    assert got["pit"] == pytest.approx(below)
