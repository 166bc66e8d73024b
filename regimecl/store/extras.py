"""Tables that a store publishes beside its forecasts, such as the book's risk."""

from collections.abc import Mapping

import pandas as pd

from regimecl.store.database import Database, packed, unpacked

PLAIN = ("risk", "horizons", "components", "positions", "desks", "change", "stressed", "scores")
"""The book's tables that any SQL client can query. Its history is the ledger of `portfolio_risk` itself."""


def publish(db: Database, as_of: str, tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        db.insert("extras", name=name, as_of=as_of, parquet=packed(table))
        lay_open(db, name, as_of, table)


def lay_open(db: Database, name: str, as_of: str, table: pd.DataFrame) -> None:
    if name in (f"portfolio_{plain}" for plain in PLAIN):
        rows = table.assign(as_of=as_of)
        db.make_room(name, rows[["as_of", *rows.columns.drop("as_of")]])
        db.append(name, rows)


def read(db: Database, history: bool) -> dict[str, pd.DataFrame]:
    """The latest of each table, or all, with `as_of`."""
    latest = "WHERE (name, as_of) IN (SELECT name, max(as_of) FROM extras GROUP BY name)"
    found: dict[str, list[pd.DataFrame]] = {}
    for row in db.frame(f"SELECT * FROM extras {'' if history else latest} ORDER BY name, as_of").itertuples():
        found.setdefault(row.name, []).append(unpacked(row.parquet).assign(as_of=pd.Timestamp(str(row.as_of.date()))))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items()}


def last_up_to(db: Database, name: str, day: str) -> pd.DataFrame | None:
    rows = db.frame("SELECT * FROM extras WHERE name = ? AND as_of <= ? ORDER BY as_of DESC LIMIT 1", name, day)
    return unpacked(rows["parquet"][0]) if len(rows) else None
