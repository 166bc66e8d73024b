"""The four challengers of the package."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.covariates import Lookup, covariate_table
from regimecl.data.doubts import LastVols, bounded
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel
from regimecl.data.panel import MIN_RETURNS
from regimecl.evaluation.challengers import ewma, gjr_fit, har
from regimecl.evaluation.challengers.fits import Fit, FitCache, FitRest, Plans, fit_assets
from regimecl.evaluation.challengers.gjr import Gjr
from regimecl.evaluation.challengers.har_series import AssetSeries
from regimecl.evaluation.challengers.protocol import Forecasts
from regimecl.evaluation.challengers.returns import DECIMALS, AssetReturns
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.settings.forecast import UP
from regimecl.wording import listed


class Histories(list[AssetReturns]):
    """The rows of each asset that can be forecast on any of them."""

    def __init__(self, panel: ScreenedPanel, bank: FilterBank | None = None) -> None:
        self.panel, of_age = panel, panel.counts >= MIN_RETURNS
        assets = panel.filtered(FilterBank() if bank is None else bank)
        super().__init__(AssetReturns.of(panel, asset, filters) for asset, _, filters in assets if of_age[asset])

    def finished(self, vols: Sequence[np.ndarray], horizons: Sequence[int], undoubted: LastVols) -> np.ndarray:
        """Each asset's `vols` [days, horizons], as those of the panel's seasoned rows, within the net's own bounds."""
        caught_up = [_caught_up(*pair, horizons) for pair in zip(vols, self, strict=True)]
        return bounded(self.joined(caught_up), horizons, self.panel, np.flatnonzero(self.panel.seasoned), undoubted)

    def joined(self, per_asset: Sequence[np.ndarray]) -> np.ndarray:
        """Each asset's values for all its days, as values for the panel's seasoned rows."""
        pairs = zip(per_asset, self, strict=True)
        return np.concatenate([values[max(MIN_RETURNS - 1 - history.filters.age, 0) :] for values, history in pairs])


@dataclass
class BuiltIn(ABC):
    """A challenger that forecasts all days at once. No day's figures depend on a later day."""

    name: ClassVar[str]
    settings: Settings
    first_day: np.datetime64
    """The end of the warm-up, when the first fit is made."""
    cache: FitCache = field(default_factory=dict)
    report: Progress = silent
    notices: list[str] = field(default_factory=list)
    covariates: pd.DataFrame | None = None

    @abstractmethod
    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        """The forecasts made at each close."""

    def _fit(self, variant: str, rest: FitRest, plans: Plans) -> list[list[Fit]]:
        """`variant` names the settings that the fits depend on."""
        label, report = f"{self.name}/{variant}", partial(self.report, self.name)
        fits = fit_assets(label, rest, plans, self.cache, self.settings.scheduler, report)
        self.notices = self.faults(plans, fits)
        return fits

    def faults(self, plans: Plans, fits: Sequence[list[Fit]]) -> list[str]:
        """A line per kind of fault, with the assets and the forecasts that it touched."""
        touched: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
        shown_from = max(self.first_day, np.datetime64(self.settings.start or self.first_day))
        for (history, sizes), own in zip(plans, fits, strict=True):
            for rows, fit in zip(history.served(sizes), own, strict=True):
                days = history.days[max(rows.start, MIN_RETURNS - 1 - history.filters.age) : rows.stop]
                if fit["fault"] and days[-1] >= shown_from:
                    touched[fit["fault"]][history.asset].append(days[days >= shown_from])
        notices = []
        for fault, by_asset in touched.items():
            days = np.unique(np.concatenate([span for spans in by_asset.values() for span in spans]))
            when = f"{len(days)} days between {days[0]} and {days[-1]}"
            notices.append(f"{self.name} on {listed(by_asset)}, {when}: {fault}")
        return notices


class Fitted(NamedTuple):
    """An asset with its GJR fits, and how many of its returns each has learnt from."""

    history: AssetReturns
    sizes: list[int]
    fits: list[Fit]

    def moments(self, horizons: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Mean and vol, [days, horizons]. The last fit's variance stays in the asset's filters."""
        history, models = self.history, [Gjr(*fit["parameters"]) for fit in self.fits]
        filters = [*(history.filters.afresh() for _ in models[1:]), history.filters]
        served = zip(models, history.served(self.sizes), filters, strict=True)
        mean, vol = np.hstack([model.moments(history.returns, rows, horizons, own) for model, rows, own in served])
        return mean, vol


class GjrFhs(BuiltIn):
    name = GARCH

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        return self.of_fits(histories, self.fitted(histories), horizons, {})

    @staticmethod
    def of_fits(histories: Histories, fitted: list[Fitted], horizons: Sequence[int], undoubted: LastVols) -> Forecasts:
        means, vols = zip(*(own.moments(horizons) for own in fitted), strict=True)
        return {"mean": histories.joined(means), "vol": histories.finished(vols, horizons, undoubted)}

    def fitted(self, histories: Histories) -> list[Fitted]:
        monthly = self.settings.garch.refit == "monthly"
        plans = [(history, history.refits(self.first_day, monthly)) for history in histories]
        fits = self._fit(self.settings.garch.refit, gjr_fit.fit_rest, plans)
        return [Fitted(*plan, own) for plan, own in zip(plans, fits, strict=True)]


class Har(BuiltIn):
    name = "har"

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        table = covariate_table() if self.covariates is None else self.covariates
        read = partial(AssetSeries.of, Lookup(table), self.settings, histories.panel)
        plans = [(replace(own, series=read(own.asset)), own.refits(self.first_day)) for own in histories]
        variant = "-".join(map(str, (*horizons, pd.util.hash_pandas_object(table).sum())))
        fits = self._fit(variant, partial(har.fit_rest, horizons), plans)
        vols = [har.volatilities(*plan, own, horizons) for plan, own in zip(plans, fits, strict=True)]
        return {"vol": histories.finished(vols, horizons, {})}


class Ewma(BuiltIn):
    name = "ewma"

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        vols = [ewma.volatilities(history.returns, horizons) for history in histories]
        return {"vol": histories.finished(vols, horizons, {})}


class Historical(BuiltIn):
    name = "historical"

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        """With the `pit` of each outcome, in hindsight."""
        from regimecl.evaluation.challengers import historical  # slow to import, and no night needs it

        risk = self.settings.risk.model_copy(update={"horizons": tuple(horizons)})
        panel = histories.panel
        simulated = []
        for history in histories:
            rows = panel.rows(panel.assets.index(history.asset))
            capped, realised = (np.round(each[rows], DECIMALS) + 0.0 for each in (panel.capped, panel.returns))
            rises = historical.simulate(-capped, risk)
            figures = historical.simulate(capped, risk) | {name + UP: rises[name] for name in risk.columns}
            pits = [historical.pit(capped, realised, days) for days in horizons]
            simulated.append(figures | {"pit": np.column_stack(pits)})
        return {name: histories.joined([own[name] for own in simulated]) for name in simulated[0]}


BUILT_IN: dict[str, Callable[..., BuiltIn]] = {kind.name: kind for kind in (GjrFhs, Har, Ewma, Historical)}


def _caught_up(vol: np.ndarray, history: AssetReturns, horizons: Sequence[int]) -> np.ndarray:
    """`vol` [days, horizons], raised where RiskMetrics' variance is over twice the model's.

    Fitted on calm years, such as a peg's, a model learns to ignore shocks, and would until its next refit.
    """
    behind = np.maximum(ewma.variances(history.returns, history.filters) - 2 * vol[:, 0] ** 2, 0)
    decay = gjr_fit.TYPICAL.persistence
    return np.hypot(vol, np.sqrt(np.outer(behind, (1 - decay ** np.asarray(horizons)) / (1 - decay))))
