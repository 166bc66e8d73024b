"""The four challengers of the package."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.challengers import ewma, gjr_fit, har, jumps
from regimecl.challengers.fits import Fit, FitCache, FitRest, Plans, fit_assets
from regimecl.challengers.gjr import Gjr
from regimecl.challengers.protocol import PAST_COLUMNS, Challenger, Forecasts
from regimecl.challengers.returns import AssetReturns
from regimecl.market.panel import MIN_RETURNS, Panel
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.tails.table import with_rises
from regimecl.wording import listed

# The number of fits from which starting local workers pays.
GJR_PARALLEL_FROM = 600
HAR_PARALLEL_FROM = 5000


class Histories:
    """All the days of every asset that is ever forecast, `as_given`, and `guarded` if the settings say so."""

    def __init__(self, panel: Panel, robust: bool) -> None:
        self.panel, assets = panel, np.unique(panel.asset_of[panel.seasoned])
        self.guarded = self.as_given = [AssetReturns.of(panel, asset) for asset in assets]
        if robust:
            lives = (panel.live[panel.rows(asset)] for asset in assets)
            self.guarded = [history.robust(live) for history, live in zip(self.as_given, lives, strict=True)]


@dataclass
class BuiltIn(Challenger):
    """No day's figures depend on a later day, so `every_day` gives at once what `forecast` would give day by day."""

    settings: Settings
    first_day: np.datetime64
    """The end of the warm-up, when the first fit is made."""
    cache: FitCache = field(default_factory=dict)
    report: Progress = silent
    notices: list[str] = field(default_factory=list)

    @abstractmethod
    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        """The forecasts made at each close."""

    def forecast(self, asset: str, past: pd.DataFrame, horizons: tuple[int, ...]) -> Forecasts:
        days, bars = past.index.to_numpy().astype("datetime64[D]"), past[PAST_COLUMNS].to_numpy().T
        panel = Panel((asset,), (asset,), days[:1], np.array([0, len(days)]), days, *bars)
        forecasts = self.every_day(Histories(panel, self.settings.garch.robust), horizons)
        return {column: values[-1] for column, values in forecasts.items() if column != "pit"}

    def label(self, variant: str) -> str:
        """Of the fits in a cache. `variant` names the settings that they depend on."""
        return f"{self.name}/{variant}" + "/robust" * self.settings.garch.robust

    def _fit(self, variant: str, rest: FitRest, plans: Plans, many: int, share: float) -> list[list[Fit]]:
        """`share` is the fits' part of the challenger's time."""
        where = self.cache, self.settings.scheduler, many
        fits = fit_assets(self.label(variant), rest, plans, *where, lambda done: self.report(self.name, share * done))
        self.notices = self.faults(plans, fits)
        return fits

    def faults(self, plans: Plans, fits: Sequence[list[Fit]]) -> list[str]:
        """A line per kind of fault, with the assets and the forecasts that it touched."""
        touched: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
        shown_from = max(self.first_day, np.datetime64(self.settings.start or self.first_day))
        for (history, sizes), own in zip(plans, fits, strict=True):
            for rows, fit in zip(history.served(sizes), own, strict=True):
                days = history.days[max(rows.start, MIN_RETURNS - 1 - history.past.age) : rows.stop]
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
        """Mean and vol, [days, horizons]. Only a fit that serves after a cut keeps its state there."""
        history, past = self.history, self.history.past
        mean, vol = np.hstack(
            [
                Gjr(*fit["parameters"]).moments(
                    history.returns, rows, horizons, past if rows.stop > past.stop else None
                )
                for fit, rows in zip(self.fits, history.served(self.sizes), strict=True)
            ]
        )
        return mean, _guarded(vol, history, horizons)


class GjrFhs(BuiltIn):
    name = GARCH

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        means, vols = zip(*(fitted.moments(horizons) for fitted in self.fitted(histories)), strict=True)
        return {"mean": _seasoned(means), "vol": _seasoned(vols)}

    def refits(self, history: AssetReturns) -> list[int]:
        return history.refits(self.first_day, self.settings.garch.refit == "monthly")

    def plans(self, histories: Histories) -> Plans:
        return [(history, self.refits(history)) for history in histories.guarded]

    def fitted(self, histories: Histories) -> list[Fitted]:
        plans = self.plans(histories)
        fits = self._fit(self.settings.garch.refit, gjr_fit.fit_rest, plans, GJR_PARALLEL_FROM, share=0.9)
        return [Fitted(*plan, own) for plan, own in zip(plans, fits, strict=True)]


class Har(BuiltIn):
    name = "har"

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        plans = [(history, history.refits(self.first_day)) for history in histories.guarded]
        variant, fit_rest = "-".join(map(str, horizons)), partial(har.fit_rest, horizons)
        fits = self._fit(variant, fit_rest, plans, HAR_PARALLEL_FROM, share=0.5)
        vols = [har.volatilities(*plan, own, horizons) for plan, own in zip(plans, fits, strict=True)]
        return {"vol": _volatility(vols, histories, horizons)}


class Ewma(BuiltIn):
    name = "ewma"

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        vols = [ewma.volatilities(history.returns, horizons) for history in histories.guarded]
        return {"vol": _volatility(vols, histories, horizons)}


class Historical(BuiltIn):
    name = "historical"

    def every_day(self, histories: Histories, horizons: Sequence[int]) -> Forecasts:
        """With the `pit` of each outcome, in hindsight."""
        from regimecl.challengers import historical  # slow to import, and no night needs it

        risk = self.settings.risk.model_copy(update={"horizons": tuple(horizons)})
        panel, pairs = histories.panel, list(zip(histories.guarded, histories.as_given, strict=True))

        def figures(chosen: list[tuple[AssetReturns, AssetReturns]], sign: int) -> Forecasts:
            assets = [
                historical.without_bad_prints(
                    screened._replace(mended=sign * screened.mended), sign * given.returns, risk
                )
                if (screened := history.screened)
                else historical.simulate(sign * given.returns, risk)
                for history, given in chosen
            ]
            return {name: _seasoned([asset[name] for asset in assets]) for name in assets[0]}

        if levels := [pair for pair in pairs if pair[0].asset in panel.levels]:
            return with_rises(figures(pairs, 1), figures(levels, -1), panel.is_level[panel.asset_of[panel.seasoned]])
        return figures(pairs, 1)


BUILT_IN: dict[str, Callable[..., BuiltIn]] = {kind.name: kind for kind in (GjrFhs, Har, Ewma, Historical)}


def _volatility(vols: list[np.ndarray], histories: Histories, horizons: Sequence[int]) -> np.ndarray:
    return _seasoned([_guarded(*pair, horizons) for pair in zip(vols, histories.guarded, strict=True)])


def _guarded(vol: np.ndarray, history: AssetReturns, horizons: Sequence[int]) -> np.ndarray:
    """A model's vol from capped returns, raised by the jumps that it did not see, and where it has fallen behind."""
    if history.screened is None:
        return vol
    # Fitted on calm years, such as a peg's, a model learns to ignore shocks, and would until its next refit.
    behind = np.maximum(ewma.variances(history.returns, history.past) - 2 * vol[:, 0] ** 2, 0)
    vol = _raised(vol, behind, gjr_fit.TYPICAL.persistence, horizons)
    return _raised(vol, history.screened.jump_variance, jumps.FADING, horizons)


def _raised(vol: np.ndarray, variance: np.ndarray, decay: float, horizons: Sequence[int]) -> np.ndarray:
    """`vol` [days, horizons] with a `variance` added to the next day's, of which each later day keeps `decay`."""
    return np.hypot(vol, np.sqrt(np.outer(variance, (1 - decay ** np.asarray(horizons)) / (1 - decay))))


def _seasoned(per_asset: Sequence[np.ndarray]) -> np.ndarray:
    """Each asset's values for all its days, as values for the panel's seasoned rows."""
    return np.concatenate([values[MIN_RETURNS - 1 :] for values in per_asset])
