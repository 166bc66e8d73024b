"""GJR-FHS on a panel with a cut: keeping its fits, filters and tails there, or going on from them.

An asset that cannot go on, as it is young, due for a refit or had just jumped at the cut, is walked whole by itself.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from regimecl.challengers.built_in import Fitted, GjrFhs, Histories
from regimecl.challengers.fits import FitCache
from regimecl.challengers.forecasts import new_tails, with_tails
from regimecl.challengers.protocol import Forecasts
from regimecl.challengers.returns import AssetReturns
from regimecl.market.panel import MIN_RETURNS, Panel
from regimecl.market.past import Cut
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.tails.filtered import Tails
from regimecl.tails.table import forecast_table

Whole = Callable[[list[str]], Panel]
"""All history of some assets."""


@dataclass
class GjrWalk:
    """Its figures are those of `walk_challengers` on all history."""

    panel: Panel
    cut: Cut
    settings: Settings
    cache: FitCache
    progress: Progress = silent
    renewed: bool = False
    """Whether the cut now holds more than it did."""

    def run(self, whole: Whole) -> tuple[pd.DataFrame, list[str]]:
        """The forecasts on the panel's rows, with their `pit`, and the notices."""
        panel, settings = self.panel, self.settings
        if not panel.wider:
            self.cut.records[GARCH] = {"first day": panel.warmup_end(settings.lead, settings.warmup_years), "fits": {}}
        self._kept = self.cut.records[GARCH]
        self._model = GjrFhs(settings, self._kept["first day"], self.cache, self.progress)
        assets, counts = np.unique(panel.asset_of[panel.seasoned], return_counts=True)
        found = {panel.assets[asset]: self._resumed(asset) for asset in assets}
        if rest := [name for name, own in found.items() if own is None]:
            found |= self._walked(replace(whole(rest), cut=self.cut) if panel.wider else panel)
        fitted = [own for own in found.values() if own]
        moments = [own.moments(settings.risk.horizons) for own in fitted]
        mean, vol = (
            np.concatenate([values[-count:] for values, count in zip(part, counts, strict=True)])
            for part in zip(*moments, strict=True)
        )
        notices = self._model.faults([own[:2] for own in fitted], [own.fits for own in fitted])
        return self._with_tails({"mean": mean, "vol": vol}), notices

    def tails_at_cut(self) -> Tails:
        tails = new_tails(self.settings)
        tails.restore(copy.deepcopy(self._kept["tails"]))
        return tails

    def _resumed(self, asset: int) -> Fitted | None:
        """None unless the fits that were kept are all that is due, and the returns that they learnt from stand."""
        panel, rows = self.panel, self.panel.rows(asset)
        if (kept := self._kept["fits"].get(panel.assets[asset])) is None:
            return None
        history = AssetReturns.of(panel, asset)
        sizes = self._model.refits(history)
        if sizes != kept["sizes"] or history.returns[: sizes[-1]].tolist() != kept["returns"]:
            return None
        return Fitted(history.robust(panel.live[rows]) if self.settings.garch.robust else history, sizes, kept["fits"])

    def _walked(self, panel: Panel) -> dict[str, Fitted]:
        histories = Histories(panel, self.settings.garch.robust)
        fitted = self._model.fitted(histories)
        for (history, sizes, fits), given in zip(fitted, histories.as_given, strict=True):
            stop, kept = history.past.stop, self._kept["fits"]
            kept.pop(history.asset, None)
            spans_cut = MIN_RETURNS <= stop < len(history.days)
            if spans_cut and not (history.screened and history.screened.doubtful[stop - 1]):
                since = [0, *(size - stop for size in sizes if size > stop)]
                returns = given.returns[stop:][: since[-1]].tolist()
                kept[history.asset] = {"sizes": since, "fits": fits[-len(since) :], "returns": returns}
                self.renewed = True
        return {own.history.asset: own for own in fitted}

    def _with_tails(self, forecasts: Forecasts) -> pd.DataFrame:
        panel, rows = self.panel, np.flatnonzero(self.panel.seasoned)

        def walk(tails: Tails, chosen: np.ndarray) -> pd.DataFrame:
            given = {name: values[chosen] for name, values in forecasts.items()}
            shown, figures = with_tails(given, rows[chosen], panel, tails, self._model.first_day)
            return forecast_table(GARCH, panel, shown, self.settings.risk.horizons, figures)

        early = panel.days[rows] < self.cut.day
        if panel.wider:
            return walk(self.tails_at_cut(), ~early)
        tails = new_tails(self.settings)
        before = walk(tails, early)
        self._kept["tails"] = copy.deepcopy(tails.to_plain())
        return pd.concat([before, walk(tails, ~early)], ignore_index=True)
