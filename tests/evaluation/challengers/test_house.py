import threading

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers.forecasts import Challenge
from regimecl.evaluation.challengers.house import HouseModels, split_challengers
from regimecl.evaluation.challengers.protocol import day_by_day
from regimecl.settings import CHALLENGERS, load_settings
from tests.house import BRIEF, WIDE, house_table, numbers_within_reach
from tests.markets import QUICK, long_prices

SHORT = WIDE.loc["2007-09":"2008-03", ["JPM", "KO"]]


class Monthly:
    name = "monthly"

    def forecast(self, asset, past, horizons):
        return {"vol": past["return"].to_numpy()[-21:].std() * np.sqrt(horizons)}


class Answering:
    name = "mine"

    def __init__(self, answer):
        self.answer = answer

    def forecast(self, asset, past, horizons):
        return self.answer(past) if callable(self.answer) else self.answer


def output(challenger, wide=SHORT):
    return HouseModels(Panel.of(long_prices(wide)), load_settings()).outputs(challenger)[0]


def backtest(challengers, **options):
    return rcl.backtest(WIDE["2007":], "frozen", challengers=challengers, config=QUICK | BRIEF, **options)


@pytest.mark.parametrize("name", CHALLENGERS)
def test_a_built_in_challenger_asked_day_by_day_gives_what_it_gives_at_once(name):
    prices, settings = long_prices(SHORT[["JPM"]]), load_settings()
    panel = Panel.of(prices.assign(high=prices["close"] * 1.01, low=prices["close"] * 0.985))
    challenge = Challenge(settings, panel.warmup_end(None, 0))

    def every_day(panel):
        forecasts = challenge.forecasts(name, screen(panel), FilterBank(), {})
        return {column: values for column, values in forecasts.items() if column not in ("pit", "fault")}

    def on_the_past_alone(past):
        days = past.index.to_numpy().astype("datetime64[D]")
        so_far = Panel(("JPM",), ("JPM",), days[:1], np.array([0, len(days)]), days, *past.to_numpy().T)
        return {column: values[-1] for column, values in every_day(so_far).items()}

    asked = day_by_day(Answering(on_the_past_alone), panel, settings.risk, lambda done: None)
    at_once = every_day(panel)
    assert asked.keys() == at_once.keys()
    for column in asked:
        np.testing.assert_array_equal(asked[column], at_once[column])


def test_a_challenger_that_tries_to_read_tomorrow_finds_nothing_there():
    wide = SHORT.assign(KO=SHORT["KO"].mask(SHORT.index == "2008-01-15"))
    returns, found, calls = pd.concat({name: np.log(wide[name].dropna()).diff() for name in wide}), set(), []
    returns = returns[returns.abs() > 0]

    def peek(past):
        today = past.index[-1]
        calls.append(today)
        reached = numbers_within_reach(past)
        later = returns[returns.index.get_level_values("date") > today]
        found.update(later[later.round(12).isin(np.round(reached, 12))].index)
        found.update(set(wide.index[wide.index > today].as_unit("us").asi8) & set(reached))
        assert past["return"].iloc[-1] in reached and today.as_unit("us").asm8.astype(int) in reached
        return {"vol": 0.02}

    output(Answering(peek), wide)
    assert not found
    assert set(calls) == set(wide.index[60:])
    assert calls == sorted(calls) and len(calls) == 2 * (len(wide) - 60) - 1
    with pytest.raises(rcl.SettingsError, match="mine: it failed on JPM at the close of 2007-11-28: IndexError"):
        output(Answering(lambda past: {"vol": abs(past["return"].iloc[len(past)])}))


def test_each_asset_has_its_own_copy_and_the_past_cannot_be_changed():
    class Counting:
        name, days = "counting", 0

        def forecast(self, asset, past, horizons):
            self.days += 1
            return {"var_99": 0.03 + 1e-6 * (len(past) - self.days)}

    assert output(Counting()).forecasts["var_99"].dropna().unique().tolist() == [0.03 + 59e-6]

    def scribble(past):
        vol = past["return"].std()
        past.iloc[:, 0] = 0.0
        return {"vol": vol}

    clean = output(Answering(lambda past: {"vol": past["return"].std()}))
    pd.testing.assert_frame_equal(output(Answering(scribble)).forecasts, clean.forecasts)


def test_volatility_alone_gets_the_nets_tails_at_the_horizons_that_it_gives():
    whole = output(Monthly())
    daily = output(Answering(lambda past: {"vol": past["return"].to_numpy()[-21:].std()}))
    tails = [name + side for side in ("", "_up") for name in ("var_99", "var_975", "es_975")]
    assert daily.partial == {"mine": {1: ["vol", *tails, "pit"], 10: []}}
    one_day = whole.forecasts["horizon"] == 1
    pd.testing.assert_frame_equal(*(each.forecasts[one_day].drop(columns="model") for each in (whole, daily)))
    assert daily.forecasts.loc[~one_day, "var_99"].isna().all()
    assert (whole.forecasts["var_99"] / whole.forecasts["vol"]).between(1.5, 5).all()
    late = output(Answering(lambda past: {"vol": [0.02, 0.06]} if len(past) >= 100 else None))
    assert late.forecasts["date"].min() == SHORT.index[100]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (0.02, "returned a float; return a mapping"),
        ({"var99": 0.02}, "'var99', which is no figure; did you mean 'var_99'"),
        ({"vol": [0.01, 0.02, 0.03]}, r"3 values of vol; give one for each of the horizons \(1, 10\)"),
        ({"vol": "high"}, "ValueError: could not convert"),
        ({"vol": 2.0}, "mine: vol is about .* in percent"),
        ({"var_99": -0.04}, "mine: var_99 is negative"),
        (lambda past: {"vol": -0.02 if len(past) == 70 else 0.02}, "vol is negative for JPM on 2007-12-12"),
        ({"vol": np.nan}, "mine: there is no one-day vol.* on any day"),
        (threading.Lock(), "mine: it failed .* cannot pickle"),
    ],
)
def test_a_bad_challenger_is_named_with_the_cause(answer, message):
    with pytest.raises(rcl.RegimeclError, match=message):
        output(Answering(answer))


def test_a_challenger_that_gives_every_figure_has_no_test_left_out():
    run = rcl.validate(house_table(wide=WIDE["2008":]), WIDE["2008":], challengers=[Monthly()])
    assert [notice.split()[0] for notice in run.notices if "gives no" in notice] == ["house"]


def test_names_files_and_objects_are_told_apart_and_garch_stands_beside_them():
    mine = Monthly()
    assert split_challengers("har, house.csv") == (["har"], ["house.csv"])
    assert split_challengers({"har"}) == (["har"], [])
    assert split_challengers(mine) == (["gjr-fhs"], [mine])
    assert (split_challengers("none"), split_challengers([])) == ((["none"], []), ([], []))
    for wrong, message in [(Monthly, "Monthly.*not its class"), (len, "no challenger"), ("garch", "unknown chall")]:
        with pytest.raises(rcl.SettingsError, match=message):
            backtest([wrong])
    with pytest.raises(rcl.SettingsError, match="two of your models are called 'house'"):
        backtest([house_table(), house_table()])
    with pytest.raises(rcl.DataError, match="house has no forecast from 2009-01-01 on"):
        backtest(house_table().query("date < '2009'"), start="2009")


@pytest.mark.slow
def test_a_table_of_var_and_an_object_meet_the_champion_and_take_nothing_from_its_scores(tmp_path, caplog):
    plain, run = backtest("ewma"), backtest(["ewma", house_table().eval("var_99 = 2.5 * var_99"), Monthly()])
    assert (run.challengers, run.reference) == (["ewma", "house", "monthly"], "ewma")
    ours, theirs = (each.summary().loc[["frozen", "ewma"]].filter(regex="^(?!mcs_)") for each in (plain, run))
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)
    assert "It beats house on 99% VaR." in run.verdict()
    results = run.comparisons().query("model == 'frozen' and kind == 'all'").set_index(["against", "loss"])["result"]
    assert results["house", "qlike_1d"] == "untested" != results["monthly", "qlike_10d"]
    assert run.summary()["mcs_qlike_1d_p"].notna().tolist() == [True, True, False, True]
    run.save(tmp_path)
    assert not caplog.records and rcl.load_run(tmp_path).verdict() == run.verdict()


@pytest.mark.slow
def test_the_command_takes_a_file_among_the_challengers(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WIDE.to_csv("prices.csv")
    house_table(shift=1).to_csv("desk.csv", index=False)
    call = "backtest", "prices.csv", "--methods", "base", "--challengers", "desk.csv", "--out", "run"
    refused = cli(*call)
    assert refused.code == 3 and "desk: it seems to be a day or two off" in refused.err
    done = cli(*call, "--dated", "applies")
    assert done.code == 0 and "Pinball" in done.out
    assert rcl.load_run("run").models == ["base", "gjr-fhs", "desk"]
