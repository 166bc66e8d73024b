"""A book of markets with weeks and holidays of their own, and holdings of different ages."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.portfolio.risk.proxies import Proxy
from tests.markets import closes
from tests.portfolio.books import PLAIN, normal_returns, prices_of, rows, run_of

pytestmark = pytest.mark.usefixtures("backtests_only_with_start")
DAYS = pd.date_range("2001-01-01", "2005-12-30")


def mixed_markets(config=None):
    """A trades on weekdays, B too but with holidays, and COIN on every day of the last two years."""
    returns = normal_returns(len(DAYS) - 1).assign(COIN=np.random.default_rng(1).normal(0, 0.03, len(DAYS) - 1))
    returns.loc[DAYS[1:].day_of_week > 4, ["A", "B"]] = np.nan
    returns.loc[30:1800:45, "B"] = np.nan
    prices = prices_of(returns, DAYS, market=None)
    prices = prices[(prices["asset"] != "COIN") | (prices["date"] >= "2004")].reset_index(drop=True)
    run = run_of(prices, pd.DataFrame({"A": 0.01, "B": 0.01, "COIN": 0.03}, DAYS), config)
    run.forecasts = run.forecasts[run.forecasts.groupby(["model", "asset", "horizon"]).cumcount() >= 60]
    return run


@pytest.mark.parametrize("weights", [(0.3, 0.4, 0.3), (0.1, 0.8, 0.1), (0.02, 0.02, 0.96)])
def test_the_scored_returns_compound_to_the_books(weights):
    run = mixed_markets()
    history = rcl.portfolio_risk(run, dict(zip(run.assets, weights, strict=True)), start="2004").history.query(
        "model == 'net'"
    )
    valued = run.prices.pivot(index="date", columns="asset", values="close").ffill().loc[history["date"]]
    assert history["date"].iloc[0] < pd.Timestamp("2004-02") and history["date"].iloc[-1] == DAYS[-1]
    assert history["simple_return"][:-1].to_numpy() == pytest.approx((valued.pct_change()[1:] @ weights).to_numpy())
    assert (history["date"].dt.day_of_week > 4).any() == (weights[2] > 0.9)


def test_fridays_var_covers_the_weekend():
    history = rcl.portfolio_risk(mixed_markets(PLAIN), {"A": 0.5, "COIN": 0.5}, start="2004").history.query(
        "model == 'net'"
    )
    vol = history[60:].groupby(history["date"].dt.day_of_week)["vol"].median()
    assert vol[4] == pytest.approx(0.5 * np.sqrt(0.01**2 + 3 * 0.03**2), rel=0.08)
    assert vol[:4].to_numpy() == pytest.approx(0.5 * np.hypot(0.01, 0.03), rel=0.08)


@pytest.mark.parametrize("horizon", [1, 10])
@pytest.mark.parametrize(("held", "added"), [(["A", "B"], "COIN"), (["COIN"], "A"), (["B"], "A"), (["A", "COIN"], "B")])
def test_ten_dollars_of_any_asset_change_nothing(held, added, horizon):
    run, positions = mixed_markets(), [{"asset": asset, "position": 1e6} for asset in held]
    before, after = (
        rcl.portfolio_risk(run, rows(*book), horizon=horizon).to_dict()
        for book in (positions, [*positions, {"asset": added, "position": 10}])
    )
    assert after["var_99"] == pytest.approx(before["var_99"], rel=1e-4)
    assert after["stressed_es"]["es_975"] == pytest.approx(before["stressed_es"]["es_975"], rel=1e-4)


def test_a_book_on_a_saturday_runs_to_its_next_session():
    run = mixed_markets(PLAIN)
    risk = rcl.portfolio_risk(run, {"A": 0.5, "COIN": 0.5}, until="2005-12-24")
    assert risk.figures["vol"] == pytest.approx(0.5 * np.sqrt(0.01**2 + 2 * 0.03**2), rel=0.08)
    assert risk.change["since"] == "2005-12-23" and "is no session of the book" in risk.notices[0]


def test_ten_days_allow_for_a_market_that_hears_the_news_a_day_late():
    news = normal_returns(3001)["A"].to_numpy()
    run = run_of(prices_of({"A": news[1:], "B": news[:-1]}, market=None), 0.01, PLAIN)
    one, ten = (rcl.portfolio_risk(run, {"A": 0.5, "B": 0.5}, horizon=days) for days in (1, 10))
    assert ten.figures["vol"] / one.figures["vol"] == pytest.approx(np.sqrt(19), rel=0.06)


def test_assets_that_are_cut_short_get_about_their_real_2008():
    returns = np.log(closes(rcl.sample_prices()["asset"].unique(), "2007", "2022")).diff()[1:]
    late, crisis, ratios = returns["2018":], slice("2008-09", "2009-03"), {}
    for asset in returns.columns[1:]:
        proxy = Proxy.fit(late[asset].to_numpy(), late.drop(columns=asset).to_numpy().T)
        peers = returns.drop(columns=asset).to_numpy().T[proxy.peers]
        moves = pd.Series(proxy.moves(peers, np.random.default_rng(0).random(len(returns))), returns.index)
        ratios[asset] = moves[crisis].std() / returns[asset][crisis].std()
    assert 0.85 < np.median(list(ratios.values())) < 1.15
    assert min(ratios.values()) > 0.5 and max(ratios.values()) < 1.7


def test_a_young_holding_has_a_stress_that_is_marked_as_a_proxys():
    wide = closes(("SP500", "BAC", "JPM", "KO"), "2007", "2012")
    real = rcl.portfolio_risk(run_of(rcl.read_prices(wide), 0.02), {"JPM": 0.5, "KO": 0.5})
    wide.loc[:"2010", "JPM"] = np.nan
    run = run_of(rcl.read_prices(wide), 0.02)
    fitted, named = (
        rcl.portfolio_risk(run, rows({"asset": "JPM", "weight": 0.5, "proxy": proxy}, {"asset": "KO", "weight": 0.5}))
        for proxy in ("", "SP500")
    )
    assert "BAC" in fitted.to_dict()["proxies"]["JPM"] and named.to_dict()["proxies"] == {"JPM": "SP500"}
    assert fitted.stressed["es_975"].item() == pytest.approx(real.stressed["es_975"].item(), rel=0.3)
    assert (fitted.stressed["proxied"].item(), real.stressed["proxied"].item()) == (0.5, 0)
    assert any(notice.startswith("before 2011-01-03, JPM is a proxy on") for notice in fitted.notices)
    with pytest.raises(rcl.DataError, match=r"youngest is JPM.* an older asset"):
        rcl.portfolio_risk(run_of(rcl.read_prices(wide["JPM"]["2012-09":]), 0.02, {"base": "default"}), {"JPM": 1})


def test_a_proxy_sees_no_later_day_and_no_peer_that_only_trades_again_later():
    returns = normal_returns(400).assign(NEW=lambda both: both["B"] + 0.1 * both["A"])
    prices = prices_of(returns, market=None)
    row = prices.groupby("asset").cumcount()
    # NEW lists on day 150, so its proxy is last fitted on day 310, while B is suspended.
    prices = prices[~(prices["asset"].eq("B") & row.between(295, 340)) & ~(prices["asset"].eq("NEW") & row.lt(150))]
    run, day = run_of(prices.reset_index(drop=True), 0.01), prices["date"].unique()[310]
    then, later = (rcl.portfolio_risk(run, {"NEW": 1}, start=day, until=until) for until in (day, None))
    assert then.to_dict()["proxies"] == later.to_dict()["proxies"] == {"NEW": "A"}
    assert later.history.loc[0, list(then.figures)].to_dict() == pytest.approx(then.figures, rel=1e-5)
