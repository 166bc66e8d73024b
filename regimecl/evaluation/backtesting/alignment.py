"""Forecasts beside their outcomes, one asset at a time, on the days that every model covers."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.data.panel import Outcomes, Panel
from regimecl.data.series import rows_of_each
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.statistics.behaviour import stormy_days


@dataclass(frozen=True)
class Scored:
    """One asset and horizon, on the days whose outcome is known."""

    days: np.ndarray
    outcomes: Outcomes
    figures: dict[str, np.ndarray]
    """`vol`, `pit` and the VaR and ES columns, each shaped [models, days]. NaN where a model gives no such figure."""


@dataclass(frozen=True)
class AlignedAsset:
    name: str
    horizons: dict[int, Scored]
    stormy: np.ndarray
    """The days on which the asset was already known to be stormy."""
    lacking: np.ndarray
    """Per model, the days that are left out for all because it has no usable forecast where another has one."""


def align(run: RunRecord, only: Container[str] | None = None) -> Iterator[AlignedAsset]:
    """Each asset that has forecasts, in turn. Only one asset is ever held in dense form, so memory stays flat."""
    forecasts, prices, models, horizons = run.forecasts, run.prices, run.models, run.horizons
    model_of = _codes(forecasts["model"], models)
    names = forecasts.columns.intersection(["vol", *run.settings.risk.columns])
    columns = {name: forecasts[name].to_numpy() for name in names} | {"pit": run.pit}
    columns |= {name: forecasts[name].to_numpy() for name in forecasts.columns.intersection(["var_99_up"])}
    dates, horizon_of = forecasts["date"].to_numpy(), forecasts["horizon"].to_numpy()
    bars_of = dict(_rows_by_name(prices["asset"]))
    absent = {
        name: np.array([[not run.supplied.has(model, name, horizon=days) for days in horizons] for model in models])
        for name in names
    }

    for asset, rows in _rows_by_name(forecasts["asset"]):
        if only is not None and asset not in only:
            continue
        if asset not in bars_of:
            raise DataError(f"there are forecasts for {asset} but no prices; give the prices that they were made from")
        panel = Panel.of(prices.iloc[bars_of[asset]])
        shape = len(models), len(horizons), len(panel.days)
        places = model_of[rows], np.searchsorted(horizons, horizon_of[rows]), rows_on(dates[rows], panel)
        cells = np.ravel_multi_index(places, shape)
        figures = {name: _scatter(values[rows], cells, shape) for name, values in columns.items()}
        usable = _usable(figures, absent)
        shared = np.logical_and.reduce(usable)
        scored = {
            horizon: _scored(panel, horizon, shared, {name: values[:, place] for name, values in figures.items()})
            for place, horizon in enumerate(horizons)
        }
        offered = _scatter(np.ones(len(cells)), cells, shape) == 1
        lacking = (offered.any(axis=(0, 1)) & ~usable).sum(axis=1)
        yield AlignedAsset(asset, scored, panel.days[stormy_days(panel.returns)], lacking)


def rows_on(dates: np.ndarray, panel: Panel) -> np.ndarray:
    """The row of each date in a panel of one asset."""
    days = panel.days.astype(dates.dtype)
    rows = np.searchsorted(days, dates)
    if (rows == len(days)).any() or (days[rows] != dates).any():
        raise DataError(
            f"{panel.assets[0]} has forecasts on days with no price; give the prices that they were made from"
        )
    return rows


def _codes(names: pd.Series, order: Sequence[str]) -> np.ndarray:
    codes, found = pd.factorize(names)
    return pd.Index(order).get_indexer(found).astype(np.int16)[codes]


def _rows_by_name(names: pd.Series) -> Iterator[tuple[str, np.ndarray | slice]]:
    codes, found = pd.factorize(names)
    return zip(found, rows_of_each(codes, len(found)), strict=True)


def _scatter(values: np.ndarray, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    dense = np.full(shape, np.nan)
    dense.ravel()[cells] = values
    return dense


def _usable(figures: dict[str, np.ndarray], absent: dict[str, np.ndarray]) -> np.ndarray:
    """Per model and day, whether every figure that the model gives can be scored at every horizon."""
    usable = np.ones(figures["vol"].shape, bool)
    for name, excused in absent.items():
        sound = np.isfinite(figures[name]) & (figures[name] > (0 if name in ("vol", "es_975") else -np.inf))
        usable &= sound | excused[:, :, None]
    return np.logical_and.reduce(usable, axis=1)


def _scored(panel: Panel, horizon: int, shared: np.ndarray, figures: dict[str, np.ndarray]) -> Scored:
    after = panel.outcomes(horizon)
    kept = np.flatnonzero(shared & ~np.isnan(after.total))
    return Scored(
        days=panel.days[kept],
        outcomes=Outcomes(after.closes[kept], after.total[kept], after.variance[kept]),
        figures={name: values.take(kept, axis=1) for name, values in figures.items()},
    )
