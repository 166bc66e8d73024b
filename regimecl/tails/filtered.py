"""Filtered historical simulation as a running state: past standardised errors give today's VaR and ES.

Each asset and horizon is a *series* with a histogram of its own errors, refreshed monthly and blended with those
of all assets. A series' lower tail also widens after each 99% breach and narrows slowly otherwise, which holds
coverage. Only the part under the 10% quantile stretches, so the body of the distribution stays as it was seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from regimecl.market.panel import NEVER, Panel
from regimecl.settings import Settings
from regimecl.tails import histogram
from regimecl.tails.table import with_rises

STEERED_LEVEL = 0.99
PIVOT_LEVEL = 0.9
SMALLEST_LOSS = 0.05
"""No VaR is under this many scales, however kind the past was."""

STARTING_PERIODS = 300
"""Starting tails count for this many periods that do not overlap. So a long horizon leans on them for longer."""

StartingTails = Callable[[Sequence[int], np.datetime64], np.ndarray | None]
"""What is known on a day of each horizon's errors before any was seen, as probabilities [horizons, bins]."""

_ISSUED = np.dtype([("series", "i8"), ("day", "i8"), ("mean", "f8"), ("scale", "f8"), ("var", "f8")])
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
    largest_error: float = np.inf
    """In scales. A larger one is remembered as this."""
    assets: list[str] = field(default_factory=list)
    counts: np.ndarray = field(default_factory=lambda: np.zeros((0, histogram.BINS)))
    log_widths: np.ndarray = field(default_factory=lambda: np.zeros(0))
    issued: np.ndarray = field(default_factory=lambda: np.zeros(0, _ISSUED))
    month: int | None = None
    """Months from 1970 to the last refresh."""
    rises: "Tails | None" = None
    """The upper tails of the levels, as the lower tails of their mirror images."""

    def walk(
        self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray, first_day: np.datetime64
    ) -> Risk:
        """Turn the new `rows`' location and scale, each [rows, horizons], into VaR and ES.

        Rows before `first_day`, the end of the warm-up, only seed the histograms and are left out of the result.
        The others keep their order. A level gets the same figures for a rise, in columns that end in `_up`.
        """
        risk = self._walk(panel, rows, mean, scale, first_day)
        if not panel.levels:
            return risk
        self.rises = self.rises or Tails(self.settings, self.starting, self.largest_error)
        level, up = panel.is_level[panel.asset_of], {}
        if (own := level[rows]).any():
            up = self.rises._walk(_mirrored(panel), rows[own], -mean[own], scale[own], first_day).figures
        return replace(risk, figures=with_rises(risk.figures, up, level[risk.rows]))

    def _walk(
        self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray, first_day: np.datetime64
    ) -> Risk:
        by_day = np.argsort(panel.days[rows], kind="stable")
        fresh = self._issue(panel, rows[by_day], mean[by_day], scale[by_day])
        pending = _PendingForecasts(np.concatenate([self.issued, fresh]), *self._outcomes(panel, rows[by_day]))
        begin = len(self.issued) + np.searchsorted(fresh["day"], first_day.astype(int))
        days = pending.entries["day"][begin:]
        months = days.astype("datetime64[D]").astype("datetime64[M]")
        figures = np.full((len(self.settings.risk.columns) + 1, len(pending.entries)), np.nan)
        for first, last in _runs(months):
            span = slice(begin + first, begin + last)
            self._refresh(pending, months[first], max(first_day, months[first].astype("datetime64[D]")))
            figures[:, span] = self._walk_month(pending, span)
        per_row = figures[:, len(self.issued) :].reshape(len(figures), *mean.shape)
        self.issued = pending.entries[~pending.absorbed]
        shown = panel.days[rows] >= first_day
        *measures, pit = per_row[:, np.argsort(by_day)[shown]]
        return Risk(rows[shown], dict(zip(self.settings.risk.columns, measures, strict=True)), pit)

    def today(self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> dict[str, np.ndarray]:
        """VaR and ES of any rows under today's tails, which learn nothing from them."""
        figures = self._today(panel, rows, mean, scale)
        if not (own := panel.is_level[panel.asset_of[rows]]).any():
            return figures
        rises = self.rises or self
        return with_rises(figures, rises._today(panel, rows[own], -mean[own], scale[own]), own)

    def _today(self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> dict[str, np.ndarray]:
        scratch = replace(self)
        entries = scratch._issue(panel, rows, mean, scale)
        series = entries["series"]
        measures = _losses(entries, scratch._shapes(scratch._distributions())[:, series], scratch.log_widths[series])
        return dict(zip(self.settings.risk.columns, measures.reshape(len(measures), *mean.shape), strict=True))

    def awaited(self, panel: Panel) -> np.ndarray:
        """The panel's rows whose outcomes a later walk will look up."""
        rows = self._issued_rows(panel)
        return np.append(rows[rows >= 0], self.rises.awaited(panel) if self.rises else rows[:0])

    def open_pit(self, panel: Panel) -> np.ndarray:
        """Before a walk, by the panel's rows: the PIT of the one-day forecasts whose outcome it brings, or NaN."""
        rows, pit = self._issued_rows(panel), np.full(len(panel.days), np.nan)
        one_day = self.issued["series"] % len(self.settings.risk.horizons) == 0
        if (chosen := one_day & (rows >= 0) & ~np.isnan(self.issued["var"])).any():
            entries, rows, distributions = self.issued[chosen], rows[chosen], self._distributions()
            errors, series = (panel.outcomes(1).total[rows] - entries["mean"]) / entries["scale"], entries["series"]
            pivot = -distributions.lower_tail(1 - PIVOT_LEVEL)[0][series]
            pit[rows] = distributions.cdf(series, _unstretched(errors, pivot, self.log_widths[series]))
        return pit

    def _issued_rows(self, panel: Panel) -> np.ndarray:
        numbers = self.issued["series"] // len(self.settings.risk.horizons)
        assets = pd.Index(panel.assets).get_indexer(self.assets)[numbers]
        return panel.find(assets, self.issued["day"].astype("datetime64[D]"))

    def to_plain(self) -> dict[str, Any]:
        issued = {name: self.issued[name] for name in _ISSUED.names or ()}
        learnt = {"counts": self.counts, "log_widths": self.log_widths}
        rises = {"rises": self.rises.to_plain()} if self.rises else {}
        return {"assets": self.assets, "month": self.month, "issued": issued, **learnt, **rises}

    def restore(self, plain: dict[str, Any]) -> None:
        self.assets, self.month = plain["assets"], plain["month"]
        self.counts, self.log_widths = plain["counts"], plain["log_widths"]
        self.issued = np.zeros(len(plain["issued"]["day"]), _ISSUED)
        for name, values in plain["issued"].items():
            self.issued[name] = values
        if "rises" in plain:
            self.rises = Tails(self.settings, self.starting, self.largest_error)
            self.rises.restore(plain["rises"])

    def _issue(self, panel: Panel, rows: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """An entry per row and horizon. Assets are numbered as they first appear, so a later one moves nothing."""
        horizons = len(self.settings.risk.horizons)
        known = set(self.assets)
        joining = [panel.assets[i] for i in pd.unique(panel.asset_of[rows]) if panel.assets[i] not in known]
        self.assets = self.assets + joining
        self.counts = np.pad(self.counts, ((0, len(joining) * horizons), (0, 0)))
        self.log_widths = np.pad(self.log_widths, (0, len(joining) * horizons))
        asset = pd.Index(self.assets).get_indexer(panel.assets)[panel.asset_of[rows]]
        entries = np.zeros(mean.size, _ISSUED)
        entries["series"] = (asset[:, None] * horizons + np.arange(horizons)).ravel()
        entries["day"] = panel.days[rows].astype(int).repeat(horizons)
        entries["mean"], entries["scale"], entries["var"] = mean.ravel(), scale.ravel(), np.nan
        return entries

    def _outcomes(self, panel: Panel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the entries still kept, then of `rows`: the closing day, the return, and whether the price was live."""
        if panel.wider:
            rows, panel = panel.wider.find(panel.asset_of[rows], panel.days[rows]), panel.wider
        outcomes = [panel.outcomes(horizon) for horizon in self.settings.risk.horizons]
        closes = np.column_stack([outcome.closes for outcome in outcomes])
        total = np.column_stack([outcome.total for outcome in outcomes])
        kept, horizon = self._issued_rows(panel), self.issued["series"] % len(outcomes)
        live = panel.live | (not self.settings.training.skip_stale)
        return (
            np.append(np.where(kept >= 0, closes[kept, horizon], NEVER), closes[rows]).astype(int),
            np.append(total[kept, horizon], total[rows]),
            np.append(live[kept], live[rows].repeat(len(outcomes))),
        )

    def _refresh(self, pending: "_PendingForecasts", month: np.datetime64, first_day: np.datetime64) -> None:
        """Once a month, age the histograms and add the errors that were known before `first_day`."""
        if self.month == month.astype(int):
            return
        if self.month is not None:
            self.counts *= 0.5 ** ((month.astype(int) - self.month) / (12 * self.settings.tails.half_life_years))
        self.month = int(month.astype(int))
        self._count_breaches(pending, pending.due(first_day.astype(int) - 1))
        closed = pending.absorb(first_day.astype(int))
        errors = np.clip(pending.errors[closed], -self.largest_error, self.largest_error)
        np.add.at(self.counts, (pending.series[closed], histogram.bin_of(errors)), 1.0)

    def _walk_month(self, pending: "_PendingForecasts", span: slice) -> np.ndarray:
        distributions = self._distributions()
        entries, series = pending.entries[span], pending.series[span]
        shapes = self._shapes(distributions)[:, series]
        pivot, steered = shapes[0], shapes[1 + self.settings.risk.var_levels.index(STEERED_LEVEL)]
        fixed, elastic = pivot * entries["scale"] - entries["mean"], (steered - pivot) * entries["scale"]
        var, days, log_widths = pending.var[span], entries["day"], np.empty(len(entries))
        for first, last in _runs(days):
            self._count_breaches(pending, pending.due(days[first]))
            today = slice(first, last)
            log_widths[today] = widths = self.log_widths[series[today]]
            var[today] = fixed[today] + elastic[today] * np.exp(widths)
        unstretched = _unstretched(pending.errors[span], pivot, log_widths)
        return np.vstack([_losses(entries, shapes, log_widths), distributions.cdf(series, unstretched)])

    def _count_breaches(self, pending: "_PendingForecasts", due: np.ndarray) -> None:
        var, series = pending.var[due], pending.series[due]
        surprise = (pending.losses[due] > var) - (1 - STEERED_LEVEL) * np.isfinite(var)
        np.add.at(self.log_widths, series, surprise * self._steps[series % len(self._steps)])
        pending.var[due] = np.nan

    @cached_property
    def _steps(self) -> np.ndarray:
        """Overlapping horizons breach in runs, so each of their breaches counts for less."""
        return self.settings.tails.breach_step / np.sqrt(self.settings.risk.horizons)

    def _distributions(self) -> histogram.Distributions:
        own = self.counts.reshape(len(self.assets), -1, histogram.BINS)
        pool = own.sum(axis=0) + self._prior()
        blended = own + self.settings.tails.pooling * pool / pool.sum(axis=1, keepdims=True)
        return histogram.Distributions(blended.reshape(self.counts.shape))

    def _prior(self) -> np.ndarray:
        horizons, day = self.settings.risk.horizons, np.datetime64(self.month or 0, "M").astype("datetime64[D]")
        known = self.starting(horizons, day) if self.starting else None
        return histogram.PRIOR if known is None else STARTING_PERIODS * known * np.array(horizons)[:, None]

    def _shapes(self, distributions: histogram.Distributions) -> np.ndarray:
        """The pivot and then each risk column, as losses in scales: [1 + columns, series]."""
        var_levels, es_levels = (PIVOT_LEVEL, *self.settings.risk.var_levels), self.settings.risk.es_levels
        tails = {level: distributions.lower_tail(1 - level) for level in {*var_levels, *es_levels}}
        return -np.array([tails[level][0] for level in var_levels] + [tails[level][1] for level in es_levels])


class _PendingForecasts:
    """The entries of one walk with their outcomes, which it hands out in the order that they become known."""

    def __init__(self, entries: np.ndarray, closes: np.ndarray, total: np.ndarray, live: np.ndarray) -> None:
        self.entries, self._live = entries, live
        self.series, self.var = entries["series"].copy(), entries["var"]
        self.losses = -total
        self.errors = (total - entries["mean"]) / entries["scale"]
        self.absorbed = np.zeros(len(entries), bool)
        self._order = np.argsort(closes, kind="stable")
        self._closes = closes[self._order]
        self._counted = self._absorbed = 0

    def due(self, day: int) -> np.ndarray:
        """Entries not handed out before whose outcome is known at the close of `day`."""
        before, self._counted = self._counted, int(self._closes.searchsorted(day, side="right"))
        return self._order[before : self._counted]

    def absorb(self, day: int) -> np.ndarray:
        """Entries not absorbed before whose outcome was known before `day`. Those of a stale price are dropped."""
        before, self._absorbed = self._absorbed, int(self._closes.searchsorted(day))
        closed = self._order[before : self._absorbed]
        self.absorbed[closed] = True
        return closed[self._live[closed]]


def _mirrored(panel: Panel) -> Panel:
    return replace(panel, returns=-panel.returns, wider=panel.wider and _mirrored(panel.wider))


def _unstretched(errors: np.ndarray, pivot: np.ndarray, log_widths: np.ndarray) -> np.ndarray:
    return np.where(errors < -pivot, (errors + pivot) * np.exp(-log_widths) - pivot, errors)


def _losses(entries: np.ndarray, shapes: np.ndarray, log_widths: np.ndarray) -> np.ndarray:
    pivot = shapes[0]
    losses = (pivot + (shapes[1:] - pivot) * np.exp(log_widths)) * entries["scale"] - entries["mean"]
    return np.maximum(losses, SMALLEST_LOSS * entries["scale"])


def _runs(values: np.ndarray) -> list[tuple[int, int]]:
    """The first and one-past-last index of each run of equal values."""
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    return list(pairwise([0, *starts.tolist(), len(values)])) if len(values) else []
