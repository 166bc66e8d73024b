"""From format 2 to format 3. A step may add files to the folder under new names, and changes none that is there."""

import shutil
from pathlib import Path

from regimecl.model.inputs.names import default_inputs
from regimecl.settings import load_settings
from regimecl.settings.migrations import migrated_settings, without_gone_keys
from regimecl.store.database.connection import Database
from regimecl.store.migrations.book_record import add_book_record
from regimecl.store.migrations.to_format_2 import absorb_first_ledger

ORIGIN = "versions/origin/"


def migrate(db: Database, folder: Path) -> None:
    absorb_first_ledger(db, folder)
    db.run("ALTER TABLE assets ADD COLUMN currency TEXT")
    add_book_record(db)
    _migrate_model(db, folder)


def _migrate_model(db: Database, folder: Path) -> None:
    """Its files are migrated as they are read. The state is kept, as later nights can be reproduced only from it."""
    db.set_metadata("checkpoint", None)
    if first_call := db.get_metadata("first call"):
        db.set_metadata("first call", without_gone_keys(first_call))
    if saved := db.get_metadata("settings"):
        db.set_metadata("settings", migrated_settings(saved))
    if state := db.get_metadata("state"):
        settings = load_settings(db.get_metadata("settings"))
        db.set_metadata("inputs", db.get_metadata("inputs") or default_inputs(settings, on_base=False))
        db.set_metadata("horizons", db.get_metadata("horizons") or settings.risk.horizons)
        db.set_metadata("origin", {"path": ORIGIN, "night": db.value("SELECT max(night) FROM nights")})
        (folder / ORIGIN).mkdir(parents=True, exist_ok=True)
        for path, sha256 in db.run("SELECT path, sha256 FROM files WHERE path LIKE ?", f"{state}%"):
            if (folder / path).is_file():
                shutil.copyfile(folder / path, folder / ORIGIN / Path(path).name)
            db.insert("files", path=ORIGIN + Path(path).name, sha256=sha256)
