"""The book that a store publishes beside its assets, and the record of what came of it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regimecl.portfolio.risk.assessment import Assessment
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.saved import KeepsForecasts
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.store.database.connection import Database
from regimecl.store.tables import extras
from regimecl.store.tables.events import Event, log_events

REVISION = "book-revision"
_ROUNDING = 1e-9
"""Of capital. A gain that is worked out again may differ by so much."""


def publish_book(db: Database, store: KeepsForecasts, as_of: str) -> tuple[list[dict[str, Any]], list[str]]:
    """Publish the one-day risk in full, with a year of its backtest, and the figures at each other horizon.

    It reads all history, as the scenarios and the worst year are found anew. If a book was already published for
    `as_of`, this one takes its place as a logged revision.

    Returns:
        The breaches of the one-day 99% VaR that no earlier night knew of, and the book's notices.
    """
    assessment = Assessment(ForecastSource.of(store, None, None, None), None)
    risk = assessment.risk(1)
    horizons = assessment.by_horizon(lambda each: each.components().reset_index(), "component")
    book = replace(risk, horizons=horizons[["horizon", "of", "name", *risk.figures]])
    last = extras.book_on(db, as_of, whole=False)
    before = extras.record(db)
    if last and last.as_of == book.as_of:
        message = (
            f"the book of {as_of} was published again, as a revision: it had {_stated(last)}, and has {_stated(book)}"
        )
        log_events(db, [Event(REVISION, "", message, np.datetime64(as_of), np.datetime64(as_of))])
    extras.publish(db, as_of, book)
    changed = _enter_record(db, before, book.record)

    checks = book.one_day_checks()
    known = before["date"][before["desk"].isna() & before["breach"]]
    new = (checks["realised_on"] > (last or book).as_of) | checks["date"].isin(changed)
    breaches = checks[new & ~checks["date"].isin(known) & (-checks["simple_return"] > checks["var_99"])]
    breaches = breaches[breaches["var_99"] > 0].astype({"date": str, "realised_on": str})
    return breaches.to_dict("records"), book.notices


def _enter_record(db: Database, before: pd.DataFrame, after: pd.DataFrame) -> list[pd.Timestamp]:
    """Write the days that are new or whose P&L has changed, log the latter, and give them all."""
    both = after.merge(before[["date", "desk", "gain"]], "left", ["date", "desk"], suffixes=("", "_before"))
    changed = both["date"][~np.isclose(both["gain"], both["gain_before"], rtol=0, atol=_ROUNDING, equal_nan=True)]
    revised = both[both["date"].isin(changed) & both["desk"].isna() & both["gain_before"].notna()]
    events = []
    for row in revised.to_dict("records"):
        message = (
            f"a price came late or was revised, so the book's P&L of {row['realised_on']:%Y-%m-%d} is "
            f"{row['gain']:+.2%} of capital and not {row['gain_before']:+.2%}"
        )
        events.append(Event(REVISION, "", message, row["date"], row["realised_on"]))
        db.delete("portfolio_record", "date = ?", f"{row['date']:%Y-%m-%d}")
    log_events(db, events)
    db.append("portfolio_record", after[after["date"].isin(changed)].assign(night=db.next_night))
    return list(changed.unique())


def _stated(book: BookFigures) -> str:
    return f"a 99% VaR of {book.amount(book.figures['var_99'])} and an ES of {book.amount(book.figures['es_975'])}"
