"""The series beside the prices, as they stood on any night. They are compared on their values, and not on returns."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.data.covariates import KEYS, covariate_table
from regimecl.store.database.connection import Database
from regimecl.store.tables.archive import LATEST, Day

NAMES, SOURCES = "series names", "series sources"
"""What a store remembers: every name that it has held, and the sources that it has read."""


def stored_series(db: Database, night: int = LATEST, since: Day | Mapping[str, Day] = "") -> pd.DataFrame:
    """The table of `data.covariates`. Only the rows from `since` are read; a mapping also picks the names."""
    firsts = since if isinstance(since, Mapping) else dict.fromkeys(db.get_metadata(NAMES, []), since)
    query = """
        SELECT series.* FROM json_each(?) AS wanted
        CROSS JOIN series ON name = wanted.key AND date >= wanted.value AND night <= ? ORDER BY night
    """
    log = db.frame(query, json.dumps({name: str(day)[:10] for name, day in firsts.items()}), night)
    return covariate_table([log.drop_duplicates(KEYS, keep="last").dropna(subset="value")])


def add_series(db: Database, rows: pd.DataFrame) -> None:
    """Log rows with their `night`. One without a value withdraws its day."""
    db.append("series", rows)
    db.set_metadata(NAMES, np.union1d(db.get_metadata(NAMES, []), rows["name"].unique()).tolist() or None)
