"""A store that is fed a few days at a time holds the prices that reading the whole file gives."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.data.histories import bars
from tests.data.test_intraday import trading
from tests.markets import QUICK

HISTORY = bars(140)
LATER = np.arange(140) >= 136
HOURLY, _ = trading(-6, 16, HISTORY.index)
FEEDS = {
    "filled": HISTORY.drop(HISTORY.index[136]).asfreq("D").ffill(),
    "split": HISTORY.div(np.where(LATER, 1.1, 1), axis="index").assign(splits=np.where(np.arange(140) == 136, 1.1, 0)),
    "future": HISTORY.mul(np.where(LATER, 1.03, 1), axis="index").assign(contract=np.where(LATER, "H", "Z")),
    "hourly": HOURLY,
}


def test_no_night_finds_a_revision(tmp_path):
    def feeds(start, end):
        return [pd.concat({name: feed.loc[start:end]}, names=["asset", "date"]) for name, feed in FEEDS.items()]

    store, last = rcl.Store(tmp_path), HISTORY.index[-1] + pd.Timedelta(hours=20)
    config = QUICK | {"warmup_years": 0, "gate": {"tolerance": 100}}
    store.retrain(feeds(None, last - pd.Timedelta(days=7)), config=config, until="2009")
    for days in (5, 3, 2, 0):
        end = last - pd.Timedelta(days=days)
        store.retrain(feeds(end - pd.Timedelta(days=8, hours=9), end), until="2009")
    assert not {"revision", "filled"} & set(store.events()["kind"])
    held, whole = (
        prices.set_index(["asset", "date"])["close"].groupby("asset").pct_change()
        for prices in (store.prices(), rcl.read_prices(feeds(None, None)))
    )
    assert held.index.equals(whole.index) and held.to_numpy() == pytest.approx(whole.to_numpy(), nan_ok=True)
