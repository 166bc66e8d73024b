"""Runs made without a net: a market whose volatility is known, and forecasts that miss it by a set factor."""

import numpy as np
import pandas as pd
from scipy import stats

from regimecl.evaluation.backtesting.run import Run
from regimecl.settings import load_settings
from tests.markets import long_prices

SCALES = {"si+agem": 1.0, "finetune": 1.15, "joint": 1.02, "gjr-fhs": 1.3, "ewma": 0.7}


def market(assets=("A", "B", "C"), days=1500, seed=0):
    """Wide closes with normal returns, and each day's true volatility."""
    dates = pd.bdate_range("2005-01-03", periods=days, unit="us", name="date")
    vol = pd.Series(0.01 * np.exp(0.5 * np.sin(np.arange(days) / 90)), dates)
    returns = np.random.default_rng(seed).standard_normal((days, len(assets))) * vol.to_numpy()[:, None]
    return pd.DataFrame(100 * np.exp(returns.cumsum(axis=0)), dates, list(assets)), vol


def normal_forecasts(closes, vol, scales, horizons=(1, 10), skip=20):
    """The table of forecasts, with its PIT as a last column."""
    parts = []
    for model, scale in scales.items():
        for asset in closes:
            logs = np.log(closes[asset].dropna())
            for horizon in horizons:
                ahead = (vol**2).rolling(horizon, min_periods=1).sum().shift(-horizon).ffill()
                spread = scale * np.sqrt(ahead.fillna(horizon * 1e-4)).loc[logs.index].to_numpy()
                columns = {
                    "model": model,
                    "asset": asset,
                    "date": logs.index,
                    "horizon": horizon,
                    "mean": 0.0,
                    "vol": spread,
                    "var_99": spread * stats.norm.ppf(0.99),
                    "var_975": spread * stats.norm.ppf(0.975),
                    "es_975": spread * stats.norm.pdf(stats.norm.ppf(0.975)) / 0.025,
                    "pit": stats.norm.cdf((logs.shift(-horizon) - logs).to_numpy() / spread),
                }
                parts.append(pd.DataFrame(columns).iloc[skip:])
    return pd.concat(parts, ignore_index=True)


def regime_table(dates):
    cuts = [0, len(dates) // 3, 2 * len(dates) // 3]
    ends = [dates[cuts[1] - 1], dates[cuts[2] - 1], pd.NaT]
    return pd.DataFrame(
        {"state": ["calm", "crisis", "normal"], "start": dates[cuts], "end": ends, "detected": dates[cuts]}
    )


def crisis_table():
    rows = [("2008", "2008-09-01", "2009-03-31", "2009-04-15", True), ("2020", "2020-02-20", "2020-05-29", None, True)]
    rows.append(("crisis-2006-12-04", "2006-12-04", "2007-06-01", "2007-06-20", False))
    return pd.DataFrame(rows, columns=["name", "start", "end", "pinned", "named"])


def retention_table(drifts):
    """Each method's loss is 2 untrained, 1.5 before a regime, 1 after it, and then rises by its drift a regime."""
    rows = [
        (model, after, regime, 2 if after < 0 else 1.5 if after < regime else 1 + drift * (after - regime))
        for model, drift in drifts.items()
        for after in range(-1, 3)
        for regime in range(3)
    ]
    table = pd.DataFrame(rows, columns=["model", "after", "regime", "loss"])
    return table.assign(trained=table["regime"] <= table["after"])


def crisis_loss_table(drifts):
    rows = [
        (model, "2008", f"{2008 + years}-12-31", 1 + drift * (years - 1) if years else 3, years > 0)
        for model, drift in drifts.items()
        for years in range(3)
    ]
    return pd.DataFrame(rows, columns=["model", "crisis", "date", "loss", "trained"]).assign(source="prices")


def simulated_run(scales=SCALES, assets=("A", "B", "C"), days=1500, horizons=(1, 10), edit=None, config=None, **given):
    """A whole run. `edit` may change the forecasts, and `given` replaces arguments of Run."""
    closes, vol = market(assets, days)
    forecasts = normal_forecasts(closes, vol, scales, horizons)
    forecasts = edit(forecasts).reset_index(drop=True) if edit else forecasts
    drifts = {model: drift for model, drift in {"si+agem": 0.02, "finetune": 0.2}.items() if model in scales}
    arguments = {
        "settings": load_settings(config, validation={"bootstrap_draws": 100}, risk={"horizons": horizons}),
        "champion": next(iter(scales)),
        "prices": long_prices(closes),
        "forecasts": forecasts.drop(columns="pit").assign(suspect=forecasts.get("suspect", False)),
        "pit": forecasts["pit"].to_numpy(),
        "regimes": regime_table(closes.index),
        "crises": crisis_table(),
        "retention": retention_table(drifts),
        "crisis_losses": crisis_loss_table(drifts),
    }
    return Run(**arguments | given)
