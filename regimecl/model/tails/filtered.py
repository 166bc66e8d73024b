"""Filtered historical simulation as a running state: past standardised errors give today's VaR and ES.

Each asset and horizon is a *series* with a histogram of its errors z = (return - mean) / vol, refreshed monthly and
blended with those of all assets. With q a quantile of -z, or the mean beyond it for ES, and p the quantile at 90%,

    loss = (p + (q - p) · exp(w)) · vol - mean,    w ← w + step · (breach of the 99% VaR - 1%)

So a tail widens after each breach and narrows slowly otherwise, which holds coverage, while the body of the
distribution stays as it was seen. The upper tail is the lower tail of the mirror image, with a width of its own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import Panel
from regimecl.model.tails import histogram
from regimecl.model.tails.histogram import Distributions
from regimecl.settings import Settings

STEERED_LEVEL = 0.99
PIVOT_LEVEL = 0.9
SMALLEST_LOSS = 0.05
"""No VaR is under this many scales, however kind the past was."""
LARGEST_ERROR = 12.0
"""In scales. One error far beyond this would double a lone asset's ES for years."""

SERIES_AT_ONCE = 512
"""With fewer series than this, several months are worked out together."""
STARTING_PERIODS = 300
"""Starting tails count for this many periods that do not overlap. So a long horizon leans on them for longer."""

StartingTails = Callable[[Sequence[int], np.datetime64], np.ndarray | None]
"""What is known on a day of each horizon's errors before any was seen, as probabilities [horizons, bins]."""

_SIGNS = np.array([-1.0, 1.0])
"""What a return is multiplied by to give the loss in each tail: of a fall, and of a rise."""
_LEARNT = "assets", "month", "counts", "log_widths"
_ISSUED = np.dtype([("series", "i8"), ("day", "i8"), ("mean", "f8"), ("scale", "f8"), ("var", "f8", 2)])
"""A forecast that is kept until its error enters a histogram. `var` is NaN unless a breach is still to be counted."""


@dataclass(frozen=True)
class Risk:
    """VaR and ES for the panel's `rows`. Every array is shaped [rows, horizons]."""

    rows: np.ndarray
    figures: dict[str, np.ndarray]
    """By column name, as positive fractions."""
    pit: np.ndarray
    """Hindsight, for validation only: the forecast probability of a return under the realised one."""


@dataclass
class Tails:
    """One model's tails. Walking in several steps gives the same figures as walking in one."""

    settings: Settings
    starting: StartingTails | None = None
    assets: list[str] = field(default_factory=list)
    counts: np.ndarray = field(default_factory=lambda: np.zeros((0, histogram.BINS)))
    log_widths: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    """[series, tails]."""
    issued: np.ndarray = field(default_factory=lambda: np.zeros(0, _ISSUED))
    month: int | None = None
    """Months from 1970 to the last refresh."""

    def walk(
        self, panel: ScreenedPanel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray, first_day: np.datetime64
    ) -> Risk:
        """Turn the new `rows`' location and scale, each [rows, horizons], into VaR and ES.

        Rows before `first_day`, the end of the warm-up, only seed the histograms and are left out of the result.
        The others keep their order.
        """
        by_day = np.argsort(panel.days[rows], kind="stable")
        kept = self._issued_rows(panel)
        earlier = self.issued[kept >= 0]
        fresh = self._issue(panel, rows[by_day], mean[by_day], scale[by_day])
        horizons = self.settings.risk.horizons
        entry_rows = np.append(kept[kept >= 0], rows[by_day].repeat(len(horizons)))
        pending = _PendingForecasts(np.concatenate([earlier, fresh]), entry_rows, panel, horizons)
        begin = len(earlier) + np.searchsorted(fresh["day"], first_day.astype(int))
        months = pending.entries["day"][begin:].astype("datetime64[D]").astype("datetime64[M]")
        figures = np.full((len(self.settings.risk.both_tails) + 1, len(pending.entries)), np.nan)
        starts = begin + _run_starts(months)
        at_once = max(SERIES_AT_ONCE // len(self.counts), 1)
        for first in range(0, len(starts) - 1, at_once):
            bounds = starts[first : first + at_once + 1]
            counts = [self._refreshed(pending, month, first_day) for month in months[bounds[:-1] - begin]]
            figures[:, bounds[0] : bounds[-1]] = self._walk_months(pending, bounds, np.concatenate(counts))
        per_row = figures[:, len(earlier) :].reshape(len(figures), *mean.shape)
        pending.entries["var"] = pending.var
        self.issued = pending.entries[~pending.absorbed]
        shown = panel.days[rows] >= first_day
        *measures, pit = per_row.take(np.argsort(by_day)[shown], axis=1)
        return Risk(rows[shown], dict(zip(self.settings.risk.both_tails, measures, strict=True)), pit)

    def today(self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> dict[str, np.ndarray]:
        """VaR and ES of any rows under today's tails, which learn nothing from them."""
        scratch = replace(self)
        entries = scratch._issue(panel, rows, mean, scale)
        series = entries["series"]
        shapes = scratch._shapes(Distributions(scratch._blended()))
        measures = _losses(entries, shapes[:, series], scratch.log_widths[series])
        return dict(zip(self.settings.risk.both_tails, measures.reshape(len(measures), *mean.shape), strict=True))

    def quantiles(self, forecasts: pd.DataFrame, levels: Sequence[float]) -> np.ndarray:
        """[rows, levels]: the return that each of the latest `forecasts` falls short of with a level's probability."""
        horizons = self.settings.risk.horizons
        distributions = Distributions(self._blended())
        assets = pd.Index(self.assets).get_indexer(forecasts["asset"])
        series = assets * len(horizons) + np.searchsorted(horizons, forecasts["horizon"])
        pivots = self._shapes(distributions)[0, series]
        widths = self.log_widths[series]
        errors = np.column_stack([_stretched(distributions.tail(p)[0][series], pivots, widths) for p in levels])
        return forecasts[["mean"]].to_numpy() + forecasts[["vol"]].to_numpy() * errors

    def open_pit(self, panel: Panel) -> np.ndarray:
        """Before a walk, by the panel's rows: the PIT of the one-day forecasts whose outcome it brings, or NaN."""
        rows = self._issued_rows(panel)
        pit = np.full(len(panel.days), np.nan)
        one_day = self.issued["series"] % len(self.settings.risk.horizons) == 0
        if (chosen := one_day & (rows >= 0) & ~np.isnan(self.issued["var"][:, 0])).any():
            entries = self.issued[chosen]
            rows = rows[chosen]
            distributions = Distributions(self._blended())
            errors = (panel.outcomes(1).total[rows] - entries["mean"]) / entries["scale"]
            series = entries["series"]
            pivots = self._shapes(distributions)[0, series]
            pit[rows] = distributions.cdf(series, _stretched(errors, pivots, -self.log_widths[series]))
        return pit

    def to_plain(self) -> dict[str, Any]:
        issued = {name: self.issued[name] for name in _ISSUED.names or ()}
        return {name: getattr(self, name) for name in _LEARNT} | {"issued": issued}

    def restore(self, plain: dict[str, Any]) -> None:
        vars(self).update({name: plain[name] for name in _LEARNT})
        self.issued = np.zeros(len(plain["issued"]["day"]), _ISSUED)
        for name, values in plain["issued"].items():
            self.issued[name] = values

    def _issued_rows(self, panel: Panel) -> np.ndarray:
        numbers = self.issued["series"] // len(self.settings.risk.horizons)
        assets = pd.Index(panel.assets).get_indexer(self.assets)[numbers]
        return panel.find(assets, self.issued["day"].astype("datetime64[D]"))

    def _issue(self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """An entry per row and horizon. Assets are numbered as they first appear, so a later one moves nothing."""
        horizons = len(self.settings.risk.horizons)
        self.assets = [*dict.fromkeys([*self.assets, *panel.assets_on(rows)])]
        added = (0, len(self.assets) * horizons - len(self.counts)), (0, 0)
        self.counts = np.pad(self.counts, added)
        self.log_widths = np.pad(self.log_widths, added)
        asset = pd.Index(self.assets).get_indexer(panel.assets)[panel.asset_of[rows]]
        entries = np.zeros(mean.size, _ISSUED)
        entries["series"] = (asset[:, None] * horizons + np.arange(horizons)).ravel()
        entries["day"] = panel.days[rows].astype(int).repeat(horizons)
        entries["mean"] = mean.ravel()
        entries["scale"] = scale.ravel()
        entries["var"] = np.nan
        return entries

    def _refreshed(self, pending: "_PendingForecasts", month: np.datetime64, first_day: np.datetime64) -> np.ndarray:
        """A month's blended counts. When it begins, the histograms age and take in the errors that are known."""
        if self.month != (number := month.astype(int).item()):
            if self.month is not None:
                self.counts *= 0.5 ** ((number - self.month) / (12 * self.settings.tails.half_life_years))
            self.month = number
            closed = pending.absorb(max(first_day, month.astype("datetime64[D]")).astype(int))
            np.add.at(self.counts.ravel(), pending.series[closed] * histogram.BINS + pending.bins[closed], 1.0)
        return self._blended()

    def _walk_months(self, pending: "_PendingForecasts", bounds: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The figures and the PIT of the months between `bounds`, whose blended `counts` are stacked."""
        span = slice(bounds[0], bounds[-1])
        distributions = Distributions(counts)
        entries = pending.entries[span]
        which = np.arange(len(bounds) - 1).repeat(np.diff(bounds)) * len(self.counts) + pending.series[span]
        shapes = self._shapes(distributions).take(which, axis=1)
        scale = entries["scale"][:, None]
        pivots = shapes[0]
        steered = shapes[1 + self.settings.risk.var_levels.index(STEERED_LEVEL)]
        pending.var[span] = pivots * scale + entries["mean"][:, None] * _SIGNS
        log_widths = self._steer(pending, span, (steered - pivots) * scale)
        errors = (pending.realised[span] - entries["mean"]) / entries["scale"]
        pit = distributions.cdf(which, _stretched(errors, pivots, -log_widths))
        return np.vstack([_losses(entries, shapes, log_widths), pit])

    def _steer(self, pending: "_PendingForecasts", span: slice, elastic: np.ndarray) -> np.ndarray:
        """Day by day, count the breaches that became known, and add the `elastic` part to the new VaRs.

        Returns each entry's log widths. This is the hot loop, so its arrays are flat, with two cells to an entry.
        """
        days = pending.entries["day"][span]
        risk = self.settings.risk
        starts = _run_starts(days)
        due, known = pending.due(days[starts[:-1]])
        due_cells = _cells(due)
        due_tails = _cells(pending.series[due])
        tails = _cells(pending.series[span])
        widths = self.log_widths.ravel()
        var = pending.var.ravel()
        elastic = elastic.ravel()
        losses = np.outer(pending.capped[due], _SIGNS).ravel()
        new_var = pending.var[span].ravel()
        # Overlapping horizons breach in runs, so each of their breaches counts for less.
        steps = (self.settings.tails.breach_step / np.sqrt(risk.horizons))[due_tails // 2 % len(risk.horizons)]
        expected = (1 - STEERED_LEVEL) * np.isfinite(var[due_cells])
        log_widths = np.empty(len(tails))
        for closing, today in zip(_slices(2 * known), _slices(2 * starts), strict=True):
            breached = losses[closing] > var[due_cells[closing]]
            np.add.at(widths, due_tails[closing], (breached - expected[closing]) * steps[closing])
            log_widths[today] = now = widths[tails[today]]
            new_var[today] += elastic[today] * np.exp(now)
        pending.var[due] = np.nan
        return log_widths.reshape(-1, 2)

    def _blended(self) -> np.ndarray:
        """Each series' counts, with its horizon's pool of all assets."""
        own = self.counts.reshape(len(self.assets), -1, histogram.BINS)
        pool = own.sum(axis=0) + self._prior()
        return (own + self.settings.tails.pooling * pool / pool.sum(axis=1, keepdims=True)).reshape(self.counts.shape)

    def _prior(self) -> np.ndarray:
        horizons = self.settings.risk.horizons
        day = np.datetime64(self.month or 0, "M").astype("datetime64[D]")
        known = self.starting(horizons, day) if self.starting else None
        return histogram.PRIOR if known is None else STARTING_PERIODS * known * np.array(horizons)[:, None]

    def _shapes(self, distributions: Distributions) -> np.ndarray:
        """The pivot and then each risk column, as losses in scales: [1 + columns, series, tails]."""
        var_levels = (PIVOT_LEVEL, *self.settings.risk.var_levels)
        es_levels = self.settings.risk.es_levels
        tails = {
            level: np.stack([distributions.tail(1 - level), distributions.tail(level)], axis=-1) * _SIGNS
            for level in {*var_levels, *es_levels}
        }
        return np.array([tails[level][0] for level in var_levels] + [tails[level][1] for level in es_levels])


class _PendingForecasts:
    """The entries of one walk with their outcomes, which it hands out in the order that they become known."""

    def __init__(self, entries: np.ndarray, rows: np.ndarray, panel: ScreenedPanel, horizons: Sequence[int]) -> None:
        self.entries = entries
        self._live = panel.live[rows]
        self.series = entries["series"].copy()
        self.var = entries["var"].copy()
        cells = rows, self.series % len(horizons)
        closes, self.realised, _ = (each[cells] for each in panel.outcomes_of(horizons))
        self.capped = panel.learnable.outcomes_of(horizons).total[cells]
        self._refuted = np.column_stack([*map(panel.refuted, horizons)])[cells]
        errors = np.nan_to_num((self.capped - entries["mean"]) / entries["scale"])
        self.bins = histogram.bin_of(errors.clip(-LARGEST_ERROR, LARGEST_ERROR)).astype(np.uint8)
        self.absorbed = np.zeros(len(entries), bool)
        self._order = np.argsort(closes, kind="stable")
        self._closes = closes[self._order].astype(int)
        self._counted = self._absorbed = 0

    def due(self, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Entries not handed out before whose outcome is known on any of `days`, and where each day's begin."""
        known = np.append(self._counted, self._closes.searchsorted(days, side="right"))
        self._counted = known[-1]
        return self._order[known[0] : known[-1]], known - known[0]

    def absorb(self, day: int) -> np.ndarray:
        """Entries not absorbed before whose outcome was known before `day`, less stale prices and bad prints."""
        before = self._absorbed
        self._absorbed = int(self._closes.searchsorted(day))
        closed = self._order[before : self._absorbed]
        self.absorbed[closed] = True
        return closed[self._live[closed] & (self._refuted[closed].astype(int) >= day)]


def _stretched(errors: np.ndarray, pivots: np.ndarray, log_widths: np.ndarray) -> np.ndarray:
    """The errors with what lies beyond either pivot widened. Negated widths undo that."""
    extra = np.maximum(errors[:, None] * _SIGNS - pivots, 0) * np.expm1(log_widths)
    return errors + (extra[:, 1] - extra[:, 0])


def _losses(entries: np.ndarray, shapes: np.ndarray, log_widths: np.ndarray) -> np.ndarray:
    """[the columns of a fall and then those of a rise, entries]."""
    pivots = shapes[0]
    scale = entries["scale"][:, None]
    losses = (pivots + (shapes[1:] - pivots) * np.exp(log_widths)) * scale + entries["mean"][:, None] * _SIGNS
    return np.concatenate(np.moveaxis(np.maximum(losses, SMALLEST_LOSS * scale), -1, 0))


def _run_starts(values: np.ndarray) -> np.ndarray:
    """The first index of each run of equal values, and then the end of the last."""
    return np.unique([0, *np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)])


def _slices(bounds: np.ndarray) -> Iterator[slice]:
    return starmap(slice, pairwise(bounds.tolist()))


def _cells(rows: np.ndarray) -> np.ndarray:
    """Where the two tails of each row lie, once an array [rows, tails] is flat."""
    return np.column_stack([2 * rows, 2 * rows + 1]).ravel()
