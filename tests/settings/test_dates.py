import datetime as dt

import pytest

from regimecl.errors import SettingsError
from regimecl.settings.dates import first_day, last_day


@pytest.mark.parametrize(
    ("given", "first", "last"),
    [
        (2008, "2008-01-01", "2008-12-31"),
        ("2020-2", "2020-02-01", "2020-02-29"),
        (" 2020-1-2 ", "2020-01-02", "2020-01-02"),
        ("2020-01-02T23:00-05:00", "2020-01-02", "2020-01-02"),
        (dt.datetime(2020, 1, 2, 16), "2020-01-02", "2020-01-02"),
    ],
)
def test_a_period_stands_for_its_first_or_last_day(given, first, last):
    assert (str(first_day(given)), str(last_day(given))) == (first, last)


@pytest.mark.parametrize("given", ["01/02/2020", "01-02-03", "2020-13-01", "2020-02-30", "now", ""])
def test_other_spellings_are_refused_and_not_guessed(given):
    with pytest.raises(SettingsError, match="is not a date"):
        last_day(given)
