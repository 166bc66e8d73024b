"""Flat prices to value positions at."""

import pandas as pd
import pytest

from regimecl.data.series import with_currencies
from tests.markets import long_prices

CLOSES = {"JPM": 100.0, "KO": 50.0, "GE": 10.0, "USDJPY": 125.0, "GBPUSD": 1.25, "UST": 4.0}
CLOSES |= {"ES": 3000.0, "ES=F": 3000.0, "T10": 98.0, "VOD.L": 200.0, "BRK-B": 250.0, "Grand Total": 40.0}
_FLAT = long_prices(pd.DataFrame(CLOSES, pd.bdate_range("2020-01-01", "2020-03-31")))


def prices(currencies=None):
    return with_currencies(_FLAT.assign(is_level=_FLAT["asset"] == "UST"), currencies or {})


def held(book):
    """The weights by asset, and the capital."""
    exposures, capital = book.on(book.last_day)
    weights = pd.Series(exposures.weight, book.layout.lines["asset"]).groupby(level=0).sum()
    return pytest.approx(weights[weights != 0].to_dict()), capital


def money(book):
    """The money in each asset, with all cash as one."""
    exposures, capital = book.on(book.last_day)
    values = pd.Series(exposures.weight * capital, book.layout.lines["factor"].replace({"": "cash"}))
    return pytest.approx(values.groupby(level=0).sum().to_dict(), rel=1e-3)
