"""A refusal's advice works on whichever command gave it."""

import json
import shlex
from pathlib import Path

import pytest
import tomli_w

import regimecl as rcl
from regimecl.cli.reader_flags import FLAGS
from regimecl.settings.data import DataSettings
from tests import surface
from tests.house import house_table
from tests.markets import QUICK, closes

PRICES = closes(("SP500", "KO"), "2007", "2009-03")
SMALL = QUICK | {
    "challengers": ["ewma"],
    "methods": ["finetune"],
    "network": {"members": 1},
    "tune": {"grid": {"optimiser": {"rate": [0.01]}}, "seeds": 1},
    "federated": {"rounds": 1},
}
CALLS = {
    "prices": "prices bad.csv",
    "regimes": "regimes bad.csv",
    "backtest": "backtest bad.csv --out run",
    "validate": "validate house.csv bad.csv --out run",
    "retrain": "retrain bad.csv --store store",
    "portfolio risk": "portfolio risk bad.csv --weights book.csv --model ewma",
    "portfolio backtest": "portfolio backtest bad.csv --models ewma",
    "portfolio allocate": "portfolio allocate bad.csv",
    "scenarios": "scenarios bad.csv --generator bootstrap --paths 10",
    "federate simulate": "federate simulate a=bad.csv b=other.csv --out run",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_negative_close(PRICES, "2008-03-03").to_csv("bad.csv")
    closes(("JPM",), "2007", "2009-03").to_csv("other.csv")
    Path("book.csv").write_text("asset,weight\nKO,1\n")
    house_table(wide=PRICES).to_csv("house.csv", index=False)
    Path("small.toml").write_text(tomli_w.dumps(SMALL))


def with_negative_close(prices, day):
    return prices.assign(KO=prices["KO"].mask(prices.index == day, -1))


def test_every_command_with_a_source_takes_every_flag():
    wanted = {flag.name for flag in FLAGS.values()}
    reading = {name: set(words) for name, words, _ in surface.commands() if any("SOURCE" in word for word in words)}
    assert {"regimecl pretrain", "regimecl federate deploy"} < set(reading)
    assert {name: wanted - words for name, words in reading.items() if wanted - words} == {}
    assert set(FLAGS) < set(DataSettings.model_fields)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("--out" in call)) for name, call in CALLS.items()]
)
def test_the_repair_that_a_command_advises_works_there(cli, name):
    call = [*CALLS[name].split(), "--config", "small.toml"]
    refused = cli(*call)
    assert refused.code == 3 and "--repair drop" in refused.err
    repaired = cli(*call, "--repair", "drop")
    assert repaired.code == 0, repaired.err


def test_the_help_explains_arguments_too(cli):
    text = " ".join(cli("validate", "--help").out.split())
    assert text.count("A row's date is the close") == 1 and " [required]" in text and "\\" not in text


def test_pretrain_reads_with_the_flags(cli):
    call = "pretrain", "bad.csv", "--out", "base", "--until", "2008-04"
    assert "--repair drop" in cli(*call).err
    assert "the corpus is too small" in cli(*call, "--repair", "drop").err


def test_the_command_that_tune_prints_reads_as_tune_did(cli):
    with_negative_close(PRICES, "2008-03-03").to_csv("my prices.csv", encoding="utf-16-le")
    flags = "--repair", "drop", "--encoding", "utf-16-le", "--since", "2007-02", "--column", "KO"
    tuned = cli("tune", "my prices.csv", "--until", "2008-10", "--out", "sweep", "--config", "small.toml", *flags)
    assert tuned.code == 0, tuned.err
    assert cli(*shlex.split(tuned.out.split(": regimecl ")[-1])).code == 0
    prices = rcl.load_run("runs/tuned").prices
    assert (prices["asset"].nunique(), str(prices["date"].min().date())) == (1, "2007-02-01")


def test_pnl_is_a_return_on_the_portfolios_capital_unless_it_has_its_own(cli):
    (PRICES.pct_change().dropna() * 1e6).to_csv("pnl.csv")
    call = "portfolio", "risk", "pnl.csv", "--weights", "book.csv", "--model", "ewma", "--values", "pnl", "--json"
    assert "give --capital" in cli(*call).err
    shared = json.loads(cli(*call, "--capital", "1e6").out)
    apart = json.loads(cli(*call, "--capital", "1e6", "--pnl-capital", "2e6").out)
    assert shared["vol"] == pytest.approx(rcl.portfolio_risk(PRICES, {"KO": 1}, model="ewma").figures["vol"], rel=1e-3)
    assert apart["vol"] == pytest.approx(shared["vol"] / 2, rel=0.02)
    assert shared["capital"] == apart["capital"] == 1e6


def test_beside_saved_prices_only_the_flags_of_a_weights_file_are_taken(cli):
    Path("book.csv").write_text("date;asset;weight\n01/02/2008;KO;1,000\n")
    rcl.backtest(PRICES[["KO"]], "base", challengers=[], config=QUICK).save("run")
    call = "portfolio", "risk", "--run", "run", "--weights", "book.csv"
    assert "--date-order" in cli(*call, "--decimal", ",").err
    assert cli(*call, "--decimal", ",", "--date-order", "dmy").code == 0
    idle = cli(*call, "--since", "2008")
    assert idle.code == 2 and "--since cannot change the prices of a run" in idle.err


def test_a_store_adds_a_later_nights_repair_to_those_that_it_remembers(cli):
    def night(day, *flags):
        return cli("retrain", "feed.csv", "--store", "store", "--until", day, *flags)

    def repairs():
        return set(rcl.Store("store").settings.data.repair)

    with_negative_close(PRICES, "2009-03-04").to_csv("feed.csv")
    assert night("2009-03-02", "--config", "small.toml", "--repair", "keep-first,rescale").code == 0
    assert "--repair drop" in night("2009-03-05").err
    assert night("2009-03-05", "--repair", "drop").code == 0
    assert night("2009-03-06").code == 0
    assert night("2009-03-06", "--repair", "keep-last").code == 0
    assert repairs() == {"drop", "keep-last", "rescale"}
    PRICES.to_csv("feed.csv")
    assert "no longer repairs with drop, keep-last, rescale" in night("2009-03-06", "--repair", "none").err
    assert repairs() == set()
