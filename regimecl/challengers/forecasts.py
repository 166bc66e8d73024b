"""The challengers' forecasts, on the same days and in the same table as the net's."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from regimecl.challengers import ewma, gjr_fit, har, historical, jumps
from regimecl.challengers.fits import Fit, FitCache, FitRest, Plans, fit_assets
from regimecl.challengers.gjr import Gjr
from regimecl.challengers.returns import AssetReturns
from regimecl.errors import DataError
from regimecl.market.panel import MIN_RETURNS, Panel
from regimecl.progress import Progress, silent
from regimecl.settings import Settings
from regimecl.tails.filtered import Tails
from regimecl.tails.table import ModelOutput, forecast_table
from regimecl.wording import listed

# The number of fits from which starting local workers pays.
GJR_PARALLEL_FROM = 600
HAR_PARALLEL_FROM = 5000

LARGEST_ERROR = 12.0
"""In forecast volatilities. One error far beyond this would double a lone asset's ES for years."""


def walk_challengers(
    panel: Panel, settings: Settings, fits: FitCache | None = None, progress: Progress = silent
) -> dict[str, ModelOutput]:
    """Each of `settings.challengers`, from the end of the warm-up. A forecast uses no price after its own day.

    `fits` is a cache of plain JSON data that is read and added to; it changes the time taken and never a figure.
    """
    if not settings.challengers:
        return {}
    walk = _Challengers(panel, settings, {} if fits is None else fits, progress)
    walkers = {"gjr-fhs": walk.gjr_fhs, "har": walk.har, "ewma": walk.ewma, "historical": walk.historical}
    walked = {}
    for name in settings.challengers:
        progress(name, 0.0)
        walked[name] = walkers[name]()
        progress(name, 1.0)
    return walked


class _Challengers:
    """What the challengers share. Each works asset by asset, on all the days of every asset that is ever forecast."""

    def __init__(self, panel: Panel, settings: Settings, cache: FitCache, report: Progress) -> None:
        self.panel, self.settings, self.cache, self.report = panel, settings, cache, report
        self.horizons = settings.risk.horizons
        self.first_day = panel.warmup_end(settings.lead, settings.warmup_years)
        self.rows = np.flatnonzero(panel.seasoned)
        self.robust, assets = settings.garch.robust, np.unique(panel.asset_of[self.rows])
        self.histories = self.as_given = [AssetReturns.of(panel, asset) for asset in assets]
        if self.robust:
            lives = (panel.live[panel.rows(asset)] for asset in assets)
            self.histories = [history.robust(live) for history, live in zip(self.as_given, lives, strict=True)]
        if not self.histories:
            raise DataError(f"too little history: no asset has the {MIN_RETURNS} returns that a forecast needs")

    def gjr_fhs(self) -> ModelOutput:
        refit = self.settings.garch.refit
        plans = [(history, history.refits(self.first_day, refit == "monthly")) for history in self.histories]
        fits = self._fit("gjr-fhs", refit, gjr_fit.fit_rest, plans, GJR_PARALLEL_FROM, share=0.9)
        means, vols = [], []
        for (history, sizes), own in zip(plans, fits, strict=True):
            models = [Gjr(*fit["parameters"]) for fit in own]
            served = zip(models, history.served(sizes), strict=True)
            mean, vol = np.hstack([model.moments(history.returns, rows, self.horizons) for model, rows in served])
            means.append(mean)
            vols.append(vol)
        return self._filtered("gjr-fhs", vols, means, self._notices("gjr-fhs", plans, fits))

    def har(self) -> ModelOutput:
        plans = [(history, history.refits(self.first_day)) for history in self.histories]
        variant, fit_rest = "-".join(map(str, self.horizons)), partial(har.fit_rest, self.horizons)
        fits = self._fit("har", variant, fit_rest, plans, HAR_PARALLEL_FROM, share=0.5)
        vols = [har.volatilities(*plan, own, self.horizons) for plan, own in zip(plans, fits, strict=True)]
        return self._filtered("har", vols, notices=self._notices("har", plans, fits))

    def ewma(self) -> ModelOutput:
        return self._filtered("ewma", [ewma.volatilities(history.returns, self.horizons) for history in self.histories])

    def historical(self) -> ModelOutput:
        risk, shown = self.settings.risk, self.panel.days[self.rows] >= self.first_day
        assets = [
            historical.without_bad_prints(history.screened, given.returns, risk)
            if history.screened
            else historical.simulate(given.returns, risk)
            for history, given in zip(self.histories, self.as_given, strict=True)
        ]
        figures = {name: _seasoned([asset[name] for asset in assets])[shown] for name in assets[0]}
        pit = figures.pop("pit")
        table = forecast_table("historical", self.panel, self.rows[shown], self.horizons, figures)
        return ModelOutput({"historical": "challenger"}, table, pit.ravel())

    def _fit(self, name: str, variant: str, rest: FitRest, plans: Plans, many: int, share: float) -> list[list[Fit]]:
        """`variant` names the settings that the fits depend on, and `share` is their part of the challenger's time."""
        where = self.cache, self.settings.scheduler, many
        label = f"{name}/{variant}" + "/robust" * self.robust
        return fit_assets(label, rest, plans, *where, lambda done: self.report(name, share * done))

    def _filtered(
        self, name: str, vols: list[np.ndarray], means: list[np.ndarray] | None = None, notices: Sequence[str] = ()
    ) -> ModelOutput:
        """Give a volatility model the same tails as the net. Without `means` it expects a return of zero."""
        vol = _seasoned([_guarded(*pair, self.horizons) for pair in zip(vols, self.histories, strict=True)])
        mean = np.zeros_like(vol) if means is None else _seasoned(means)
        tails = Tails(self.settings, largest_error=LARGEST_ERROR if self.robust else np.inf)
        risk = tails.walk(self.panel, self.rows, mean, vol, self.first_day)
        shown = np.searchsorted(self.rows, risk.rows)
        figures = {"mean": mean[shown], "vol": vol[shown], **risk.figures}
        table = forecast_table(name, self.panel, risk.rows, self.horizons, figures)
        return ModelOutput({name: "challenger"}, table, risk.pit.ravel(), list(notices))

    def _notices(self, name: str, plans: Plans, fits: Sequence[list[Fit]]) -> list[str]:
        """A line per kind of fault, with the assets and the forecasts that it touched."""
        touched: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
        shown_from = max(self.first_day, np.datetime64(self.settings.start or self.first_day))
        for (history, sizes), own in zip(plans, fits, strict=True):
            for rows, fit in zip(history.served(sizes), own, strict=True):
                days = history.days[max(rows.start, MIN_RETURNS - 1) : rows.stop]
                if fit["fault"] and days[-1] >= shown_from:
                    touched[fit["fault"]][history.asset].append(days[days >= shown_from])
        notices = []
        for fault, by_asset in touched.items():
            days = np.unique(np.concatenate([span for spans in by_asset.values() for span in spans]))
            notices.append(f"{name} on {listed(by_asset)}, {len(days)} days between {days[0]} and {days[-1]}: {fault}")
        return notices


def _guarded(vol: np.ndarray, history: AssetReturns, horizons: Sequence[int]) -> np.ndarray:
    """A model's vol from capped returns, raised by the jumps that it did not see, and where it has fallen behind."""
    if history.screened is None:
        return vol
    # Fitted on calm years, such as a peg's, a model learns to ignore shocks, and would until its next refit.
    behind = np.maximum(ewma.variances(history.returns) - 2 * vol[:, 0] ** 2, 0)
    vol = _raised(vol, behind, gjr_fit.TYPICAL.persistence, horizons)
    return _raised(vol, history.screened.jump_variance, jumps.FADING, horizons)


def _raised(vol: np.ndarray, variance: np.ndarray, decay: float, horizons: Sequence[int]) -> np.ndarray:
    """`vol` [days, horizons] with a `variance` added to the next day's, of which each later day keeps `decay`."""
    return np.hypot(vol, np.sqrt(np.outer(variance, (1 - decay ** np.asarray(horizons)) / (1 - decay))))


def _seasoned(per_asset: Sequence[np.ndarray]) -> np.ndarray:
    """Each asset's values for all its days, as values for the panel's seasoned rows."""
    return np.concatenate([values[MIN_RETURNS - 1 :] for values in per_asset])
