"""What a store keeps only to save time: the walk's checkpoint, and GJR-GARCH's fits. Neither changes a figure."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import RegimeclError
from regimecl.forecasting.checkpoint import Checkpoint
from regimecl.forecasting.saving import MANIFEST, read_model, write_model
from regimecl.store.checksums import sha256_of
from regimecl.store.database import Database
from regimecl.store.folder import CHECKPOINT, StoreFolder


def load_checkpoint(folder: StoreFolder, db: Database, earliest: np.datetime64) -> Checkpoint | None:
    """None unless there is a sound one, and its cut is no later than the `earliest` day that changed tonight."""
    saved = db.get_metadata("checkpoint")
    with suppress(OSError, RegimeclError):
        if saved and saved["cut"] <= str(earliest) and saved["sha256"] == _sha256(folder, saved["path"]):
            return Checkpoint.from_plain(read_model(folder.path / saved["path"]))
    return None


def save_checkpoint(folder: StoreFolder, db: Database, checkpoint: Checkpoint | None) -> None:
    """It is not among the store's `files`, as its loss is no damage and a backup can do without it."""
    saved, path = None, f"{CHECKPOINT}{db.next_night}/"
    if checkpoint:
        write_model(folder.path / path, checkpoint.to_plain())
        saved = {"path": path, "cut": str(checkpoint.cut.day), "sha256": _sha256(folder, path)}
    db.set_metadata("checkpoint", saved)


def _sha256(folder: StoreFolder, path: str) -> str | None:
    """Of the manifest, which holds that of the arrays."""
    return sha256_of(folder.path / path / MANIFEST)


class StoredFits:
    """A `cache` of the fits of those assets that have been read."""

    def __init__(self, db: Database) -> None:
        self._db, self._stored = db, dict[str, Any]()
        self.cache: dict[str, Any] = {}

    def read(self, assets: Sequence[str]) -> None:
        rows = self._db.frame("SELECT * FROM fits WHERE asset IN (SELECT value FROM json_each(?))", json.dumps(assets))
        self._stored |= zip(rows["key"], map(json.loads, rows["json"]), strict=True)
        self.cache |= self._stored

    def write(self) -> None:
        new = [(fit["asset"], key, json.dumps(fit)) for key, fit in self.cache.items() if fit != self._stored.get(key)]
        self._db.append("fits", pd.DataFrame(new, columns=["asset", "key", "json"]))
