"""Small worlds for the portfolio tests."""

import numpy as np
import pandas as pd

from regimecl.data.readers.covariates import read_covariates
from regimecl.evaluation.backtesting.run import Run
from regimecl.portfolio.strategies.aligned import AlignedReturns
from regimecl.settings import load_settings
from tests.evaluation.backtesting.simulated import regime_table
from tests.markets import closes, long_prices

QUICK = {"warmup_years": 1, "training": {"steps": 2, "warmup_steps": 20}, "risk": {"horizons": [1, 5]}}
PLAIN = {"portfolio": {"simulation": {"correlation_share": 0, "slow_half_life": 1e12, "window_years": 100}}}
"""Settings under which each past day is one scenario."""
RATES = ("USDJPY", "EURUSD")


def prices_of(returns, days=None, market="us"):
    """Prices whose simple returns are the columns of `returns`; NaN is a day without a price."""
    returns = pd.DataFrame(returns)
    days = pd.bdate_range("2001-01-01", periods=len(returns) + 1) if days is None else pd.to_datetime(days)
    wide = 100 * pd.concat([returns[:1].fillna(0) * 0 + 1, (1 + returns).cumprod()])
    return long_prices(wide.set_axis(days.as_unit("us")), market)


def board_of(returns, days=None, market="us"):
    return AlignedReturns(prices_of(returns, days, market), list(returns))


def run_of(prices, vol, config=None):
    """A run in which `net` and gjr-fhs forecast `vol`, a number or a frame of dates by assets, with normal tails."""
    rows = prices[["asset", "date"]]
    if isinstance(vol, pd.DataFrame):
        vol = vol.stack().reindex(pd.MultiIndex.from_frame(rows[["date", "asset"]])).to_numpy()
    multiples = {"var_99": 2.326, "var_975": 1.96, "es_975": 2.338}
    multiples |= {f"{name}_up": multiple for name, multiple in multiples.items()} | {"vol": 1}
    one = rows.assign(horizon=1, mean=0.0, **{name: multiple * vol for name, multiple in multiples.items()})
    ten = one.assign(horizon=10, **{name: one[name] * np.sqrt(10) for name in multiples})
    both = pd.concat([one, ten]).sort_index(kind="stable")
    forecasts = pd.concat([both.assign(model=model) for model in ("net", "gjr-fhs")], ignore_index=True)
    regimes = regime_table(pd.DatetimeIndex(prices["date"].unique()))
    settings = load_settings(config, warmup_years=0.5)
    tables = {"prices": prices, "forecasts": forecasts, "regimes": regimes}
    return Run(settings=settings, champion="net", **tables, covariates=read_covariates(settings, prices))


def without_tails(run):
    """The run with a model that gives only volatilities, so that the shocks keep their own shape."""
    run.forecasts = run.forecasts[["model", "asset", "date", "horizon", "vol"]]
    return run


def normal_returns(days, vol=0.01, correlation=0.6, seed=0):
    """Simple returns of A and B, whose log returns are jointly normal."""
    logs = np.random.default_rng(seed).multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], days)
    return pd.DataFrame(np.expm1(vol * logs), columns=["A", "B"])


def world(days=600, seed=0, config=None):
    """A run on A, B, a yield Y and the rates USDJPY and EURUSD, whose volatilities never change."""
    random = np.random.default_rng(seed)
    returns = normal_returns(days, seed=seed).assign(**{name: random.normal(0, 0.006, days) for name in RATES})
    prices = prices_of(returns.assign(Y=0.0))
    prices.loc[prices["asset"] == "Y", "close"] = 0.3 + np.append(0, random.normal(0, 0.05, days).cumsum())
    prices["is_level"] = prices["asset"] == "Y"
    vol = pd.DataFrame({"A": 0.01, "B": 0.01, "Y": 0.05} | dict.fromkeys(RATES, 0.006), prices["date"].unique())
    return run_of(prices, vol, config)


def rows(*records):
    """Positions from mappings that need not have the same keys."""
    return pd.DataFrame(list(records))


def two_pasts(cut="2008-10-06"):
    """Wide closes of markets with holidays of their own, and the same with another future and a later listing."""
    real = closes(("SP500", "JPM", "KO"), "2006-07", "2009-01")
    real.loc[real.index[30::17], "KO"] = np.nan
    other, later = real.copy(), real.index > cut
    other[later] *= np.exp(np.random.default_rng(0).normal(0, 0.03, (later.sum(), 3)).cumsum(axis=0))
    other.insert(1, "NEW", closes(("GE",), "2006-07", "2009-01")["GE"].where(later))
    return real, other, pd.Timestamp(cut)
