"""From format 2 to format 3. A step may add files to the folder under new names, and changes none that is there."""

from pathlib import Path

from regimecl.store.database import Database
from regimecl.store.migrations.book_record import add_book_record
from regimecl.store.migrations.to_format_2 import absorb_first_ledger


def migrate(db: Database, folder: Path) -> None:
    absorb_first_ledger(db, folder)
    db.run("ALTER TABLE assets ADD COLUMN currency TEXT")
    add_book_record(db)
