"""Checked prices say each asset's currency where the source does."""

import pandas as pd
import pytest

from regimecl.data.readers.sources import as_prices, read_prices
from regimecl.data.series import currencies_in
from tests.data.histories import bars

CLOSES = bars()[["close"]]
QUOTED = {"VOD": "GBp", "BP": "gbx", "FUND": "GBP", "SAP": " eur", "OTHER": ""}
RIGHT = {"VOD": "GBp", "BP": "GBp", "FUND": "GBP", "SAP": "EUR"}


def long(label):
    return pd.concat({asset: CLOSES.assign(**{label: code}) for asset, code in QUOTED.items()}, names=["ticker"])


@pytest.mark.parametrize("label", ["Currency", "CCY", "Währung"])
def test_a_column_gives_it(label):
    prices = read_prices(long(label))
    assert currencies_in(prices) == currencies_in(as_prices(prices)) == RIGHT


def test_so_does_the_label_of_the_closes_but_not_the_name_of_an_asset():
    assert currencies_in(read_prices(CLOSES.set_axis(["Close (EUR)"], axis=1))) == {"asset": "EUR"}
    assert "currency" not in read_prices(CLOSES.set_axis(["EUR"], axis=1))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_it_survives_being_written_out(cli, tmp_path, name):
    long("currency").to_csv(tmp_path / "in.csv")
    assert cli("prices", tmp_path / "in.csv", "--levels", "OTHER", "--out", tmp_path / name).code == 0
    pd.testing.assert_frame_equal(read_prices(tmp_path / name), read_prices(tmp_path / "in.csv", levels="OTHER"))
