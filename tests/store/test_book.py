"""The book that the nightly job publishes."""

import json
import sys

import pandas as pd
import pytest

import regimecl as rcl
from tests.markets import closes


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Three nights over a fall of 9% and a month's first session, with the position doubled before the second."""
    folder = tmp_path_factory.mktemp("book")
    closes(start="2007", until="2008-10").to_csv(folder / "prices.csv")
    alerts, store = folder / "alerts", rcl.Store(folder / "store")
    note = [sys.executable, "-c", f"import sys; open({str(alerts)!r}, 'a').write(sys.stdin.read())"]
    config = {"portfolio": {"weights": str(folder / "book.csv"), "capital": 1e6}, "store": {"alert_command": note}}
    for until, money in (("2008-09-26", 5e5), ("2008-09-30", 1e6), ("2008-10-01", 1e6)):
        (folder / "book.csv").write_text(f"asset,position,desk\nSP500,{money},Index\nKO,1000,Stocks\n")
        store.retrain(folder / "prices.csv", until=until, config=config)
    return store, [json.loads(line) for line in alerts.read_text().splitlines()]


def test_a_breach_of_the_published_var_alerts_on_the_positions_that_were_held(nights):
    store, alerts = nights
    (breach,) = next(alert for alert in alerts if alert["as_of"] == "2008-09-30")["book_breaches"]
    fall = closes(start="2008-09-26", until="2008-09-29").pct_change().iloc[-1]
    assert (breach["date"], breach["realised_on"]) == ("2008-09-26", "2008-09-29")
    assert breach["simple_return"] == pytest.approx(0.5 * fall["SP500"] + 0.001 * fall["KO"])
    assert breach["var_99"] == store.extras(history=True)["portfolio_risk"]["var_99"].iloc[0]


def test_a_change_starts_from_what_was_published_and_has_the_retraining(nights):
    tables = nights[0].extras(history=True)
    risk, parts = tables["portfolio_risk"], tables["portfolio_change"].pivot(index="as_of", columns="cause")["var_99"]
    assert risk["previous_var_99"].iloc[2] == risk["var_99"].iloc[1]
    assert parts.sum(axis=1).to_numpy() == pytest.approx((risk["var_99"] - risk["previous_var_99"]).to_numpy())
    assert parts["positions"].iloc[1] == pytest.approx(risk["previous_var_99"].iloc[1], rel=0.01)
    assert parts["retraining"].ne(0).tolist() == [False, False, True] and abs(parts["revisions"].iloc[2]) < 1e-8


def test_exceptions_count_what_was_published_whatever_is_held_now(tmp_path):
    prices, book, store = closes(start="2007", until="2008-10"), tmp_path / "book.csv", rcl.Store(tmp_path / "store")
    config, published = {"portfolio": {"weights": str(book)}}, []
    for until, weight in (("2008-09-26", 1), ("2008-09-29", -1), ("2008-09-30", 1), ("2008-10-01", -1)):
        book.write_text(f"asset,weight,desk\nSP500,{weight},Index\n")
        store.retrain(prices, until=until, config=config)
        published.append(store.extras()["portfolio_risk"]["var_99"].item())
    risk, copied = rcl.portfolio_risk(store, book), rcl.portfolio_risk(store, pd.read_csv(book))
    moves = prices["SP500"].pct_change()["2008-09-29":"2008-10-01"].to_numpy()
    assert (risk.exceptions["published"], copied.exceptions["published"]) == (3, 0)
    assert ["not the book that the store publishes" in " ".join(each.notices) for each in (risk, copied)] == [
        False,
        True,
    ]
    backtest = copied.history.query("model == @copied.model").dropna()[-250:-3]
    breaches = (-moves * [1, -1, 1] > published[:3]).sum() + (-backtest["simple_return"] > backtest["var_99"]).sum()
    assert risk.exceptions["exceptions_99"] == risk.desks["exceptions_99"].item() == breaches
    assert breaches > copied.exceptions["exceptions_99"] and risk.change["previous_var_99"] == published[2]


def test_forecast_shows_the_book_at_each_horizon_and_why_each_asset_moved(nights, cli):
    store = nights[0]
    shown = cli("forecast", "--store", store.path).out.partition("The portfolio as of 2008-10-01")[2]
    assert f"{rcl.portfolio_risk(store, horizon=10).figures['var_99']:.2%}" in shown and "Stocks" in shown
    why = pd.DataFrame(json.loads(cli("forecast", "--store", store.path, "--why", "--json").out))
    wanted = rcl.backtest(store.prices(), challengers=[]).changes()
    pd.testing.assert_frame_equal(why.iloc[:, 5:], wanted.iloc[:, 5:], atol=1e-6)


def test_a_nights_advice_names_the_books_setting_and_following_it_works(desk, tmp_path):
    (book := tmp_path / "book.csv").write_text("asset,weight,position\nJPM,0.5,\nKO,,100\n")
    notices = desk.night("2009-06-11", config={"portfolio": {"weights": str(book)}})["notices"]
    assert "give portfolio.capital to" in " ".join(notices) and not desk.store.extras()
    desk.night("2009-06-11", config={"portfolio": {"capital": 1000}})
    assert desk.store.extras()["portfolio_risk"]["capital"].item() == 1000
