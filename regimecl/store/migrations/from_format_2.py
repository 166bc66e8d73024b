"""From format 2 to format 3. A step may add files to the folder under new names, and changes none that is there."""

import shutil
from contextlib import suppress

import pandas as pd

from regimecl.data.covariates import OUTSIDE
from regimecl.model.forecasting.migrations import inputs_of_format_1
from regimecl.portfolio.risk.figures import as_record
from regimecl.settings import load_settings
from regimecl.settings.migrations import migrated_settings, without_gone_keys
from regimecl.settings.store import ONE_CALL
from regimecl.store.database import files
from regimecl.store.database.connection import Database, unpacked
from regimecl.store.migrations.from_format_1 import replaced_days
from regimecl.store.tables.series import SOURCES, add_series

_ORIGIN = "versions/origin/"


def migrate(db: Database) -> None:
    db.run("DROP TABLE IF EXISTS fits")  # a cache
    _complete_schema(db)
    db.replace("attribution", db.frame("SELECT * FROM attribution").assign(implied=0.0, events=0.0, series=0.0))
    _add_book_record(db)
    _convert_outside_series(db)
    _migrate_model(db)


def _complete_schema(db: Database) -> None:
    """Add whichever tables, columns, indexes and views of today's schema the database lacks."""
    today = Database.blank(db.path, "memory")
    for name, statement in today.run("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL"):
        if not db.value("SELECT 1 FROM sqlite_master WHERE name = ?", name):
            db.run(statement)
        for column, kind in today.columns(name).items():
            if column not in db.columns(name):
                db.run(f'ALTER TABLE {name} ADD COLUMN "{column}" {kind}')


def _add_book_record(db: Database) -> None:
    """Format 2 kept the last year of a book's outcomes inside each night's tables. Format 3 has one table of them."""
    if db.columns("portfolio_risk"):  # so that only new prices revise the last book
        db.set_metadata("book inputs", {"bars": db.rows_in("bars")})
    days: set[pd.Timestamp] = set()
    for (as_of,) in db.run("SELECT as_of FROM extras WHERE name = 'portfolio_outcomes' ORDER BY as_of"):
        rows = _stored(db, "outcomes", as_of)
        rows = rows[~rows["date"].isin(days)]
        sessions = _stored(db, "history", as_of)["date"]
        night = db.value("SELECT min(night) FROM nights WHERE as_of = ?", as_of)
        for day, own in rows.groupby(rows["date"].dt.strftime("%Y-%m-%d")):
            about = _stored(db, "risk", day).iloc[0]
            later = sessions[sessions > day]
            own = own.assign(realised_on=later.min(), currency=about["currency"] or None, capital=about["capital"])
            db.append("portfolio_record", as_record(own).assign(night=night))
        days.update(rows["date"])


def _stored(db: Database, table: str, as_of: object) -> pd.DataFrame:
    rows = db.frame("SELECT * FROM extras WHERE name = ? AND as_of = ?", f"portfolio_{table}", as_of)
    return unpacked(rows["parquet"][0])


def _convert_outside_series(db: Database) -> None:
    """Format 2 kept outside series alone, and replaced their rows as format 1 did the bars."""
    rules = db.get_metadata("settings", {}).get("outside", {})
    db.append("outside", db.frame(replaced_days("outside", "series")))
    for name, rows in db.frame("SELECT * FROM outside").groupby("series"):
        known = rows["date"] + pd.Timedelta(days=rules[name]["lag_days"])
        add_series(db, rows.drop(columns="series").assign(name=f"{OUTSIDE}{name}", asset="", market="", known=known))
        db.set_metadata(SOURCES, [one["source"] for one in rules.values()])
    db.delete("outside", "true")
    db.run("DROP TABLE outside")


def _migrate_model(db: Database) -> None:
    """Its files are migrated as they are read. The state is kept, as later nights can be reproduced only from it."""
    db.delete("remembered", "key = 'checkpoint' OR key LIKE 'mirror/%'")  # caches
    if first_call := db.get_metadata("first call"):
        db.set_metadata("first call", without_gone_keys(first_call))
    if not (state := db.get_metadata("state")):
        return
    settings = load_settings(migrated_settings(db.get_metadata("settings")))
    db.set_metadata("settings", settings.model_dump(mode="json", exclude=ONE_CALL))
    db.make_room("ledger", pd.DataFrame(1.0, [0], settings.risk.both_tails))
    db.set_metadata("inputs", db.get_metadata("inputs") or inputs_of_format_1(settings))
    db.set_metadata("horizons", db.get_metadata("horizons") or settings.risk.horizons)
    db.set_metadata("origin", {"path": _ORIGIN, "night": db.next_night - 1})
    (db.folder / _ORIGIN).mkdir(parents=True, exist_ok=True)
    for name, sha256 in files.listed(db, state).items():
        copy = name.replace(state, _ORIGIN)
        with suppress(FileNotFoundError):
            shutil.copyfile(db.folder / name, db.folder / copy)
        db.insert("files", path=copy, sha256=sha256)
