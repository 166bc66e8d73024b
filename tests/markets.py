"""Small price histories for tests."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from regimecl.data.series import with_levels


@cache
def _sample_closes():
    return pd.read_csv(files("regimecl.data") / "sample.csv.gz", index_col="date", parse_dates=True)


def closes(assets=("SP500", "JPM", "KO"), start="2005", until="2009"):
    """A wide slice of the sample."""
    return _sample_closes().loc[start:until, list(assets)].copy()


def long_prices(wide, market=None):
    """Wide closes in the shape of `read_prices`; each asset is its own market unless one is given."""
    frames = [
        pd.DataFrame({"date": close.index, "asset": name, "open": np.nan, "high": np.nan, "low": np.nan}).assign(
            close=close.to_numpy(), market=market or name
        )
        for name, close in ((name, wide[name].dropna()) for name in wide)
    ]
    return pd.concat(frames, ignore_index=True)


QUICK = {"warmup_years": 1, "training": {"steps": 4, "warmup_steps": 20, "batch": 32}, "vcl": {"settle_steps": 3}}
"""Settings that go through every stage of learning in little time."""

NO_DIALS = {"risk": {"caution": 0, "steadiness": 0}}
"""Settings under which a forecast is the net's own output."""


def awkward_prices():
    """Long prices of 2005 to April 2009 in several markets, with all that makes it hard to resume in March 2009."""
    wide = closes(["SP500", "JPM", "KO", "XOM", "GE", "PG", "JNJ", "PFE", "WMT"], until="2009-04")
    wide.columns = ["SP500", "TOKYO", "STALE", "RATE", "YOUNG", "NEW", "GONE", "PAUSED", "LEFT"]
    random = np.random.default_rng(0)
    wide.loc[random.random(len(wide)) < 0.08, "TOKYO"] = np.nan
    wide.loc["2009-01-22":"2009-02-24", "STALE"] = wide.loc["2009-01-21", "STALE"]
    wide.loc[:"2008-12-10", "YOUNG"] = wide.loc[:"2009-03-04", "NEW"] = np.nan
    wide.loc["2008-06-10":, "GONE"] = wide.loc["2009-02-13":, "LEFT"] = np.nan
    wide.loc["2009-02-01":"2009-03-10", "PAUSED"] = np.nan
    days = pd.date_range("2007-03-01", "2009-04-30")
    coin = pd.DataFrame({"COIN": np.exp(0.02 * random.standard_t(4, len(days)).cumsum())}, days)
    prices = pd.concat([long_prices(wide, "us"), long_prices(coin, "crypto")], ignore_index=True)
    prices.loc[prices["asset"] == "TOKYO", "market"] = "japan"
    reach = np.exp(random.uniform(0, 0.02, (2, len(prices))))
    reach[:, ~prices["asset"].isin(["SP500", "TOKYO", "COIN"])] = np.nan
    return with_levels(prices.assign(high=prices["close"] * reach[0], low=prices["close"] / reach[1]), ["RATE"])


def option_market(days=1300, seed=0):
    """Two assets' closes, their implied volatilities in percent, and a calendar of results days that are wilder."""
    random = np.random.default_rng(seed)
    dates = pd.bdate_range("2004-01-01", periods=days, name="date")
    shocks, own = random.normal(size=(2, days, 2))
    level = pd.DataFrame(0.07 * (own - shocks) / 0.03).ewm(alpha=0.03, adjust=False).mean().to_numpy()
    level = level - level[0] * 0.97 ** np.arange(days)[:, None]
    vol, results = 0.012 * np.exp(level / 2), (np.arange(days)[:, None] + [10, 30]) % 63 == 0
    returns = np.roll(vol, 1, axis=0) * shocks * np.where(results, 4, 1)
    rows, assets = np.nonzero(results)
    calendar = pd.DataFrame({"asset": np.array(["A", "B"])[assets], "date": dates[rows], "timing": "before"})
    closes, implied = (pd.DataFrame(each, dates, ["A", "B"]) for each in (100 * np.exp(returns.cumsum(0)), 1700 * vol))
    return closes, implied.round(2), calendar
