"""The logged nights taken again on the stored data: to reproduce forecasts, and to roll back."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.forecasting.saving import read_model
from regimecl.model.forecasting.state import ModelState
from regimecl.store.database import files
from regimecl.store.database.connection import Database
from regimecl.store.database.files import BASE, STATE, VERSIONS, version_path
from regimecl.store.disk.tidying import discard, tidy
from regimecl.store.nightly import versions
from regimecl.store.nightly.hindsight import record_restored
from regimecl.store.nightly.walking import NightWalk
from regimecl.store.tables import archive
from regimecl.store.tables.fits import StoredFits
from regimecl.store.tables.metadata import stored_settings

log = logging.getLogger(__name__)


class Reproduction:
    """It costs as much as the nights did, and needs no model file but the base.

    Nights that other rules walked cannot be taken again. A store that has such nights keeps the state that they left as
    its `origin`, and starts from there.
    """

    def __init__(self, db: Database, wanted: int | None = None) -> None:
        self.db, self.settings = db, stored_settings(db)
        self._wanted = {wanted, *(row[0] for row in db.run("SELECT version FROM nights WHERE command = 'rollback'"))}
        self._blueprint = versions.stored_blueprint(db)
        self.state: ModelState | None = None
        self.learners: dict[int, dict[str, Any]] = {}
        self.weights_hashes: dict[int, str] = {}
        self.first_night = 1
        if (origin := db.get_metadata("origin")) and files.are_sound(db, origin["path"]):
            self.state, _ = versions.load_state(db, self.settings, origin["path"])
            self.first_night = origin["night"] + 1

    def nights(self, last: int = archive.LATEST) -> Iterator[tuple[int, NightWalk, pd.DataFrame]]:
        """Each night that walked, with its walk and the champion's forecasts."""
        db, rival = self.db, cast(RunningGjr | None, None)
        serving = db.value(
            "SELECT version FROM nights WHERE night < ? AND as_of NOTNULL ORDER BY night DESC", self.first_night
        )
        changed: dict[int, dict[str, np.datetime64]] = defaultdict(dict)
        for night, asset, first in db.run("SELECT night, asset, min(date) FROM bars GROUP BY night, asset"):
            changed[night][asset] = np.datetime64(first)
        query = "SELECT * FROM nights WHERE as_of NOTNULL AND night BETWEEN ? AND ? ORDER BY night"
        for row in db.run(query, self.first_night, last):
            night = row["night"]
            if self.state is None or night in changed:
                walk = NightWalk(db, self.settings, (self.state, rival), changed[night], night, self._blueprint)
                newest = db.value("SELECT count(*) FROM versions WHERE night < ?", night)
                advance = versions.advance(walk.walk, serving, newest, self._wanted)
                self.state, rival = advance.state, walk.rival
                self.learners |= {key: plain for key, plain in advance.learners.items() if key in self._wanted}
                self.weights_hashes |= dict(advance.versions[["version", "weights_hash"]].to_numpy().tolist())
                yield night, walk, advance.forecasts
            elif row["command"] == "rollback":
                self.state.past = None
                if row["version"] != serving:
                    self.state.restore(
                        self.state.settings.methods[0], copy.deepcopy(self.learner(row["version"], exact=False))
                    )
            serving = row["version"]

    def run(self, last: int = archive.LATEST) -> ModelState:
        for _ in self.nights(last):
            pass
        assert self.state
        return self.state

    def learner(self, version: int, exact: bool = True) -> dict[str, Any]:
        [record] = self.db.run("SELECT * FROM versions WHERE version = ?", version)
        if record["night"] < self.first_night and files.are_sound(self.db, version_path(version)):
            return read_model(self.db.folder / version_path(version))
        if version not in self.learners or (exact and self.weights_hashes[version] != record["weights_hash"]):
            raise DataError(
                f"version {version} cannot be rebuilt exactly here; use regimecl {record['package_version']} on the "
                "kind of machine that made it, or restore its folder from a backup"
            )
        return self.learners[version]


def reproduce(db: Database, last: int) -> pd.DataFrame:
    again, fits, tables = Reproduction(db), StoredFits(db, trusted=False), list[pd.DataFrame]()
    if again.first_night > 1:
        log.warning(
            f"nights before {again.first_night} are left out: only the release that walked them gives their figures"
        )
    for night, walk, forecasts in again.nights(last):
        rival = walk.challenge(forecasts["date"].min(), fits).forecasts
        tables += [rows.assign(night=night) for rows in versions.with_challenger(forecasts, rival, again.settings)]
    return pd.concat(tables, ignore_index=True) if tables else db.frame("SELECT * FROM ledger LIMIT 0")


def rollback_target(db: Database, to: int | None) -> int:
    chosen = _default_target(db) if to is None else to
    if (target := db.value("SELECT version FROM versions WHERE version = ?", str(chosen))) is None:
        newest = db.value("SELECT count(*) FROM versions")
        raise SettingsError(f"there is no version {chosen}; choose from 1 to {newest}")
    return target


def roll_back(db: Database, target: int) -> None:
    """Serve an earlier learner with today's cursor and tails, and rebuild whichever of them is damaged or pruned."""
    began, serving, settings = time.monotonic(), db.version, stored_settings(db)
    tidy(db)
    lost_state, lost_base = bool(files.damaged(db, STATE)), bool(files.damaged(db, BASE))
    [(made_on, weights_hash)] = db.run("SELECT night, weights_hash FROM versions WHERE version = ?", target)
    lost_version = not files.are_sound(db, version_path(target))
    lost = lost_state or lost_version or lost_base
    if target == serving and not (lost or files.damaged(db, VERSIONS)):
        return
    if lost_base:
        versions.repair_base(db, settings)
    rebuilt = Reproduction(db, target)
    state = rebuilt.run() if lost_state else versions.load_state(db, settings)[0]
    if lost_version:
        if not lost_state:
            rebuilt.run(made_on)
        learner = rebuilt.learner(target)
        discard(db.folder / version_path(target))
        versions.save_version(db, target, learner)
    # On another kind of machine, a state that was rebuilt has weights that no gate has seen.
    if target != serving or versions.weights_hash(versions.learner_of(state)) != weights_hash:
        state.restore(state.settings.methods[0], read_model(db.folder / version_path(target)))
    state.past = None  # that learner may have yet to pin a crisis whose examples are no longer at hand
    versions.save_state(db, state)
    record_restored(db, state, target)
    for name in files.damaged(db, VERSIONS):
        files.forget(db, name.rpartition("/")[0] + "/")
    reason = f"rebuilt version {target} from the stored prices" if lost else "pruned the versions that were damaged"
    if target != serving:
        reason = f"rolled back from version {serving} to {target}, which forecasts from the next new day on"
    db.insert("events", night=db.next_night, kind="rollback", asset="", message=reason)
    db.close_night("rollback", "unchanged", reason, time.monotonic() - began, version=target)


def _default_target(db: Database) -> int:
    """The nearest ancestor that has sound files, which is the one that served before."""
    serving, *ancestors = db.lineage
    sound = next((version for version in ancestors if files.are_sound(db, version_path(version))), None)
    needs_repair = files.damaged(db, STATE) or files.damaged(db, BASE) or not files.are_sound(db, version_path(serving))
    target = sound or (serving if needs_repair else next(iter(ancestors), None))
    if target is None:
        raise SettingsError(f"version {serving} is the first, so there is nothing to roll back to")
    return target
