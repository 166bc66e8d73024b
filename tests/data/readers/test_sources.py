"""Several sources together, pandas objects, markets and outside series."""

import numpy as np
import pandas as pd
import pytest

from regimecl import DataError, SettingsError
from regimecl.data.readers.sources import as_prices, inspect_prices, read_prices, sample_prices
from regimecl.data.sessions import sessions_per_year
from regimecl.io.dtypes import TEXT
from regimecl.settings import load_settings
from tests.data.histories import assert_holds, bars
from tests.markets import closes, long_prices

HISTORY = bars()


def test_the_sample_is_the_default_and_says_nothing(caplog):
    prices = read_prices(until="2009")
    assert prices.dtypes.astype(str).to_dict() == {
        "date": "datetime64[us]",
        "asset": str(TEXT),
        **dict.fromkeys(["open", "high", "low", "close"], "float64"),
        "market": str(TEXT),
    }
    assert (prices["asset"][0], prices["close"][0], set(prices["market"])) == ("SP500", 359.69, {"us"})
    assert prices["date"].max() == pd.Timestamp("2009-12-31")
    assert not caplog.text


def test_an_empty_list_of_files_is_not_the_sample():
    with pytest.raises(DataError, match="no prices"):
        read_prices([])


def test_columns_choose_among_the_samples_assets_unless_they_are_another_sources():
    assert set(read_prices(columns=["KO", "Adj Close"], until="1990")["asset"]) == {"KO"}
    assert read_prices(columns=["Adj Close"], until="1990")["asset"].nunique() == 20


def test_changing_the_sample_does_not_change_the_next_one():
    prices = sample_prices()
    prices.loc[0, "close"] = 1.0
    assert sample_prices()["close"][0] == 359.69


def test_assets_come_in_source_order_and_a_folders_by_name(tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ("z.csv", "folder/b.daily.CSV", "folder/a.csv.gz"):
        HISTORY.to_csv(tmp_path / name)
    for name in ("README.txt", ".hidden.csv", "chart.png"):
        (tmp_path / "folder" / name).write_text("no prices")
    assert read_prices(tmp_path / "z.csv", tmp_path / "folder")["asset"].unique().tolist() == ["z", "a", "b"]


@pytest.mark.parametrize(("second", "factor"), [(50, 1), (30, 1), (30, 0.97)])
def test_one_asset_may_be_split_over_files_that_overlap_or_restate(tmp_path, second, factor):
    HISTORY[:50].to_csv(tmp_path / "x.old.csv")
    (HISTORY[second:] * factor).to_csv(tmp_path / "x.new.csv")
    assert_holds(read_prices(tmp_path), HISTORY)


def test_files_that_disagree_are_refused(tmp_path):
    HISTORY[:50].to_csv(tmp_path / "x.1.csv")
    bars(seed=1)[30:].to_csv(tmp_path / "x.2.csv")
    with pytest.raises(DataError, match="x, 2008-07-14: conflicting rows"):
        read_prices(tmp_path)


def test_a_reading_keeps_the_good_sources_beside_the_bad(tmp_path):
    HISTORY.to_csv(tmp_path / "good.csv")
    (-HISTORY).to_csv(tmp_path / "bad.csv")
    reading = inspect_prices(tmp_path, tmp_path / "lost.csv")
    assert set(reading.prices["asset"]) == {"good"}
    assert [finding.asset for finding in reading.refusals] == ["bad"]
    assert list(reading.failures) == [str(tmp_path / "lost.csv")]
    with pytest.raises(DataError, match=r"(?s)lost\.csv: no such file.*bad, 2008-06-02"):
        reading.accepted()


def test_markets_come_from_the_file_or_the_settings(tmp_path):
    for name in "abc":
        HISTORY.assign(**{"market": "tokyo"} if name == "c" else {}).to_csv(tmp_path / f"{name}.csv")

    def markets(**options):
        return read_prices(tmp_path, **options).groupby("asset")["market"].first().tolist()

    assert markets() == ["a", "b", "tokyo"]
    assert markets(market="us") == ["us", "us", "tokyo"]
    assert markets(config={"data": {"market": "us", "markets": {"b": "uk", "c": "jp"}}}) == ["us", "uk", "jp"]


WIDE = closes(start="2008", until="2008-03")
LONG = long_prices(WIDE).astype({"date": "datetime64[us]"})


@pytest.mark.parametrize(
    "prices",
    [
        LONG,
        LONG.sort_values("date", kind="stable"),
        LONG.astype({"asset": "category", "market": object, "date": "datetime64[ns]"}),
        LONG[["asset", "close", "date"]].astype({"date": str}),
        LONG.set_index(["date", "asset"])["close"],
        WIDE,
        WIDE[::-1],
        WIDE.reset_index(),
        WIDE.convert_dtypes(),
        WIDE.astype(object),
        WIDE.tz_localize("Asia/Tokyo"),
        WIDE.to_period("D"),
        WIDE.set_axis(WIDE.index.date),
        pd.concat({"Close": WIDE, "Volume": WIDE * 0}, axis=1, names=["Price", "Ticker"]),
        pd.concat({"Close": WIDE, "Volume": WIDE * 0}, axis=1).swaplevel(axis=1),
    ],
)
def test_every_kind_of_frame_gives_the_same_prices(prices):
    before = prices.copy()
    pd.testing.assert_frame_equal(as_prices(prices), LONG)
    assert prices.equals(before)


@pytest.mark.parametrize(("name", "asset"), [("KO", "KO"), ("LOW", "LOW"), (None, "asset")])
def test_a_series_is_one_asset(name, asset):
    prices = as_prices(HISTORY["close"].rename(name))
    assert_holds(prices, HISTORY, ["close"])
    assert set(prices["asset"]) == {asset}


def test_a_frame_without_column_names_is_wide():
    assert as_prices(WIDE.set_axis(range(3), axis=1))["asset"].unique().tolist() == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("prices", "error", "cause"),
    [
        (WIDE.reset_index(drop=True), DataError, "holds dates"),
        (WIDE[:0], DataError, "empty"),
        (LONG[:0], DataError, "no prices"),
        (LONG.assign(close=-LONG["close"]), DataError, "under zero"),
        (LONG.assign(date=LONG["date"].shift()), DataError, "row 1 .* no date"),
        (WIDE.to_numpy(), SettingsError, "ndarray"),
        ([1.0, 2.0], SettingsError, "float"),
        ([], DataError, "no prices"),
        ("https://example.invalid/x.csv", SettingsError, "not fetched"),
    ],
)
def test_what_is_not_prices_is_refused(prices, error, cause):
    with pytest.raises(error, match=cause):
        as_prices(prices)


def test_the_earlier_until_counts_and_one_before_all_prices_is_refused():
    settings = load_settings(until="2008-02")
    assert as_prices(LONG, settings, until="2008-03")["date"].max() == pd.Timestamp("2008-02-29")
    assert as_prices(LONG, settings, until="2008-01-15")["date"].max() == pd.Timestamp("2008-01-15")
    with pytest.raises(DataError, match="no prices on the days"):
        as_prices(WIDE, until="2007")


def test_checked_prices_pass_again_unchanged_and_no_warning_is_repeated(caplog):
    faulty = HISTORY.assign(ticker="ONCE").drop(HISTORY.index[20:40])
    faulty.iloc[5, 1] = 0
    prices = as_prices(faulty)
    assert len(caplog.records) == 2
    pd.testing.assert_frame_equal(as_prices(prices), prices)
    pd.testing.assert_frame_equal(as_prices(faulty), prices)
    assert len(caplog.records) == 2


def test_an_unknown_option_suggests_the_nearest():
    with pytest.raises(SettingsError, match="did you mean 'date_order'"):
        read_prices(dateorder="dmy")


def test_sessions_per_year_come_from_the_first_year():
    coin = pd.Series(np.arange(1.0, 801), pd.date_range("2008-01-01", periods=800))
    prices = as_prices(pd.DataFrame({"coin": coin + 100, "stock": closes(start="2008")["KO"]}))
    assert sessions_per_year(prices).to_dict() == {"coin": 365, "stock": 253}
    assert sessions_per_year(as_prices(prices, until="2009-01-05")).to_dict() == {"coin": 365, "stock": 253}
    assert sessions_per_year(as_prices(prices, until="2008-03"))["coin"] == 365
