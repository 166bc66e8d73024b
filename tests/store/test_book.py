"""The book that the nightly job publishes."""

import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from regimecl.store.database.connection import Database
from regimecl.store.migrations import from_format_2
from regimecl.store.tables import extras
from tests.markets import closes

FIXTURES = Path(__file__).parents[1] / "fixtures"


def query(store, sql):
    with closing(sqlite3.connect(store.path / "store.sqlite")) as db:
        return db.execute(sql).fetchall()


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
    prices, book, store = closes(start="2008", until="2008-10"), tmp_path / "book.csv", rcl.Store(tmp_path / "store")
    config, published, counts = {"portfolio": {"weights": str(book)}}, [], []
    for until, money in (("2008-09-26", 1e6), ("2008-09-29", -2e6), ("2008-09-30", 1e6), ("2008-10-01", -1e6)):
        book.write_text(f"asset,position,desk\nSP500,{money},Index\n")
        store.retrain(prices, until=until, config=config)
        published.append(store.book().to_dict()["currency"]["var_99"])
        counts.append([store.book().exceptions[key] for key in ("days", "exceptions_99")])
    pnl = prices["SP500"].pct_change()["2008-09-29":"2008-10-01"].to_numpy() * [1e6, -2e6, 1e6]
    breaches = (-pnl > published[:3]).cumsum()
    assert counts == [[0, 0], [1, 1], [2, breaches[1]], [3, breaches[2]]]
    rows = query(store, "SELECT var_99_amount, pnl FROM portfolio_record WHERE desk ISNULL ORDER BY date")
    assert rows == [pytest.approx(each) for each in zip(published, pnl, strict=False)]

    risk, copied = rcl.portfolio_risk(store, book), rcl.portfolio_risk(store, pd.read_csv(book))
    assert risk.exceptions == store.book().exceptions and risk.desks["exceptions_99"].item() == breaches[2]
    assert risk.backtest_exceptions == copied.exceptions and copied.exceptions["published"] == 0
    assert copied.exceptions["days"] > 50 and "not the book that the store publishes" in " ".join(copied.notices)
    assert rcl.portfolio_risk(store, until="2008-09-29").exceptions["days"] == 1


def test_a_book_that_is_first_published_on_sunday_has_not_missed_friday(tmp_path):
    prices, store = closes(("SP500", "KO"), "2008", "2008-10-07"), rcl.Store(tmp_path / "store")
    prices = prices.asfreq("D").assign(KO=lambda daily: daily["KO"].interpolate())
    config = {"portfolio": {"weights": {"SP500": 1}}}
    for until in ("2008-10-02", "2008-10-05", "2008-10-06"):
        store.retrain(prices, until=until, config=config)
    assert store.book().exceptions["missed"] == 0 and store.book().exceptions["published"] == 1


def test_a_session_without_a_published_var_is_an_exception(nights):
    book, counts = nights[0].book(), {"days": 3, "published": 2, "missed": 1, "exceptions_99": 2}
    assert book.exceptions.items() >= counts.items() and book.record.query("desk.isna()")["breach"].sum() == 1
    assert book.desks["days"].tolist() == [3, 3] and book.backtest_exceptions["missed"] == 0
    assert "no book was published on 1 session, which Basel counts" in " ".join(book.notices)


@pytest.mark.parametrize("rerun", [True, False])
def test_a_late_price_revises_the_book_and_brings_its_breach(tmp_path, rerun):
    prices, store = closes(start="2008", until="2008-09-30"), rcl.Store(tmp_path / "store")
    config = {"portfolio": {"weights": {"JPM": 0.9, "KO": 0.1}}, "data": {"market": "us"}}
    store.retrain(prices, until="2008-09-26", config=config)
    store.retrain(prices.assign(JPM=prices["JPM"][:"2008-09-26"]), until="2008-09-29")
    first = store.book()
    assert first.to_dict()["stale"] and first.doubts()["stale"]["exposure"].to_dict() == {"JPM": 0.9}
    assert not first.record["breach"].item()

    store.retrain(prices, until="2008-09-29" if rerun else "2008-09-30")
    book, events = store.book(), store.events().query("kind == 'book-revision'")["message"]
    fall = prices.pct_change().loc["2008-09-29", ["JPM", "KO"]] @ [0.9, 0.1]
    assert book.record.loc[0, ["gain", "breach"]].tolist() == [pytest.approx(fall), True]
    assert not book.doubts() and len(events) == 1 + rerun and f"is {fall:+.2%} of capital" in events.iloc[-1]
    assert book.figures == rcl.portfolio_risk(store).figures and store.verify() == []
    assert query(store, "SELECT count(*) FROM portfolio_risk WHERE as_of = '2008-09-29'") == [(1,)]
    assert (f"it had a 99% VaR of {first.figures['var_99']:.2%}" in events.iloc[0]) == rerun


def test_a_second_markets_close_revises_the_book_and_its_pnl(tmp_path):
    prices, store = closes(start="2008", until="2008-09-29"), rcl.Store(tmp_path / "store")
    config = {"portfolio": {"weights": {"JPM": 0.5, "KO": 0.5}}, "data": {"market": "us", "markets": {"KO": "tokyo"}}}
    store.retrain(prices, until="2008-09-26", config=config)
    store.retrain(prices[:"2008-09-26"].drop(columns="KO").join(prices["KO"], how="right"), until="2008-09-29")
    early = store.book()
    store.retrain(prices, until="2008-09-29")
    book, falls = store.book(), prices.pct_change().iloc[-1]
    assert early.as_of == book.as_of and book.figures["var_99"] > early.figures["var_99"]
    assert early.record["gain"].item() == pytest.approx(falls["KO"] / 2)
    assert book.record["gain"].item() == pytest.approx(falls[["JPM", "KO"]].mean())
    assert store.events()["kind"].eq("book-revision").sum() == 2


def test_corrected_positions_are_a_revision_and_the_same_ones_change_nothing(nights, tmp_path):
    nights[0].backup(tmp_path / "store")
    store, book = rcl.Store(tmp_path / "store"), tmp_path / "book.csv"
    book.write_text("asset,position\nSP500,100\n")
    store.retrain(until="2008-10-01", config={"portfolio": {"weights": str(book)}, "store": {"alert_command": []}})
    book.write_text("asset,position\nSP500,200\n")
    revised, again = (store.retrain(until="2008-10-01")["night"] for _ in range(2))
    assert revised == again and store.book().positions["weight"].item() == pytest.approx(200 / 1e6)
    assert store.events()["kind"].eq("book-revision").sum() == 2


def test_forecast_gives_the_book_as_json_only_when_asked(nights, cli):
    store = nights[0]
    book, assets = (
        json.loads(cli("forecast", "--store", store.path, *flag, "--json").out) for flag in (["--book"], [])
    )
    assert book.pop("horizons")["10"] == pytest.approx(rcl.portfolio_risk(store, horizon=10).figures)
    fresh = rcl.portfolio_risk(store).to_dict()
    for key in ("var_99", "components", "change", "desks", "exceptions", "stressed", "weights", "stale", "suspect"):
        assert book[key] == fresh[key]
    assert {row["asset"] for row in assets} == {"SP500", "JPM", "KO"}
    shown = " ".join(cli("forecast", "--store", store.path, "--book").out.split())
    assert "As published, the one-day VaR had" in shown and "In a backtest of today's positions" in shown


def test_forecast_shows_the_book_at_each_horizon_and_why_each_asset_moved(nights, cli):
    store = nights[0]
    shown = cli("forecast", "--store", store.path).out.partition("The portfolio as of 2008-10-01")[2]
    assert f"{1e6 * rcl.portfolio_risk(store, horizon=10).figures['var_99']:,.0f}" in shown and "Stocks" in shown
    why = pd.DataFrame(json.loads(cli("forecast", "--store", store.path, "--why", "--json").out))
    wanted = rcl.backtest(store.prices(), challengers=[]).changes()
    pd.testing.assert_frame_equal(why.iloc[:, 5:], wanted.iloc[:, 5:], atol=1e-6)


def test_a_nights_advice_names_the_books_setting_and_following_it_works(desk, tmp_path):
    (book := tmp_path / "book.csv").write_text("asset,weight,position\nJPM,0.5,\nKO,,100\n")
    notices = desk.night("2009-06-11", config={"portfolio": {"weights": str(book)}})["notices"]
    assert "give portfolio.capital to" in " ".join(notices) and not desk.store.extras()
    desk.night("2009-06-11", config={"portfolio": {"capital": 1000}})
    assert desk.store.extras()["portfolio_risk"]["capital"].item() == 1000


def test_a_book_of_release_1_opens_whole(tmp_path, cli):
    store = rcl.Store(shutil.copytree(FIXTURES / "1.0.0" / "wider" / "store", tmp_path / "store"))
    stored, book = store.extras(), json.loads(cli("forecast", "--store", store.path, "--book", "--json").out)
    assert book["var_99"] == stored["portfolio_risk"]["var_99"].item()
    assert book["components"] == stored["portfolio_components"].set_index("asset")["es_975"].to_dict()
    assert f"{book['es_975']:.2%}" in cli("forecast", "--store", store.path, "--book").out


def test_the_outcomes_that_release_2_kept_become_the_record(tmp_path):
    """The fixture is the database of four nights, with weights of 1.2 in SP500 and -0.2 in KO."""
    (file := tmp_path / "store.sqlite").write_bytes(
        gzip.decompress((FIXTURES / "book_of_format_2.sqlite.gz").read_bytes())
    )
    with closing(Database.for_writing(file)) as db:
        from_format_2._complete_schema(db)
        from_format_2._add_book_record(db)
        stored, record, book = extras.read(db, history=True), extras.record(db), extras.book_on(db, "2008-09-30")
    gains = closes(start="2008-09-25", until="2008-09-30").pct_change()[1:][["SP500", "KO"]] @ [1.2, -0.2]
    assert record.set_index("realised_on")["pnl"].to_dict() == pytest.approx((1e6 * gains).to_dict())
    assert [*record["var_99"], book.figures["var_99"]] == stored["portfolio_risk"]["var_99"].tolist()
    assert record["breach"].tolist() == [False, True, False] and book.to_dict()["currency"]["change"]["parts"]
