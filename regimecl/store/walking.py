"""A night's walk, from the stored prices to new forecasts, versions and state.

It resumes from the checkpoint if it can, and else goes over all history and takes a new one, with the same
forecasts to the bit. It cannot on a night that trains, since the net learns from years of examples and each asset's
inputs depend on the others'. Nor can it if a price or an outside value changed before the cut, if an asset has its only
bar since the cut, or after an upgrade or a restored backup.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from regimecl.challengers.forecasts import walk_challengers
from regimecl.challengers.resuming import GjrWalk
from regimecl.features.outside import Outside
from regimecl.forecasting.checkpoint import Checkpoint, new_cut
from regimecl.forecasting.schedule import Cursor
from regimecl.forecasting.state import ModelState
from regimecl.forecasting.walk import NeedsHistory, Walk
from regimecl.market.panel import Panel
from regimecl.market.series import prices_hash
from regimecl.progress import Progress
from regimecl.settings import GARCH, Settings
from regimecl.store import archive, caches, metadata, versions
from regimecl.store.database import Database
from regimecl.store.events import Event, log_events
from regimecl.store.folder import StoreFolder
from regimecl.store.hindsight import record_losses
from regimecl.store.outside import stored_outside
from regimecl.tails.table import KEYS
from regimecl.version import __version__


class Walked(NamedTuple):
    panel: Panel
    """At least the days of every forecast that is new or still open, and those after them."""
    forecasts: pd.DataFrame
    """The champion's and GJR-FHS's."""
    pit: dict[str, np.ndarray]
    """By model and row of `panel`, that of the one-day forecast."""
    updates: pd.DataFrame
    as_of: str
    version: int | None


def walk_tonight(
    folder: StoreFolder, db: Database, settings: Settings, earliest: np.datetime64, progress: Progress
) -> Walked:
    """Tonight's bars are in the database by now, and none that is new or changed precedes `earliest`."""
    first, outside = db.as_of is None, stored_outside(db)
    earlier = None if first else versions.load_state(folder, db, settings)
    checkpoint, walk = _resumed(folder, db, settings, earliest, earlier, outside)
    if walk is None:
        prices = archive.stored_prices(db)
        whole = Panel.of(prices)
        walk = Walk(settings, replace(whole, cut=new_cut(whole, settings)), earlier, outside)
    panel = walk.panel
    if earlier:
        log_events(db, _skipped_days(panel, earlier.cursor))
    else:
        versions.save_blueprint(folder, db, walk.state.blueprint)
    advance = versions.advance(walk, db.version, db.value("SELECT count(*) FROM versions"), progress=progress)
    forecasts, rivals_pit, rival = _with_challenger(db, walk, advance.forecasts, progress)
    if not panel.wider:
        _record_versions(db, settings, advance, _data_hash(prices, outside))
        if rival:
            tails = [*advance.state.tails.values(), rival.tails_at_cut()]
            checkpoint = Checkpoint.taken(rival.cut, prices, panel, tails, outside, settings)
    if not panel.wider or (rival and rival.renewed):
        caches.save_checkpoint(folder, db, checkpoint)
    _record_regimes(db, walk)
    if not panel.wider:
        record_losses(db, walk, advance.served)
    # The first night keeps two versions, so that even it can be rolled back at once.
    for number in sorted(advance.learners)[-2 if first else -1 :]:
        versions.save_version(folder, db, number, advance.learners[number])
    versions.save_state(folder, db, advance.state)
    as_of, version = str(advance.state.cursor.as_of), max(advance.learners, default=db.version)
    pit = {settings.methods[0]: advance.pit, GARCH: rivals_pit}
    return Walked(panel.widest, forecasts, pit, advance.updates, as_of, version)


def _resumed(
    folder: StoreFolder,
    db: Database,
    settings: Settings,
    earliest: np.datetime64,
    earlier: ModelState | None,
    outside: Outside,
) -> tuple[Checkpoint, Walk] | tuple[None, None]:
    """A walk over the days since the checkpoint's cut, if that will do tonight."""
    if checkpoint := caches.load_checkpoint(folder, db, earliest):
        recent = archive.stored_prices(db, since=checkpoint.cut.day)
        if panel := checkpoint.panel(recent, db.assets, outside, settings):
            with suppress(NeedsHistory):
                return checkpoint, Walk(settings, panel, earlier, outside)
    return None, None


def _with_challenger(
    db: Database, walk: Walk, forecasts: pd.DataFrame, progress: Progress
) -> tuple[pd.DataFrame, np.ndarray, GjrWalk | None]:
    """The new forecasts of both models, and GJR-FHS's PIT, and its walk if the panel has a cut."""
    panel, fits, rival = walk.panel, caches.StoredFits(db), None
    start = forecasts["date"].min().date() if len(forecasts) else None
    settings = walk.settings.model_copy(update={"start": start})

    def whole(assets: list[str]) -> Panel:
        fits.read(assets)
        return Panel.of(archive.stored_prices(db, since=dict.fromkeys(assets, "")))

    if not panel.wider:
        fits.read(panel.assets)
    if panel.cut:
        rival = GjrWalk(panel, panel.cut, settings, fits.cache, progress)
        table, notices = rival.run(whole)
    else:
        output = walk_challengers(panel, settings, fits.cache, progress)[GARCH]
        table, notices = output.forecasts.assign(pit=output.pit), output.notices
    fits.write()
    pit = versions.one_day_pit(table, table.pop("pit").to_numpy(), panel.widest)
    if not len(forecasts):
        return forecasts, pit, rival
    db.set_metadata("challenger notices", notices)
    db.append("attribution", walk.changes().merge(forecasts[KEYS]))
    return versions.with_challenger(forecasts, table, settings), pit, rival


def _record_versions(db: Database, settings: Settings, advance: versions.Advance, data_hash: str) -> None:
    night, seed = db.next_night, settings.method_of(settings.methods[0])[1].seed
    origin: dict[str, object] = {"data_hash": data_hash, "settings_hash": metadata.settings_hash(settings)}
    origin |= {"package_version": __version__, "seed": seed if seed < 2**63 else str(seed)}
    db.append("versions", advance.versions.assign(night=night, **origin))
    db.append("updates", advance.updates.assign(night=night))
    for key, table in advance.exemplars.items():
        db.insert("exemplars", key=key, parquet=table)


def _record_regimes(db: Database, walk: Walk) -> None:
    regimes, cut = walk.regime_table(), walk.panel.cut
    if walk.panel.wider and cut:  # the sessions on which earlier regimes ended are not at hand
        regimes["end"] = regimes["end"].mask(
            regimes["start"].shift(-1) < cut.day, db.frame("SELECT * FROM regimes")["end"]
        )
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


def _data_hash(prices: pd.DataFrame, outside: dict[str, pd.Series]) -> str:
    """A run's hash of the same prices, unless there are outside series too."""
    digest = prices_hash(prices)
    for series in outside.values():
        digest = hashlib.sha256(digest.encode() + series.to_csv(lineterminator="\n").encode()).hexdigest()
    return digest
