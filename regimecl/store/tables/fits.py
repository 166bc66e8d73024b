"""GJR-GARCH's fits, which a store keeps only to save time."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from regimecl.store.database.connection import Database


class StoredFits:
    """A `cache` of the fits of those assets that have been read, unless the stored ones are not `trusted`."""

    def __init__(self, db: Database, trusted: bool = True) -> None:
        self._db, self._trusted, self._stored = db, trusted, dict[str, Any]()
        self.cache: dict[str, Any] = {}

    def read(self, assets: Sequence[str]) -> None:
        if not self._trusted:
            return
        rows = self._db.frame("SELECT * FROM fits WHERE asset IN (SELECT value FROM json_each(?))", json.dumps(assets))
        self._stored |= zip(rows["key"], map(json.loads, rows["json"]), strict=True)
        self.cache |= self._stored

    def write(self) -> None:
        new = [(fit["asset"], key, json.dumps(fit)) for key, fit in self.cache.items() if fit != self._stored.get(key)]
        self._db.append("fits", pd.DataFrame(new, columns=["asset", "key", "json"]))
