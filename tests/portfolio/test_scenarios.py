"""A book is made of its assets' forecasts, and of nothing that depends on its weights."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.margins import with_margins
from regimecl.portfolio.risk.measures import shortfall
from regimecl.views.book import tables as book_tables
from regimecl.views.book.risk import book_sections
from tests.markets import closes
from tests.portfolio.books import normal_returns, prices_of, rows, run_of, world

pytestmark = pytest.mark.usefixtures("backtests_only_with_start")
HORIZONS = [1, 10, 63]


@pytest.fixture(scope="module")
def real():
    """The net's own forecasts, up to the day on which AAPL halved, with holidays that only KO keeps."""
    prices = closes(("SP500", "AAPL", "KO"), "1998", "2000-09-29")
    prices.loc[prices.index[30:-5:17], "KO"] = np.nan
    return rcl.backtest(prices, challengers=[], config={"risk": {"horizons": HORIZONS}})


def today(run, weights, horizon, until=None):
    return rcl.portfolio_risk(run, weights, horizon=horizon, until=until)


@pytest.mark.parametrize("horizon", HORIZONS)
@pytest.mark.parametrize(("asset", "until"), [("AAPL", "2000-09-29"), ("KO", "1999-10-29"), ("SP500", "1999-06-30")])
def test_a_book_of_one_asset_has_that_assets_figures_and_loses_no_more_than_its_value(real, asset, until, horizon):
    own = real.forecasts.set_index(["asset", "date", "horizon"]).loc[asset, pd.Timestamp(until), horizon]
    risk = today(real, {asset: 1}, horizon, until)
    assert risk.figures["vol"] == pytest.approx(own["vol"])
    for name in ("var_99", "var_975"):
        assert risk.figures[name] == pytest.approx(-np.expm1(-own[name]), rel=1e-3)
    moves = np.log1p(risk.scenario_pnl()[asset].to_numpy())
    assert shortfall(moves, 0.975) == pytest.approx(own["es_975"], rel=0.03)
    assert risk.figures["es_975"] < 1 and risk.scenario_pnl().min(axis=None) > -1


@pytest.mark.parametrize("horizon", HORIZONS)
def test_neither_the_covariance_nor_the_scenarios_depend_on_the_weights(real, horizon):
    books = [{"SP500": 0.1, "AAPL": 0.1, "KO": 5}, {"SP500": -2, "AAPL": 0.7, "KO": 0.01}, {"KO": -1, "AAPL": 1}]
    first, *others = (today(real, weights, horizon) for weights in books)
    for risk, weights in zip(others, books[1:], strict=True):
        held = list(weights)
        pd.testing.assert_frame_equal(risk.covariance(), first.covariance().loc[held, held], rtol=1e-9)
        moves = first.scenario_pnl()[held] / pd.Series(books[0])[held]
        pd.testing.assert_frame_equal(risk.scenario_pnl() / pd.Series(weights), moves, check_names=False)


@pytest.mark.parametrize("seed", range(8))
def test_margins_take_any_shocks_to_the_forecast_and_keep_their_order(seed):
    random = np.random.default_rng(seed)
    shocks = random.standard_t(random.uniform(3, 30), (70, 2000))
    shocks = (shocks - shocks.mean(axis=1, keepdims=True)) / shocks.std(axis=1, keepdims=True)
    tails = np.array([1.95, 2.5, 2.65]) * random.uniform(0.96, 1.04, (70, 2, 1))
    shapes = np.column_stack([random.uniform(-0.03, 0.03, 70), tails.reshape(70, 6)])
    moves = np.take_along_axis(with_margins(shocks, shapes, np.arange(2000)), shocks.argsort(), axis=1)
    assert np.diff(moves).min() > -1e-12
    for side, losses in enumerate([-moves, moves[:, ::-1]]):
        assert np.column_stack([losses[:, 49], losses[:, 19], losses[:, :50].mean(axis=1)]) == pytest.approx(
            tails[:, side]
        )
    assert moves.std(axis=1) == pytest.approx(1, abs=0.02) and moves.mean(axis=1) == pytest.approx(shapes[:, 0])


def test_shocks_that_never_move_make_no_loss():
    assert not with_margins(np.zeros((1, 200)), np.array([[0, 2, 2.5, 2.7, 2, 2.5, 2.7]]), np.arange(200)).any()


@pytest.mark.parametrize("days", [100, 400])
def test_single_precision_bears_ties_and_rare_moves(days):
    shocks = np.random.default_rng(0).standard_normal((3, days))
    shocks[0], shocks[1, 4:] = shocks[0].round(), 0
    shocks = (shocks - shocks.mean(axis=1, keepdims=True)) / shocks.std(axis=1, keepdims=True)
    shapes, picks = np.tile([0, 2, 2.5, 2.7, 2, 2.5, 2.7], (3, 1)), np.arange(days)
    double, single = (with_margins(shocks.astype(each), shapes, picks) for each in (float, np.float32))
    assert single == pytest.approx(double, abs=5e-3) and 2 <= np.abs(double).max(axis=1).min() < 6


@pytest.mark.parametrize("horizon", [1, 10])
def test_the_books_covariance_is_the_forecasters(horizon):
    prices = closes(("SP500", "JPM", "KO"), "2005", "2008-10-31")
    own = rcl.Forecaster().fit(prices).covariance(horizon)
    books = today(rcl.backtest(prices, challengers=[]), dict.fromkeys(prices, 1), horizon).covariance()
    sizes = np.outer(*[np.sqrt(np.diag(own))] * 2)
    assert (books / sizes).to_numpy() == pytest.approx((own / sizes).to_numpy(), abs=0.03)


def test_a_short_position_has_the_upper_tail_that_is_forecast_or_else_the_shocks_own():
    run = run_of(prices_of(normal_returns(2000)), 0.01)
    run.forecasts = run.forecasts.assign(var_99_up=0.03, es_975_up=0.032)
    assert today(run, {"A": -1}, 1).figures["var_99"] == pytest.approx(np.expm1(0.03))
    run.forecasts = run.forecasts.assign(var_99_up=np.nan).drop(columns=["var_975_up", "es_975_up"])
    assert today(run, {"A": -1}, 1).figures["var_99"] == pytest.approx(0.0235, rel=0.15)


def test_a_lost_split_marks_the_book_and_does_not_own_its_correlation():
    returns = normal_returns(400, correlation=0.8)
    clean = today(run_of(prices_of(returns), 0.01), {"A": 0.25, "B": 0.75}, 1)
    returns.loc[395, "A"] = -0.5
    run = run_of(prices_of(returns), 0.01)
    run.forecasts["suspect"] = run.forecasts["asset"].eq("A") & (
        run.forecasts["date"] >= run.prices["date"].unique()[396]
    )
    risk = today(run, {"A": 0.25, "B": 0.75}, 1)
    printed = risk.to_dict()
    assert printed["suspect"] and not printed["stale"] and not clean.to_dict()["suspect"]
    assert printed["doubts"] == {
        "suspect": {"A": {"exposure": 0.25, "var_99": pytest.approx(printed["var_components"]["A"])}}
    }
    assert "suspect, as the forecast of A" in risk.notices[0] and "25.0% of its gross value" in risk.notices[0]
    assert risk.figures["vol"] == pytest.approx(clean.figures["vol"], rel=0.02)
    assert not today(run, {"B": 1}, 1).doubts()


def test_a_lost_split_marks_an_asset_that_is_too_young_for_the_model_and_does_not_own_its_risk():
    returns = normal_returns(400)
    returns.loc[:359, "B"], returns.loc[398, "B"] = np.nan, -0.5
    prices = prices_of(returns)
    run = run_of(prices.drop(prices.index[prices["asset"] == "B"][0]), 0.01)
    run.forecasts = run.forecasts.query("asset == 'A'")
    risk = today(run, {"B": 1}, 1)
    assert risk.to_dict()["suspect"] and risk.figures["vol"] < 0.02


@pytest.mark.parametrize("moves", [1, 10, 40])
def test_a_price_that_long_stood_still_is_held_at_the_risk_of_its_few_moves(moves):
    returns = normal_returns(400).assign(FUND=[0] * (400 - moves) + [0.002] * moves)
    run = run_of(prices_of(returns), 0.01)
    run.forecasts = run.forecasts.query("asset != 'FUND'")
    risk = rcl.portfolio_risk(run, {"A": 0.5, "FUND": 0.5}, start="2001")
    assert risk.covariance().loc["FUND", "FUND"] ** 0.5 == pytest.approx(0.002, rel=0.15)
    assert risk.history["vol"][:100].to_numpy() == pytest.approx(0.005, rel=1e-4)
    assert len(rcl.backtest_strategy(run, {"A": 0.5, "FUND": 0.5}).returns) > 250


@pytest.mark.parametrize(("market", "missed", "stale"), [("us", 1, True), (None, 1, False), (None, 7, True)])
def test_a_holding_that_is_behind_is_marked_and_its_risk_covers_the_sessions_it_missed(market, missed, stale):
    prices = prices_of(normal_returns(300), market=market)
    risk = today(run_of(prices[:-missed], 0.01), {"A": 0.1, "B": 0.9}, 1)
    assert risk.covariance().loc["B", "B"] == pytest.approx(0.01**2 * (1 + missed * stale))
    assert risk.to_dict()["stale"] == stale == ("stale, as the forecast of B" in risk.notices[0])


def test_a_stale_exchange_rate_marks_what_is_held_in_its_currency():
    run = world(150)
    run.prices = run.prices.drop(run.prices.index[run.prices["asset"] == "EURUSD"][-1])
    positions = rows({"asset": "A", "weight": 0.6, "currency": "EUR"}, {"asset": "B", "weight": 0.4})
    assert rcl.portfolio_risk(run, positions, currency="USD").doubts()["stale"]["exposure"].to_dict() == {"EURUSD": 0.6}


def test_a_one_day_figure_says_what_distant_closes_leave_out():
    news, both = normal_returns(1001)["A"].to_numpy(), {"A": 0.5, "B": 0.5}
    late = run_of(prices_of({"A": news[1:], "B": news[:-1]}, market=None), 0.01)
    (notice,) = (each for each in today(late, both, 1).notices if "hours apart" in each)
    assert float(notice.split("would be ")[1].split("% above")[0]) == pytest.approx(41, abs=6)
    for run, horizon in ((late, 10), (run_of(prices_of(normal_returns(1000), market=None), 0.01), 1)):
        assert "hours apart" not in " ".join(today(run, both, horizon).notices)


def test_a_position_that_grows_raises_the_var_on_every_page():
    run = world(200)
    days = run.prices["date"].unique()[[-2, -2, -1, -1]]
    positions = pd.DataFrame(
        {"date": days, "asset": list("AYAY"), "position": [1e6, None] * 2, "dv01": [None, 1e3, None, 2e4]}
    )
    risk = rcl.portfolio_risk(run, positions)
    before = rcl.portfolio_risk(run, positions, until=days[0])
    assert risk.figures["var_99"] < before.figures["var_99"], "as a share of the gross value, it falls"
    money = [each.figures["var_99"] * each.capital for each in (before, risk)]
    table = book_tables.change(BookFigures.from_extras(risk.extras()))
    assert table.note.startswith(f"From {money[0]:,.0f} on") and table.note.endswith(f"to {money[1]:,.0f}.")
    assert table.frame.iloc[0].tolist() == [
        "positions",
        pytest.approx(risk.change["parts"]["positions"]),
        pytest.approx(money[1] - money[0], rel=0.05),
    ]
    assert f"is {money[1]:,.0f}, or" in book_sections(risk)[0].answer
