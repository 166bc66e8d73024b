"""Small price histories for tests."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd


@cache
def _sample_closes():
    return pd.read_csv(files("regimecl.market") / "sample.csv.gz", index_col="date", parse_dates=True)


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
