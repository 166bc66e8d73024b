"""A store's first page, which must never give a false all-clear."""

import datetime as dt

import pandas as pd
import pytest
from markupsafe import escape

from regimecl.dashboard.readiness import catch_up
from regimecl.dashboard.results import Results, state_of
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import DataError, SettingsError
from regimecl.store import clock
from regimecl.store.disk.run_marks import UnendedRun, mark_running
from regimecl.store.store import Store
from regimecl.views.theme import RED
from regimecl.wording import day
from tests.dashboard.visits import answers, headlines, markup, table, text, visit

FIGURES = "si+agem+replay's figures"


def test_a_sundays_night_shows_fridays_breaches_of_a_price_a_level_and_the_book(desk_folder):
    app = visit(desk_folder, "Today")
    (breach,) = Store(desk_folder).book().record.query("breach and desk.isna()").itertuples()
    assert answers(app)[0].endswith(
        "RATE and SP500 breached their VaR since 6 Aug 2009. The book breached its VaR on 7 Aug 2009, losing "
        f"{-breach.pnl:,.0f} against {breach.var_99_amount:,.0f}."
    )
    for shown in (
        table(app, "The book's breaches since 6 Aug 2009"),
        table(visit(desk_folder, "Book"), "Breaches since the record began"),
    ):
        assert shown.loc["2009-08-07"].tolist() == [
            f"{breach.pnl:,.0f}",
            f"{breach.var_99_amount:,.0f}",
            "as published",
        ]
    assert headlines(app)["Assets in breach since 6 Aug 2009"] == ("2 of 4", "2 breaches: RATE and SP500", RED)
    assert table(app, FIGURES)["Breach"].to_dict() == {"SP500": "7 Aug 2009", "JPM": "none", "COIN": "none"}
    assert table(app, "Levels")["Breach"].to_dict() == {"RATE": "7 Aug 2009"}


def test_the_first_page_does_not_read_the_whole_ledger(desk_folder, monkeypatch):
    ledger = Store.ledger
    monkeypatch.setattr(Store, "ledger", lambda store, asset, **others: ledger(store, asset=asset, **others))
    monkeypatch.setattr(Store, "prices", None)
    assert "breached their VaR" in answers(visit(Workspace([desk_folder])))[0]


@pytest.mark.slow
def test_a_catch_up_shows_every_breach_that_the_ledger_has_and_a_suspect_move(desk):
    desk.retrain(until="2009-08-21")
    rows = desk.ledger(model="si+agem+replay", horizon=1).query("date >= '2009-08-07'")
    breached = rows[rows["breach"].fillna(False) | rows["breach_up"].fillna(False)]
    app = visit(desk.path, "Today")
    shown = table(app, "Breaches since 9 Aug 2009")
    assert sorted(shown["Asset"]) == sorted(breached["asset"]) and {"2009-08-12", "2009-08-18"} <= set(shown.index)
    assert table(app, FIGURES).loc["SP500", ["Breach", "Doubt"]].tolist() == ["2, the last on 18 Aug 2009", "suspect"]
    assert "(suspect)" in answers(app)[0]


@pytest.mark.slow
def test_an_asset_without_a_new_price_is_not_counted_as_clear(desk):
    desk.retrain(until="2009-08-10", set_aside=["SP500", "JPM"], config={"portfolio": {"weights": "absent.csv"}})
    app = visit(desk.path, "Today")
    assert answers(app)[0].endswith(
        "only 2 of 4 assets could be checked since 9 Aug 2009, with no breach; SP500 had breached on the last session "
        "before."
    )
    assert list(table(app, FIGURES)["Breach"]) == ["not checked; breached 7 Aug 2009", "not checked", "none"]
    assert "The book's figures are of 9 Aug 2009" in text(app)


@pytest.mark.slow
def test_a_night_that_was_refused_has_failed_even_after_a_rollback(desk):
    with pytest.raises(SettingsError):
        desk.retrain(seed=99)
    assert answers(visit(desk.path, "Today"))[0].startswith("The last night failed;")
    desk.rollback()
    app = visit(desk.path, "Today")
    assert answers(app)[0].startswith("The last night failed, and the store has been rolled back;")
    assert "last success" in headlines(app)["Last run of the job"][1]
    assert table(visit(desk.path, "Versions and nights"), "Nights")["Outcome"].iloc[0] == "rolled back"


def test_a_killed_night_has_failed_at_the_time_that_it_began(desk, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: dt.datetime(2031, 5, 6, 0, 30, tzinfo=dt.UTC))
    mark_running(desk.path, UnendedRun(clock.now().timestamp(), desk.status()["night"] + 1))
    value, detail, colour = headlines(visit(desk.path, "Today"))["Last run of the job"]
    assert (value, detail.splitlines()[0], colour) == ("Failed", "6 May 2031, 00:30 UTC", RED)
    assert answers(visit(desk.path, "Versions and nights"))[0].endswith("1 of 4 recorded nights failed.")
    desk.retrain(until="2009-08-10")
    assert answers(visit(desk.path, "Versions and nights"))[0].endswith("1 of 5 recorded nights failed.")


@pytest.mark.slow
def test_after_a_rollback_the_figures_are_marked_and_the_gate_is_that_of_the_version_that_serves(desk, monkeypatch):
    monkeypatch.setattr("regimecl.views.today.freshness._GRACE", 10**6)
    monkeypatch.setattr("regimecl.views.today.asset.is_old", lambda *_: False)
    undone = desk.status()["version"]
    assert "rcl-stale" not in markup(visit(desk.path, "Today"))
    serving = desk.rollback()["version"]
    app, trained = visit(desk.path, "Today"), desk.versions().set_index("version").loc[serving, "date"]
    assert f"these figures were made by version {undone}, which no longer serves" in text(app)
    assert "rcl-stale" in markup(app)
    assert headlines(app)["Crisis gate"][1].startswith(f"{day(trained)}, version {serving}")
    assert headlines(app)["Last run of the job"][0] == "Published"
    for title in ("Asset", "Book"):
        app = visit(desk.path, title)
        assert "no longer serves" in text(app) and "rcl-stale" in markup(app)


def test_a_night_with_nothing_new_changes_the_page_but_keeps_the_breaches_and_what_was_built(desk):
    workspace = Workspace([desk.path], desk.path.parent / "uploads")
    before, results = state_of(desk.path), workspace.open(str(desk.path))
    desk.retrain(until="2009-08-09")
    assert state_of(desk.path) != before and workspace.open(str(desk.path)) is results
    assert "breached their VaR since 6 Aug 2009." in answers(visit(workspace, "Today"))[0]


@pytest.mark.slow
def test_the_pages_of_a_store_that_was_shown_are_built_again_after_a_night(desk):
    workspace = Workspace([desk.path], desk.path.parent / "uploads")
    workspace.open(str(desk.path))
    desk.retrain(until="2009-08-10")
    catch_up(workspace)
    assert vars(workspace.open(str(desk.path)).run)["forecasts"]["date"].max() == pd.Timestamp("2009-08-10")


@pytest.mark.slow
def test_a_day_that_is_filled_in_later_brings_no_old_breach_back(desk_folder, desk, tmp_path):
    prices = pd.read_csv(desk_folder.parent / "prices.csv", index_col="date")
    prices.assign(SP500=prices["SP500"].drop("2009-08-12")).to_csv(tmp_path / "prices.csv")
    desk.retrain(tmp_path / "prices.csv", until="2009-08-14")
    assert "2009-08-13" in table(visit(desk.path, "Today"), "Breaches since 9 Aug 2009").index
    desk.retrain(desk_folder.parent / "prices.csv", until="2009-08-17", accept="SP500")
    assert table(visit(desk.path, "Today"), FIGURES).loc["SP500", "Breach"] == "none"


@pytest.mark.slow
def test_a_breach_on_a_night_that_left_the_book_out_is_shown_when_it_returns(desk):
    positions = desk.settings.portfolio.weights
    desk.retrain(until="2009-08-12", config={"portfolio": {"weights": "absent.csv"}})
    desk.retrain(until="2009-08-13", config={"portfolio": {"weights": positions}})
    app = visit(desk.path, "Today")
    assert "The book breached its VaR on 12 Aug 2009, losing" in answers(app)[0]
    assert table(app, "The book's breaches since 9 Aug 2009")["Basis"].to_dict() == {"2009-08-12": "backtest"}
    assert headlines(app)["The book's 1-day 99% VaR"][1].endswith(
        f"since {day(pd.Timestamp(desk.book().change['since']))}"
    )
    assert f"{desk.book().exceptions['missed']} of them for a missing VaR" in text(app)


@pytest.mark.slow
def test_a_rolled_back_forecast_stays_marked_while_only_another_market_goes_on(desk_folder, desk):
    prices = pd.read_csv(desk_folder.parent / "prices.csv", index_col="date", parse_dates=True)[:"2009-08-10"]
    prices.loc["2009-08-10", ["SP500", "JPM", "RATE"]] = None
    desk.rollback()
    desk.retrain(prices, until="2009-08-10")
    app = visit(desk.path, "Today")
    assert list(table(app, FIGURES)["Doubt"] == "rolled back") == [True, True, False]
    assert "The forecast of SP500 is by a version that has been rolled back." in text(visit(desk.path, "Asset"))


@pytest.mark.slow
def test_a_second_run_for_a_late_market_leaves_the_others_checked(desk_folder, desk):
    prices = pd.read_csv(desk_folder.parent / "prices.csv", index_col="date", parse_dates=True)[:"2009-08-10"]
    desk.retrain(prices.assign(COIN=prices["COIN"][:-1]), until="2009-08-10")
    desk.retrain(prices, until="2009-08-10")
    assert list(table(visit(desk.path, "Today"), FIGURES)["Breach"]) == ["none"] * 3


def test_only_trouble_stands_above_the_figures_in_the_jobs_own_words(desk, tmp_path):
    (tmp_path / "odd.csv").write_text("date,SP500\n01/02/2009,1\n03/04/2009,2\n")
    with pytest.raises(DataError, match="--"):
        desk.retrain(tmp_path / "odd.csv")
    for title in ("Today", "Book"):
        above = markup(visit(desk.path, title)).partition('<dl class="rcl-headlines')[0]
        assert escape(desk.status()["reason"]) in above and "Notice" not in above


def test_today_and_an_asset_show_coming_events_implied_volatility_and_both_tails(options_folder):
    store = Store(options_folder)
    rows, series = (
        store.forecast().query("model != 'gjr-fhs' and asset == 'A'").set_index("horizon"),
        store.covariates(),
    )
    implied = series.query("name == 'implied' and asset == 'A'")["value"].iloc[-1]
    coming = series[
        (series["name"] != "implied") & (series["asset"] == "A") & (series["date"] > store.status()["as_of"])
    ]
    for app in (visit(options_folder, title, {"asset": "A"}) for title in ("Today", "Asset")):
        value, detail, _ = headlines(app)["A, implied volatility"]
        assert (value, detail) == (f"{implied:.1%}", f"a year; forecast {rows['vol'][10] * (261 / 10) ** 0.5:.1%}")
        assert f"of a rise {rows['var_99_up'][1]:.2%}" in headlines(app)["A, 1-day 99% VaR"][1]
        assert table(app, "Coming events").index[0] == f"{coming['date'].iloc[0]:%F}"
    assert "Implied against forecast volatility" in text(app)


@pytest.mark.slow
def test_a_large_store_shows_one_asset_and_the_earlier_verdict_while_its_ledger_is_tested(desk, monkeypatch):
    workspace = Workspace([desk.path], desk.path.parent / "uploads")
    before = answers(visit(workspace, "Validation"))
    desk.retrain(until="2009-08-21")
    expected = answers(visit(desk.path, "Validation"))
    monkeypatch.setattr("regimecl.dashboard.results.FEW_ASSETS", 0)
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(Results, "is_tested", lambda _: False)
        verdict, of_asset = answers(visit(workspace, "Validation"))
    assert verdict.endswith(f"Before that night: {before[0]}") and of_asset == expected[1] != before[1]
    results = workspace.open(str(desk.path))
    assert results.is_tested(patience=None) and answers(visit(workspace, "Validation")) == expected
    assert "forecasts" not in vars(results.run)
