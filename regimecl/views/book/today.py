"""A book in the morning: what the first page says of it, and what casts doubt on its figures."""

from dataclasses import replace

import pandas as pd

from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.blocks import Headline, Headlines, Notes, ReportSection
from regimecl.views.book.risk import loss_headline
from regimecl.views.charts.theme import GREY, RED, ZONES
from regimecl.views.today.breaches import Checks, breach_column
from regimecl.views.today.freshness import Freshness
from regimecl.wording import counted, day, listed

_BOOK = "the book"


def with_book(
    today: ReportSection, book: BookFigures, checks: Checks, freshness: Freshness, before: pd.Timestamp | None
) -> ReportSection:
    """Under the assets' headlines, whose `checks` these are.

    The book's breaches are new since it was published `before`, as a night that left it out has shown none.
    """
    rows, previous = (
        book.one_day_checks().rename(columns={"simple_return": "realised_return"}),
        before or checks.previous,
    )
    new = rows["realised_on"] > (previous or checks.as_of - pd.Timedelta(days=1))
    own = Checks(rows.assign(asset=_BOOK, new=new), checks.as_of, previous)
    doubted, ((words,), (tint,)) = _is_doubted(book, freshness, checks.as_of), breach_column(own, [_BOOK])
    yesterday = book.change["previous_var_99"] if book.change else None
    colour = tint or (GREY if doubted else ZONES["green"])
    items = [
        loss_headline("The book's 1-day 99% VaR", book.figures["var_99"], book, yesterday),
        loss_headline("The book's 1-day 97.5% ES", book.figures["es_975"], book),
        Headline(f"The book's breaches {own.period}", words[0].upper() + words[1:], "", colour),
    ]
    if (counts := book.exceptions) and (zone := counts["zone"]):
        detail = f"{counts['exceptions_99']} in its last {counted(counts['days'], 'session')}"
        items.append(Headline("The book's traffic light", zone.title(), detail, ZONES[zone]))
    days = listed(map(day, sorted(own.new["realised_on"])), None)
    blocks = list(today.blocks)
    place = 1 + max(place for place, block in enumerate(blocks) if isinstance(block, Headlines))
    blocks[place:place] = Notes(_warnings(book, checks.as_of), RED), Headlines(items, doubted)
    return replace(today, answer=today.answer + f" The book breached its VaR on {days}." * bool(days), blocks=blocks)


def with_doubts(risk: ReportSection, book: BookFigures, freshness: Freshness, as_of: pd.Timestamp) -> ReportSection:
    """A book's own section under whatever casts doubt on it, and then with its headlines hatched."""
    warnings = freshness.warnings_for(book.components.index.to_series())
    warnings = replace(warnings, lines=[*warnings.lines, *_warnings(book, as_of)])
    doubted = _is_doubted(book, freshness, as_of)
    blocks = [replace(block, stale=doubted) if isinstance(block, Headlines) else block for block in risk.blocks]
    return replace(risk, blocks=[warnings, *blocks])


def _is_doubted(book: BookFigures, freshness: Freshness, as_of: pd.Timestamp) -> bool:
    doubted = book.doubts() or book.components.index.isin(freshness.doubts).any()
    return bool(doubted or freshness.stale or freshness.undone or book.as_of < as_of)


def _warnings(book: BookFigures, as_of: pd.Timestamp) -> list[str]:
    if book.as_of < as_of:
        return [f"The book's figures are of {day(book.as_of)}, and the forecasts run to {day(as_of)}."]
    return [f"The book rests on a {mark} forecast of {listed(rows.index)}." for mark, rows in book.doubts().items()]
