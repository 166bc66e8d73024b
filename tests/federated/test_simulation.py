import signal
import sys

import numpy as np
import pandas as pd
import pytest
import tomli_w

import regimecl as rcl
from regimecl.federated.convergence import rounds_to, with_progress
from regimecl.federated.roster import read_desks
from regimecl.settings import load_settings, merged
from tests.federated.desks import QUICK, three_desks
from tests.markets import closes

MODELS = ["alone", "fedavg", "fedprox", "fedcurv", "pooled"]
KEYS = ["model", "asset", "date", "horizon"]


@pytest.fixture(scope="module")
def run():
    study = {"federated": {"convergence": {"rounds": 3, "rows": 64, "epochs": [1, 4]}}}
    return rcl.federate(three_desks(), config=merged(QUICK, study))


def figures(run, query):
    return run.forecasts.query(query).sort_values(KEYS, ignore_index=True)


def test_desks_train_together_each_january_once_they_are_past_their_warm_up(run):
    assert (run.models, run.champion) == ([*MODELS, "ewma"], "fedcurv")
    meetings = run.extras["federation_meetings"].query("model == 'fedcurv'")
    assert meetings.groupby(meetings["date"].dt.strftime("%F"))["desk"].agg(list).to_dict() == {
        "2008-01-01": ["staples"],
        "2009-01-01": ["banks", "staples"],
        "2010-01-01": ["banks", "staples"],
        "2011-01-01": ["banks", "staples", "late"],
    }
    vols = figures(run, "asset == 'XOM' and horizon == 1").pivot(index="date", columns="model", values="vol")[MODELS]
    assert (vols.loc[:"2010"].nunique(axis=1) == 1).all()
    assert (vols.loc["2011":].nunique(axis=1) == 5).all()


def test_no_price_from_a_fits_day_on_reaches_another_desk_before_the_next(run):
    desks = three_desks()
    later = desks["banks"].loc["2010-01-01":]
    desks["banks"].loc["2010-01-01":] = later * np.exp(np.random.default_rng(0).normal(0, 0.03, later.shape))
    changed = rcl.federate(desks, config=QUICK)
    untouched = "(asset in ('KO', 'PG', 'XOM') and (date < '2011' or model in ('alone', 'ewma'))) or date < '2010'"
    pd.testing.assert_frame_equal(figures(changed, untouched), figures(run, untouched), check_exact=True)
    for model in MODELS[1:]:
        reached = f"asset == 'XOM' and date >= '2011' and model == '{model}'"
        assert (figures(changed, reached)["vol"] != figures(run, reached)["vol"]).mean() > 0.9


def test_prices_cut_on_any_day_give_the_same_forecasts_up_to_it(run):
    """On this day two desks have trained together in 2011, and the third has had no session since."""
    cut = rcl.federate(three_desks(), until="2011-01-04", config=QUICK)
    shown = "date <= '2011-01-04'"
    assert cut.forecasts.groupby("asset")["date"].max().dt.year.to_dict()["KO"] == 2010
    pd.testing.assert_frame_equal(figures(cut, shown), figures(run, shown), check_exact=True)


def test_until_its_first_federated_fit_a_desk_is_an_ordinary_backtest(run):
    ordinary = rcl.backtest(three_desks()["banks"], until="2008", config=QUICK)
    ours = figures(run, "asset in ('SP500', 'JPM') and date < '2009' and model == 'alone'")
    theirs = figures(ordinary, "model != 'ewma'")
    pd.testing.assert_frame_equal(ours.drop(columns="model"), theirs.drop(columns="model"))


def test_the_desk_table_holds_the_errors_of_that_desks_assets(run):
    def qlike(model, asset, first="1900", last="2100"):
        rows = run.outcomes(model, asset, 10).dropna(subset="realised_vol").set_index("date").loc[first:last]
        ratio = (rows["realised_vol"] / rows["vol"]) ** 2
        return (ratio - np.log(ratio) - 1).mean()

    table = run.extras["federation_desks"].set_index(["desk", "period", "model"])
    for period, days in ("all", ()), ("gfc-2008", ("2008-09-01", "2009-03-31")):
        ours, alone = (
            np.array([qlike(model, asset, *days) for asset in ("KO", "PG")]) for model in ("fedcurv", "alone")
        )
        row = table.loc["staples", period, "fedcurv"]
        assert (row["qlike"], row["over_alone"]) == pytest.approx((ours.mean(), (ours / alone).mean()), rel=1e-5)
    assert ("late", "gfc-2008", "fedcurv") not in table.index


def test_the_run_says_how_many_forecasts_rest_on_a_history_that_is_short_for_a_challenger(run):
    returns = run.prices[["asset", "date"]].assign(count=run.prices.groupby("asset").cumcount())
    young = (figures(run, "model == 'ewma' and horizon == 1").merge(returns)["count"] < 500).mean()
    assert any(notice.startswith(f"{young:.0%} of the forecasts rest on fewer than 500") for notice in run.notices)


def test_the_run_counts_bytes_and_rounds(run):
    sizes = run.extras["federation_meetings"].groupby("model")[["bytes_down", "bytes_up"]]
    assert (sizes.nunique() == 1).all(axis=None)
    vectors = sizes.first() / sizes.first().loc["fedavg", "bytes_down"]
    assert vectors.T.to_dict("list") == {"fedavg": [1, 2], "fedprox": [1, 2], "fedcurv": [3, 3]}
    rounds = run.extras["federation_rounds"]
    assert len(rounds) == (3 + 1) * 2 * 4 * 3  # desks and their mean, epochs, models, targets
    assert rounds.query("model == 'pooled' and epochs == 4 and desk == '(all)'")["rounds"].between(1, 3).all()


def test_rounds_are_counted_to_a_share_of_the_way_to_pooled():
    losses = {"pooled": [10, 2, 0, 1], "quick": [10, 5, 1.5, 3], "slow": [10, 9, 8, 7]}
    rows = [("a", 1, model, *each) for model, curve in losses.items() for each in enumerate(curve)]
    curves = with_progress(pd.DataFrame(rows, columns=["desk", "epochs", "model", "round", "loss"]))
    table = rounds_to(0.8, curves)
    np.testing.assert_array_equal(table["rounds"], [1, 2, np.nan])
    np.testing.assert_allclose(table["progress"], [0.9, 0.7, 0.3])


def test_the_default_desks_split_the_whole_sample():
    desks = read_desks(None, load_settings(until="1990"))
    held = [asset for prices in desks.values() for asset in prices["asset"].unique()]
    assert sorted(held) == sorted(rcl.sample_prices()["asset"].unique())


@pytest.mark.parametrize(
    ("desks", "config", "error", "message"),
    [
        ({"a": "JPM"}, {}, rcl.SettingsError, "two desks or more"),
        ({"a": "JPM", "../b": "KO"}, {}, rcl.SettingsError, "cannot name a desk"),
        ({"a": "JPM", "A": "KO"}, {}, rcl.SettingsError, "differ only in case"),
        ({"a": "JPM", "b": "JPM"}, {}, rcl.DataError, "a and b both hold JPM"),
        ({"a": "JPM", "b": "KO"}, {"lead": "KOO"}, rcl.SettingsError, "did you mean 'KO'"),
        ({"a": "JPM", "b": "KO"}, {"warmup_years": 9}, rcl.DataError, "desk a: too little history"),
        ({"a": "JPM", "b": "KO"}, {"until": "2006-11"}, rcl.SettingsError, "never train together"),
        ({"a": "JPM", "b": "KO"}, {"start": "2030"}, rcl.SettingsError, "after the last price"),
    ],
)
def test_a_federation_that_cannot_be_is_refused(desks, config, error, message):
    with pytest.raises(error, match=message):
        rcl.federate({name: closes([asset]) for name, asset in desks.items()}, config=QUICK | config)


def test_the_command_writes_a_run_folder(cli, tmp_path):
    for asset in "JPM", "KO", "PG":
        closes([asset], "2007-06", "2009-03").to_csv(tmp_path / f"{asset}.csv")
    (tmp_path / "quick.toml").write_text(tomli_w.dumps(QUICK))
    desks = [f"--desk={name}={tmp_path / asset}.csv" for name, asset in (("a", "JPM"), ("b", "KO"), ("b", "PG"))]
    done = cli("federate", "simulate", *desks, "--out", tmp_path / "run", "--config", tmp_path / "quick.toml")
    assert done.code == 0, done.err
    assert "than training alone on" in done.out
    table = rcl.load_run(tmp_path / "run").extras["federation_desks"]
    assert table.groupby("desk")["assets"].max().to_dict() == {"a": 1, "b": 2}
    assert "Does a desk gain by sharing?" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")


def test_the_commands_say_what_to_mend(cli, tmp_path, monkeypatch):
    wrong = cli("federate", "simulate", "--desk", "prices.csv", "--out", tmp_path / "run")
    assert (wrong.code, "NAME=SOURCE" in wrong.err) == (2, True)
    missing = cli("federate", "simulate", "--desk", "a=sample", f"b={tmp_path}/no.csv", "--out", tmp_path / "run")
    assert (missing.code, "desk b: " in missing.err) == (3, True)
    pytest.importorskip("flwr")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    early = cli("federate", "deploy", "--until", "1994-01", "--base", "none", "--out", tmp_path / "models")
    assert (early.code, "desk cyclicals: the federated fit of 1994-01-01 must come after" in early.err) == (2, True)
    monkeypatch.setitem(sys.modules, "flwr", None)
    bare = cli("federate", "deploy", "--out", tmp_path / "models")
    assert (bare.code, 'pip install "regimecl[federated]"' in bare.err) == (2, True)
    assert not list(tmp_path.iterdir())
