"""When a night publishes the book, and what becomes of a fault in it."""

import logging
import re
from pathlib import Path
from typing import Any

from regimecl.errors import RegimeclError
from regimecl.settings.portfolio import PortfolioSettings
from regimecl.store.database.connection import Database
from regimecl.store.database.files import sha256_of
from regimecl.store.monitoring.status import BOOK_FAULT
from regimecl.store.snapshot import Snapshot

log = logging.getLogger(__name__)

_INPUTS = "book inputs"


def publish_book_if_due(db: Database, portfolio: PortfolioSettings, as_of: str) -> list[dict[str, Any]] | None:
    """Once per `as_of`, and again if its prices or positions change. A fault never holds the forecasts back.

    Returns:
        The book's new breaches, or None if it was not published.
    """
    inputs: dict[str, Any] = {table: db.rows_in(table) for table in ("bars", "series")}
    inputs["settings"] = portfolio.model_dump_json(exclude={"trading", "strategy", "allocation"})
    if isinstance(portfolio.weights, str) and (digest := sha256_of(Path(portfolio.weights))):
        inputs["positions"] = digest  # a file that has been taken away is no change
    changed = any(inputs.get(key, before) != before for key, before in db.get_metadata(_INPUTS, {}).items())
    published = db.run("SELECT 1 FROM extras WHERE name = 'portfolio_risk' AND as_of = ?", as_of)
    breaches = None
    fault = None
    if portfolio.weights is not None and (changed or not published):
        from regimecl.store.tables.book import publish_book  # slow to import

        try:
            breaches, notices = publish_book(db, Snapshot(db.folder, db), as_of)
            db.set_metadata(_INPUTS, inputs)
        except RegimeclError as error:
            notices = [fault := _for_the_job(f"portfolio risk was not published: {error}")]
        for notice in notices:
            log.warning(_for_the_job(notice))
    db.set_metadata(BOOK_FAULT, fault)
    return breaches


def _for_the_job(advice: str) -> str:
    """`retrain` has none of the book's flags, and its own --capital is that of a P&L."""
    return re.sub(r"--(capital|currency|weights)\b( \(setting [\w.]+\))?", r"portfolio.\1", advice)
