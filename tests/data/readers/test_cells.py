"""Dates and numbers, one column at a time."""

import numpy as np
import pandas as pd
import pytest

from regimecl import DataError
from regimecl.data.readers.cells import text_cells
from regimecl.data.readers.dates import parse_dates
from regimecl.data.readers.numbers import parse_numbers
from regimecl.data.readers.sources import read_prices
from regimecl.settings.data import DataSettings
from tests.data.histories import assert_holds, bars, lines, save


def days(*cells, **settings):
    stamps = parse_dates(text_cells(list(cells)), DataSettings(**settings)).stamps
    return stamps.astype("datetime64[D]").astype(str).tolist()


def numbers(*cells, decimal=None):
    return parse_numbers(text_cells(list(cells)), decimal, lambda mark: None).values.tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2008-03-17", "2008/3/17", "20080317", "17.03.2008", "3/17/2008", "17/03/2008", "17-Mar-08", "17MAR2008"),
        *("March 17th, 2008", "Mon, 17 Mar 2008 00:00:00 GMT", "17. März 2008", "lundi 17 mars 2008"),
        *("17 de marzo de 2008", "17 de março de 2008", "17 marca 2008 r.", "2008年3月17日", "39524", "39524.75"),
        *("1205712000", "1205712000000", "1205712000000000", "1205712000000000000", "1.205712e12", "20080317160000"),
        *("2008-03-17T00:00:00+09:00", "2008-03-17 23:30:00-05:00", "3/17/2008 12:00:00 AM", "20080317.0"),
    ],
)
def test_a_date_is_kept_as_written(cell):
    assert days(cell) == ["2008-03-17"]


def test_the_order_is_decided_once_per_column():
    assert days("01/02/2008", "13/02/2008") == ["2008-02-01", "2008-02-13"]
    assert days("01/02/2008", "01/13/2008") == ["2008-01-02", "2008-01-13"]
    assert days("01/02/2008", "01/03/2008", date_order="dmy") == ["2008-02-01", "2008-03-01"]
    assert days("30/12/99", "03/01/00", "03/01/50") == ["1999-12-30", "2000-01-03", "1950-01-03"]


def test_dates_that_fit_two_orders_are_refused_even_if_one_looks_daily():
    monthly = [f"01/{month:02}/{year}" for year in (2008, 2009) for month in range(1, 13)]
    with pytest.raises(DataError, match=r"'01/02/2008' may be 2008-02-01 or 2008-01-02.*--date-order"):
        days(*monthly)


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    swapped = [f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%m/%d/%Y}" for day in bars().index]
    with pytest.raises(DataError, match="swapped their day and month"):
        days(*swapped)


def test_unix_times_may_mix_units_and_precede_1970():
    assert days("-630979200", "1205712000000", "1205798400000000") == ["1950-01-03", "2008-03-17", "2008-03-18"]
    assert days("1205712000", timezone="America/New_York") == ["2008-03-17"]
    assert days("-86400000", "0", "86400000", "8640000000") == ["1969-12-31", "1970-01-01", "1970-01-02", "1970-04-11"]


def test_utc_times_of_an_eastern_midnight_need_their_zone(tmp_path):
    history = bars()
    path = save(tmp_path / "x.csv", "time,close", lines(history.shift(-9, freq="h"), "{u},{c}"))
    with pytest.raises(DataError, match=r"Sundays.*--timezone"):
        read_prices(path)
    assert_holds(read_prices(path, timezone="Asia/Tokyo"), history, ["close"])


@pytest.mark.parametrize(
    "cell",
    [
        *("1234.5", "1,234.50", "1.234,50", "1 234,5", "1\u202f234,5", "1'234.50", "$1,234.50", "1.234,50 €"),
        *("R$ 1.234,50", "1234,5 zł", "USD 1234.5", "+1234.5", "1.2345E3", "1,2345E+03", "\uff11234.5", '="1234.5"'),
    ],
)
def test_a_number_reads_in_any_style(cell):
    assert numbers(cell) == [1234.5]


def test_an_exponent_is_no_evidence_of_thousands():
    assert numbers("8.4024e+02", "8.275e+02") == [840.24, 827.5]


def test_signs_percentages_and_indian_groups():
    assert numbers("(1.5)", "\u22121.5", "-$1.5", "1.5-", "1.5%", "1,23,456.5") == [-1.5] * 4 + [0.015, 123456.5]


@pytest.mark.parametrize("cell", ["about 12.5", "12.5¹", "1.2.3", "12,5", "12 5", "1.5M", "#VALUE!"])
def test_other_text_never_becomes_a_number(cell):
    assert numbers("10.25", "11.5", cell) == [10.25, 11.5, np.inf]


def test_one_separator_before_three_digits_is_settled_by_its_neighbours():
    assert numbers("919", "1.378") == [919, 1378]
    assert numbers("919", "1,378") == [919, 1378]
    assert numbers("2", "1.378") == [2, 1.378]
    assert numbers("1,37", "1,378") == [1.37, 1.378]
    assert numbers("1,378", decimal=".") == [1378]


def test_numbers_that_nothing_settles_are_refused(tmp_path):
    history = pd.DataFrame(dict.fromkeys("ohlc", range(1378, 1398)), pd.bdate_range("2008-06-02", periods=20))
    path = save(tmp_path / "x.csv", "Date,Close", lines(history, '{d:%Y-%m-%d},"{c:,}"'))
    with pytest.raises(DataError, match=r"'1,378' are ambiguous.*--decimal"):
        read_prices(path)
    assert read_prices(path, decimal=".")["close"].tolist() == list(range(1378, 1398))
