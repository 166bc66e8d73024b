"""A run's forecasts beside their outcomes, on the days that every model covers."""

from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.extensions import take

from regimecl.data.panel import NEVER, Panel, places_in
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.tables import DATE
from regimecl.evaluation.statistics.losses import fz0, pinball, qlike

Figures = dict[str, np.ndarray]
Period = tuple[str, str]
"""The kind of a stretch of days, and its name. A forecast belongs to the period in which it was made."""


class Scored:
    """The scored days are those whose next return is known. They lie along the last axis, asset after asset.

    Attributes:
        rows, assets, dates: Each scored day's row of `panel`, its asset and its date.
        spans: By asset, its scored days.
        outcomes: By horizon, what followed each day, in the columns that `with_outcomes` adds.
        figures: By horizon, the `return`, `vol` and `var_99`, and at one day also `pit` and the other tail columns.
            Each is shaped [models, days], and NaN where a model gives no such figure, or the outcome is still open.
        lacking: [assets, models]: the days that are left out for all because a model has no usable forecast there.
    """

    def __init__(self, run: RunRecord) -> None:
        self._run = run
        self.panel = Panel.of(run.prices)
        forecasts = run.forecasts
        places, rows = pd.factorize(_rows_of(forecasts, self.panel), sort=True)
        # Per horizon, model and row of the panel, the row of the forecasts, or -1.
        cells = np.full((len(run.horizons), len(run.models), len(rows)), -1)
        models = places_in(run.models, forecasts["model"])
        cells[np.searchsorted(run.horizons, forecasts["horizon"]), models, places] = np.arange(len(places))
        usable = _usable(run, cells)
        codes, offered = pd.factorize(self.panel.asset_of[rows])
        self.lacking = np.add.reduceat(~usable.T, codes.searchsorted(range(len(offered))))
        kept = usable.all(axis=0) & ~self.panel.last(1)[rows]
        self.rows = rows[kept]
        self.assets = pd.Categorical.from_codes(codes[kept], np.take(self.panel.assets, offered))
        self.dates = self.panel.days[self.rows].astype(DATE)
        self.in_sample = self.dates <= np.datetime64(run.settings.tuned_until or "NaT")
        bounds = self.assets.codes.searchsorted(range(len(offered) + 1))
        self.spans = dict(zip(self.assets.categories, map(slice, bounds, bounds[1:]), strict=True))
        self.outcomes = {horizon: _outcomes(self.panel, self.rows, horizon) for horizon in run.horizons}
        self.figures: dict[int, Figures] = {}
        columns = forecasts.filter(["vol", *run.settings.risk.columns, "var_99_up"]).assign(pit=run.pit)
        for horizon, own in zip(run.horizons, cells.compress(kept, axis=2), strict=True):
            self.figures[horizon] = {
                name: take(columns[name].to_numpy(), own.ravel(), allow_fill=True).reshape(own.shape)
                for name in (columns if horizon == 1 else ["vol", "var_99"])
            } | {"return": np.broadcast_to(self.outcomes[horizon]["realised_return"], own.shape)}

    @cached_property
    def losses(self) -> Figures:
        """Each loss of `loss_horizons`, shaped like the figures."""
        daily = self.figures[1]
        return {
            f"qlike_{horizon}d": qlike(after["realised_vol"].to_numpy() ** 2, self.figures[horizon]["vol"] ** 2)
            for horizon, after in self.outcomes.items()
        } | {
            "pinball": pinball(daily["return"], daily["var_99"], 0.99),
            "fz0": fz0(daily["return"], daily["var_975"], daily["es_975"], 0.975),
        }

    @cached_property
    def breaches(self) -> np.ndarray:
        """1 where the next day's loss passed the 99% VaR. NaN without a VaR, which would else seem never to fail."""
        return np.heaviside(-self.figures[1]["return"] - self.figures[1]["var_99"], 0)

    @cached_property
    def periods(self) -> dict[Period, np.ndarray]:
        """The whole run, each regime and crisis, and the days after tuning, with the places of their days."""
        run = self._run
        periods = {("all", "all"): np.arange(len(self.rows))}
        for kind, table in (("regime", run.regimes), ("crisis", run.crises.set_index("name"))):
            for name, (start, end) in zip(table.index, table[["start", "end"]].to_numpy(), strict=True):
                periods[kind, str(name)] = np.flatnonzero((self.dates >= start) & ~(self.dates > end))
        if run.settings.tuned_until:
            periods["untuned", "after tuning"] = np.flatnonzero(~self.in_sample)
        return periods


def _usable(run: RunRecord, cells: np.ndarray) -> np.ndarray:
    """Per model and day, whether every figure that the model gives can be scored at every horizon."""
    usable = np.ones(cells.shape, bool)
    for name, values in run.forecasts.filter(["vol", *run.settings.risk.columns]).items():
        sound = np.append(values.between(0 if name in ("vol", "es_975") else -np.inf, np.inf, "neither"), False)
        excused = [[[not run.supplied.has(model, name, horizon=days)] for model in run.models] for days in run.horizons]
        usable &= sound[cells] | excused
    return np.logical_and.reduce(usable)


def means_by(groups: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
    """The mean of the known `values` in each of `size` numbered groups; NaN in one that has none."""
    known = ~np.isnan(values)
    counts = np.bincount(groups, known, size)
    return np.bincount(groups, np.where(known, values, 0), size) / np.where(counts, counts, np.nan)


def _rows_of(forecasts: pd.DataFrame, panel: Panel) -> np.ndarray:
    rows = panel.rows_of(forecasts)
    if (rows < 0).any():
        raise DataError("there are forecasts on days with no price; give the prices that they were made from")
    return rows


def with_outcomes(forecasts: pd.DataFrame, panel: Panel, horizon: int) -> pd.DataFrame:
    return forecasts.reset_index(drop=True).join(_outcomes(panel, _rows_of(forecasts, panel), horizon))


def _outcomes(panel: Panel, rows: np.ndarray, horizon: int) -> pd.DataFrame:
    """What followed each of the panel's `rows`: realised_on, realised_return and realised_vol; missing while open."""
    after = panel.outcomes(horizon)
    closes = np.where(after.closes == NEVER, np.datetime64("NaT"), after.closes)[rows].astype(DATE)
    return pd.DataFrame(
        {"realised_on": closes, "realised_return": after.total[rows], "realised_vol": np.sqrt(after.variance[rows])}
    )
