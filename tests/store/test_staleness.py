"""Old prices are never fresh, and a holiday is no fault."""

import datetime as dt
import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import regimecl as rcl
from regimecl.settings import load_settings
from regimecl.store import clock
from regimecl.store.disk.folder import read
from regimecl.store.monitoring import staleness
from tests.store.desk import PRICES, SETTINGS, Desk
from tests.store.test_commands import Pager

RULES = Path(__file__).parents[2] / "apps/monitoring"


@pytest.fixture
def at(monkeypatch):
    def set_clock(time):
        monkeypatch.setattr(clock, "now", lambda: dt.datetime.fromisoformat(time).replace(tzinfo=dt.UTC))

    return set_clock


def marked(store, column):
    return sorted(set(store.forecast().query(column)["asset"]))


def gauges(cli, desk):
    families = text_string_to_metric_families(cli("status", "--store", desk.path, "--prometheus").out)
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([one.name.removeprefix("regimecl_"), *one.labels.values()]): one.value for one in samples}


@pytest.mark.parametrize("now", ["2009-06-13 01:30", "2009-06-24 01:30", "2009-07-03 01:30", "2026-01-01 01:30"])
def test_a_night_on_old_prices_publishes_alerts_and_exits_5(desk, at, cli, tmp_path, now):
    pager = Pager(tmp_path / "alerts")
    at(now)
    status = desk.night("2009-06-11", until=None, config=pager.config)
    assert (status["outcome"], status["as_of"], status["exit_code"]) == ("published", "2009-06-11", 5)
    assert desk.store.forecast()[["late", "stale"]].all(axis=None)
    assert [(alert["alerts"], alert["exit_code"]) for alert in pager.alerts()] == [(["stale"], 5)]
    before = desk.files()
    for until in ([], ["--until", now[:10]]):
        again = cli("retrain", "--store", desk.path, *until)
        assert again.code == 5 and "--until" in again.err and desk.files() == before
    assert cli("status", "--store", desk.path, "--check").code == 7


def test_a_replay_is_stale_from_the_first_call_without_until(desk, cli):
    assert desk.store.status()["replay"] and not desk.store.status()["stale"]
    assert cli("retrain", "--store", desk.path).code == 5
    assert desk.store.status()["stale_assets"] == list(PRICES) and not desk.store.status()["replay"]


def test_a_known_markets_holiday_passes_and_its_next_session_does_not(trained, at, cli):
    for now, code in (("2009-07-04 01:30", 0), ("2009-07-06 19:59", 0), ("2009-07-06 20:30", 5)):
        at(now)
        assert cli("retrain", trained.feed("2009-07-02"), "--store", trained.path).code == code
        assert cli("status", "--store", trained.path, "--check").code == (code and 7)


def test_only_the_lead_and_the_book_fail_the_job(desk, at):
    at("2009-06-12 01:30")
    lacking = PRICES.assign(KO=PRICES["KO"][:"2009-06-10"])
    status = desk.night("2009-06-11", lacking, until=None)
    assert (status["exit_code"], status["stale"], status["stale_assets"]) == (0, True, ["KO"])
    assert desk.store.retrain(set_aside="KO")["stale_assets"] == []
    assert desk.store.retrain(config={"portfolio": {"weights": {"KO": 0.5, "JPM": 0.5}}})["exit_code"] == 5
    status = desk.night("2009-06-11", until=None, set_aside="none")
    assert (status["exit_code"], status["stale"]) == (0, False)
    at("2009-06-13 01:30")
    assert desk.night("2009-06-12", PRICES.assign(KO=PRICES["KO"][:"2009-06-11"]), until=None)["exit_code"] == 5
    assert staleness.needed_assets(read(desk.path)) == {"SP500", "KO", "JPM"}


def test_a_missing_price_is_no_holiday_if_its_market_has_others(tmp_path, at):
    prices = PRICES.assign(KO=PRICES["KO"][:"2009-06-10"])["2009":]
    at("2009-06-12 01:30")
    config = SETTINGS | {"warmup_years": 0.4, "data": {"market": "elsewhere"}}
    assert Desk(tmp_path).night("2009-06-11", prices, until=None, config=config)["stale_assets"] == ["KO"]


def test_late_and_stale_follow_each_markets_own_close(tmp_path, at):
    coin = PRICES["KO"].resample("D").interpolate().rename("COIN") * (1 + 0.01 * (-1) ** pd.RangeIndex(1094).to_numpy())
    store = rcl.Store(tmp_path)

    def night(time, stocks, coins, **more):
        at(time)
        config = SETTINGS | {"warmup_years": 2.4, "data": {}, "store": more}
        return store.retrain(PRICES["SP500"][:stocks], coin[:coins], config=config)

    night("2009-07-01 23:30", "2009-07-01", "2009-06-30")  # the coin's day is all but over
    assert (marked(store, "late"), marked(store, "stale")) == (["COIN"], [])
    at("2009-07-02 08:00")
    assert marked(store, "stale") == ["COIN"] and "COIN is stale" in store.status()["notices"][-1]

    night("2009-07-03 00:30", "2009-07-02", "2009-07-02")
    assert (marked(store, "late"), marked(store, "stale")) == ([], [])
    at("2009-07-04 08:00")  # no job has run since Friday ended
    assert marked(store, "stale") == ["COIN", "SP500"]
    status = night("2009-07-04 08:10", "2009-07-02", "2009-07-03")  # so Friday may have been a holiday
    assert not status["stale"] and "taken for a holiday" in status["notices"][-1]
    status = night("2009-07-07 00:30", "2009-07-02", "2009-07-06")  # but not Monday too
    assert (status["exit_code"], status["stale_assets"]) == (5, ["SP500"]) and "store.calendar" in status["notices"][-1]
    assert night("2009-07-08 00:30", "2009-07-06", "2009-07-07")["exit_code"] == 0
    assert night("2009-07-08 00:40", "2009-07-06", "2009-07-07", calendar="xnys")["exit_code"] == 5


@pytest.mark.parametrize("setting", [{"calendar": "Narnia"}, {"closes": {"us": "Narnia"}}])
def test_an_unknown_exchange_is_refused(setting):
    with pytest.raises(rcl.SettingsError, match="Narnia"):
        load_settings(store=setting)


def test_check_and_the_gauges_follow_the_nights(desk, at, cli):
    at("2009-06-12 01:30")
    fallen = PRICES.assign(KO=PRICES["KO"].mask(PRICES.index > "2009-06-10", PRICES["KO"] * 0.9))
    status = desk.night("2009-06-11", fallen, until=None)
    at("2009-06-12 01:31")
    found = gauges(cli, desk)
    names = "last_night_ok", "last_night_outcome published", "last_night_age_seconds", "stale_assets", "breaches"
    assert [found[name] for name in names] == [1, 1, 60, 0, 1]
    assert found["crisis_loss gfc-2008"] == status["crisis_losses"]["gfc-2008"]["now"]
    checked = cli("status", "--store", desk.path, "--check", "--json")
    assert checked.code == 0 and json.loads(checked.out)["outcome"] == "published"

    at("2009-06-13 02:30")  # the job has not run
    assert cli("status", "--store", desk.path, "--check").code == 7 and gauges(cli, desk)["stale_assets"] == 3
    at("2009-06-12 01:32")
    assert cli("retrain", "absent.csv", "--store", desk.path).code == 3
    checked = cli("status", "--store", desk.path, "--check")
    assert checked.code == 7 and "absent.csv" in checked.err and gauges(cli, desk)["last_night_ok"] == 0
    desk.night("2009-06-11", fallen, until=None, config={"portfolio": {"weights": {"JMP": 1}}})
    assert "portfolio risk was not published" in cli("status", "--store", desk.path, "--check").err
    (desk.path / "store.sqlite").write_bytes(b"")
    assert cli("status", "--store", desk.path, "--check").code == 7 and gauges(cli, desk)["last_night_ok"] == 0


@pytest.mark.skipif(not (shutil.which("promtool") or os.getenv("REGIMECL_REQUIRE_PROMTOOL")), reason="needs promtool")
def test_promtool_takes_the_gauges_and_the_rules_fire(july, cli):
    text = cli("status", "--store", july.path, "--prometheus").out
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alert_cases.yml")], check=True)
    used = pd.Series([(RULES / "alerts.yml").read_text()]).str.findall(r"regimecl_\w+").item()
    assert used and all(f"# TYPE {name} gauge" in text for name in used)
