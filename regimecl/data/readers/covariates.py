"""The series that the settings and the prices bring, as one table."""

import numpy as np
import pandas as pd

from regimecl.data.checks.implied import as_fractions
from regimecl.data.covariates import IMPLIED, IMPLIED_VOL, KEYS, OUTSIDE, covariate_table
from regimecl.data.readers.events import read_events
from regimecl.data.readers.sources import read_series
from regimecl.errors import DataError
from regimecl.settings import Settings


def read_covariates(settings: Settings, prices: pd.DataFrame) -> pd.DataFrame:
    """The table that `data.covariates` describes, for the assets of `prices`."""
    data, parts = settings.data, []
    assets = {asset.casefold(): asset for asset in prices["asset"].unique()}
    if IMPLIED_VOL in prices:
        own = prices[["asset", "date", IMPLIED_VOL]].dropna()
        parts.append(own.rename(columns={IMPLIED_VOL: "value"}).assign(name=IMPLIED))
    for source in data.implied:
        found = read_series(source, settings)
        for name, series in found.items():
            asset = assets.get(name.casefold(), "")
            market = "" if asset else data.markets.get(name) or data.market or ""
            if asset or len(found) == 1:
                parts.append(_rows(as_fractions(series), IMPLIED, asset).assign(market=market))
    if data.events:
        parts.append(read_events(data.events, assets.values(), settings))
    for label, rules in settings.outside.items():
        found = read_series(rules.source, settings)
        for name, series in found.items():
            if rules.log and (series <= 0).any():
                raise DataError(f"outside.{label} is not positive on {(series <= 0).idxmax():%F}; set log = false")
            if len(found) == 1 or name.casefold() in assets:
                asset = assets[name.casefold()] if len(found) > 1 else ""
                parts.append(_rows(series, OUTSIDE + label, asset, rules.lag_days))
    return covariate_table(parts).drop_duplicates(KEYS, keep="last", ignore_index=True)


def _rows(series: pd.Series, name: str, asset: str, lag_days: int = 0) -> pd.DataFrame:
    days = {"date": series.index, "known": series.index + np.timedelta64(lag_days, "D")}
    return pd.DataFrame({"name": name, "asset": asset, **days, "value": series.to_numpy()})
