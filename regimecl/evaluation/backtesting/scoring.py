"""A run's forecasts beside their outcomes, on the days that every model covers."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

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
        days, calendar: Each one's place among the distinct dates, and those.
        spans: By asset, its scored days.
        outcomes: By horizon, what followed each day, in the columns that `with_outcomes` adds.
        figures: By horizon, `vol`, `pit`, the VaR and ES columns and the `return`, each shaped [models, days].
            They are NaN where a model gives no such figure, or the outcome is still open.
        lacking: [assets, models]: the days that are left out for all because a model has no usable forecast there.
    """

    def __init__(self, run: RunRecord) -> None:
        self._run, self.panel, forecasts = run, Panel.of(run.prices), run.forecasts
        places, rows = pd.factorize(_rows_of(forecasts, self.panel), sort=True)
        shape = len(run.horizons), len(run.models), len(rows)
        cells = np.searchsorted(run.horizons, forecasts["horizon"]), places_in(run.models, forecasts["model"]), places
        flat_cells, needed = np.ravel_multi_index(cells, shape), ["vol", *run.settings.risk.columns]
        figures, usable = {}, np.ones(shape, bool)
        for name in [*forecasts.columns.intersection([*needed, "var_99_up"]), "pit"]:
            figures[name] = values = np.full(shape, np.nan)
            values.put(flat_cells, run.pit if name == "pit" else forecasts[name])
            if name in needed:
                given = [
                    [[run.supplied.has(model, name, horizon=days)] for model in run.models] for days in run.horizons
                ]
                usable &= np.isfinite(values) & (values > (0 if name in ("vol", "es_975") else -np.inf)) | ~np.array(
                    given
                )

        codes, offered = pd.factorize(self.panel.asset_of[rows])
        self.lacking = np.add.reduceat(~usable.all(axis=0).T, codes.searchsorted(range(len(offered))))
        kept = usable.all(axis=(0, 1)) & ~self.panel.last(1)[rows]
        self.rows, self.assets = rows[kept], pd.Categorical.from_codes(codes[kept], np.take(self.panel.assets, offered))
        self.dates = self.panel.days[self.rows].astype(DATE)
        self.days, self.calendar = pd.factorize(self.dates, sort=True)
        self.in_sample = self.dates <= np.datetime64(run.settings.tuned_until or "NaT")
        bounds = self.assets.codes.searchsorted(range(len(offered) + 1))
        self.spans = dict(zip(self.assets.categories, map(slice, bounds, bounds[1:]), strict=True))
        self.outcomes = {horizon: _outcomes(self.panel, self.rows, horizon) for horizon in run.horizons}
        self.figures: dict[int, Figures] = {
            horizon: {name: values[place].compress(kept, axis=1) for name, values in figures.items()}
            | {"return": np.broadcast_to(after["realised_return"], (len(run.models), len(after)))}
            for place, (horizon, after) in enumerate(self.outcomes.items())
        }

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

    def periods(self) -> Iterator[tuple[Period, np.ndarray]]:
        """The whole run, each regime and crisis, and the days after tuning, with the places of their days."""
        run = self._run
        yield ("all", "all"), np.arange(len(self.rows))
        for kind, table in (("regime", run.regimes), ("crisis", run.crises.set_index("name"))):
            for name, (start, end) in zip(table.index, table[["start", "end"]].to_numpy(), strict=True):
                yield (kind, str(name)), np.flatnonzero((self.dates >= start) & ~(self.dates > end))
        if run.settings.tuned_until:
            yield ("untuned", "after tuning"), np.flatnonzero(~self.in_sample)


def means_by(groups: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
    """The mean of the known `values` in each of `size` numbered groups; NaN in one that has none."""
    known = ~np.isnan(values)
    counts = np.bincount(groups, known, size)
    return np.bincount(groups, np.where(known, values, 0), size) / np.where(counts, counts, np.nan)


def _rows_of(forecasts: pd.DataFrame, panel: Panel) -> np.ndarray:
    rows = panel.rows_of(forecasts)
    if (rows < 0).any():
        asset = forecasts["asset"].iloc[rows.argmin()]
        fault = "on days with no price" if asset in panel.assets else "but no prices"
        raise DataError(f"there are forecasts for {asset} {fault}; give the prices that they were made from")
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
