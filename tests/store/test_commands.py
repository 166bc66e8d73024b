import json
import sys

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.store.desk import FIGURES, FIRST_NIGHT, KEYS, PRICES, REPLAY, SETTINGS, Desk


def test_forecast_as_json_and_as_a_table(july, cli):
    rows = pd.DataFrame(json.loads(cli("forecast", "--store", july.path, "--json").out))
    expected = july.store.ledger().query("date >= '2009-07-02'")
    assert rows[FIGURES].to_numpy().tolist() == expected[FIGURES].to_numpy().tolist()
    assert set(rows["model"]) == {july.store.settings.methods[0], "gjr-fhs"}
    assert set(rows["date"]) == {"2009-07-02"} and rows["realised_return"].isna().all()
    table = cli("forecast", "--store", july.path)
    assert all(f"{value:.2%}" in table.out for value in expected["var_99"])
    assert "stale" not in table.out + table.err


def test_the_ledger_file_reads_back_exactly(july, cli, tmp_path):
    assert cli("ledger", "--store", july.path, "--out", tmp_path / "ledger.csv").code == 0
    written = pd.read_csv(tmp_path / "ledger.csv", engine="pyarrow").astype({"date": "datetime64[us]"})
    columns = [*KEYS, *FIGURES, "realised_return", "late", "backfill"]
    pd.testing.assert_frame_equal(written[columns], july.store.ledger()[columns], check_exact=True)
    assert cli("ledger", "--store", july.path, "--out", july.path / "store.sqlite").code == 2


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("ledger.parquet", pd.read_parquet),
        ("ledger.XLSX", pd.read_excel),
        ("ledger.json", pd.read_json),
        ("ledger.CSV.gz", lambda path: pd.read_csv(path, compression="gzip", parse_dates=["date"])),
    ],
)
def test_the_ledger_file_has_the_format_that_its_name_says(july, cli, tmp_path, monkeypatch, name, read):
    rows, columns = july.store.forecast().drop(columns="stale"), [*KEYS, *FIGURES]
    monkeypatch.setattr(rcl.Store, "ledger", lambda *_, **__: rows)  # a workbook of all of it is slow to write
    assert cli("ledger", "--store", july.path, "--out", tmp_path / name).code == 0
    pd.testing.assert_frame_equal(read(tmp_path / name)[columns], rows[columns], check_dtype=False)
    assert "cannot be written as .ods" in cli("ledger", "--store", july.path, "--out", tmp_path / "ledger.ods").err


def test_status(july, cli):
    status = json.loads(cli("status", "--store", july.path, "--json").out)
    assert status == july.store.status()
    assert (status["as_of"], status["outcome"], status["lead"]) == ("2009-07-02", "published", "SP500")
    assert f"version {status['version']}, forecast as of 2009-07-02" in cli("status", "--store", july.path).out


def test_a_backup_is_a_store_with_the_same_ledger(july, cli, tmp_path):
    assert cli("backup", "--store", july.path, "--out", tmp_path / "copy").code == 0
    assert cli("verify", "--store", tmp_path / "copy").code == 0
    pd.testing.assert_frame_equal(rcl.Store(tmp_path / "copy").ledger(), july.store.ledger())


def test_a_store_without_a_book_says_how_to_get_one(july, cli):
    result = cli("forecast", "--store", july.path, "--book")
    assert result.code == 3 and "portfolio.weights" in result.err


def test_an_assets_name_stays_text(desk, cli, tmp_path):
    name = "=1+1'); DROP TABLE ledger; --[red]"
    desk.store.retrain(PRICES[:"2009-06-11"].assign(**{name: PRICES["KO"] * PRICES["JPM"]}))
    assert len(desk.store.ledger(asset=name)) == 4
    assert name in cli("forecast", "--store", desk.path).out
    cli("ledger", "--store", desk.path, "--out", tmp_path / "ledger.csv")
    assert f"'{name}" in set(pd.read_csv(tmp_path / "ledger.csv")["asset"])


def test_portfolio_risk_is_published_once_a_day_while_the_weights_are_remembered(desk, cli, tmp_path):
    config = tmp_path / "book.toml"
    config.write_text("portfolio.weights = {KO = 0.5, JPM = 0.5}")
    assert cli("retrain", desk.feed(FIRST_NIGHT), "--store", desk.path, "--config", config, *REPLAY).code == 0
    before = desk.files()
    assert cli("retrain", "--store", desk.path, *REPLAY).code == 0 and desk.files() == before
    assert cli("retrain", desk.feed("2009-06-11"), "--store", desk.path, *REPLAY).code == 0
    for history, days in ((False, ["2009-06-11"]), (True, [FIRST_NIGHT, "2009-06-11"])):
        assert desk.store.extras(history)["portfolio_history"]["as_of"].astype(str).unique().tolist() == days


def test_json_logs(desk, cli):
    def logs(*arguments):
        result = cli("retrain", *arguments, "--store", desk.path, "--json-logs", *REPLAY)
        lines = [json.loads(line) for line in result.err.splitlines()]
        assert lines[-1]["exit_code"] == result.code and not result.out
        return [(line["level"], line.get("outcome")) for line in lines]

    assert logs("absent.csv") == [("error", "failed")]
    assert logs(desk.feed("2009-06-11"), "--set-aside", "KO")[-2:] == [("warning", None), ("info", "published")]


class Pager:
    """An alert command that keeps what it was given."""

    ARGUMENT = "$(echo run); `echo run` > x"

    def __init__(self, file):
        script = "import sys; open(sys.argv[1], 'a').write(sys.argv[2] + '|' + sys.stdin.read())"
        self.file = file
        self.config = {"store": {"alert_command": [sys.executable, "-c", script, str(file), self.ARGUMENT]}}

    def alerts(self):
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        assert all(line.startswith(f"{self.ARGUMENT}|") for line in lines)
        return [json.loads(line.partition("|")[2]) for line in lines]


@pytest.fixture
def pager(tmp_path):
    return Pager(tmp_path / "alerts")


def test_a_breach_is_alerted_once(desk, pager):
    prices = PRICES.copy()
    prices.loc["2009-06-12":, "KO"] *= 0.8
    for day in ("2009-06-11", "2009-06-12", "2009-06-12"):
        desk.night(day, prices, config=pager.config)
    [alert] = pager.alerts()
    [breach] = alert["breaches"]
    assert (alert["alerts"], alert["exit_code"], alert["as_of"]) == (["breach", "suspect"], 0, "2009-06-12")
    assert (breach["asset"], breach["date"], breach["horizon"]) == ("KO", "2009-06-11", 1)
    assert breach["realised_return"] == pytest.approx(np.log(prices["KO"]).diff()["2009-06-12"])


def test_a_rise_is_a_breach_of_a_level_and_not_of_a_price(tmp_path, pager):
    desk, prices = Desk(tmp_path), PRICES[["SP500", "KO"]]["2009":].copy()
    prices.loc["2009-06-11":] *= 1.15
    desk.night(FIRST_NIGHT, prices, config=SETTINGS | {"warmup_years": 0.4, "data": {"levels": "KO"}})
    desk.night("2009-06-11", prices, config=pager.config)
    assert [breach["asset"] for breach in pager.alerts()[0]["breaches"]] == ["KO"]


def test_an_asset_that_drops_out_is_alerted_once(desk, pager):
    for _ in range(2):
        desk.night(FIRST_NIGHT, PRICES[["SP500", "JPM"]], config=pager.config)
    assert [(alert["alerts"], alert["dropped"]) for alert in pager.alerts()] == [(["dropped"], ["KO"])]


def test_failures_are_alerted_even_when_the_store_cannot_be_read(desk, pager):
    with pytest.raises(rcl.DataError):
        desk.store.retrain("absent.csv", config=pager.config)
    (desk.path / "store.sqlite").write_bytes(b"")
    with pytest.raises(rcl.DataError):
        desk.store.retrain(config=pager.config)
    first, second = pager.alerts()
    assert (first["alerts"], first["exit_code"], first["store"]) == (["failed"], 3, str(desk.path))
    assert "absent.csv" in first["reason"] and "store.sqlite is damaged" in second["reason"]


def test_a_fault_in_the_settings_or_the_book_is_alerted_and_stays_in_status(desk, pager):
    with pytest.raises(rcl.SettingsError):
        desk.night("2009-06-11", config=pager.config | {"risk": {"horizon": 5}})
    desk.night("2009-06-11", config=pager.config | {"portfolio": {"weights": {"JMP": 1}}})
    assert [alert["alerts"] for alert in pager.alerts()] == [["failed"], ["book"]]
    assert "portfolio risk was not published" in desk.store.status()["notices"][0]
    mended = desk.night("2009-06-11", config={"portfolio": {"weights": {"JPM": 1}}})
    assert not [notice for notice in mended["notices"] if "not published" in notice]
    assert desk.query("SELECT as_of, var_99 > 0 FROM portfolio_risk") == [("2009-06-11", 1)]


def test_a_store_never_holds_a_command(desk, pager):
    desk.night(FIRST_NIGHT, config=pager.config)
    with pytest.raises(rcl.DataError):
        desk.store.retrain("absent.csv")
    assert pager.alerts() == [] and desk.store.settings.store.alert_command == ()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["/no/such/program"], "No such file"),
        ([sys.executable, "-c", "raise SystemExit(7)"], "exited with 7"),
        ([sys.executable, "-c", "import time; time.sleep(60)"], "took too long"),
    ],
)
def test_a_broken_alert_command_hides_nothing(desk, caplog, command, cause):
    seconds = 0.2 if cause == "took too long" else 60
    with pytest.raises(rcl.DataError, match=r"absent\.csv"):
        desk.store.retrain("absent.csv", config={"store": {"alert_command": command, "alert_timeout_seconds": seconds}})
    assert cause in caplog.text


def test_a_night_exits_8_if_its_alert_is_not_delivered_or_its_book_not_published(desk, caplog):
    broken = {"store": {"alert_command": ["/no/such/program"]}}
    assert desk.night(FIRST_NIGHT, config=broken)["exit_code"] == 0
    assert desk.night(FIRST_NIGHT, PRICES[["SP500", "JPM"]], config=broken)["exit_code"] == 8
    assert "the alert (dropped) was not delivered" in caplog.text
    assert desk.night(FIRST_NIGHT, config={"portfolio": {"weights": {"JMP": 1}}})["exit_code"] == 8


def test_a_shell_string_is_refused(desk):
    with pytest.raises(rcl.SettingsError, match="no shell reads it"):
        desk.store.retrain(config={"store": {"alert_command": "mail -s breach risk"}})


def test_a_bug_is_in_status_too(desk, monkeypatch):
    monkeypatch.setattr("regimecl.store.tables.ledger.settle", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        desk.night("2009-06-11")
    status = desk.store.status()
    assert (status["outcome"], status["as_of"]) == ("failed", FIRST_NIGHT) and "ZeroDivisionError" in status["reason"]


def test_the_ledger_is_not_written_over_the_stores_source(cli, first_night):
    done = cli("ledger", "--store", first_night.path, "--out", first_night.file)
    assert done.code == 2 and "is an input" in done.err
    assert "SP500" in pd.read_csv(first_night.file)
