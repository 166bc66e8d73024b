"""Both models' walk over the bars of one night, alike when it is lived and when it is reproduced.

A night reads only its new bars, whether or not it trains. It goes back over all history after a revision, a new series,
a rollback or a migration, and when an asset joins with a past or a bar comes weeks late. A long history is walked in
stretches, which gives the same figures in less memory.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from regimecl.continual.learner import Learner
from regimecl.data.covariates import LOOKBACK
from regimecl.data.panel import NEVER, Panel
from regimecl.evaluation.backtesting.retention import scored_weights
from regimecl.evaluation.challengers.forecasts import Challenge
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.forecasting.past import LATEST_BAR
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import KEYS, ModelOutput
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.store.database.connection import Database
from regimecl.store.nightly.models import Models, PlainLearner, learner_of, stored_model_spec
from regimecl.store.nightly.series_intake import REWALKED
from regimecl.store.tables.archive import stored_prices
from regimecl.store.tables.series import stored_series

BARS_AT_ONCE = 1_000_000
Days = Mapping[str, np.datetime64]


class Served(NamedTuple):
    """The learner as a training left it. One that earlier nights left has no `reason`."""

    version: int | None
    day: np.datetime64
    reason: str | None
    open_regime: int
    learner: Learner
    """A shallow copy, for its weights, crises and exemplars."""
    scored: Tensor
    """The weights that its losses are measured with."""

    @classmethod
    def of(cls, state: ModelState, version: int | None, reason: str | None = None) -> "Served":
        learner = learner_of(state)
        cursor = state.cursor
        day = cursor.trained or NEVER
        return cls(version, day, reason, cursor.open_regime, copy.copy(learner), scored_weights(learner))


class Stretch(NamedTuple):
    walk: Walk
    served: list[Served]
    """The learner before it, and after each training."""
    updates: pd.DataFrame
    forecasts: pd.DataFrame
    """The champion's, each with the `version` that made it."""
    pit: dict[str, np.ndarray]
    """By model and row of the walk's panel, that of the one-day forecast which is new or was open."""


class NightWalk:
    """The walk of a `night`, which changed each asset's bars from its day in `firsts`, from the `earlier` models.

    Attributes:
        is_whole: Whether it goes over all history.
        prices: What it walks, with the `series`.
        state: The champion after the last stretch so far, beside the `rival` and its `fits`.
        version: The one that serves by then. Each update that is kept makes another.
        learners: By version, those that it made.
    """

    def __init__(self, db: Database, settings: Settings, night: int, firsts: Days, earlier: Models) -> None:
        self.db = db
        self.settings = settings
        self.night = night
        self.state = earlier.state
        since = None if night in db.get_metadata(REWALKED, []) else _going_on_from(self.state, firsts)
        self.is_whole = not since
        self.rival = (since and earlier.rival) or RunningGjr(Tails(settings))
        if self.state and self.is_whole:
            self.state.past = None
        lag = max((rules.lag_days for rules in settings.outside.values()), default=0)
        self.prices = stored_prices(db, night, since)
        self.series = stored_series(db, night, min(since.values()) - LOOKBACK - lag if since else "")
        self.version = db.value("SELECT version FROM nights WHERE night < ? ORDER BY night DESC LIMIT 1", night)
        self._newest = db.value("SELECT count(*) FROM versions WHERE night < ?", night)
        self.fits = earlier.fits
        self.learners: dict[int, PlainLearner] = {}

    def stretches(self, progress: Progress = silent) -> Iterator[Stretch]:
        """Walk the champion, stretch by stretch."""
        earlier = self.state
        ends = self._ends()
        parts = np.searchsorted(ends, self.prices["date"])
        for part in np.unique(parts):
            model_spec = None if self.state else stored_model_spec(self.db)
            walk = Walk(self.settings, self.prices[parts == part], self.state, self.series, model_spec)
            self.state = walk.state
            yield self._taken(walk, progress)
            if earlier and part != len(ends):
                # These days were walked before. The open forecasts lie ahead, and a new asset starts with the new days.
                walk.state.tails = earlier.tails
                cursor = walk.state.cursor
                walked = earlier.cursor.walked
                cursor.walked = dict.fromkeys(cursor.walked, max(walked.values())) | walked

    def challenge(self, stretch: Stretch, progress: Progress = silent) -> tuple[pd.DataFrame, list[str]]:
        """Walk GJR-FHS over a stretch too. Gives both models' forecasts of the champion's days, and its notices."""
        walk = stretch.walk
        champion = stretch.forecasts
        fits = dict(self.fits)

        def history(assets: list[str]) -> Panel:
            prices = self.prices if self.is_whole else stored_prices(self.db, self.night, dict.fromkeys(assets, ""))
            return Panel.of(prices[prices["asset"].isin(assets) & (prices["date"] <= walk.panel.days.max())])

        noticed_from = {"start": champion["date"].min().date()} if len(champion) else {}
        terms = Challenge(self.settings.model_copy(update=noticed_from), walk.state.cursor.first_day, fits, progress)
        opened = self.rival.tails.open_pit(walk.panel)
        rival = self.rival.advance(terms, walk.panel, walk.is_new, history)
        # The fits of later stretches stay in the cache, unless the prices before them have changed.
        self.fits = fits | {asset: own for asset, own in self.fits.items() if own[: len(fits[asset])] == fits[asset]}
        stretch.pit[GARCH] = _one_day_pit(opened, rival, walk.panel)
        return pd.concat([champion, rival.forecasts.merge(champion[KEYS[1:]])], ignore_index=True), rival.notices

    def _ends(self) -> np.ndarray:
        """The last day of each stretch but the last. It is in the middle of a month, where the tails do not change."""
        days = self.prices["date"].to_numpy()
        ends = np.unique(np.sort(days)[BARS_AT_ONCE::BARS_AT_ONCE].astype("datetime64[M]") + np.timedelta64(14, "D"))
        begins = days[self.prices["asset"] == self.settings.lead].min(initial=NEVER)
        warm = begins + np.timedelta64(round(366 * (self.settings.warmup_years + 0.5)), "D")
        return ends[(ends > warm) & (ends < (self.state.cursor.trained if self.state else NEVER))]

    def _taken(self, walk: Walk, progress: Progress) -> Stretch:
        method = self.settings.champion
        served = [Served.of(walk.state, self.version)]
        opened = walk.state.tails[method].open_pit(walk.panel)
        for training in walk.trainings:
            [report] = walk.learn(training, progress)
            if self.version is None or (report.kept and report.steps) or training.reason == "base":
                self.version = self._newest = self._newest + 1
                self.learners[self.version] = learner_of(walk.state).to_plain()
            served.append(Served.of(walk.state, self.version, training.reason))
        walked = walk.finish()
        versions = pd.array([each.version for each in served], "Int64")
        made_by = versions[np.searchsorted(walked.updates["date"], walked.forecasts["date"], side="right")]
        pit = {method: _one_day_pit(opened, walked, walk.panel)}
        return Stretch(
            walk, served, walked.updates.assign(version=versions[1:]), walked.forecasts.assign(version=made_by), pit
        )


def _going_on_from(state: ModelState | None, firsts: Days) -> Days | None:
    """Per asset that changed, the day from which its bars are to be read. None if the walk must go back."""
    if not (state and state.past):
        return None
    tape = state.past.tape
    last_days = dict(zip(tape.recent.assets, tape.last_days, strict=True))
    oldest = tape.last_days.max() - LATEST_BAR
    if any(first <= max(last_days.get(asset, oldest), oldest) for asset, first in firsts.items()):
        return None
    return {asset: last_days.get(asset, first) for asset, first in firsts.items()}


def _one_day_pit(opened: np.ndarray, output: ModelOutput, panel: Panel) -> np.ndarray:
    """By the panel's rows: that of the new forecasts, beside that of the ones that were open."""
    one_day = (output.forecasts["horizon"] == 1).to_numpy()
    opened[panel.rows_of(output.forecasts.loc[one_day, ["asset", "date"]])] = output.pit[one_day]
    return opened
