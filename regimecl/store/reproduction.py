"""The logged nights taken again on the stored data: to reproduce forecasts, and to roll back."""

import copy
import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

from regimecl.challengers.forecasts import walk_challengers
from regimecl.errors import DataError, SettingsError
from regimecl.forecasting.saving import read_model
from regimecl.forecasting.state import ModelState
from regimecl.forecasting.walk import Walk
from regimecl.market.panel import Panel
from regimecl.store import archive, versions
from regimecl.store.database import Database
from regimecl.store.folder import BASE, STATE, StoreFolder, version_path
from regimecl.store.hindsight import record_restored
from regimecl.store.metadata import stored_settings
from regimecl.store.outside import stored_outside


class Reproduction:
    """Reads no model file but the base, so it works whatever else is gone. It costs as much as the nights did."""

    def __init__(self, folder: StoreFolder, db: Database, wanted: int | None = None) -> None:
        self.folder, self.db, self.settings = folder, db, stored_settings(db)
        self._wanted = {wanted, *(row[0] for row in db.run("SELECT version FROM nights WHERE command = 'rollback'"))}
        self._blueprint = versions.stored_blueprint(folder, db, self.settings)
        self.state: ModelState | None = None
        self.learners: dict[int, dict[str, Any]] = {}
        self.weights_hashes: dict[int, str] = {}

    def nights(self, last: int = archive.LATEST) -> Iterator[tuple[int, Walk, pd.DataFrame]]:
        """Each night that walked, with its walk and the champion's forecasts."""
        db, serving = self.db, None
        walked = {row[0] for row in db.run("SELECT DISTINCT night FROM bars")}
        for row in db.run("SELECT * FROM nights WHERE as_of NOTNULL AND night <= ? ORDER BY night", last):
            night = row["night"]
            if self.state is None or night in walked:
                panel = Panel.of(archive.stored_prices(db, night))
                walk = Walk(self.settings, panel, self.state, stored_outside(db, night), self._blueprint)
                newest = db.value("SELECT count(*) FROM versions WHERE night < ?", night)
                advance = versions.advance(walk, serving, newest, self._wanted)
                self.state = advance.state
                self.learners |= {key: plain for key, plain in advance.learners.items() if key in self._wanted}
                self.weights_hashes |= dict(advance.versions[["version", "weights_hash"]].to_numpy().tolist())
                yield night, walk, advance.forecasts
            elif row["version"] != serving:
                versions.learner_of(self.state).restore(copy.deepcopy(self.learner(row["version"], exact=False)))
            serving = row["version"]

    def run(self, last: int = archive.LATEST) -> ModelState:
        for _ in self.nights(last):
            pass
        assert self.state
        return self.state

    def learner(self, version: int, exact: bool = True) -> dict[str, Any]:
        [record] = self.db.run("SELECT * FROM versions WHERE version = ?", version)
        if version not in self.learners or (exact and self.weights_hashes[version] != record["weights_hash"]):
            raise DataError(
                f"version {version} cannot be rebuilt exactly here; use regimecl {record['package_version']} on the "
                "kind of machine that made it, or restore its folder from a backup"
            )
        return self.learners[version]


def reproduce(folder: StoreFolder, db: Database, last: int) -> pd.DataFrame:
    fits: dict[str, Any] = {}
    tables = [
        versions.with_challenger(forecasts, rival.forecasts, walk.settings).assign(night=night)
        for night, walk, forecasts in Reproduction(folder, db).nights(last)
        if len(forecasts)
        for rival in walk_challengers(walk.panel, walk.settings, fits).values()
    ]
    return pd.concat(tables, ignore_index=True)


def rollback_target(folder: StoreFolder, db: Database, to: int | None) -> int:
    chosen = _default_target(folder, db) if to is None else to
    if (target := db.value("SELECT version FROM versions WHERE version = ?", str(chosen))) is None:
        newest = db.value("SELECT count(*) FROM versions")
        raise SettingsError(f"there is no version {chosen}; choose from 1 to {newest}")
    return target


def roll_back(folder: StoreFolder, db: Database, target: int) -> None:
    """Serve an earlier learner with today's cursor and tails, and rebuild whichever of them is damaged or pruned."""
    began, serving, settings = time.monotonic(), db.version, stored_settings(db)
    folder.tidy(db)
    lost_state, lost_base = bool(folder.damaged(db, STATE)), bool(folder.damaged(db, BASE))
    [(made_on, weights_hash)] = db.run("SELECT night, weights_hash FROM versions WHERE version = ?", target)
    lost_version = not _is_sound(folder, db, target)
    lost = lost_state or lost_version or lost_base
    if target == serving and not (lost or folder.damaged(db, "versions/")):
        return
    if lost_base:
        versions.repair_base(folder, db, settings)
    rebuilt = Reproduction(folder, db, target)
    state = rebuilt.run() if lost_state else versions.load_state(folder, db, settings)
    if lost_version:
        if not lost_state:
            rebuilt.run(made_on)
        learner = rebuilt.learner(target)
        folder.discard(folder.path / version_path(target))
        versions.save_version(folder, db, target, learner)
    # On another kind of machine, a state that was rebuilt has weights that no gate has seen.
    if target != serving or versions.weights_hash(versions.learner_of(state)) != weights_hash:
        versions.learner_of(state).restore(read_model(folder.path / version_path(target)))
    versions.save_state(folder, db, state)
    record_restored(db, state, target)
    for name in folder.damaged(db, "versions/"):
        db.run("DELETE FROM files WHERE path LIKE ?", name.rpartition("/")[0] + "/%")
    reason = f"rebuilt version {target} from the stored prices" if lost else "pruned the versions that were damaged"
    if target != serving:
        reason = f"rolled back from version {serving} to {target}, which forecasts from the next new day on"
    db.insert("events", night=db.next_night, kind="rollback", asset="", message=reason)
    db.close_night("rollback", "unchanged", reason, time.monotonic() - began, version=target)
    folder.commit(db)


def _default_target(folder: StoreFolder, db: Database) -> int:
    """The nearest ancestor that has sound files, which is the one that served before."""
    serving, *ancestors = db.lineage
    sound = next((version for version in ancestors if _is_sound(folder, db, version)), None)
    needs_repair = folder.damaged(db, STATE) or folder.damaged(db, BASE) or not _is_sound(folder, db, serving)
    target = sound or (serving if needs_repair else next(iter(ancestors), None))
    if target is None:
        raise SettingsError(f"version {serving} is the first, so there is nothing to roll back to")
    return target


def _is_sound(folder: StoreFolder, db: Database, version: int | None) -> bool:
    prefix = version_path(version)
    return bool(db.run("SELECT 1 FROM files WHERE path LIKE ?", f"{prefix}%")) and not folder.damaged(db, prefix)
