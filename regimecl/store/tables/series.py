"""The series beside the prices, as they stood on any night. They are compared on their values, and not on returns."""

import json
from collections.abc import Mapping

import pandas as pd

from regimecl.data.covariates import KEYS, covariate_table
from regimecl.store.database.connection import Database
from regimecl.store.tables.archive import LATEST

NAMES = "series names"
"""The key under which a store remembers every name that it has held."""
SOURCES = "series sources"
"""That of the sources that it has read."""


def stored_series(db: Database, night: int = LATEST, since: object = "") -> pd.DataFrame:
    """The table of `data.covariates`, from the day `since`. A mapping gives that day for each name."""
    firsts = since if isinstance(since, Mapping) else dict.fromkeys(db.get_metadata(NAMES, []), since)
    query = """
        SELECT series.* FROM json_each(?) AS wanted
        CROSS JOIN series ON name = wanted.key AND date >= substr(wanted.value, 1, 10) AND night <= ? ORDER BY night
    """
    log = db.frame(query, json.dumps(firsts, default=str), night)
    return covariate_table([log.drop_duplicates(KEYS, keep="last").dropna(subset="value")])


def add_series(db: Database, rows: pd.DataFrame) -> None:
    """Log rows with their `night`. One without a value withdraws its day."""
    db.append("series", rows)
    db.set_metadata(NAMES, sorted({*db.get_metadata(NAMES, []), *rows["name"].unique()}) or None)
