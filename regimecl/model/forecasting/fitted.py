"""What a `Forecaster` holds once it is fitted, and its folder."""

import copy
import logging
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from regimecl.continual.flat_module import Factory
from regimecl.data.covariates import IMPLIED_VOL, covariate_table, recent_values
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, MIN_RETURNS, Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError
from regimecl.io.atomic import PathLike
from regimecl.model.forecasting.base import Base
from regimecl.model.forecasting.correlation import RecentMoves
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.own_network import check_same_network, describe_network, saved_window
from regimecl.model.forecasting.past import LATEST_BAR
from regimecl.model.forecasting.recall import covariates_of, recalled
from regimecl.model.forecasting.saving import read_model, rebuilt, write_model
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk, WalkResult
from regimecl.model.inputs.names import series_in
from regimecl.model.tails.table import KEYS
from regimecl.settings import Settings, load_settings
from regimecl.settings.dates import DateLike
from regimecl.wording import listed

log = logging.getLogger(__name__)

ROUNDING = 0.25
"""In mean moves. A return that differs by less has only been rounded anew, as after a dividend."""

RECENT = pd.Timedelta(days=365)
_PLOTTED = ["asset", "date", "var_99", "var_99_up"]

Fingerprint = tuple[np.datetime64, float]
"""An asset's first day, and the size of its walked returns, which a rescaling of prices leaves alone."""


@dataclass(frozen=True)
class FittedModel:
    state: ModelState
    latest: pd.DataFrame
    """The last forecasts of each asset that still trades."""
    fingerprints: dict[str, Fingerprint]
    series: pd.DataFrame
    """The last values of the implied and outside series, as their sources may next hold only the new ones."""
    moves: RecentMoves | None
    """A model of an earlier release has none until its first update."""
    recent: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=[*_PLOTTED, "return"]))
    """The last year's one-day VaRs, each with the `return` of its own date. They are for plots, and are not saved."""

    @classmethod
    def fit(cls, settings: Settings, prices: pd.DataFrame, model_spec: ModelSpec | None = None) -> Self:
        walk = Walk(settings, prices, model_spec=model_spec)
        return cls.of(walk, walk.run())

    @classmethod
    def of(cls, walk: Walk, walked: WalkResult, earlier: Self | None = None) -> Self:
        """The result of a walk, which may have gone on from an `earlier` model."""
        panel = walk.panel
        known = pd.concat([earlier.latest, walked.forecasts]) if earlier and len(earlier.latest) else walked.forecasts
        known = known[known["date"] >= known["date"].max() - pd.Timedelta(days=LONGEST_HOLIDAY_DAYS)]
        places = {asset: place for place, asset in enumerate(panel.assets)}  # one that the panel lacks comes last
        latest = known.drop_duplicates(["asset", "horizon"], keep="last")
        latest = latest.sort_values("asset", key=lambda assets: assets.map(places), kind="stable", ignore_index=True)
        sizes = np.bincount(panel.asset_of, np.abs(panel.returns) * walk.is_new, len(panel.assets))
        before = earlier.fingerprints if earlier and not walk.is_new.all() else {}
        fingerprints = {
            asset: (first, size + before.get(asset, (first, 0))[1])
            for asset, first, size in zip(panel.assets, panel.listed, sizes.tolist(), strict=True)
        }
        since = latest["date"].max() - RECENT
        new = walked.forecasts
        recent = new.loc[(new["horizon"] == 1) & (new["date"] > since), _PLOTTED]
        recent = recent.assign(**{"return": panel.returns[panel.rows_of(recent)]})
        if earlier and len(earlier.recent):
            recent = pd.concat([earlier.recent[earlier.recent["date"] > since], recent])
        rules = walk.settings.portfolio.simulation
        moves = RecentMoves.of(panel, new, rules, earlier.moves if earlier else None)
        return cls(walked.state, latest, fingerprints, recent_values(walk.covariates, panel.days.max()), moves, recent)

    def covariance(self, horizon: int, since: np.datetime64 | None = None) -> pd.DataFrame:
        """Of the assets that still trade, or of all that have traded `since` a day."""
        if self.moves is None:
            raise DataError("a model of an earlier release kept no returns; call update with its whole history first")
        vol = self.latest[self.latest["horizon"] == horizon].set_index("asset")["vol"]
        assets = self.moves.moved_since(since or self.moves.days[-1] - LONGEST_HOLIDAY_DAYS)
        return self.moves.covariance(
            assets, vol, horizon, self.state.settings.portfolio.simulation, self.state.cursor.lead
        )

    def save(self, folder: PathLike, settings: Settings) -> None:
        contents = {
            "base": self.state.model_spec.base,
            "inputs": self.state.model_spec.inputs,
            "horizons": self.state.model_spec.horizons,
            "settings": settings.model_dump(mode="json"),
            "stack": self.state.to_plain(),
            "latest": self.latest.astype({"date": str}).to_dict("list"),
            "histories": self.fingerprints,
            "series": self.series.astype({"date": str, "known": str}).to_dict("list"),
            "moves": self.moves,
        }
        if own := self.state.model_spec.own_network:
            contents["network"] = describe_network(own.module, own.window, _first_member(self.state))
        write_model(folder, contents)

    @classmethod
    def load(cls, folder: PathLike, network: Factory | None = None, window: int | None = None) -> Self:
        saved = read_model(folder)
        window = saved_window(saved.get("network"), network, window)
        model_spec = ModelSpec(saved["inputs"], saved["horizons"], rebuilt(Base, saved["base"])).with_network(
            network, window
        )
        state = ModelState.from_plain(load_settings(saved["settings"]), model_spec, saved["stack"])
        if own := state.model_spec.own_network:
            check_same_network(saved["network"], own.module, _first_member(state))
        latest = pd.DataFrame(saved["latest"]).astype({"date": "datetime64[us]"})
        series = covariate_table([pd.DataFrame(saved["series"])])
        return cls(state, latest, saved["histories"], series, rebuilt(RecentMoves, saved["moves"]))

    def read(self, prices: Any, settings: Settings, until: DateLike = None) -> pd.DataFrame:
        """Checked prices. A few new rows are judged with the last that were walked."""
        past = self.state.past
        return as_prices(prices, settings, until, past.tape.history if past else lambda _: None)

    def forecast(self, prices: pd.DataFrame) -> pd.DataFrame:
        """The latest forecasts of the assets of `prices`, as they would be after an update with those."""
        panel = Panel.of(prices)
        walked = self.state.cursor.walked
        last_days = prices.groupby("asset")["date"].max()
        as_of = max(walked.values())
        newer = any(day > walked.get(asset, day) for asset, day in last_days.items())
        model = self.advanced(prices) if newer or (last_days.max() >= as_of and self._revised(panel)) else self
        latest = model.latest[model.latest["asset"].isin(panel.assets)]
        if unseen := {*panel.assets} - {*walked, *latest["asset"]}:
            last = panel.last(1) & panel.has_min_history & (panel.days >= as_of - LONGEST_HOLIDAY_DAYS)
            if len(rows := np.flatnonzero(last & np.isin(panel.assets, [*unseen])[panel.asset_of])):
                latest = pd.concat([latest, recalled(self.state, prices, rows)])
        needs = f"{MIN_RETURNS} returns, and a price near {as_of} or after it"
        if latest.empty:
            raise DataError(f"the model has no forecast for any asset of these prices; each needs {needs}")
        for asset in sorted(unseen - {*latest["asset"]}):
            log.warning(f"{asset} gets no forecast, as it needs {needs}")
        return latest

    def advanced(self, prices: pd.DataFrame, settings: Settings | None = None) -> Self:
        """The model after the new days of `prices`. It goes back to their start only if they change the past.

        `settings` may name further series. Given the whole history, the model learns from their past too.
        """
        state = self.state
        panel = Panel.of(prices)
        covariates = self.series
        settings = settings or state.settings
        revised = self._revised(panel)
        partial = self._partial(panel)
        if len(covariates) or settings.series_sources or IMPLIED_VOL in prices:
            covariates = read_covariates(settings, state.past.tape.sequel(prices) if state.past else prices, covariates)
        joining = state.model_spec.with_covariates(series_in(covariates)) is not state.model_spec
        joining |= settings.data != state.settings.data  # such as the market in which a series is quoted
        if revised or not state.past or ((joining or self._brings_an_old_asset(panel)) and not partial):
            return self._from_the_start(prices, panel, settings, revised)
        # A few new rows cannot show that ranges look ahead, so an asset that has had none lately gets none from them.
        recent = state.past.tape.recent
        blank = prices["asset"].isin({*partial} - {*recent.assets_on(recent.high >= 0)})
        walk = Walk(settings, prices.assign(**prices[["high", "low"]].mask(blank, axis=0)), state, covariates)
        return self.of(walk, walk.run(), self)

    def _from_the_start(self, prices: pd.DataFrame, panel: Panel, settings: Settings, revised: list[str]) -> Self:
        """Reads all history again, and walks its new days. An asset that has none gets its last forecast anew."""
        differ = "past returns differ from those that were walked"
        self.require_whole(panel, f", as {revised[0]}'s {differ}" if revised else "")
        if (end := prices["date"].max()) < (as_of := self.state.cursor.as_of):
            raise DataError(f"the prices end on {end:%Y-%m-%d}, and the model has walked to {as_of}; give all of them")
        if revised:
            log.warning(f"{listed(revised)}: {differ}; the new ones count now")
        state = copy.copy(self.state)
        state.past = None
        walk = Walk(settings, prices, state, covariates_of(self.state, prices, settings))
        model = self.of(walk, walk.run(), self)
        standing = np.intersect1d(panel.rows_of(self.latest), panel.rows_of(model.latest))
        if self.state.past and len(rows := standing[standing >= 0]):
            anew = pd.concat([model.latest, recalled(model.state, prices, rows)])
            return replace(model, latest=anew.groupby(KEYS, sort=False, as_index=False).last())
        return model

    def require_whole(self, panel: Panel, cause: str = "") -> None:
        """Refuse prices that start later than those that were walked."""
        if absent := [asset for asset in self.fingerprints if asset not in panel.assets]:
            log.warning(f"the prices lack {', '.join(absent)}, so the other assets' market context differs")
        for asset, now in self._partial(panel).items():
            then = self.fingerprints[asset][0]
            raise DataError(f"{asset} starts on {now}, and was walked from {then}; give its whole history{cause}")

    def _partial(self, panel: Panel) -> dict[str, np.datetime64]:
        """The first day of each asset that starts later than it did."""
        firsts = zip(panel.assets, panel.listed, strict=True)
        return {asset: first for asset, first in firsts if first > self.fingerprints.get(asset, (first,))[0]}

    def _brings_an_old_asset(self, panel: Panel) -> bool:
        new = [asset not in self.fingerprints for asset in panel.assets]
        return (panel.listed[new] + LATEST_BAR < self.state.cursor.as_of).any()

    def _revised(self, panel: Panel) -> list[str]:
        """The assets whose returns are not those that were walked: all of them, or else the last few weeks'."""
        if not (past := self.state.past):
            return []
        recent = past.tape.recent
        partial = self._partial(panel)
        revised = []
        places = pd.Index(panel.assets).get_indexer(recent.assets)
        found = panel.find(places[recent.asset_of], recent.days)
        gaps = np.where(found >= 0, np.abs(np.append(panel.returns, 0)[found] - recent.returns), 0)
        for asset, place, rows, last_day in zip(
            recent.assets, places, recent.spans(), past.tape.last_days, strict=True
        ):
            if place < 0 or rows.stop == rows.start:
                continue
            differs = gaps[rows].max() > ROUNDING * np.abs(recent.returns[rows]).mean()
            own = panel.rows(place)
            if asset not in partial and last_day in panel.days[own]:
                size = np.abs(panel.returns[own][panel.days[own] <= last_day]).sum()
                differs |= not np.isclose(size, self.fingerprints[asset][1], rtol=1e-4)
            revised += [asset] * bool(differs)
        return revised


def _first_member(state: ModelState) -> Tensor:
    return next(iter(state.learners.values())).weights[0]
