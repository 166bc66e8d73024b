"""A walk on a base: what it takes from it and when, and that whatever is stored keeps its own."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.model.forecasting import base as bases
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import DEFAULT_METHOD, WITHOUT_BASE, load_settings
from tests.corpora import corpus, pretrained
from tests.markets import NO_DIALS, closes, long_prices

PRICES = closes(("SP500", "KO"), "2009-06", "2011")
YOUNG = closes(("KO",), "2021", "2022")
FIGURES = ["mean", "vol", "var_99", "es_975"]


def walked(prices, **settings):
    return Walk(load_settings(**settings), long_prices(prices)).run()


@pytest.fixture
def own_base(small_base, tmp_path):
    return shutil.copytree(small_base, tmp_path / "base")


def test_the_shipped_base_is_small_plain_and_described():
    files = {file.name: file.stat().st_size for file in bases.SHIPPED.iterdir()}
    assert set(files) == {"base.json", "arrays.safetensors", "README.md"} and sum(files.values()) < 5_000_000
    base, card = bases.open_base("default"), (bases.SHIPPED / "README.md").read_text(encoding="utf-8")
    assert {"gfc-2008", "covid-2020"} <= {crisis.name for crisis in base.crises_by(base.days[-1])}
    series = {each["asset"] for each in json.loads((bases.SHIPPED / "base.json").read_text())["series"]}
    assert series <= set(card.replace(",", " ").split()) and base.digest in card
    assert not series & set(rcl.sample_prices()["asset"])


def test_forecasts_begin_with_the_sixtieth_return():
    run = rcl.backtest(YOUNG[:61])
    assert set(run.forecasts["date"]) == {YOUNG.index[60]} and set(run.forecasts["model"]) == set(run.models)
    assert (run.forecasts[FIGURES[1:]] > 0).all(axis=None) and "No forecast" in run.verdict()
    assert len(rcl.Forecaster().fit(YOUNG[:61]).forecast()) == 2


def test_a_young_asset_is_guarded_by_crises_that_it_never_saw():
    run = rcl.backtest(YOUNG, [DEFAULT_METHOD, "finetune", "base"], challengers=["gjr-fhs"])
    gated = run.updates[(run.updates["model"] == DEFAULT_METHOD) & (run.updates["steps"] > 0)]
    assert set(gated["gate"]) == {"passed"} and set(gated["worst_crisis"]) <= {"base:gfc-2008", "base:covid-2020"}
    forgetting = run.forgetting()[["forgetting_of_gfc-2008", "forgetting_of_covid-2020"]]
    assert (forgetting.loc["base"] == 0).all() and (forgetting.loc["finetune"].abs() > 0).all()
    assert set(run.crisis_losses["source"]) == {"base"} and set(run.memory["asset"]) <= {"KO"}
    assert any("fewer than 500 returns" in notice for notice in run.notices)


def test_the_bases_crises_stop_an_update_that_would_forget_them():
    reckless = {"optimiser": {"rate": 0.3, "weight_decay": 0}, "training": {"prior_rows": 0}}
    updates = rcl.backtest(YOUNG, "agem", challengers=[], config=reckless | {"gate": {"tolerance": 0.01}}).updates
    stopped = updates[updates["gate"].isin(["shortened", "refused"])]
    assert len(stopped) > 2 and stopped["worst_crisis"].str.startswith("base:").all()
    assert updates["worst_ratio"].max() <= 1.01


@pytest.mark.parametrize("method", ["ewc", "si", "vcl", "mas", "laplace", "replay"])
def test_a_method_protects_the_base_from_its_first_update_on(method):
    loose = {"optimiser": {"rate": 0.01, "weight_decay": 0}, "training": {"steps": 12, "prior_rows": 0}}
    loose |= {"si": {"strength": 50}, "mas": {"strength": 10}}
    result = walked(
        YOUNG[:130], regimes={"detector": "yearly"}, methods=[method, "finetune", "base"], **loose, **NO_DIALS
    )
    assert set(result.updates["reason"]) == {"warm-up", "month"}, "no task of the user's has closed"
    vol = np.log(result.forecasts.pivot(index=["date", "horizon"], columns="model", values="vol"))
    drift = vol.sub(vol["base"], axis=0).abs().mean()
    assert drift[method] < 0.9 * drift["finetune"]


def test_days_before_the_first_vintage_use_the_plain_anchor_and_then_learning_starts_afresh(small_base):
    prices, common = closes(("SP500", "KO"), "2003", "2006"), NO_DIALS | {"warmup_years": 1}
    run = rcl.backtest(prices, ["base", DEFAULT_METHOD], challengers=[], base=small_base, config=common)
    plain = rcl.backtest(prices, "base", challengers=[], base="none", config=common).forecasts
    own, learnt = (run.forecasts[run.forecasts["model"] == name].reset_index() for name in run.methods)
    np.testing.assert_array_equal(own["vol"] == plain["vol"], own["date"] < "2006")
    january = own["date"].dt.strftime("%Y-%m") == "2006-01"
    np.testing.assert_array_equal(own["vol"] == learnt["vol"], january)
    assert "first vintage is of 2006-01-01" in run.notices[0]
    assert run.updates.loc[run.updates["reason"] == "base", "date"].unique() == pd.Timestamp("2006-01-03")


def test_no_weight_tail_or_crisis_of_a_vintage_is_used_before_its_day():
    base, day = bases.open_base("default"), np.datetime64("2010-01-01")
    earlier = replace(base, vintages=[each for each in base.vintages if each.day < day])
    assert base.serving(day - 1) is earlier.vintages[-1] and base.serving(day).day == day
    assert ["gfc-2008" in [each.name for each in base.crises_by(on)] for on in (day - 1, day)] == [False, True]
    settings, prices = load_settings(**NO_DIALS), long_prices(PRICES.loc["2009-08":"2010-01-08", ["KO"]])
    one, other = (Walk(settings, prices, model_spec=ModelSpec.new(settings, own)).run() for own in (base, earlier))
    before = one.forecasts["date"] < day
    assert one.forecasts["date"][before].max() == day - 1
    for figure in FIGURES[1:]:
        np.testing.assert_array_equal(one.forecasts[figure] == other.forecasts[figure], before)


def test_fit_save_load_update_backtest_and_store_agree_across_vintages(own_base, tmp_path):
    prices, config = (
        closes(("SP500", "KO"), "2005-06", "2008-03"),
        {"base": own_base, "risk": {"horizons": [1, 10, 63]}},
    )
    expected = rcl.backtest(prices, challengers=[], config=config).forecasts
    model, store = rcl.Forecaster(config=config).fit(prices, until="2005-11-15"), rcl.Store(tmp_path / "store")
    store.retrain(prices, until="2005-11-15", config=config)
    shutil.rmtree(own_base)
    for day in ("2006-01-03", "2007-12-31", "2008-01-02", "2008-03-31"):
        model.save(tmp_path / "model")
        model = rcl.Forecaster.load(tmp_path / "model").update(prices, until=day)
        np.testing.assert_array_equal(model.forecast()[FIGURES], expected[expected["date"] == day][FIGURES])
        store.retrain(prices, until=day)
    np.testing.assert_array_equal(store.ledger(model=DEFAULT_METHOD)[FIGURES], expected[FIGURES])
    assert len(store.reproduce()) == len(store.ledger())
    pd.testing.assert_frame_equal(model.forecast(), rcl.Forecaster.load(tmp_path / "model").fit(prices).forecast())


def test_another_shipped_base_changes_nothing_that_was_stored(small_base, monkeypatch, tmp_path):
    expected = rcl.Forecaster().fit(PRICES).forecast()[FIGURES]
    rcl.Forecaster().fit(PRICES, until="2010").save(tmp_path / "model")
    store = rcl.Store(tmp_path / "store")
    store.retrain(PRICES, until="2010")
    monkeypatch.setattr(bases, "_shipped", lambda: bases.Base.load(small_base))
    assert not np.allclose(rcl.Forecaster().fit(PRICES).forecast()["vol"], expected["vol"], rtol=1e-3)
    np.testing.assert_array_equal(rcl.Forecaster.load(tmp_path / "model").update(PRICES).forecast()[FIGURES], expected)
    store.retrain(PRICES)
    np.testing.assert_array_equal(store.forecast().dropna(subset="version")[FIGURES], expected)
    with pytest.raises(rcl.SettingsError, match="would change this store's model: base"):
        store.retrain(PRICES, base="none")
    (tmp_path / "store" / "base" / "1" / "arrays.safetensors").unlink()
    with pytest.raises(rcl.DataError, match=r"no longer the one.*restore that folder"):
        store.rollback()


def test_a_sweep_starts_from_the_base_and_does_not_take_another_bases_scores(own_base, tmp_path):
    config = {"base": own_base, "tune": {"seeds": 1, "grid": {"si.strength": [0.7]}}}
    first = rcl.tune(PRICES, until="2011", out=tmp_path / "sweep", config=config)
    pretrained(tmp_path, corpus(), seed=1)
    second = rcl.tune(PRICES, until="2011", out=tmp_path / "sweep", config=config)
    assert (first.trials["forecast_loss"] != second.trials["forecast_loss"]).all()
    assert first.best["base"] == str(own_base)


def test_names_that_a_model_never_walked_are_forecast_too(caplog):
    wide = closes(("SP500", "KO", "JPM", "XOM"), "2009-06", "2011")
    wide.loc[:"2011-01", "XOM"], wide["PEP"] = np.nan, closes(["PEP"], "2011-12", "2011")["PEP"]
    model = rcl.Forecaster().fit(PRICES, until="2010")
    known, table = model.forecast(), model.forecast(wide)
    assert list(table["asset"].unique()) == ["SP500", "KO", "JPM", "XOM"] and set(table["date"]) == {wide.index[-1]}
    assert "PEP gets no forecast" in caplog.text
    then = model.forecast(wide[:"2010"].dropna(axis=1))
    pd.testing.assert_frame_equal(then[:4], known)
    assert then["asset"].iloc[-1] == "JPM" and set(then["date"]) == {model.as_of}
    twin = model.forecast(PRICES[:"2010"].rename(columns={"KO": "twin"})).query("asset == 'twin'")
    np.testing.assert_allclose(twin[["vol", "var_99"]], known.query("asset == 'KO'")[["vol", "var_99"]], rtol=0.1)
    pd.testing.assert_frame_equal(model.forecast(), known)


def test_without_a_base_the_defaults_are_those_of_a_net_that_starts_from_nothing():
    plain = load_settings(base="None", optimiser={"rate": 0.5})
    assert (plain.warmup_years, plain.optimiser.rate, plain.risk.steadiness) == (4, 0.5, 0)
    assert plain.optimiser.joint_rate == WITHOUT_BASE["optimiser"]["joint_rate"] != load_settings().optimiser.joint_rate
    assert load_settings(plain, base="default") == load_settings(base="default", optimiser={"rate": 0.5})
    with pytest.raises(rcl.SettingsError, match=r"without a base it must be at least 0\.5"):
        load_settings(base="none", warmup_years=0)


def test_a_missing_damaged_or_newer_base_is_named(own_base, cli, tmp_path):
    def refusal(base):
        done = cli("backtest", "--base", base, "--out", tmp_path / "run")
        return done.code, done.err

    code, message = refusal(tmp_path / "defualt")
    assert code == 2 and "holds no base.json" in message and "`default` or `none`" in message
    arrays = own_base / "arrays.safetensors"
    arrays.write_bytes(arrays.read_bytes()[:-9])
    code, message = refusal(own_base)
    assert code == 3 and "the base in" in message and "checksum" in message
    (own_base / "base.json").write_text('{"format_version": 3}')
    assert "upgrade regimecl" in refusal(own_base)[1] and not (tmp_path / "run").exists()


def test_the_lead_is_the_first_of_the_oldest_assets_and_is_printed(cli, tmp_path):
    prices = closes(("AAPL", "KO", "SP500"), "2007", "2009")
    prices.loc[:"2009-03", "AAPL"], prices.loc[:"2007-01-10", "KO"] = np.nan, np.nan
    prices.to_csv(file := tmp_path / "prices.csv")
    done = cli("backtest", file, "--challengers", "none", "--out", tmp_path / "run")
    assert "Regimes are read from KO" in " ".join(done.out.split())
    assert "gfc-2008" in rcl.load_run(tmp_path / "run").named_crises
    assert cli("regimes", file).out.splitlines()[-1].startswith("KO is")
    assert rcl.Store(tmp_path / "store").retrain(file)["lead"] == "KO"


def test_a_stub_does_not_lead_and_a_lead_that_dies_is_pointed_out():
    prices = closes(("AAPL", "KO", "SP500"), "2007", "2009")
    prices.loc["2007-02":, "AAPL"], prices.loc[:"2007-03", "KO"], prices.loc[:"2007-09", "SP500"] = (
        np.nan,
        np.nan,
        np.nan,
    )
    prices.loc["2009":, "KO"] = prices.loc["2008", "KO"].iloc[-1]
    run = rcl.backtest(prices, "base", challengers=[])
    assert run.lead == "KO" and "has stopped moving" in " ".join(run.notices)
    assert (
        "ends on 2008-12-31"
        in rcl.backtest(prices.assign(KO=prices["KO"][:"2008"]), base="none", config={"warmup_years": 2}).notices[0]
    )


def test_the_net_acts_in_a_storm_by_what_storms_have_taught_it():
    result = walked(closes(("SP500", "JPM", "KO"), "2007", "2009-03"), methods=["finetune", "base"], **NO_DIALS)
    vol = result.forecasts.pivot(index=["date", "asset", "horizon"], columns="model", values="vol")
    change = np.log(vol["finetune"] / vol["base"]).abs().groupby("date").mean()
    assert change["2008-11":"2008-12"].mean() > 0.01
