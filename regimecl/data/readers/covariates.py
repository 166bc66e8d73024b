"""The series that the settings and the prices bring, as one checked table."""

import re
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd

from regimecl.data.checks.implied import as_fractions
from regimecl.data.checks.series import check_series, lag_notices, stop_notices, without_bad_prints
from regimecl.data.covariates import IMPLIED, IMPLIED_VOL, KEYS, OUTSIDE, covariate_table
from regimecl.data.panel import Panel
from regimecl.data.readers.events import read_events
from regimecl.data.readers.sources import read_series, warn_once
from regimecl.errors import DataError, RegimeclError
from regimecl.settings import Settings

_INDEX = re.compile(
    r"(?i)\^?(vix(cls|\d+[dm])?|vx[ndo](cls)?|rvx|vstoxx|v[12]t?x|vdax|vftse|vsmi|vhsi|vnky)([\W_]index)?"
)
_CBOE = re.compile(r"\^(vix|vx|rvx|ovx|gvz)")
"""Yahoo lists these in Chicago, but they close with New York's stocks."""


def read_covariates(settings: Settings, prices: pd.DataFrame, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """The table that `data.covariates` describes, for the assets of `prices`. Each notice is logged once.

    Sources may hold only the days after the `earlier` rows, which then stand before theirs.
    """
    table, notices = inspect_covariates(settings, prices, earlier)
    for notice in notices:
        warn_once(notice)
    return table


def inspect_covariates(
    settings: Settings, prices: pd.DataFrame, earlier: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """The table and its notices."""
    sources = SeriesSources(settings, prices)
    table, notices = without_bad_prints(sources.rows, covariate_table() if earlier is None else earlier)
    if len(table):
        notices += [*check_series(table, Panel.of(prices)), *lag_notices(table, prices), *stop_notices(table, prices)]
    return table, [*sources.notices, *notices]


class SeriesSources:
    """The unchecked `rows` of every source. One that is `dispensable` and cannot be read only draws a notice."""

    def __init__(self, settings: Settings, prices: pd.DataFrame, dispensable: Collection[str] = ()) -> None:
        self._settings = settings
        data = settings.data
        self._assets = {asset.casefold(): asset for asset in prices["asset"].unique()}
        self._markets: dict[str, str] = {}
        self.notices: list[str] = []
        self.failed: list[str] = []
        readers = [(source, self._implied) for source in data.implied]
        readers += [(data.events, self._events)] if data.events else []
        readers += [(rules.source, partial(self._outside, name)) for name, rules in settings.outside.items()]
        parts = []
        for source, reader in readers:
            said = len(self.notices)
            try:
                found = list(reader(source))
            except RegimeclError as error:
                if source not in dispensable:
                    raise
                self.failed.append(source)
                self.notices.append(f"{error}. Meanwhile the forecasts do without its new values")
                continue
            if not sum(map(len, found)) and len(self.notices) == said:
                self.notices.append(f"{source} was not used, as it has nothing for these assets; check its names")
            parts += found
        if IMPLIED_VOL in prices:
            own = prices[["asset", "date", IMPLIED_VOL]].dropna()
            parts.append(own.rename(columns={IMPLIED_VOL: "value"}).assign(name=IMPLIED))
        self.rows = covariate_table(parts).drop_duplicates(KEYS, ignore_index=True)

    def _implied(self, source: str) -> Iterator[pd.DataFrame]:
        found = read_series(source, self._settings, implied=True)
        data = self._settings.data
        markets = {name.casefold(): market for name, market in data.markets.items()}
        for series in found:
            name = series.asset.casefold()
            quotes = as_fractions(series)
            rows = {"name": IMPLIED, "date": quotes.index, "value": quotes.to_numpy()}
            is_index = _INDEX.fullmatch(name)  # it may be forecast too, and is not its own implied volatility
            if (asset := self._assets.get(name)) and not is_index:
                yield pd.DataFrame(rows | {"asset": asset})
            elif is_index or len(found) == 1:
                stated = "us" if _CBOE.match(name) else series.market != series.asset and series.market
                market = markets.get(name) or stated or data.market or ""
                if (first := self._markets.setdefault(market, series.asset)) == series.asset:
                    yield pd.DataFrame(rows | {"market": market})
                else:
                    fix = "give each its market in data.markets"
                    self.notices.append(
                        f"{series.asset} was not used, as {first} is the market's implied volatility; {fix}"
                    )

    def _events(self, source: str) -> Iterator[pd.DataFrame]:
        yield read_events(source, self._assets, self._settings)

    def _outside(self, name: str, source: str) -> Iterator[pd.DataFrame]:
        found = read_series(source, self._settings)
        rules = self._settings.outside[name]
        for series in found:
            if (asset := "" if len(found) == 1 else self._assets.get(series.asset.casefold())) is None:
                continue
            if rules.log and (series.close <= 0).any():
                day = series.day(int(np.argmax(series.close <= 0)))
                raise DataError(f"outside.{name} is not positive on {day}; set log = false")
            days = {"date": series.stamps, "known": series.stamps + np.timedelta64(rules.lag_days, "D")}
            yield pd.DataFrame({"name": OUTSIDE + name, "asset": asset, **days, "value": series.close})
