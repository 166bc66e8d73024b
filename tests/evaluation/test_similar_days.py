import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.evaluation.similar_days import similar_days
from tests.markets import closes, long_prices

WIDE = closes(["SP500"], "2003", "2020-03-16")
CRISES = pd.DataFrame(
    {"name": ["gfc"], "start": pd.Timestamp("2008-09"), "end": pd.Timestamp("2009-04"), "named": True}
)


@pytest.fixture(scope="module")
def table():
    held = [("2008-10-10", "gfc", "pinned"), ("2009-03-20", "gfc", "held-out"), ("2005-03-01", "", "ordinary")]
    memory = pd.DataFrame(held, columns=["date", "crisis", "role"]).astype({"date": "datetime64[us]"})
    return similar_days(long_prices(WIDE), rcl.detect_regimes(WIDE), memory, CRISES, 3)


def test_march_2020_is_most_like_the_autumn_of_2008(table):
    assert list(table["kind"]) == ["today", "regime", "regime", "regime", "remembered"]
    assert (table["date"][0], table["distance"][0]) == (WIDE.index[-1], 0)
    assert pd.Timestamp("2008-09-15") < table["date"][1] < pd.Timestamp("2008-12-15")
    assert table["distance"][:4].is_monotonic_increasing
    assert (table["date"][4], table["crisis"][4]) == (pd.Timestamp("2008-10-10"), "gfc")


def test_what_followed_is_the_next_21_sessions_and_is_unknown_today(table):
    returns = np.log(WIDE["SP500"]).diff()
    after = returns[table["date"][1] :].iloc[1:22]
    expected = [np.sqrt((after**2).mean()), after.sum(), after.min()]
    assert table.filter(like="next_").loc[1].tolist() == pytest.approx(expected)
    assert table.filter(like="next_").loc[0].isna().all()
