"""Tables that a store publishes beside its forecasts, which are the book's, and the book's record."""

from collections.abc import Collection, Mapping

import pandas as pd

from regimecl.portfolio.risk.figures import BookFigures, as_record
from regimecl.store.database.connection import Database, packed, unpacked

_PLAIN = (
    "risk",
    "horizons",
    "components",
    "positions",
    "desks",
    "change",
    "stressed",
    "data",
    "scores",
    "limits",
    "greeks",
    "options",
)
"""The book's tables that any SQL client can query."""
HOLDINGS = ("portfolio_risk", "portfolio_positions", "portfolio_desks", "portfolio_options")
"""Those that say what a book held, and what was published of it."""


def publish(db: Database, as_of: str, tables: Mapping[str, pd.DataFrame]) -> None:
    """In the place of any that were published for that day."""
    db.delete("extras", "as_of = ?", as_of)
    for name, table in tables.items():
        db.insert("extras", name=name, as_of=as_of, parquet=packed(table))
        if name.removeprefix("portfolio_") in _PLAIN:
            rows = table.assign(as_of=as_of)
            db.make_room(name, rows[["as_of", *rows.columns.drop("as_of")]])
            db.delete(name, "as_of = ?", as_of)
            db.append(name, rows)


def read(db: Database, history: bool) -> dict[str, pd.DataFrame]:
    """The last day's tables, or every day's, with `as_of`."""
    latest = "WHERE as_of = (SELECT max(as_of) FROM extras)"
    found: dict[str, list[pd.DataFrame]] = {}
    for row in db.frame(f"SELECT * FROM extras {'' if history else latest} ORDER BY name, as_of").itertuples():
        found.setdefault(row.name, []).append(unpacked(row.parquet).assign(as_of=pd.Timestamp(str(row.as_of.date()))))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items()}


def book_on(db: Database, day: object, only: Collection[str] = ()) -> BookFigures | None:
    """The last that was published up to a day. With `only`, its other tables are left empty."""
    as_of = db.value("SELECT max(as_of) FROM extras WHERE name = 'portfolio_risk' AND as_of <= ?", str(day))
    names = f"AND name IN ({', '.join('?' * len(only))})" if only else ""
    rows = db.frame(f"SELECT * FROM extras WHERE as_of = ? {names}", as_of, *only)
    return BookFigures.from_extras(dict(zip(rows["name"], map(unpacked, rows["parquet"]), strict=True)))


def record(db: Database) -> pd.DataFrame:
    return as_record(db.frame("SELECT * FROM portfolio_record ORDER BY date, rowid"))
