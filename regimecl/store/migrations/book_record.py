"""Format 2 kept the last year of a book's outcomes inside each night's tables. Format 3 has one table of them all."""

import pandas as pd

from regimecl.portfolio.risk.figures import as_record
from regimecl.store.database.connection import Database, unpacked

_TABLE = """CREATE TABLE portfolio_record (
    date TEXT, realised_on TEXT, desk TEXT, currency TEXT, capital REAL, var_99 REAL, var_975 REAL, gain REAL,
    var_99_amount REAL, pnl REAL, breach INTEGER, night INTEGER, portfolio_record_crc INTEGER
)"""


def add_book_record(db: Database) -> None:
    db.run(_TABLE)
    if db.columns("portfolio_risk"):  # so that only new prices revise the last book
        db.set_metadata("book inputs", {"bars": db.rows_in("bars")})
    days, outcomes = set[pd.Timestamp](), []
    for (as_of,) in db.run("SELECT as_of FROM extras WHERE name = 'portfolio_outcomes' ORDER BY as_of"):
        rows = _stored(db, "outcomes", as_of)
        rows, sessions = rows[~rows["date"].isin(days)], _stored(db, "history", as_of)["date"]
        for day, own in rows.groupby(rows["date"].dt.strftime("%Y-%m-%d")):
            about, later = _stored(db, "risk", day).iloc[0], sessions[sessions > day]
            night = db.value("SELECT min(night) FROM nights WHERE as_of = ?", as_of)
            own = own.assign(realised_on=later.min(), currency=about["currency"] or None, capital=about["capital"])
            outcomes.append(as_record(own).assign(night=night))
        days.update(rows["date"])
    if outcomes:
        db.append("portfolio_record", pd.concat(outcomes))


def _stored(db: Database, table: str, as_of: object) -> pd.DataFrame:
    rows = db.frame("SELECT * FROM extras WHERE name = ? AND as_of = ?", f"portfolio_{table}", as_of)
    return unpacked(rows["parquet"][0])
