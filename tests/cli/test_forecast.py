"""Tomorrow's risk from a file, with no store."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.model.tails.table import KEYS
from tests.markets import closes

PRICES = closes(["SP500", "KO"], "2007", "2008-10")


@pytest.fixture
def file(tmp_path):
    PRICES.to_csv(tmp_path / "prices.csv")
    return tmp_path / "prices.csv"


@pytest.fixture(scope="module")
def rows():
    return rcl.forecast(PRICES, horizon=21)


def test_the_figures_are_those_of_a_backtests_last_day(rows):
    run = rcl.backtest(PRICES, challengers="gjr-fhs", config={"risk": {"horizons": [21]}})
    last = run.forecasts.query("date >= '2008-10-31'").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[last.columns], last, check_exact=True)
    assert set(rows["regime"]) == {run.regimes["state"].iloc[-1]} == {"crisis"}
    np.testing.assert_allclose(rows["annual_vol"], rows["vol"] * np.sqrt(252 / rows["horizon"]))


def test_the_screen_shows_shares_of_value_beside_garchs(cli, file, rows):
    shown = cli("forecast", file, "--horizon", 21).out
    own, garch = (row for _, row in rows.query("asset == 'KO' and horizon == 21").iterrows())
    (line,) = (line.split()[2:] for line in shown.splitlines() if line.split()[:2] == ["KO", "21"])
    falls = [f"{1 - np.exp(-loss):.2%}" for loss in (own["var_99"], own["es_975"], garch["var_99"])]
    yearly = [f"{row['annual_vol']:.1%}" for row in (own, garch)]
    assert line == [
        f"{own['vol']:.2%}",
        yearly[0],
        *falls[:2],
        f"{np.expm1(own['var_99_up']):.2%}",
        yearly[1],
        falls[2],
    ]
    assert "as of 2008-10-31" in shown and "The regime of SP500 is crisis" in shown


def test_a_plot_changes_neither_the_json_nor_the_file(cli, file, rows, tmp_path):
    flags = "--json", "--out", tmp_path / "rows.parquet", "--plot", tmp_path / "plot.html"
    printed = pd.DataFrame(json.loads(cli("forecast", file, "--horizon", 21, *flags).out))
    for table in (printed.astype({"date": "datetime64[us]"}), pd.read_parquet(tmp_path / "rows.parquet")):
        pd.testing.assert_frame_equal(table, rows, check_dtype=False, rtol=1e-12)
    page = (tmp_path / "plot.html").read_text()
    assert page.count("The year to 31 Oct 2008, and the sessions ahead") == 2
    assert page.count('"x":[1,5,10,21,42,63]') == 4, "each asset has the net's term structure and GARCH's"


def test_it_reads_implied_volatility_and_events_as_a_backtest_and_a_forecaster_do(cli, file, tmp_path):
    series = {"implied": str(tmp_path / "vix.csv"), "events": str(tmp_path / "events.csv")}
    (1600 * np.log(PRICES["SP500"]).diff().ewm(halflife=20).std()).dropna().rename("VIX").to_csv(series["implied"])
    (tmp_path / "events.csv").write_text("date,asset\n2008-04-16,KO\n2008-07-17,KO\n2008-11-03,KO\n")
    flags = "--implied", series["implied"], "--events", series["events"], "--horizon", 5, "--json"
    printed = pd.DataFrame(json.loads(cli("forecast", file, *flags).out))[:4]
    run = rcl.backtest(file, challengers=[], config={"data": series, "risk": {"horizons": [5]}})
    assert printed["var_99"].tolist() == run.forecasts.query("date >= '2008-10-31'")["var_99"].tolist()
    later = rcl.Forecaster(config={"data": series}).fit(file).forecast(horizon=5)
    assert later["var_99"].tolist() == printed["var_99"][1::2].tolist()
    assert printed["vol"][2] > 1.2 * rcl.forecast(file)["vol"][2]


def test_doubts_and_assets_without_a_forecast_are_told(cli, file):
    odd = PRICES[:"2007-08"].assign(NEW=PRICES["KO"]["2007-08":"2007-08"] ** 2)
    odd.loc["2007-08-30":, "KO"] /= 2
    odd.to_csv(file)
    result = cli("forecast", file)
    assert "KO: its move of -50% on 2007-08-30 may be a split" in result.err and "no forecast of NEW" in result.err
    assert [line.split()[0] for line in result.out.splitlines() if "suspect" in line] == ["KO", "KO"]


def test_a_level_keeps_its_unit_and_a_coin_has_365_sessions(cli, file):
    days = pd.date_range("2020-01-01", periods=200)
    walk = np.random.default_rng(0).normal(0, 0.04, (200, 2)).cumsum(axis=0)
    pd.DataFrame({"COIN": 900 * np.exp(walk[:, 0]), "RATE": 3 + walk[:, 1]}, days).to_csv(file, index_label="date")
    rows = rcl.forecast(file, levels="RATE").set_index(KEYS[:2]).query("horizon == 1").iloc[:2]
    np.testing.assert_allclose(rows["annual_vol"], rows["vol"] * np.sqrt(365))
    assert rows["is_level"].tolist() == [False, True]
    assert f" {rows['var_99'].iloc[1]:.3g} " in cli("forecast", file, "--levels", "RATE").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a file of prices"),
        (["FILE", "--why"], "need --store"),
        (["FILE", "--store", "x"], "leave it out"),
        (["--store", "x", "--horizon", "5"], "leave it out"),
        (["FILE", "--horizon", "0"], "horizons"),
        (["FILE", "--plot", "a.png"], "in .html"),
        (["FILE", "--out", "a.xls"], ".xlsx"),
        (["FILE", "--out", "FILE"], "is an input"),
    ],
)
def test_a_wrong_call_is_refused(cli, file, arguments, message):
    result = cli("forecast", *(file if each == "FILE" else each for each in arguments))
    assert result.code == 2 and message in result.err


@pytest.mark.slow
def test_it_waits_for_no_library_that_it_does_not_need(file):
    line = [sys.executable, "-X", "importtime", "-m", "regimecl", "forecast", file]
    imports = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    slow = {"arch", "sklearn", "statsmodels", "scipy.signal", "scipy.stats", "scipy.optimize", "torch._dynamo"}
    assert "torch" in loaded and not slow & loaded
