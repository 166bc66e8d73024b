import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.model.tails import histogram
from regimecl.model.tails.filtered import Tails
from regimecl.settings import load_settings
from tests.markets import long_prices

DAYS = pd.bdate_range("2000-01-03", periods=4000)
FIRST_DAY = np.datetime64("2002-01-01")


def panel_of(returns):
    return screen(
        Panel.of(long_prices(pd.DataFrame(np.exp(returns.cumsum(axis=0)), DAYS[: len(returns)]).add_prefix("a")))
    )


def walk(panel, state=None, after="1900-01-01", **settings):
    """Tails around a constant forecast of 1% a day."""
    tails = state or Tails(load_settings(**settings))
    rows = np.flatnonzero(panel.has_min_history & (panel.days > np.datetime64(after)))
    scale = np.full((len(rows), 1), 0.01) * np.sqrt(tails.settings.risk.horizons)
    return tails.walk(panel, rows, 0 * scale, scale, FIRST_DAY)


def test_a_histogram_gives_the_quantile_shortfall_and_cdf_of_its_distribution():
    normal = histogram.Distributions(np.diff(stats.norm.cdf(histogram.EDGES))[None])
    quantile, mean_below = normal.tail(0.025)
    assert quantile == pytest.approx(-1.95996, rel=1e-3)
    assert mean_below == pytest.approx(-2.33780, rel=1e-3)
    points = np.array([-2.0, 0.3, np.nan])
    np.testing.assert_allclose(normal.cdf(np.zeros(3, int), points), stats.norm.cdf(points), atol=3e-4)


def test_each_horizon_learns_its_own_tail():
    returns = 0.01 * np.random.default_rng(0).standard_t(4, (4000, 8)) / np.sqrt(2)
    var = walk(panel_of(returns), tails={"breach_step": 0}).figures["var_99"][-100:].mean(axis=0)
    assert var[0] == pytest.approx(0.01 * stats.t.ppf(0.99, 4) / np.sqrt(2), rel=0.05)
    assert var[1] < 0.97 * np.sqrt(10) * var[0], "sums are thinner-tailed than days"


def test_breach_scaling_restores_coverage_when_the_past_was_too_kind():
    returns = 0.01 * np.random.default_rng(1).normal(size=(4000, 4)) * np.linspace(0.7, 1.4, 4000)[:, None]
    panel = panel_of(returns)

    def breach_rate(step):
        risk = walk(panel, tails={"breach_step": step, "half_life_years": 15})
        return np.mean(panel.outcomes(1).total[risk.rows] < -risk.figures["var_99"][:, 0])

    assert breach_rate(0) > 0.02
    assert breach_rate(0.06) < 0.014


def test_the_pit_is_under_one_percent_exactly_on_a_breach():
    panel = panel_of(0.015 * np.random.default_rng(2).normal(size=(1500, 2)))
    risk = walk(panel)
    for column, horizon in enumerate((1, 10)):
        breached = panel.outcomes(horizon).total[risk.rows] < -risk.figures["var_99"][:, column]
        assert breached.any()
        np.testing.assert_array_equal(risk.pit[:, column] < 0.01, breached)


def test_the_upper_tail_is_the_lower_tail_of_the_mirror_image():
    returns = 0.01 * (np.random.default_rng(5).gamma(4, 0.5, (1500, 2)) - 2)
    skewed, mirrored = walk(panel_of(returns)), walk(panel_of(-returns))
    for name in ("var_99", "es_975"):
        np.testing.assert_allclose(skewed.figures[f"{name}_up"], mirrored.figures[name], rtol=1e-6)
    np.testing.assert_allclose(skewed.pit, 1 - mirrored.pit, atol=1e-6)
    assert skewed.figures["var_99_up"][-1, 0] > 1.5 * skewed.figures["var_99"][-1, 0]


def test_walking_in_steps_through_plain_data_equals_one_walk():
    returns = 0.01 * np.random.default_rng(3).standard_t(5, (900, 1))
    whole = walk(panel_of(returns))
    tails, parts, after = Tails(load_settings()), [], "1900-01-01"
    for size in (600, 601, 607, 640, 900):
        parts.append(walk(panel_of(returns[:size]), tails, after).figures["es_975"])
        plain, tails, after = copy.deepcopy(tails.to_plain()), Tails(tails.settings), DAYS[size - 1].date()
        tails.restore(plain)
    np.testing.assert_array_equal(np.concatenate(parts), whole.figures["es_975"])
    assert len(tails.issued) < 2 * (23 + 10), "what is kept must not grow with history"


def test_a_print_on_a_months_last_day_is_not_known_to_be_one_until_it_is_undone():
    returns, last = 0.01 * np.random.default_rng(6).normal(size=(600, 1)), DAYS.get_loc("2002-01-31")
    returns[last : last + 3] = [[-0.15], [0.001], [0.001]]
    undone = returns.copy()
    undone[last + 2] = 0.15
    one, other = (walk(panel_of(each[: last + 3])).figures["es_975"][-2] for each in (returns, undone))
    np.testing.assert_array_equal(one, other)


def test_figures_are_positive_and_ordered_even_if_prices_only_ever_rose():
    levels = {"var_levels": [0.9, 0.995], "es_levels": [0.9, 0.995]}
    figures = walk(panel_of(np.random.default_rng(4).uniform(0.001, 0.02, (3000, 2))), risk=levels).figures
    ordered = np.array([figures[name] for name in ("var_90", "var_975", "var_99", "var_995", "es_995")])
    assert (ordered > 0).all()
    assert (np.diff(ordered, axis=0) >= 0).all()
    assert (figures["es_90"] >= figures["var_90"]).all()
