"""How commands print a book's risk."""

from dataclasses import replace

import pandas as pd

from regimecl.cli.output import print_tables, stdout
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.book import tables as tables
from regimecl.wording import day

MOST_ROWS = 40


def print_risk(book: BookFigures) -> None:
    first = tables.figures(book)
    print_tables(
        replace(first, title=first.title + _marks(book)),
        tables.limits(book),
        tables.questions(book),
        tables.change(book),
        tables.desks(book),
        tables.components(book, MOST_ROWS),
        tables.greeks(book, MOST_ROWS),
        tables.stressed(book),
        tables.scores(book),
    )
    if year := book.stressed_es:
        span = f"{day(pd.Timestamp(year['start']))} to {day(pd.Timestamp(year['end']))}"
        stdout.print(f"Its worst twelve months were {span}, with an ES of {book.amount(year['es_975'])}.")
    for sentence in tables.exception_sentences(book):
        stdout.print(sentence)


def print_horizons(book: BookFigures, limits: bool = True) -> None:
    """A store's book and its desks."""
    title = f"The portfolio as of {book.as_of:%Y-%m-%d}{_marks(book)}"
    print_tables(replace(tables.desks_by_horizon(book), title=title), *[tables.limits(book)] * limits)


def _marks(book: BookFigures) -> str:
    return "".join(f", {mark.upper()}" for mark in book.doubts())
