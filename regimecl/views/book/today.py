"""A book in the morning: what Today's page says of it, and what casts doubt on its figures."""

import pandas as pd

from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.blocks import Headline, Headlines, Notes, ReportSection
from regimecl.views.book.risk import breach_table, limit_finding, limit_headlines, loss_headline, outcomes
from regimecl.views.theme import GREEN, GREY, RED, ZONES
from regimecl.views.today.freshness import Freshness
from regimecl.wording import counted, day, listed


def book_today(book: BookFigures, freshness: Freshness, as_of: pd.Timestamp, since: pd.Timestamp) -> ReportSection:
    """`as_of` is the forecasts' day. The breaches are those `since` the book was published before."""
    rows = outcomes(book)
    doubted = is_doubted(book, freshness, as_of)
    rows = rows[rows["realised_on"] > since]
    table = breach_table(book, rows, f"The book's breaches since {day(since)}")
    unit = book.capital or 1
    breaches = table.frame[::-1]
    sizes = [
        f"on {day(row.realised_on)}, losing {book.amount(-row.pnl / unit)} against {book.amount(row.var_99 / unit)}"
        for row in breaches.itertuples()
    ]
    colour = RED if sizes else GREY if doubted or rows.empty else GREEN
    moved = ""
    if book.change:
        rise = book.figures["var_99"] - book.change["previous_var_99"]
        before = day(pd.Timestamp(book.change["since"]))
        moved = f"{'up' if rise > 0 else 'down'} {book.amount(abs(rise))} since {before}"
    items = [
        loss_headline("The book's 1-day 99% VaR", book.figures["var_99"], book, moved),
        loss_headline("The book's 1-day 97.5% ES", book.figures["es_975"], book),
        Headline(table.title, f"{len(sizes) or 'None'}" if len(rows) else "Not checked", *sizes[-1:], colour=colour),
    ]
    if (counts := book.exceptions) and (zone := counts["zone"]):
        detail = f"{counts['exceptions_99']} in its last {counted(counts['days'], 'session')}"
        missed = f"{counts['missed']} of them for a missing VaR" if counts["missed"] else ""
        items.append(Headline("The book's traffic light", zone.title(), detail, missed, colour=ZONES[zone]))
    limits = Headlines(limit_headlines(book, book.limits), doubted)
    answer = f" The book breached its VaR {listed(sizes, 2)}." if sizes else ""
    blocks = Notes(book_warnings(book, as_of), RED), Headlines(items, doubted), limits, table
    return ReportSection("", answer + limit_finding(book), blocks)


def is_doubted(book: BookFigures, freshness: Freshness, as_of: pd.Timestamp) -> bool:
    return bool(book.doubts()) or freshness.is_doubted(book.components.index) or book.as_of < as_of


def book_warnings(book: BookFigures, as_of: pd.Timestamp) -> list[str]:
    if book.as_of < as_of:
        return [f"The book's figures are of {day(book.as_of)}, and the forecasts run to {day(as_of)}."]
    return [f"The book rests on a {mark} forecast of {listed(rows.index)}." for mark, rows in book.doubts().items()]
