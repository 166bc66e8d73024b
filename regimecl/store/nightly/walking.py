"""A night's walk, from the stored prices to new forecasts, versions and state.

It reads only the new bars, whether or not it trains. It goes back over all history after a revision, a new series, a
rollback or a migration, and when an asset joins with a past or a bar comes weeks late. A large store's
first night is walked some years at a time, which gives the same figures in less memory.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.checks.series import check_series
from regimecl.data.covariates import LOOKBACK
from regimecl.data.doubts import doubts
from regimecl.data.panel import NEVER, Panel
from regimecl.data.series import prices_hash
from regimecl.evaluation.challengers.built_in import GjrFhs
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.past import LATEST_BAR
from regimecl.model.forecasting.schedule import Cursor
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import KEYS, ModelOutput
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.store.database.connection import Database
from regimecl.store.nightly import versions
from regimecl.store.nightly.hindsight import record_losses
from regimecl.store.nightly.series_intake import changed_the_past
from regimecl.store.tables import archive, metadata
from regimecl.store.tables.events import Event, log_events
from regimecl.store.tables.fits import StoredFits
from regimecl.store.tables.series import stored_series
from regimecl.version import __version__

BARS_AT_ONCE = 1_000_000
Days = Mapping[str, np.datetime64]


class Walked(NamedTuple):
    panel: Panel
    """At least the days of every forecast that is new or still open, and those after them."""
    forecasts: Iterator[pd.DataFrame]
    """The champion's and GJR-FHS's, some assets at a time."""
    pit: dict[str, np.ndarray]
    """By model and row of `panel`, that of the one-day forecast."""
    updates: pd.DataFrame
    suspects: list[str]
    """The assets whose latest forecast is marked."""
    doubts: list[Event]
    """The jumps and freezes behind those marks, as far as they began lately."""
    as_of: str
    version: int | None


class NightWalk:
    """Both models' walk over the bars of one `night`, which changed each asset from its day in `firsts`."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        earlier: tuple[ModelState | None, RunningGjr | None],
        firsts: Days,
        night: int,
        blueprint: Blueprint | None = None,
        until: np.datetime64 = NEVER,
    ) -> None:
        self._db, self._night, self._until, (state, rival) = db, night, until, earlier
        since = _going_on_from(state, firsts) if state and not (db.as_of and changed_the_past(db, night)) else None
        if state and since is None:
            state.past = None
        lag = max((rules.lag_days for rules in settings.outside.values()), default=0)
        self.prices = archive.stored_prices(db, night, since or "", until)
        self.series = stored_series(db, night, min(since.values()) - LOOKBACK - lag if since else "")
        self.walk = Walk(settings, self.prices, state, self.series, blueprint)
        self.rival = rival if rival and since else RunningGjr(Tails(settings))

    def challenge(self, start: pd.Timestamp, fits: StoredFits, progress: Progress = silent) -> ModelOutput:
        """GJR-FHS on the new rows, with notices of the days from `start`."""
        walk = self.walk

        def whole(assets: list[str]) -> Panel:
            fits.read(assets)
            return Panel.of(archive.stored_prices(self._db, self._night, dict.fromkeys(assets, ""), self._until))

        if walk.is_new.all():
            fits.read(walk.panel.assets)
        settings = walk.settings.model_copy(update={"start": None if pd.isna(start) else start.date()})
        model = GjrFhs(settings, walk.state.cursor.first_day, fits.cache, progress)
        return self.rival.advance(model, walk.panel, walk.is_new, whole)


def stretches(db: Database, settings: Settings, firsts: Days) -> Iterator[tuple[Days, np.datetime64]]:
    """The parts in which tonight is walked: each asset's first day in one, and its last day."""
    ends = np.empty(0, "datetime64[D]")
    if db.as_of is None and db.rows_in("bars") > BARS_AT_ONCE:
        # They end in the middle of a month, where the tails do not change, and well after the warm-up.
        months = db.frame("SELECT substr(date, 1, 8) || '15' AS end, count(*) AS bars FROM bars GROUP BY 1")
        ends = months["end"][(months["bars"].cumsum() // BARS_AT_ONCE).diff(-1) < 0].to_numpy(ends.dtype)
        ends = ends[ends > firsts[str(settings.lead)] + round(366 * (settings.warmup_years + 0.5))]
    for end in ends:
        yield firsts, end
        firsts = {asset: max(first, end + 1) for asset, first in firsts.items()}
    yield firsts, NEVER


def walk_tonight(db: Database, settings: Settings, firsts: Days, until: np.datetime64, progress: Progress) -> Walked:
    """Tonight's bars are in the database by now."""
    earlier, rival = versions.load_state(db, settings) if db.get_metadata("state") else (None, None)
    blueprint = earlier.blueprint if earlier else Blueprint.new(settings)
    night = NightWalk(db, settings, (earlier, rival), firsts, db.next_night, blueprint, until)
    newest = db.value("SELECT count(*) FROM versions")
    serving = db.version or newest or None
    walk, panel, fits = night.walk, night.walk.panel, StoredFits(db)
    if until == NEVER and changed_the_past(db, db.next_night):
        log_events(db, [Event("data", "", notice) for notice in check_series(night.series, panel)])
    if earlier:
        log_events(db, _skipped_days(panel, earlier.cursor))
    else:
        versions.save_blueprint(db, blueprint)
    advance = versions.advance(walk, serving, newest, progress=progress)
    forecasts, rivals_pit = advance.forecasts, night.rival.tails.open_pit(panel)
    challenged = night.challenge(forecasts["date"].min(), fits, progress)
    fits.write()
    if len(forecasts):
        db.set_metadata("challenger notices", challenged.notices)
        db.append("attribution", walk.changes().merge(forecasts[KEYS]))
    _record_versions(db, settings, advance, _data_hash(db, night))
    _record_regimes(db, walk)
    if walk.trainings or walk.is_new.all():
        record_losses(db, walk, advance.served)
    # The first night keeps two versions, so that even it can be rolled back at once.
    for number in sorted(advance.learners)[-1 if earlier else -2 :]:
        versions.save_version(db, number, advance.learners[number])
    versions.save_state(db, advance.state, night.rival)

    rivals_pit = np.fmax(rivals_pit, versions.one_day_pit(challenged.forecasts, challenged.pit, panel))
    is_latest = panel.last(1) & (panel.days >= panel.days.max() - LATEST_BAR) & (until == NEVER)
    latest = np.flatnonzero(is_latest & panel.seasoned & panel.suspect)
    suspects = [panel.assets[asset] for asset in panel.asset_of[latest]]
    events = [Event("suspect", asset, message, day, day) for asset, day, message in doubts(panel, latest)]
    as_of, version = str(advance.state.cursor.as_of), max(advance.learners, default=serving)
    pit = {settings.methods[0]: advance.pit, GARCH: rivals_pit}
    both = versions.with_challenger(forecasts, challenged.forecasts, settings)
    return Walked(panel, both, pit, advance.updates, suspects, events, as_of, version)


def _going_on_from(state: ModelState, firsts: Days) -> dict[str, np.datetime64] | None:
    """Per asset that changed, the day from which its bars are to be read. None if the walk must go back."""
    if state.past is None:
        return None
    last_days = dict(zip(state.past.tape.recent.assets, state.past.tape.last_days, strict=True))
    oldest = state.past.tape.last_days.max() - LATEST_BAR
    if any(first <= last_days.get(asset, oldest) or first <= oldest for asset, first in firsts.items()):
        return None
    return {asset: last_days.get(asset, first) for asset, first in firsts.items()}


def _record_versions(db: Database, settings: Settings, advance: versions.Advance, data_hash: str) -> None:
    night, seed = db.next_night, settings.method_of(settings.methods[0])[1].seed
    origin: dict[str, object] = {"data_hash": data_hash, "settings_hash": metadata.settings_hash(settings)}
    origin |= {"package_version": __version__, "seed": seed if seed < 2**63 else str(seed)}
    db.append("versions", advance.versions.assign(night=night, **origin))
    db.append("updates", advance.updates.assign(night=night))
    for key, table in advance.exemplars.items():
        db.insert("exemplars", key=key, parquet=table)


def _record_regimes(db: Database, walk: Walk) -> None:
    regimes = walk.regime_table()
    regimes["end"] = regimes["end"].fillna(pd.to_datetime(db.frame("SELECT * FROM regimes")["end"]))  # of long ago
    db.replace("regimes", regimes)
    crises, earlier = walk.crisis_table().set_index("name"), db.frame("SELECT * FROM crises").set_index("name")
    crises["pinned"] = earlier["pinned"].reindex(crises.index).fillna(pd.to_datetime(crises["pinned"]))
    db.replace("crises", crises.reset_index())


def _skipped_days(panel: Panel, cursor: Cursor) -> list[Event]:
    """Bars that came only after a later training. The weights of their days are gone, so they get no forecast."""
    events = []
    for asset, span in zip(panel.assets, panel.spans(), strict=True):
        if asset not in cursor.walked:
            continue
        days = panel.days[span]
        skipped = days[(days > cursor.walked[asset]) & (days >= cursor.first_day) & (days < cursor.trained)]
        if len(skipped):
            first, last = skipped[0], skipped[-1]
            which = first if first == last else f"the {len(skipped)} sessions from {first} to {last}"
            message = f"no forecast is made for {which}: the prices came after the training of {cursor.trained}"
            events.append(Event("skipped", asset, message, first, last))
    return events


def _data_hash(db: Database, night: NightWalk) -> str:
    """Of all that was walked. After a walk over all history and no other series, it is a run's hash of the prices."""
    digest = prices_hash(night.prices)
    parts = [] if night.walk.is_new.all() else [db.get_metadata("data hash")]
    parts += [str(pd.util.hash_pandas_object(night.series).sum())] if len(night.series) else []
    for part in parts:
        digest = hashlib.sha256((digest + part).encode()).hexdigest()
    db.set_metadata("data hash", digest)
    return digest
