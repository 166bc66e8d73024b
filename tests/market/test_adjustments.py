"""A jump that another column explains is taken out, or warned of by date and column."""

import numpy as np
import pandas as pd
import pytest

from regimecl.readers.sources import inspect_prices
from tests.market.histories import assert_holds, bars

HISTORY = bars()
DAY = HISTORY.index[43]  # a Thursday
TRUE, BEFORE, ON_THE_DAY = HISTORY["close"], HISTORY.index < DAY, HISTORY.index == DAY
RAW = HISTORY.mul(np.where(BEFORE, 1.25, 1), axis="index")

CERTAIN = {
    "Oikaistu": TRUE,
    "pre_close": RAW["close"] / TRUE * TRUE.shift(),
    "pct_chg": TRUE.pct_change() * 100,
    "Change %": TRUE.pct_change().map("{:.6%}".format, na_action="ignore"),
    "Muutos": RAW["close"] / TRUE * TRUE.diff(),
    "Stock Splits": np.where(ON_THE_DAY, 1.25, 0),
    "Split": np.where(ON_THE_DAY, "5:4", ""),
    "AdjustmentFactor": np.where(ON_THE_DAY, 0.8, 1),
    "adj_factor": np.where(BEFORE, 8, 10),
    "复权因子": np.where(BEFORE, 1, 1.25),
    "CFACPR": np.where(BEFORE, 1.25, 1),
}
DOUBTFUL = {
    "Kerroin": np.where(ON_THE_DAY, 1.25, np.nan),
    "Shares Outstanding": np.where(BEFORE, 4e6, 5e6),
    "Dividends": np.where(ON_THE_DAY, TRUE / 4, 0),
}


def read(tmp_path, table, **options):
    table.to_csv(tmp_path / "x.csv")
    return inspect_prices(tmp_path / "x.csv", **options)


def told(reading):
    return [(one.severity, one.kind, one.date) for one in reading.findings]


def assert_near(prices, history):
    np.testing.assert_allclose(prices[list(history)], history, rtol=1e-7)


@pytest.mark.parametrize("label", CERTAIN)
def test_a_column_whose_meaning_is_certain_is_used(tmp_path, label):
    table = RAW.assign(**{label: CERTAIN[label]})
    reading = read(tmp_path, table[::-1])
    assert_near(reading.prices, HISTORY)
    assert told(reading) == [("repaired", "adjustment", DAY.date())]
    assert repr(label) in reading.findings[0].message
    for options in ({"repair": "keep-jumps"}, {"columns": "close"}):
        kept = read(tmp_path, table, **options)
        assert_holds(kept.prices, RAW)
        assert told(kept) == [("warning", "adjustment", DAY.date())]


@pytest.mark.parametrize("label", DOUBTFUL)
def test_any_other_is_named_and_used_on_request(tmp_path, label):
    table = RAW.assign(**{label: DOUBTFUL[label]})
    reading = read(tmp_path, table)
    assert_holds(reading.prices, RAW)
    assert told(reading) == [("warning", "adjustment", DAY.date())]
    assert repr(label) in reading.findings[0].message
    assert_near(read(tmp_path, table, repair="adjust").prices, HISTORY)


@pytest.mark.parametrize("label", ["Stock Splits", "Split", "AdjustmentFactor", "adj_factor", "Kerroin", "Dividends"])
def test_what_the_closes_reflect_already_is_not_applied_twice(tmp_path, label):
    reading = read(tmp_path, HISTORY.assign(**{label: (CERTAIN | DOUBTFUL)[label]}), repair="adjust")
    assert_holds(reading.prices, HISTORY)
    assert told(reading) == []


def test_a_real_move_on_the_day_of_a_stock_dividend_stays(tmp_path):
    risen = HISTORY.div(np.where(BEFORE, 1.09, 1), axis="index")
    reading = read(tmp_path, risen.assign(**{"Stock Splits": np.where(ON_THE_DAY, 1.1, 0)}))
    assert_holds(reading.prices, risen)
    assert told(reading) == [("warning", "adjustment", DAY.date())]


def test_a_real_crash_stays_whatever_stands_beside_it(tmp_path):
    close, random = RAW["close"], np.random.default_rng(0)
    beside = {"Prev Close": close.shift(), "Change %": close.pct_change() * 100, "Splits": 0, "Flag": 1}
    beside |= {"Yield": 0.8, "Trades": random.integers(50, 150, 80), "Peer": bars(seed=3)["close"]}
    beside |= {"Dividends": np.where(np.arange(80) % 20 == 3, 0.8, 0), "Bid": close.mask(ON_THE_DAY).ffill()}
    reading = read(tmp_path, RAW.assign(**beside))
    assert_holds(reading.prices, RAW)
    assert told(reading) == []


def test_a_loss_on_a_day_that_the_file_lacks_is_not_taken_for_a_split(tmp_path):
    reading = read(tmp_path, RAW.assign(pre_close=RAW["close"].shift()).drop(DAY))
    assert_holds(reading.prices, RAW.drop(DAY))
    assert [severity for severity, *_ in told(reading)] == ["warning"]


def test_a_split_is_found_across_files_and_for_its_own_asset_only(tmp_path):
    listed = {"A": RAW.assign(split=CERTAIN["Stock Splits"]), "B": RAW.assign(split=0)}
    long = pd.concat(listed, names=["ticker"]).reset_index()
    long[long["date"] < DAY].to_csv(tmp_path / "early.csv", index=False)
    long[long["date"] >= DAY].to_csv(tmp_path / "late.csv", index=False)
    for source in (tmp_path, pd.concat(listed, axis="columns", sort=True)):
        prices = inspect_prices(source).prices
        assert_near(prices[prices["asset"] == "A"], HISTORY)
        assert_holds(prices[prices["asset"] == "B"], RAW)


@pytest.mark.parametrize("label", ["調整後終値", "前复权收盘价", "AdjustmentClose", "수정종가", "NAV reinvested"])
def test_an_adjusted_close_is_known_without_spaces_too(tmp_path, label):
    assert_holds(read(tmp_path, (HISTORY * 2).assign(**{label: TRUE})).prices, HISTORY)
