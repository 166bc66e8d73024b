import json
import logging
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from tests.evaluation.backtesting.simulated import simulated_run
from tests.markets import closes
from tests.portfolio.books import QUICK

SETTINGS = "warmup_years = 1\n[training]\nsteps = 2\nwarmup_steps = 20\n[portfolio.allocation]\nsteps = 2\n"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    closes(start="2008", until="2009-04").rename(columns={"KO": "=KO"}).to_csv("prices.csv")
    Path("book.csv").write_text("asset,position\nJPM,600000\n=KO,-400000\n")
    Path("quick.toml").write_text(SETTINGS)
    return ["prices.csv", "--config", "quick.toml"]


@pytest.fixture(scope="module")
def saved_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "run"
    simulated_run({"si+agem": 1.0, "gjr-fhs": 1.3}, days=400, config={"warmup_years": 1}).save(folder)
    return folder


def test_risk_prints_json_alone_or_tables(cli, desk):
    printed = json.loads(cli("portfolio", "risk", *desk, "--weights", "book.csv", "--json").out)
    assert 0 < printed["var_975"] < printed["var_99"] < 0.5
    assert list(printed["components"]) == ["JPM", "=KO"]
    assert sum(printed["components"].values()) == pytest.approx(printed["es_975"])
    assert (printed["as_of"], printed["capital"]) == ("2009-04-30", 1e6)

    tables = cli("portfolio", "risk", *desk, "--weights", "book.csv", "--out", "history.csv").out
    assert f"{printed['es_975']:.2%}" in tables
    assert f"{printed['currency']['stressed']['gfc-2008']['es_975']:,.0f}" in tables
    assert pd.read_csv("history.csv", index_col="model")["var_99"][printed["model"]].iloc[-1] == pytest.approx(
        printed["var_99"]
    )


def test_exported_returns_give_back_the_summary(cli, desk):
    done = cli("portfolio", "backtest", *desk, "--models", "ewma", "--out", "returns.csv", "--json")
    returns = pd.read_csv("returns.csv", index_col="date", parse_dates=True)
    summary = pd.DataFrame(json.loads(done.out)["summary"]).set_index("strategy")
    wealth = (1 + returns).cumprod()
    assert isinstance(returns.index, pd.DatetimeIndex)
    assert (1 - wealth / wealth.cummax().clip(lower=1)).max().to_dict() == pytest.approx(dict(summary["max_drawdown"]))


def test_the_allocators_weights_can_be_read_as_a_portfolio(cli, desk):
    decided = json.loads(cli("portfolio", "allocate", *desk, "--out", "weights.csv", "--json").out)
    risk = json.loads(cli("portfolio", "risk", *desk, "--weights", "weights.csv", "--model", "ewma", "--json").out)
    assert risk["weights"] == pytest.approx(decided["weights"])
    assert sum(risk["weights"].values()) == pytest.approx(1)


@pytest.mark.slow
def test_each_command_adds_its_results_to_a_run_and_its_report(cli, desk, saved_run):
    shutil.copytree(saved_run, "run")
    Path("book.csv").write_text("asset,weight\nA,0.5\nB,0.5\n")
    for command, options, question in [
        ("risk", ["--weights", "book.csv"], "What could the portfolio lose?"),
        ("backtest", ["--target-vol", "0.2"], "against a target of 20.0%"),
        ("allocate", ["--config", "quick.toml"], "Does remembering crises help to allocate?"),
    ]:
        assert question not in Path("run/report.html").read_text()
        assert cli("portfolio", command, "--run", "run", *options).code == 0
        assert question in Path("run/report.html").read_text()
    assert {"portfolio_risk", "strategy_daily", "allocation_weights"} < set(rcl.load_run("run").extras)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["risk"], 2, "--weights"),
        (["risk", "--weights", "absent.csv"], 3, "absent.csv"),
        (["risk", "--weights", "wrong.csv"], 3, "'JMP'"),
        (["risk", "--weights", "book.csv", "--capital", "0"], 2, "portfolio.capital"),
        (["risk", "--weights", "book.csv", "--model", "nope"], 2, "'nope'"),
        (["risk", "--weights", "absent.csv", "--out", "risk.ods"], 2, "cannot be written as .ods"),
        (["backtest", "--run", "run"], 2, "only one of"),
        (["backtest", "--target-vol", "10"], 2, "target_vol"),
        (["allocate", "--method", "agme"], 2, "did you mean 'agem'"),
    ],
)
def test_wrong_calls_end_with_a_message_and_no_output(cli, desk, arguments, code, cause):
    Path("wrong.csv").write_text("asset,weight\nJMP,1\n")
    done = cli("portfolio", *arguments, *desk, "--json")
    assert (done.code, done.out) == (code, "")
    assert cause in done.err


@pytest.mark.slow
def test_the_nightly_job_publishes_the_risk_that_the_prices_give(cli, desk):
    Path("quick.toml").write_text(f'{SETTINGS}[portfolio]\nweights = "book.csv"\n')
    assert cli("retrain", *desk, "--store", "store", "--until", "2009-04-29").code in (0, 4)
    assert cli("retrain", "--store", "store", "--until", "2019").code in (0, 4)
    published = rcl.Store("store").extras(history=True)["portfolio_risk"]
    from_store, from_prices = (
        json.loads(cli("portfolio", "risk", *source, "--json").out) for source in (["--store", "store"], desk)
    )
    assert published["as_of"].dt.day.tolist() == [29, 30]
    assert published["es_975"].iloc[-1] == from_store["es_975"] == pytest.approx(from_prices["es_975"], rel=1e-5)


@pytest.mark.slow
def test_wrong_weights_do_not_stop_the_night(desk, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("regimecl"), "handlers", [])
    store = rcl.Store("store")
    store.retrain("prices.csv", config=QUICK | {"portfolio": {"weights": {"JMP": 1.0}}})
    assert "portfolio risk was not published: weights: the weights name 'JMP'" in caplog.text
    assert store.extras() == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"), [("portfolio_risk", "Kupiec"), ("strategy_backtest", "12.0%"), ("allocate", "without memory")]
)
def test_the_scripts_run(desk, monkeypatch, capsys, script, words):
    closes(start="2005", until="2009-06").to_csv("longer.csv")
    Path("book.csv").write_text("asset,weight\nJPM,1\n")
    monkeypatch.setattr(sys, "argv", [script, *["book.csv"] * (script == "portfolio_risk"), "longer.csv"])
    runpy.run_path(Path(__file__).parents[2] / "apps" / f"{script}.py")
    assert words in capsys.readouterr().out


def test_a_night_in_python_publishes_the_risk_too(desk):
    store = rcl.Store("store")
    store.retrain("prices.csv", config=QUICK | {"portfolio": {"weights": "book.csv"}})
    assert store.extras()["portfolio_risk"]["es_975"].item() == rcl.portfolio_risk(store).figures["es_975"]


def test_lead_and_seed_reach_the_walk(cli, desk):
    def printed(command, *options):
        return json.loads(cli("portfolio", command, *desk, *options, "--json").out)

    ewma, book = ["--models", "ewma"], ["--weights", "book.csv"]
    Path("jpm.csv").write_text("asset,weight\nJPM,1\n")
    led, held = (printed("backtest", *ewma, *each)["summary"] for each in (["--lead", "JPM"], ["--weights", "jpm.csv"]))
    assert led == held
    assert printed("risk", *book, "--seed", "1")["vol"] != printed("risk", *book, "--seed", "2")["vol"]
    assert "'JMP'" in cli("portfolio", "risk", *desk, *book, "--lead", "JMP").err
    assert "seed" in cli("portfolio", "backtest", *desk, *ewma, "--seed", "-1").err


def test_a_workbook_and_a_report_hold_all_of_it_and_text_stays_text(cli, desk):
    Path("book.csv").write_text("asset,position,desk\nJPM,600000,<b>Banks\n=KO,-400000,=1+1\n")
    Path("trades.csv").write_text("asset,position\nJPM,-600000\n")
    options = "--horizon", "10", "--what-if", "trades.csv", "--shock", "JPM -10%", "--model", "ewma", "--json"
    files = "--weights", "book.csv", "--out", "risk.xlsx", "--report", "risk.html"
    printed = json.loads(cli("portfolio", "risk", *desk, *options, *files).out)
    assert printed["what_if"]["vol"] == pytest.approx(printed["desks"]["=1+1"]["vol"])
    assert printed["currency"]["shock"]["alone"]["loss"] == pytest.approx(60_000)
    sheets = pd.read_excel("risk.xlsx", sheet_name=None, index_col=0)  # a formula would read as empty
    assert list(sheets["desks"].index) == ["<b>Banks", "=1+1"] and list(sheets["covariance"]) == ["JPM", "=KO"]
    assert sheets["risk"]["value"]["var_99"] == pytest.approx(printed["var_99"])
    assert (-sheets["scenario_pnl"].sum(axis=1)).nlargest(4).iloc[-1] == pytest.approx(printed["var_99"])
    report = Path("risk.html").read_text(encoding="utf-8")
    assert "its 10-day 99% VaR" in report and "&lt;b&gt;Banks" in report and "Data and proxies" in report
