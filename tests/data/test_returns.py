"""Returns and P&L in place of prices."""

import numpy as np
import pandas as pd
import pytest

from regimecl import DataError, SettingsError
from regimecl.data.readers.sources import as_prices, read_prices
from regimecl.settings import load_settings
from tests.data.histories import assert_holds, bars

CLOSE = bars()["close"]
RETURNS = CLOSE.pct_change()[1:]
FROM_100 = (100 * CLOSE / CLOSE.iloc[0]).to_frame()


@pytest.mark.parametrize("label", ["Desk", "return", "Close"])
@pytest.mark.parametrize(
    ("column", "options"),
    [
        (RETURNS, {"values": "returns"}),
        (100 * RETURNS, {"values": "percent"}),
        ((100 * RETURNS).map("{}%".format), {"values": "percent"}),
        ((100 * RETURNS).map("{}%".format), {"values": "returns"}),
        (np.log1p(RETURNS), {"values": "log"}),
        (5e6 * RETURNS, {"values": "pnl", "capital": 5e6}),
    ],
)
def test_every_return_is_kept_in_prices_that_start_at_100(tmp_path, label, column, options):
    column.rename(label)[::-1].to_csv(tmp_path / "x.csv")
    prices = read_prices(tmp_path / "x.csv", **options)
    assert_holds(prices, FROM_100, ["close"])
    pd.testing.assert_frame_equal(as_prices(prices, load_settings(data=options)), prices)


@pytest.mark.parametrize(("scale", "kind"), [(1, "returns"), (100, "percent"), (5e6, "pnl")])
def test_returns_taken_for_prices_are_refused_even_with_a_repair(scale, kind):
    with pytest.raises(DataError, match=f"look like .*--values {kind}"):
        read_prices(scale * RETURNS, repair="drop,keep-jumps")


@pytest.mark.parametrize(
    ("series", "values"), [(100 * RETURNS, "returns"), (CLOSE, "returns"), (CLOSE / 500, "percent")]
)
def test_values_in_another_unit_than_was_said_are_refused(series, values):
    with pytest.raises(DataError, match="look like prices or another unit"):
        read_prices(series, values=values)


def test_a_file_of_closes_beside_files_of_returns_stays_prices():
    assert_holds(read_prices(CLOSE.to_frame(), values="returns"), CLOSE.to_frame(), ["close"])


def test_pnl_needs_its_capital():
    with pytest.raises(SettingsError, match="--capital"):
        read_prices(RETURNS, values="pnl")


def test_overlapping_files_of_returns_count_each_day_once(tmp_path):
    RETURNS[:50].rename("A").to_csv(tmp_path / "1.csv")
    RETURNS[40:].rename("A").to_csv(tmp_path / "2.csv")
    assert_holds(read_prices(tmp_path, values="returns"), FROM_100, ["close"])


def test_prices_and_returns_of_one_asset_are_not_joined(tmp_path):
    CLOSE[:50].to_csv(tmp_path / "x.1.csv")
    RETURNS[50:].to_csv(tmp_path / "x.2.csv")
    with pytest.raises(DataError, match="give an asset one kind only"):
        read_prices(tmp_path, values="returns")


def test_a_factor_file_gives_the_markets_whole_return(tmp_path):
    rate = np.linspace(0.01, 0.02, len(RETURNS))
    pd.DataFrame({"Mkt-RF": 100 * RETURNS - rate, "SMB": 0.0, "RF": rate}).to_csv(tmp_path / "x.csv")
    prices = read_prices(tmp_path / "x.csv", values="percent")
    assert set(prices["asset"]) == {"Mkt"}
    assert_holds(prices, FROM_100, ["close"])
