"""GJR-GARCH's fits, which a store keeps only to save time."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from regimecl.store.database.connection import Database


def read_fits(db: Database, assets: Sequence[str]) -> dict[str, Any]:
    """As the challengers' cache holds them."""
    rows = db.frame("SELECT * FROM fits WHERE asset IN (SELECT value FROM json_each(?))", json.dumps(assets))
    return dict(zip(rows["key"], map(json.loads, rows["json"]), strict=True))


def write_fits(db: Database, fits: Mapping[str, Any]) -> None:
    rows = [{"asset": key, "key": key, "json": json.dumps(fit)} for key, fit in fits.items()]
    db.append("fits", pd.DataFrame(rows))
