"""The logged nights taken again on the stored data: to reproduce forecasts, and to roll back."""

import logging
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.model.forecasting.saving import read_model
from regimecl.settings import load_settings
from regimecl.store.database import files
from regimecl.store.database.connection import Database
from regimecl.store.database.files import BASE, STATE, VERSIONS, version_path
from regimecl.store.disk.folder import commit
from regimecl.store.disk.tidying import discard, tidy
from regimecl.store.nightly import models
from regimecl.store.nightly.hindsight import record_on_kept
from regimecl.store.nightly.walking import NightWalk, Served, Stretch
from regimecl.store.tables.archive import LATEST

log = logging.getLogger(__name__)


class Reproduction:
    """It costs as much as the nights did, and needs no model file but the base.

    Nights that other rules walked cannot be taken again. A store that has such nights keeps the state that they left as
    its `origin`, and starts from there.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        self.settings = load_settings(db.get_metadata("settings"))
        self.learners: dict[int, models.PlainLearner] = {}
        self.models = models.Models()
        self.left_out = 0
        if (origin := db.get_metadata("origin")) and files.are_sound(db, origin["path"]):
            self.models = models.load_models(db, self.settings, origin["path"])
            self.left_out = origin["night"]

    def stretches(self, last: int) -> Iterator[tuple[NightWalk, Stretch]]:
        """Those of each night that walked, up to the `last`."""
        changed: dict[int, dict[str, np.datetime64]] = defaultdict(dict)
        for night, asset, first in self.db.run("SELECT night, asset, min(date) FROM bars GROUP BY night, asset"):
            changed[night][asset] = np.datetime64(first)
        query = "SELECT night, command, version, lag(version) OVER (ORDER BY night) FROM nights WHERE night <= ?"
        for night, command, version, before in self.db.run(query, last)[self.left_out :]:
            if night in changed:
                walk = NightWalk(self.db, self.settings, night, changed[night], self.models)
                yield from ((walk, stretch) for stretch in walk.stretches())
                self.models = models.Models(walk.state, walk.rival, walk.fits)
                self.learners |= walk.learners
            elif command == "rollback" and (state := self.models.state):
                state.past = None
                if version != before:
                    state.restore(self.settings.champion, self.learner(version, exact=False))

    def learner(self, version: int, exact: bool = True) -> models.PlainLearner:
        """A version that has been passed. If `exact`, it must have the very weights that it had."""
        [record] = self.db.run("SELECT * FROM versions WHERE version = ?", version)
        if record["night"] <= self.left_out and files.are_sound(self.db, version_path(version)):
            return read_model(self.db.folder / version_path(version))
        learner = self.learners.get(version)
        if not learner or (exact and models.weights_hash(learner) != record["weights_hash"]):
            raise DataError(
                f"version {version} cannot be rebuilt exactly here; use regimecl {record['package_version']} on the "
                "kind of machine that made it, or restore its folder from a backup"
            )
        return learner


def reproduce(db: Database, last_day: str) -> pd.DataFrame:
    """The forecasts up to a day. Not even GJR-FHS's stored fits are trusted."""
    again = Reproduction(db)
    tables = []
    if again.left_out:
        log.warning(
            f"nights before {again.left_out + 1} are left out: only the release that walked them gives their figures"
        )
    last = db.value("SELECT max(night) FROM ledger WHERE date <= ?", last_day)
    for night, stretch in again.stretches(last):
        rows, _ = night.challenge(stretch)
        tables.append(rows[rows["date"] <= last_day].assign(night=night.night))
    return pd.concat(tables or [db.frame("SELECT * FROM ledger LIMIT 0")], ignore_index=True)


def rollback_target(db: Database, to: int | None) -> int:
    """By default the nearest ancestor with sound files, or else the serving version if that needs repair."""
    serving, *ancestors = db.lineage
    if to is None:
        candidates = [version for version in ancestors if files.are_sound(db, version_path(version))]
        candidates += [serving] if files.damaged(db, STATE, BASE, version_path(serving)) else ancestors
        if not candidates:
            raise SettingsError(f"version {serving} is the first, so there is nothing to roll back to")
        return candidates[0]
    if (target := db.value("SELECT version FROM versions WHERE version = ?", str(to))) is None:
        raise SettingsError(f"there is no version {to}; choose from 1 to {db.rows_in('versions')}")
    return target


def roll_back(db: Database, target: int) -> None:
    """Serve an earlier learner with today's cursor and tails, and rebuild whichever of them is damaged or pruned."""
    tidy(db)
    serving = db.version
    folder = version_path(target)
    if target == serving and not files.damaged(db, STATE, BASE, VERSIONS):
        return
    if files.damaged(db, BASE):
        models.repair_base(db)
    again = Reproduction(db)
    lost_state = files.damaged(db, STATE)
    lost_version = not files.are_sound(db, folder)
    [(made_on, weights_hash)] = db.run("SELECT night, weights_hash FROM versions WHERE version = ?", target)
    if lost_state or lost_version:
        for _ in again.stretches(LATEST if lost_state else made_on):
            pass
    state, _, fits = again.models if lost_state else models.load_models(db, again.settings, db.get_metadata("state"))
    assert state
    if lost_version:
        learner = again.learner(target)
        discard(db.folder / folder)
        models.save_version(db, target, learner)
    # On another kind of machine, a state that was rebuilt has weights that no gate has seen.
    if target != serving or models.weights_hash(models.learner_of(state).to_plain()) != weights_hash:
        state.restore(again.settings.champion, read_model(db.folder / folder))
    state.past = None  # that learner may have yet to pin a crisis whose examples are no longer at hand
    models.save_models(db, state, None, fits)
    record_on_kept(db, state, [Served.of(state, target)])  # it may date from before a crisis or a regime
    for name in files.damaged(db, VERSIONS):
        files.forget(db, name.rpartition("/")[0] + "/")
    reason = f"rolled back from version {serving} to {target}, which forecasts from the next new day on"
    if target == serving:
        reason = "rebuilt or pruned the damaged files, and undid nothing"
    db.insert("events", night=db.next_night, kind="rollback", asset="", message=reason)
    db.close_night("rollback", "unchanged", reason, version=target)
    commit(db)
