"""A jump that another column explains is taken out, or asked about by date and column."""

import numpy as np
import pandas as pd
import pytest

from regimecl.data.readers.sources import inspect_prices
from tests.data.histories import assert_holds, bars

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
    "Dividends": np.where(ON_THE_DAY, TRUE / 4, 0),
}
DOUBTFUL = {
    "Kerroin": np.where(ON_THE_DAY, 1.25, np.nan),
    "Shares Outstanding": np.where(BEFORE, 4e6, 5e6),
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
    assert_holds(read(tmp_path, table, columns="close", repair="keep-jumps").prices, RAW)
    assert_near(read(tmp_path, table, columns="close").prices, RAW if label == "Oikaistu" else HISTORY)


@pytest.mark.parametrize("label", DOUBTFUL)
def test_any_other_is_asked_about(tmp_path, label):
    table = RAW.assign(**{label: DOUBTFUL[label]})
    reading = read(tmp_path, table)
    assert told(reading) == [("refused", "adjustment", DAY.date())]
    assert repr(label) in reading.findings[0].message
    assert_near(read(tmp_path, table, repair="adjust").prices, HISTORY)
    assert_holds(read(tmp_path, table, repair="keep-jumps").prices, RAW)


def split(ratio, history=HISTORY, day=DAY):
    """The prices as they traded, before a split on that day."""
    return history.mul(np.where(history.index < day, ratio, 1), axis="index")


def listing(history, ratio, label="Stock Splits"):
    return history.assign(**{label: np.where(ON_THE_DAY, ratio, 0)})


@pytest.mark.parametrize("ratio", [1.04, 1.1, 4 / 3, 2, 100, 0.9, 0.1])
@pytest.mark.parametrize("fields", [["close"], list(HISTORY)], ids=["closes", "bars"])
def test_a_listed_split_of_any_size_changes_nothing_from_its_own_day_on(tmp_path, ratio, fields):
    right = HISTORY[fields]
    for history in (split(ratio, right), right):
        assert_near(read(tmp_path, listing(history, ratio)).prices, right)
        assert_near(read(tmp_path, listing(history, ratio), until=DAY).prices, right[:DAY])
        assert_near(read(tmp_path, listing(history, ratio)[42:44]).prices, right[42:44])


@pytest.mark.parametrize(("ratio", "move"), [(1.5, 0.76), (2, 0.65), (1.1, 0.75), (1.1, 1.09), (2, 1.2), (0.5, 1.3)])
def test_a_split_that_the_closes_reflect_erases_no_real_move(tmp_path, ratio, move):
    moved = split(1 / move)[["close"]]
    assert_near(read(tmp_path, listing(moved, ratio)).prices, moved)


def test_a_fall_as_large_as_the_split_stays_if_the_label_or_the_range_shows_it_to_be_real(tmp_path):
    fallen = split(1.25)
    labelled = listing(fallen[["close"]], 1.25).rename(columns={"close": "Adj Close"})
    assert_near(read(tmp_path, labelled).prices, fallen[["close"]])
    fallen.loc[DAY, ["open", "high"]] = fallen["close"].shift()[DAY]
    assert_near(read(tmp_path, listing(fallen, 1.25)).prices, fallen)


def test_a_large_move_on_a_splits_day_is_asked_about_unless_an_earlier_split_settles_it(tmp_path):
    right, earlier = split(1 / 1.12)[["close"]], HISTORY.index[20]
    table = listing(split(2, right), 2)
    assert told(read(tmp_path, table)) == [("refused", "adjustment", DAY.date())]
    table.loc[earlier, "Stock Splits"] = 3
    assert_near(read(tmp_path, table).prices, table[["close"]])
    assert_near(read(tmp_path, table.assign(close=split(3, table, earlier)["close"])).prices, right)


@pytest.mark.parametrize(
    "variant",
    [TRUE * np.where(BEFORE, 0.98, 1), TRUE / 2, TRUE + np.where(BEFORE, 300, 320)],
    ids=["dividend", "later split", "cumulative"],
)
@pytest.mark.parametrize("label", ["Oikaistu", "close_tr"])
def test_a_variant_of_the_close_is_asked_about(tmp_path, variant, label):
    table = HISTORY.assign(**{label: variant})
    [refusal] = read(tmp_path, table).refusals
    assert f"--column {label}" in refusal.message
    assert_near(read(tmp_path, table, columns=label).prices, HISTORY.mul(variant / TRUE, axis="index"))
    assert_holds(read(tmp_path, table, columns="close").prices, HISTORY)


def test_the_account_of_a_file_names_the_columns_that_served(tmp_path):
    [origin] = read(tmp_path, listing(HISTORY, 2).assign(Flag=1)).origins
    assert origin.description.endswith("closes from 'close'; checked against 'Stock Splits'; not used: 'Flag'")


def test_days_to_expiry_are_no_contract(tmp_path):
    assert_holds(read(tmp_path, HISTORY.assign(Expiry=90 - np.arange(80))).prices, HISTORY)


def test_a_copy_a_quote_and_a_market_value_are_no_variants(tmp_path):
    beside = {"Copy": TRUE.round(1), "Myynti": TRUE * 1.001, "Arvo": TRUE * 5e6, "Keski": HISTORY.mean(axis=1)}
    assert told(read(tmp_path, HISTORY.assign(**beside))) == []


@pytest.mark.parametrize(
    ("label", "old", "new"),
    [
        ("Contract", "Sep", "Dec"),
        ("Sopimus", "CLU08", "CLV08"),
        ("Expiry", "2008-08-20", "2008-09-22"),
        ("ccy", "DEM", "EUR"),
    ],
)
def test_the_move_from_one_contract_to_the_next_is_no_return(tmp_path, label, old, new):
    table = split(1.02).assign(**{label: np.where(BEFORE, old, new)})
    right = TRUE.pct_change().drop(DAY)
    for reading in (read(tmp_path, table), read(tmp_path, table[::-1])):
        pd.testing.assert_series_equal(reading.prices.set_index("date")["close"].pct_change(), right, check_freq=False)
        assert told(reading) == [("repaired", "roll", DAY.date())]
        assert reading.prices["close"].iloc[-1] == TRUE.iloc[-1]
    assert_holds(read(tmp_path, table, repair="keep-jumps").prices, table)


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
    table = RAW.assign(pre_close=RAW["close"].shift()).drop(DAY)
    assert [severity for severity, *_ in told(read(tmp_path, table))] == ["refused"]
    assert_holds(read(tmp_path, table, repair="keep-jumps").prices, RAW.drop(DAY))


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
