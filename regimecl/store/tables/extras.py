"""How a store keeps its books: each one's tables whole in `extras`, and again for SQL under their own names."""

from functools import cache, partial

import pandas as pd

from regimecl.portfolio.risk.figures import BookFigures, as_record
from regimecl.portfolio.risk.saved import PublishedBooks
from regimecl.store.database.connection import Database, packed, unpacked

_NOT_FOR_SQL = ("portfolio_history", "portfolio_questions")
_HOLDINGS = ("portfolio_risk", "portfolio_positions", "portfolio_desks", "portfolio_options")
"""The tables that say what a book held, and what was published of it."""


def publish(db: Database, as_of: str, book: BookFigures) -> None:
    """In the place of any that was published for that day."""
    db.delete("extras", "as_of = ?", as_of)
    for name, table in book.extras().items():
        db.insert("extras", name=name, as_of=as_of, parquet=packed(table))
        if name not in _NOT_FOR_SQL:
            rows = table.assign(as_of=as_of)
            db.make_room(name, rows[["as_of", *rows.columns.drop("as_of")]])
            db.delete(name, "as_of = ?", as_of)
            db.append(name, rows)


def read(db: Database, history: bool) -> dict[str, pd.DataFrame]:
    """The last day's tables, or every day's, with `as_of`."""
    latest = "WHERE as_of = (SELECT max(as_of) FROM extras)"
    found: dict[str, list[pd.DataFrame]] = {}
    for row in db.frame(f"SELECT * FROM extras {'' if history else latest} ORDER BY name, as_of").itertuples():
        found.setdefault(row.name, []).append(unpacked(row.parquet).assign(as_of=row.as_of))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items()}


def published(db: Database) -> PublishedBooks:
    days = db.column("SELECT as_of FROM extras WHERE name = 'portfolio_risk'")
    return PublishedBooks(days, cache(partial(book_on, db, whole=False)), record(db))


def book_on(db: Database, day: object, whole: bool = True) -> BookFigures | None:
    """The last that was published up to a day. Unless it is read `whole`, it has only its figures and holdings."""
    as_of = db.value("SELECT max(as_of) FROM extras WHERE name = 'portfolio_risk' AND as_of <= ?", str(day))
    rows = db.frame(f"SELECT * FROM extras WHERE as_of = ? AND (? OR name IN {_HOLDINGS})", as_of, whole)
    return BookFigures.from_extras({row.name: unpacked(row.parquet) for row in rows.itertuples()})


def record(db: Database) -> pd.DataFrame:
    return as_record(db.frame("SELECT * FROM portfolio_record ORDER BY date, rowid"))
