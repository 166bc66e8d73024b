import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.filters import Filters
from regimecl.data.panel import Panel
from regimecl.model.regimes.detection import find_regimes
from regimecl.model.regimes.jump import NORMAL, jumps
from regimecl.settings import load_settings
from tests.markets import closes, long_prices

DATED = [{"start": "2007-08-04", "state": "crisis"}, {"start": "2009-06", "state": "calm"}]
CONFIGS = [{}, {"warmup_years": 0.5}, {"regimes": {"detector": "yearly"}}, {"regimes": {"dated": DATED}}]


def ledger(wide, config=None):
    return find_regimes(Panel.of(long_prices(wide)), load_settings(config))


def walk_of(returns):
    return pd.DataFrame({"X": np.exp(np.cumsum(returns))}, index=pd.bdate_range("2001-01-01", periods=len(returns)))


@pytest.fixture(scope="module")
def sample_table():
    return rcl.detect_regimes(closes(["SP500"], "1990", "2022"))


def test_the_sample_has_few_regimes_and_meets_both_crises_early(sample_table):
    assert 15 <= len(sample_table) <= 60
    assert (sample_table["state"] == "crisis").sum() <= 15
    for day in ("2008-09-19", "2008-11-20", "2020-03-02", "2020-04-01"):
        assert sample_table[sample_table["detected"] <= day].iloc[-1]["state"] == "crisis"


def test_regimes_tile_the_sessions(sample_table):
    sessions = closes(["SP500"], "1990", "2022").index[1:]
    spans = [sessions[sessions.slice_indexer(row.start, row.end)] for row in sample_table.iloc[:-1].itertuples()]
    assert list(sample_table.columns) == ["state", "start", "end", "detected"]
    assert list(np.concatenate(spans)) == list(sessions[sessions < sample_table["start"].iloc[-1]].to_numpy())
    assert sample_table["end"].isna().tolist() == [False] * len(spans) + [True]
    assert (sample_table["state"] != sample_table["state"].shift()).all()


def test_states_order_the_next_days_volatility(sample_table):
    returns = np.log(closes(["SP500"], "1990", "2022")["SP500"]).diff().dropna()
    state = sample_table.set_index("detected")["state"].reindex(returns.index).ffill()
    vol = returns.shift(-1).groupby(state).std()
    assert 1.3 * vol["calm"] < vol["normal"] < vol["crisis"] / 1.5


def test_a_planted_crisis_is_entered_within_days_and_left_again():
    scale = np.repeat([0.01, 0.05, 0.01], [1000, 100, 400])
    wide = walk_of(scale * np.random.default_rng(0).standard_normal(len(scale)))
    regimes = ledger(wide)
    [place] = [place for place, regime in enumerate(regimes) if regime.state == "crisis"]
    entered, left = (wide.index.get_loc(pd.Timestamp(regime.start)) for regime in regimes[place : place + 2])
    assert 1000 <= entered <= 1010
    assert 1100 < left <= 1160


@pytest.mark.parametrize("config", CONFIGS)
def test_cutting_or_changing_later_prices_keeps_the_ledger(config):
    wide = closes(["SP500"], "2005", "2011")
    whole = ledger(wide, config)
    edges = [regime.detected + shift for regime in whole[1:] for shift in (-1, 0, 1)]
    assert len(whole) >= 3
    for day in [np.datetime64("2005-02-01"), *edges]:
        known = [regime for regime in whole if regime.detected <= day]
        assert ledger(wide[: pd.Timestamp(day)], config) == known
        later = wide.index > day
        changed = wide.copy()
        changed.loc[later, "SP500"] *= np.random.default_rng(1).lognormal(0, 0.1, later.sum())
        assert [regime for regime in ledger(changed, config) if regime.detected <= day] == known


def test_only_the_lead_is_read():
    wide = closes()
    wide.loc[:"2007", "KO"] = np.nan
    assert ledger(wide) == ledger(wide[["SP500"]])
    assert ledger(wide, {"lead": "JPM"}) == ledger(wide[["JPM"]]) != ledger(wide)


def test_the_detector_is_free_of_scale_and_of_dates():
    wide = closes(["SP500"], "2000", "2012")
    expected = [(regime.state, regime.start) for regime in ledger(wide)]
    quieter = 7 * wide**0.01
    quieter.index += pd.Timedelta(days=7000)
    assert [(regime.state, regime.start - 7000) for regime in ledger(quieter)] == expected


@pytest.mark.filterwarnings("error")
def test_unchanged_prices_are_no_evidence():
    assert jumps(np.zeros(300), load_settings().regimes, Filters()) == [(0, NORMAL)]


def test_a_dated_list_opens_on_sessions():
    dated = [
        {"start": "2030-01-01", "state": "crisis"},
        {"start": "1999", "state": "calm"},
        {"start": "2008-09-13", "state": "normal"},
        {"start": "2008-09-14", "state": "crisis"},
    ]
    regimes = ledger(closes(), {"regimes": {"dated": dated}})
    assert [(regime.state, str(regime.start)) for regime in regimes] == [
        ("calm", "2005-01-04"),
        ("crisis", "2008-09-15"),
    ]


def test_yearly_tasks_open_on_each_years_first_session():
    starts = [str(regime.start) for regime in ledger(closes(), {"regimes": {"detector": "yearly"}})]
    assert starts == ["2005-01-04", "2006-01-03", "2007-01-03", "2008-01-02", "2009-01-02"]


@pytest.mark.parametrize(
    ("regimes", "cause"),
    [
        ({"dated": [{"start": "2008", "state": "panic"}]}, "'calm', 'normal' or 'crisis'"),
        ({"dated": [*DATED, DATED[0]]}, "two regimes start on 2007-08-04"),
        ({"dated": DATED, "detector": "yearly"}, "replaces the detector"),
        ({"crises": [{"name": "a", "start": "2009", "end": "2008"}]}, "before its start"),
        ({"crises": [{"name": "a", "start": "2008", "end": "2008"}] * 2}, "two crises are called 'a'"),
        ({"crises": [{"name": "crisis-2008-09-18", "start": "2008", "end": "2008"}]}, "kept for detected"),
    ],
)
def test_a_bad_setting_names_its_cause(regimes, cause):
    with pytest.raises(rcl.SettingsError, match=cause):
        load_settings({"regimes": regimes})


def test_the_command_writes_the_table(cli, tmp_path):
    closes().to_csv(tmp_path / "prices.csv")
    done = cli("regimes", tmp_path / "prices.csv", "--lead", "JPM", "--until", "2008-10", "--out", tmp_path / "r.csv")
    written = pd.read_csv(tmp_path / "r.csv").astype(dict.fromkeys(["start", "end", "detected"], "datetime64[us]"))
    assert done.code == 0
    assert "JPM is in the crisis state" in done.out
    pd.testing.assert_frame_equal(written, rcl.detect_regimes(closes(), lead="JPM", until="2008-10-31"))
    assert (tmp_path / "r.csv").read_text().splitlines()[-1].split(",")[2] == ""


def test_the_command_suggests_a_lead(cli):
    done = cli("regimes", "--lead", "SP50")
    assert done.code == 2
    assert "did you mean 'SP500'" in done.err
