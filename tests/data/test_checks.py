"""What is refused, what is repaired on request, and what is only warned of."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from regimecl import DataError
from regimecl.data.readers.sources import as_prices, inspect_prices, read_prices
from tests.data.histories import assert_holds, bars

HISTORY = bars()
DAY = HISTORY.index[40]


def scaled(rows, factor):
    history = HISTORY.copy()
    history.iloc[rows] *= factor
    return history


def changed(rows=40, **values):
    history = HISTORY.copy()
    for name, value in values.items():
        history.iloc[rows, history.columns.get_loc(name)] = value
    return history


def found(prices, **options):
    return [(one.severity, one.kind, one.date) for one in inspect_prices(prices, **options).findings]


CONFLICT = pd.concat([HISTORY, HISTORY[40:41] * 1.01])
FAULTS = {
    "lasting switch": (scaled(slice(40, None), 100), "unit_switch", "rescale", HISTORY),
    "switch down": (scaled(slice(40, None), 0.01), "unit_switch", "rescale", HISTORY),
    "one-day switch": (scaled(40, 100), "unit_switch", "rescale", HISTORY),
    "real collapse": (scaled(slice(40, None), 0.01), "unit_switch", "keep-jumps", scaled(slice(40, None), 0.01)),
    "conflict, first": (CONFLICT, "conflict", "keep-first", HISTORY),
    "conflict, last": (CONFLICT, "conflict", "keep-last", scaled(40, 1.01)),
    "zero": (changed(close=0), "nonpositive", "drop", HISTORY.drop(DAY)),
    "negative": (changed(close=-36.98), "nonpositive", "drop", HISTORY.drop(DAY)),
    "infinite": (changed(close=np.inf), "unreadable", "drop", HISTORY.drop(DAY)),
}


@pytest.mark.parametrize(("faulty", "kind", "repair", "right"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_refused_unless_its_repair_is_chosen(faulty, kind, repair, right):
    with pytest.raises(DataError, match=f"asset, {DAY:%Y-%m-%d}: .*{repair}"):
        read_prices(faulty)
    assert found(faulty) == [("refused", kind, DAY.date())]
    assert found(faulty, repair=repair)[0] == ("repaired", kind, DAY.date())
    assert_holds(read_prices(faulty, repair=repair), right)
    assert_holds(read_prices(faulty, until=HISTORY.index[39]), HISTORY[:40])


def test_no_repair_or_blanking_looks_ahead_and_none_depends_on_the_unit():
    faulty = pd.concat([scaled(slice(40, 60), 100), HISTORY[20:21] * 1.01])
    faulty.iloc[10, 3], faulty.iloc[30, 1], faulty.iloc[61, 2], faulty.iloc[70, 0] = -1, 5000, 0, 0
    repair = "rescale,keep-last,drop"
    whole = read_prices(faulty, repair=repair)
    assert whole.isna().sum().tolist() == [0, 0, 1, 2, 2, 0, 0]
    for day in HISTORY.index[[9, 10, 20, 30, 39, 40, 41, 60, 61]]:
        pd.testing.assert_frame_equal(
            read_prices(faulty[faulty.index <= day], repair=repair), whole[whole["date"] <= day]
        )
    for unit in (2.0**-30, 2.0**30):
        assert found(faulty * unit, repair=repair) == found(faulty, repair=repair)
        assert_holds(read_prices(faulty * unit, repair=repair), whole.set_index("date")[HISTORY.columns] * unit)


def test_a_negative_price_is_explained():
    with pytest.raises(DataError, match=r"-36\.98, and log returns are undefined.*--repair drop"):
        read_prices(changed(close=-36.98))


@pytest.mark.parametrize(
    ("rule", "word"), [("W-FRI", "7 days apart.*weekly"), ("ME", "3. days apart"), ("QE", "9. days")]
)
def test_sparse_prices_are_refused(rule, word):
    with pytest.raises(DataError, match=word):
        read_prices(bars(600).resample(rule).last())


def test_a_monthly_start_is_refused_until_it_is_cut_off():
    history = bars(600)
    mixed = pd.concat([history[:300:21], history[300:]])
    with pytest.raises(DataError, match=r"monthly.*--since"):
        read_prices(mixed)
    assert_holds(read_prices(mixed, since=history.index[300]), history[300:])


def test_a_flat_series_is_refused_by_name_and_can_be_skipped(caplog):
    wide = pd.DataFrame({"A": HISTORY["close"], "PEG": 1.0})
    with pytest.raises(DataError, match=r"PEG, .*flat"):
        as_prices(wide)
    assert set(read_prices(wide, repair="skip")["asset"]) == {"A"}
    assert "PEG, 2008-06-02: left out" in caplog.text
    with pytest.raises(DataError, match="flat"):
        read_prices(wide[["PEG"]], repair="skip")


@pytest.mark.parametrize(
    ("history", "kind", "row"),
    [
        (scaled(slice(40, None), 1 / 2), "split", 40),
        (scaled(slice(40, None), 10), "split", 40),
        (scaled(slice(40, None), 0.4), "split", 40),
        (changed(slice(40, 45), close=1000)[["close"]], "unchanged", 40),
        (changed(slice(75, None), close=1000)[["close"]], "frozen", 75),
        (HISTORY.drop(HISTORY.index[41:51]), "gap", 40),
        (HISTORY.assign(open=HISTORY["close"].shift()), "open", 1),
    ],
)
def test_an_oddity_is_warned_of_and_left_as_it_is(history, kind, row):
    assert found(history) == [("warning", kind, HISTORY.index[row].date())]
    assert_holds(read_prices(history), history, history.columns)


def test_a_crash_a_long_holiday_and_four_equal_closes_pass_in_silence():
    assert found(scaled(slice(40, None), 0.795)) == []
    assert found(HISTORY.drop(HISTORY.index[40:46])) == []
    assert found(changed(slice(40, 44), close=1000)[["close"]]) == []


def test_the_samples_halving_of_aapl_is_only_a_warning():
    reading = inspect_prices("sample")
    assert [(one.severity, one.date) for one in reading.findings if one.asset == "AAPL"] == [
        ("warning", dt.date(2000, 9, 29))
    ]
    assert len(reading.accepted()) == 20 * 8313


BAR = HISTORY.loc[DAY]


@pytest.mark.parametrize(
    "values",
    [
        {"high": BAR["low"], "low": BAR["high"]},
        {"low": 0},
        {"low": -BAR["low"]},
        {"high": BAR["high"] * 10},
        {"low": BAR["low"] / 10},
        {"high": np.inf},
        {"high": BAR["close"] * 0.999},
        {"high": BAR["close"], "low": BAR["close"]},
    ],
)
def test_a_bad_high_or_low_is_blanked(values):
    assert found(changed(**values)) == [("warning", "range", DAY.date())]
    assert_holds(read_prices(changed(**values)), changed(high=np.nan, low=np.nan))


def test_a_zero_open_is_blanked_and_a_missing_close_is_not_filled():
    assert found(changed(open=0)) == [("warning", "open", DAY.date())]
    assert_holds(read_prices(changed(open=0)), changed(open=np.nan))
    assert_holds(read_prices(changed(close=np.nan)), HISTORY.drop(DAY))


def test_text_in_place_of_a_close_is_quoted_and_spoils_only_its_asset(tmp_path):
    wide = pd.DataFrame({"A": HISTORY["close"], "B": HISTORY["close"].astype(object)})
    wide.iloc[40, 1] = "about 1000"
    wide.to_csv(tmp_path / "x.csv")
    reading = inspect_prices(tmp_path / "x.csv")
    assert set(reading.prices["asset"]) == {"A"}
    assert str(reading.refusals[0]).startswith("B, 2008-07-28: 'about 1000' in row 42 under 'B' is not a number")
    assert len(read_prices(tmp_path / "x.csv", until="2008-07-25")) == 80
