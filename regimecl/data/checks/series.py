"""Checks of the table of series: bad prints, wrong units, wrong dates, look-ahead, and series that have stopped."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from regimecl.data.checks.implied import believable
from regimecl.data.covariates import EVENT, IMPLIED, SERIES, STALE_DAYS, Lookup, covariate_table, series_label
from regimecl.data.panel import MIN_RETURNS, Panel
from regimecl.errors import DataError
from regimecl.settings.data import option
from regimecl.wording import counted, listed

_MONTH = 21
_YEAR = 250
_OWN_LINKS = (0.1, 0.1)
"""The rank correlations, besides chance, that the changes of an asset's implied volatility may honestly have with a
later return, and with its size."""
_MARKET_LINKS = (0.25, 0.1)
_OTHER_LINKS = (0.25, 0.36)
_STANDARD_ERRORS = 5.5
_PREMIUMS = (0.55, 3.5)
"""The least and most that an implied volatility is of the realised one."""
_MARKET_LEVELS = (0.08, 0.7)
"""A market's may serve far calmer or wilder assets, so its own level must be odd too."""


def without_bad_prints(fresh: pd.DataFrame, earlier: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The `fresh` rows behind the `earlier` ones that they do not reach back to, and notices of what was left out."""
    firsts = fresh.groupby(SERIES)["date"].min().reindex(pd.MultiIndex.from_frame(earlier[SERIES])).to_numpy()
    table = covariate_table([earlier[~(earlier["date"].to_numpy() >= firsts)], fresh])
    days = table["date"].to_numpy("datetime64[D]")
    values = table["value"].to_numpy(copy=True)
    notices = []
    for (name, asset, _), rows in table.groupby(SERIES).indices.items():
        if name == IMPLIED:
            values[rows] = believable(days[rows], values[rows])
            if len(bad := rows[np.isnan(values[rows])]):
                move = f"from {values[bad[0] - 1]:.1%} to {table['value'][bad[0]]:.1%} on {days[bad[0]]}"
                left_out = counted(len(bad), "such value was", "such values were")
                notices.append(
                    f"{series_label(name, asset)} moves {move}, like a bad print or another unit; {left_out} left out"
                )
    return table.assign(value=values).dropna(subset="value", ignore_index=True), notices


def stop_notices(table: pd.DataFrame, prices: pd.DataFrame) -> Iterator[str]:
    """Which series have stopped, and which calendars lack an event that is long overdue."""
    last_days = prices.groupby("asset")["date"].max()
    gaps = table["date"].diff().where(table.duplicated(SERIES))
    ends = table.assign(gap=gaps).groupby(SERIES, as_index=False).agg({"known": "max", "date": "max", "gap": "median"})
    due = (ends["date"] + 1.5 * ends["gap"]).where(ends["name"].str.startswith(EVENT), ends["known"])
    today = pd.to_datetime(ends["asset"].map(last_days.to_dict() | {"": last_days.max()}))
    for name, stopped in ends[due + np.timedelta64(STALE_DAYS, "D") < today].groupby("name"):
        label = series_label(str(name), listed(filter(None, stopped["asset"])))
        last = stopped["date"].max()
        yield f"{label} has nothing after {last:%Y-%m-%d}, so the latest forecasts do without it; update its source"


def lag_notices(table: pd.DataFrame, prices: pd.DataFrame) -> Iterator[str]:
    """Which assets read the market's implied volatility a day late."""
    quoted_in = table.loc[(table["name"] == IMPLIED) & (table["asset"] == ""), "market"].unique()
    if len(quoted_in) and len(late := prices["asset"][~prices["market"].isin(quoted_in)].unique()):
        yield (
            f"the market's implied volatility is read a day late for {listed(late)}; if they close when it does, put "
            f"them in its market with {option('market', quoted_in[0] or 'us')} or data.markets"
        )


def check_series(table: pd.DataFrame, panel: Panel) -> list[str]:
    """Raises for a series that is in another unit or looks ahead. Returns a notice of those that are dated late."""
    lookup = Lookup(table)
    late = []
    for name in lookup.names:
        if name.startswith(EVENT):
            continue
        shared = []
        for asset, owner, days, values, returns in _pairs(lookup, name, panel):
            links = _links(np.log(values) if name == IMPLIED else values, returns)
            _refuse_look_ahead(links, name, owner, asset, days)
            if name == IMPLIED and asset not in panel.levels:
                levels = np.median(values), _realised(returns), len(days)
                if not owner:
                    shared.append(levels)
                    continue
                _refuse_unit(owner, *levels)
                yesterday, today = np.abs(links.mean(axis=2)).max(axis=0)[:2]
                if yesterday > 2 * today + _STANDARD_ERRORS / np.sqrt(len(days)):
                    late.append(asset)
        if shared:
            _refuse_unit("", *np.median(shared, axis=0))
    fault = "follows the return of the day before, so its dates seem a day late; move them back a session to gain a day"
    return [f"the implied volatility of {listed(late)} {fault}"] if late else []


def _pairs(lookup: Lookup, name: str, panel: Panel) -> Iterator[tuple[str, str, np.ndarray, np.ndarray, np.ndarray]]:
    """Each asset with the series' owner, and the days, values and returns on which it reads that series."""
    for asset, market, rows in zip(panel.assets, panel.markets, panel.spans(), strict=True):
        for owner in (asset, ""):
            values = lookup.on(panel.days[rows], name, owner, market)
            if (known := ~np.isnan(values)).sum() >= MIN_RETURNS:
                yield asset, owner, panel.days[rows][known], values[known], panel.returns[rows][known]


def _links(values: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """[return or its size, sessions ahead from -1, days]. The mean over days is a rank correlation with the changes."""
    sizes = pd.Series(np.abs(returns))
    ranks = pd.DataFrame(
        {0: np.diff(values, prepend=values[0]), 1: returns, 2: sizes / sizes.ewm(span=60).mean()}
    ).rank()
    changes, *outcomes = ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy().T
    return sliding_window_view(np.pad(outcomes, [(0, 0), (1, _MONTH + 1)]), len(changes), axis=1) * changes


def _refuse_look_ahead(links: np.ndarray, name: str, owner: str, asset: str, days: np.ndarray) -> None:
    """Over all days, and year by year, as a source may have changed its dating."""
    honest = np.array(_OTHER_LINKS if name != IMPLIED else _OWN_LINKS if owner else _MARKET_LINKS)[:, None]
    for rows in (slice(0, len(days)), *(slice(end - _YEAR, end) for end in range(len(days), _YEAR, -_YEAR))):
        ahead = np.abs(links[:, 2:, rows].mean(axis=2))
        excess = (ahead - honest).max(axis=0) * np.sqrt(rows.stop - rows.start)
        if excess.max() > _STANDARD_ERRORS:
            lead = int(excess.argmax())
            fix = f"raise {name}.lag_days"
            if name == IMPLIED:
                fix = "move its dates forward" + ("" if owner else ", or give the two different markets")
            raise DataError(
                f"{series_label(name, owner)} foretells the return of {asset} {counted(lead + 1, 'session')} ahead "
                f"(correlation {ahead[:, lead].max():.2f} from {days[rows][0]} to {days[rows][-1]}), so it is dated "
                f"before it was known; to prevent look-ahead, {fix}"
            )


def _realised(returns: np.ndarray) -> float:
    """The annual volatility of a typical month."""
    return float(np.sqrt(252 * np.median(sliding_window_view(returns**2, _MONTH).mean(axis=1))))


def _refuse_unit(owner: str, implied: float, realised: float, sessions: int) -> None:
    doubt = 1 + MIN_RETURNS / sessions  # one event, past or coming, can set the two apart for months
    low = implied < _PREMIUMS[0] / doubt * realised and (owner or implied < _MARKET_LEVELS[0])
    high = implied > _PREMIUMS[1] * doubt * realised and (owner or implied > _MARKET_LEVELS[1])
    if low or high:
        raise DataError(
            f"{series_label(IMPLIED, owner)} reads as {implied:.1%} a year, where the returns' is {realised:.1%}, so "
            "it may be a daily figure or a variance; give an annual volatility as a fraction (a daily one times 15.9, "
            "or the root of a variance), or give a series of another kind as [outside.NAME]"
        )
