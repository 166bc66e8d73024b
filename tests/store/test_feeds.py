import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.checks.findings import Extract, Finding
from regimecl.data.series import PriceSeries
from regimecl.store import clock
from regimecl.store.tables.reconcile import compare
from tests.markets import closes
from tests.store.desk import FIGURES, FIRST_NIGHT, KEYS, PRICES, REPLAY, SETTINGS, Desk, assert_same_forecasts


def changed(asset, days, value):
    prices = PRICES.copy()
    prices.loc[days, asset] = value
    return prices


def forecast_days(desk, asset):
    rows = desk.store.ledger(model="gjr-fhs", asset=asset, horizon=1)
    return rows.loc[rows["date"] > FIRST_NIGHT, "date"].dt.strftime("%m-%d").tolist()


def states(desk):
    return {row["asset"]: row["state"] for row in desk.store.status()["assets"]}


FROZEN = changed("KO", slice("2009-06-11", None), PRICES["KO"][FIRST_NIGHT])
ALL_FROZEN = PRICES.copy()
ALL_FROZEN.loc["2009-06-19"] = PRICES.loc["2009-06-18"]
BAD_FEEDS = {
    "at or under zero": changed("KO", "2009-06-12", -1),
    "may be frozen": FROZEN,
    "feed is frozen": ALL_FROZEN,
    "switch of units": changed("KO", "2009-06-19", 1700),
    "share no day": PRICES["2009-06-15":],
    "another series": PRICES.rename(columns={"JPM": "KO", "KO": "JPM"}),
    "lack SP500": PRICES[["JPM", "KO"]],
}


@pytest.mark.parametrize("reason", BAD_FEEDS)
def test_bad_data_exit_3_and_the_old_forecast_shows_as_stale(desk, first_ledger, cli, reason):
    result = cli("retrain", desk.feed("2009-06-19", BAD_FEEDS[reason]), "--store", desk.path)
    status = desk.store.status()
    assert (result.code, status["outcome"], status["as_of"], status["stale"]) == (3, "failed", FIRST_NIGHT, True)
    assert reason in result.err and reason in status["reason"]
    assert f"stale: it was made on {FIRST_NIGHT}" in cli("forecast", "--store", desk.path).err
    pd.testing.assert_frame_equal(desk.published(), first_ledger)


def test_a_mended_feed_ends_the_failure(desk, july):
    with pytest.raises(rcl.DataError, match=r"missing\.csv"):
        desk.store.retrain(desk.path.parent / "missing.csv")
    status = desk.night(FIRST_NIGHT)
    assert (status["outcome"], status["stale"]) == ("unchanged", False)
    desk.night("2009-07-02")
    assert_same_forecasts(desk.store.ledger(), july.store.ledger())


def test_a_source_that_lost_its_last_days_takes_none_from_the_store(desk, caplog):
    assert desk.night("2009-05-01")["as_of"] == FIRST_NIGHT
    assert "KO: its source now ends on 2009-05-01" in caplog.text
    assert desk.store.prices()["date"].max() == pd.Timestamp(FIRST_NIGHT)


def test_a_day_that_is_yet_to_come_is_refused(desk, monkeypatch):
    with pytest.raises(rcl.DataError, match="2209-06-11: that day is yet to come"):
        desk.store.retrain(PRICES[:"2009-06-11"].rename(index={pd.Timestamp("2009-06-11"): pd.Timestamp("2209-06-11")}))
    monkeypatch.setattr(clock, "now", lambda: pd.Timestamp("2009-06-11 22:00", tz="UTC"))
    with pytest.raises(rcl.DataError, match="2009-06-17: that day is yet to come"):
        desk.store.retrain(PRICES[:"2009-06-11"].rename(index={pd.Timestamp("2009-06-11"): pd.Timestamp("2009-06-17")}))


def test_a_store_keeps_currencies_and_values_a_book_in_the_sources_unit_after_a_split(desk):
    def feed(prices, **currency):
        return prices.stack().rename("close").rename_axis(["date", "asset"]).reset_index().assign(**currency)

    desk.store.retrain(feed(PRICES[:"2009-06-11"], currency="USD"), until="2019")
    split = PRICES["2009-06":"2009-06-12"] * [1, 1, 0.25]
    (book := desk.path.parent / "book.csv").write_text("asset,quantity\nKO,400\n")
    desk.store.retrain(feed(split), until="2019", config={"portfolio": {"weights": str(book)}})
    assert set(desk.store.prices()["currency"]) == {"USD"}
    assert desk.store.prices()["close"].iloc[-1] == pytest.approx(PRICES["KO"]["2009-06-12"])
    assert desk.store.quotes()["close"].iloc[-1] == pytest.approx(split["KO"].iloc[-1])
    assert desk.store.extras()["portfolio_risk"]["capital"].item() == pytest.approx(400 * split["KO"].iloc[-1])


def test_a_failed_first_night_is_in_status_and_binds_no_setting(tmp_path):
    desk = Desk(tmp_path)
    with pytest.raises(rcl.DataError, match="too little history"):
        desk.night(FIRST_NIGHT, config={"warmup_years": 4})
    status = desk.store.status()
    assert (status["outcome"], status["as_of"], status["version"]) == ("failed", None, None)
    with pytest.raises(rcl.DataError, match=r"published nothing yet.*too little history"):
        desk.store.forecast()
    status = desk.store.retrain(config=SETTINGS | {"warmup_years": 2.4})
    assert (status["as_of"], status["sources"]) == (FIRST_NIGHT, [str(desk.file)])


@pytest.mark.parametrize("cached", [False, True])
def test_an_unreachable_source_exits_5(desk, cli, monkeypatch, cached):
    def download(ticker, window, settings, service):
        if not cached:
            raise rcl.SourceError("Yahoo cannot be reached")
        stale = Finding(ticker, None, "warning", "stale", "stale, as Yahoo cannot be reached")
        return Extract([history(PRICES["KO"][:FIRST_NIGHT])], "cache", findings=[stale])

    monkeypatch.setattr("regimecl.data.readers.loading.download", download)
    call = "retrain", desk.feed("2009-06-11", PRICES[["SP500", "JPM"]]), "yahoo:KO", "--store", desk.path, *REPLAY
    assert cli(*call).code == 5
    status = desk.store.status()
    assert "cannot be reached" in status["reason"] and status["stale"] and status["as_of"] == FIRST_NIGHT
    assert cli(*call, "--set-aside", "KO").code == 0
    assert (forecast_days(desk, "JPM"), forecast_days(desk, "KO")) == (["06-11"], [])


@pytest.mark.parametrize("edition", [PRICES * [1, 0.9871, 0.5], PRICES["2009":] * 3], ids=["whole", "recent"])
def test_rescaled_history_is_no_change(desk, july, edition):
    desk.night(FIRST_NIGHT)  # which names this copy's own file
    before = desk.files()
    assert desk.night(FIRST_NIGHT, edition)["outcome"] == "unchanged"
    assert desk.files() == before
    desk.night("2009-07-02", edition)
    assert desk.store.events().empty
    assert_same_forecasts(desk.store.ledger(), july.store.ledger(), rtol=1e-5)


def history(close, spread=np.nan):
    bars = np.array([close * np.nan, close * (1 + spread), close * (1 - spread), close])
    return PriceSeries(close.name, close.index.to_numpy("datetime64[us]"), bars)


@pytest.mark.parametrize("decimals", [2, 3, 4, 6, 15])
@pytest.mark.parametrize("factor", [0.993, 0.25, 10])
def test_rounding_and_noise_of_a_new_edition_are_no_revision(decimals, factor):
    true = closes(["AAPL"], "1990", "2022")["AAPL"] * np.pi
    noise = 1 + 1e-5 * np.random.default_rng(0).uniform(-1, 1, len(true))
    held, fresh = true.round(decimals), (true * noise * factor).round(decimals)
    assert not len(compare(history(held), history(fresh)).patch.stamps)
    fresh["2020-03-16"] *= 1.01
    assert compare(history(held), history(fresh)).revised.astype(str).tolist() == ["2020-03-16", "2020-03-17"]


def test_a_changed_range_or_a_withdrawn_day_is_a_revision():
    close = PRICES["SP500"]
    spread = pd.Series(0.01, close.index).mask(close.index == "2008-10-10", 0.05)
    assert compare(history(close, 0.01), history(close, spread)).revised.astype(str).tolist() == ["2008-10-10"]
    found = compare(history(close), history(close.drop("2008-10-10")))
    assert found.revised.astype(str).tolist() == found.withdrawn.astype(str).tolist() == ["2008-10-10"]


def test_a_revision_is_reported_once_and_rewrites_nothing(desk, july):
    before = desk.store.ledger().set_index(KEYS)
    revised = changed("JPM", "2009-06-03", PRICES["JPM"]["2009-06-03"] * 1.1) * 0.5
    status = desk.night(FIRST_NIGHT, revised)
    assert status["outcome"] == "unchanged"
    assert "JPM: the source revised 2009-06-03 and 2009-06-04;" in status["notices"][0]
    pd.testing.assert_frame_equal(desk.store.ledger().set_index(KEYS), before, check_exact=True)

    assert desk.night("2009-07-02", revised)["notices"] == []
    after, undisturbed = (each.store.ledger().set_index(KEYS) for each in (desk, july))
    pd.testing.assert_frame_equal(after.loc[before.index, FIGURES], before[FIGURES], check_exact=True)
    next_day = ("gjr-fhs", "JPM", "2009-06-11", 1)
    assert after.loc[next_day, "vol"] > 1.05 * undisturbed.loc[next_day, "vol"]
    for night, expected in ((1, PRICES[:FIRST_NIGHT]), (None, revised[:"2009-07-02"] * 2)):
        np.testing.assert_allclose(desk.store.prices(night).query("asset == 'JPM'")["close"], expected["JPM"])


def test_a_bar_that_comes_a_night_late_is_no_revision(desk):
    desk.night("2009-06-11", changed("KO", "2009-06-11", np.nan))
    assert states(desk)["KO"] == "behind"
    assert set(desk.store.forecast().query("stale")["asset"]) == {"KO"}
    desk.night("2009-06-12")
    assert desk.store.events().empty and set(states(desk).values()) == {"active"}
    assert desk.store.ledger(asset="KO", horizon=1).query("date > @FIRST_NIGHT")["late"].tolist() == [True, False] * 2


def test_a_hole_that_is_filled_later_is_no_revision(desk):
    desk.night("2009-06-12", changed("KO", "2009-06-11", np.nan))
    desk.night("2009-06-15")
    assert desk.store.events()["kind"].tolist() == ["filled"]
    assert desk.store.prices().query("asset == 'KO'")["close"].tolist() == PRICES["KO"][:"2009-06-15"].tolist()


def test_assets_join_and_stop_and_all_of_it_can_be_reproduced(desk):
    before = desk.published()
    prices = closes(["SP500", "XOM", "JPM", "KO", "PG"], "2007", "2009")
    prices.loc["2009-06-13":, "KO"] = np.nan
    prices.loc[:"2009-06-09", "PG"] = np.nan
    assert desk.night(FIRST_NIGHT, prices)["outcome"] == "unchanged"
    pd.testing.assert_frame_equal(desk.published(), before)
    desk.night("2009-07-02", prices)
    desk.night("2009-09-10", prices.drop(columns="JPM"))

    assert states(desk) == {"SP500": "active", "XOM": "active", "JPM": "stopped", "KO": "stopped", "PG": "active"}
    assert desk.store.ledger(asset="XOM")["date"].min() == pd.Timestamp("2009-06-11")
    assert desk.store.ledger(asset="PG")["date"].min() == prices["PG"].dropna().index[60]
    assert forecast_days(desk, "KO") == ["06-11", "06-12"]
    assert desk.store.forecast()["asset"].unique().tolist() == ["SP500", "XOM", "PG"]
    assert desk.store.events()["kind"].tolist() == ["joined", "joined", "stopped", "stopped"]
    assert_same_forecasts(desk.store.reproduce(), desk.store.ledger(), rtol=0)


def test_an_asset_that_lists_after_the_last_day_is_not_set_aside(desk):
    desk.night("2009-07", PRICES.join(closes(["PG"], "2009-07", "2009")), until=FIRST_NIGHT)
    assert set(states(desk).values()) == {"active"} and desk.store.events().empty


def test_a_bad_feed_is_set_aside_visibly_until_it_is_taken_back(desk, cli):
    call = "retrain", desk.feed("2009-06-19", FROZEN), "--store", desk.path, *REPLAY
    assert "--set-aside KO" in cli(*call).err
    assert "did you mean 'KO'" in cli(*call, "--set-aside", "KO", "--set-aside", "KOO").err
    assert cli(*call, "--set-aside", "KO").code == 0
    desk.feed("2009-06-22", FROZEN)
    for command in (["retrain", *REPLAY], ["status"]):
        result = cli(*command, "--store", desk.path)
        assert result.code == 0 and "KO is set aside" in result.out + result.err
    latest = desk.store.forecast().groupby("asset")[["date", "stale"]].max().astype(str)
    assert latest.to_numpy().tolist() == [["2009-06-22", "False"], [FIRST_NIGHT, "True"], ["2009-06-22", "False"]]

    desk.night("2009-06-23", set_aside="none")
    assert forecast_days(desk, "KO") == forecast_days(desk, "JPM")


@pytest.mark.parametrize("prices", [FROZEN, BAD_FEEDS["at or under zero"]], ids=["frozen", "negative"])
def test_the_repair_skip_sets_aside_for_as_long_as_the_fault_lasts(desk, prices):
    assert desk.night("2009-06-19", prices, config={"data": {"repair": "skip"}})["outcome"] == "published"
    assert states(desk)["KO"] == "set-aside"
    before = desk.files()
    desk.store.retrain(until="2019")
    assert desk.files() == before
    desk.night("2009-06-22")
    assert states(desk)["KO"] == "active"


def test_the_lead_can_be_set_aside(desk):
    status = desk.night("2009-07-02", PRICES[["JPM", "KO"]], set_aside="SP500, KO")
    assert states(desk) == {"SP500": "set-aside", "JPM": "active", "KO": "set-aside"}
    assert status["as_of"] == "2009-07-02" and "the regime cannot change" in status["notices"][-2]


def test_a_suspect_new_bar_is_published_and_marked_until_it_is_mended(desk):
    split = changed("KO", slice("2009-06-11", None), PRICES["KO"]["2009-06-11":] / 2)
    assert "KO: 2009-06-11: the close moves by" in desk.night("2009-06-11", split)["notices"][0]
    status = desk.night("2009-06-12", split)
    assert status["suspect"] == {"KO": "2009-06-11"} and len(status["notices"]) == 1
    split.loc["2009-06-11":, "KO"] *= 1.002
    assert desk.night("2009-06-12", split)["suspect"] == status["suspect"]
    assert desk.store.forecast().groupby("asset")["suspect"].all().to_dict() == {
        "JPM": False,
        "KO": True,
        "SP500": False,
    }
    assert desk.night("2009-06-15")["suspect"] == {} and not desk.store.forecast()["suspect"].any()
    assert desk.store.ledger().query("suspect")["date"].dt.day.unique().tolist() == [11, 12]


def test_a_split_that_the_source_lists_is_no_suspect(desk):
    rows = PRICES[:"2009-06-11"].stack().rename("close").rename_axis(["date", "asset"]).reset_index().assign(splits=0)
    rows.loc[rows.index[-1], ["close", "splits"]] = rows["close"].iloc[-1] / 4, 4
    status = desk.store.retrain(rows)
    assert status["suspect"] == {} and desk.store.prices()["close"].iloc[-1] == pytest.approx(
        PRICES["KO"]["2009-06-11"]
    )


@pytest.mark.parametrize("split", [4, 1.25, 0.1])
def test_a_revision_that_loses_a_split_plants_a_jump(split):
    unadjusted = PRICES["KO"] * np.where(PRICES.index < "2009-06-05", split, 1)
    assert compare(history(PRICES["KO"]), history(unadjusted)).planted[0] == np.datetime64("2009-06-05")
    assert not compare(history(unadjusted), history(PRICES["KO"])).planted


def test_a_revision_that_plants_a_split_is_refused_until_it_is_accepted(desk, cli):
    unadjusted = changed("KO", slice(None, "2009-06-04"), PRICES["KO"][:"2009-06-04"] * 1.25)
    call, before = ("retrain", desk.feed("2009-06-11", unadjusted), "--store", desk.path, *REPLAY), desk.published()
    refused = cli(*call)
    assert refused.code == 3 and "KO, 2009-06-05" in refused.err and "--accept KO" in refused.err
    pd.testing.assert_frame_equal(desk.published(), before)
    assert cli(*call, "--accept", "KO").code == 0 and desk.store.settings.store.accept == ()
    assert desk.night("2009-06-12")["outcome"] == "published"  # taking the jump out again needs no leave


def test_a_jump_that_is_turned_round_is_planted():
    held, fresh = (PRICES["KO"] * np.where(PRICES.index < "2009-06-11", 1, factor) for factor in (0.5, 2))
    assert compare(history(held), history(fresh)).planted[0] == np.datetime64("2009-06-11")


@pytest.mark.parametrize("days", [3, 30, 500])
def test_a_correction_of_two_cents_is_no_rounding(days):
    held = (PRICES["KO"] / 55).round(2)[-days:]
    held.iloc[-2] = 0.28
    corrected = held.mask(held.index == held.index[-2], 0.30)
    assert compare(history(held), history(corrected)).revised.tolist() == list(held.index[-2:].date)


@pytest.mark.parametrize("days", [slice(-20, -12), slice(-8, None)])
@pytest.mark.parametrize("cents", [[2] * 8, [1, 1, -1, 2, 1, 1, -1, 1]])
def test_nor_is_it_among_other_corrections(cents, days):
    held = (PRICES["KO"] / 55).round(2)[-60:]
    corrected = held.copy()
    corrected.iloc[days] = (held.iloc[days] + np.array(cents) / 100).round(2)
    differing = held.index[np.log(corrected / held).diff().abs() > 1e-4]
    assert compare(history(held), history(corrected)).revised.tolist() == list(differing.date) != []


@pytest.mark.parametrize(("shared", "unit"), [(1, 1), (1, 0.25), (2, 1), (5, 1), (5, 0.25)])
def test_a_bad_print_is_mended_on_the_first_day_of_a_feed_too(shared, unit):
    true = PRICES["KO"][-40:]
    held, day = true[:-1].copy(), true.index[-1 - shared]
    held[day] *= 1.5
    found = compare(history(held), history(true[day:] * unit), unit)
    assert day.date() in found.revised.tolist() and not found.planted
    np.testing.assert_allclose(found.patch.close, true[found.patch.days], rtol=1e-12)


def test_a_real_jump_stays_in_a_feed_of_two_days_that_was_once_rescaled(desk):
    true = changed("JPM", slice("2009-06-12", None), PRICES["JPM"]["2009-06-12":] * 1.2)
    for before, day in ((FIRST_NIGHT, "2009-06-11"), ("2009-06-11", "2009-06-12"), ("2009-06-12", "2009-06-15")):
        desk.night(day, true[before:] / 1.15)
    stored = desk.store.prices().query("asset == 'JPM'")["close"]
    np.testing.assert_allclose(stored, true["JPM"][:"2009-06-15"], rtol=1e-9)


def test_a_real_jump_on_the_first_day_of_a_feed_stays_when_the_next_day_is_mended():
    true = PRICES["KO"][-40:] * np.where(np.arange(40) < 37, 1, 1.2)
    held = true[:-1].copy()
    held.iloc[-1] /= 1.2
    patch = compare(history(held), history(true[-3:])).patch
    np.testing.assert_allclose(patch.close, true[-2:], rtol=1e-12)


def test_a_revision_stores_what_changed_and_every_night_reads_back(desk):
    editions = [PRICES, changed("JPM", slice(None, "2007-03-01"), PRICES["JPM"][:"2007-03-01"] * 0.98)]
    editions.append(editions[1].mask(editions[1] == editions[1].loc["2008-01-15"], np.nan) * 3)
    editions.append(editions[1].mask(editions[1] == editions[1].loc["2008-05-15"], editions[1] * 1.03))
    for edition in editions[1:]:
        desk.night(FIRST_NIGHT, edition)
    for night, edition in enumerate(editions, start=1):
        stored = desk.store.prices(night).pivot(index="date", columns="asset", values="close")[list(PRICES)]
        wanted = (edition / edition.iloc[0] * PRICES.iloc[0])[:FIRST_NIGHT].dropna(how="all")
        np.testing.assert_allclose(stored, wanted, rtol=1e-12)
    standing = desk.store.prices().sort_values(["asset", "date"])["close"]
    np.testing.assert_allclose(np.ravel(desk.query("SELECT close FROM prices ORDER BY asset, date")), standing, 1e-14)
    assert desk.query("SELECT count(*) FROM bars WHERE night = 2") == [(1,)]
    assert desk.query("SELECT count(*) < 60 FROM bars WHERE night > 2") == [(1,)]


def test_a_bar_that_comes_after_a_later_training_is_named_as_skipped(desk):
    desk.night("2009-07-02", changed("KO", slice("2009-06-25", None), np.nan))
    trained = desk.store.updates()["date"].max()
    status = desk.night("2009-07-06")
    days = PRICES["2009-06-25":"2009-07-06"].index
    lost = days.difference(desk.store.ledger(asset="KO")["date"])
    assert lost.tolist() == days[days < trained].tolist() != []
    [event] = desk.store.events().query("kind == 'skipped'").itertuples()
    assert (event.asset, pd.Timestamp(event.start), pd.Timestamp(event.end)) == ("KO", lost[0], lost[-1])
    assert f"KO: {event.message}" in status["notices"]
