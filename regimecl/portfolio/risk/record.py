"""One-day VaRs beside the P&L that followed them, and their exceptions against Basel's limits.

A store's book is a file that is replaced each night, so only the store knows what it held before. Its record has
each VaR as it was published, and the P&L on the positions that it was published for.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.errors import DataError
from regimecl.evaluation.statistics.traffic_light import WINDOW, ZONES, rolling_zones
from regimecl.portfolio.risk.factors import Factors
from regimecl.portfolio.risk.figures import COUNTS, BookFigures, as_record
from regimecl.portfolio.risk.saved import PublishedBooks
from regimecl.portfolio.valuation.exposures import Exposures, Layout
from regimecl.portfolio.valuation.options import as_options
from regimecl.portfolio.valuation.quotes import Quotes

MOST_EXCEPTIONS = {"var_99": 12, "var_975": 30}
"""In twelve months, beyond which a desk loses its internal model (Basel's MAR32.19)."""


def exceptions(outcomes: pd.DataFrame, desks: list[str], missed: pd.Index | None = None) -> pd.DataFrame:
    """For the book and then each desk, the COUNTS of the last 250 days of a backtest, or of a record.

    A record comes with the sessions that it `missed`. As in MAR32, each of those is an exception.
    """
    dates = pd.DatetimeIndex([]) if missed is None else missed
    rows = []
    year = dates.union(outcomes["date"].unique())[-WINDOW:]
    for is_own in (outcomes["desk"].isna(), *(outcomes["desk"] == desk for desk in desks)):
        own = outcomes[is_own & (outcomes["var_99"] > 0)].set_index("date")
        own = own.reindex(own.index.union(dates[dates > own.index.min()]).intersection(year))
        breached = ~own[list(MOST_EXCEPTIONS)].ge(-own["gain"], axis=0)
        given = own["var_99"].count()
        within = zone = None
        if len(own):
            within = bool((breached.sum() <= list(MOST_EXCEPTIONS.values())).all())
            zone = ZONES[rolling_zones(breached["var_99"].to_numpy())[2][-1]]
        rows.append((len(own), *breached.sum(), within, zone, 0 if missed is None else given, len(own) - given))
    return pd.DataFrame(rows, columns=COUNTS)


def settled(books: PublishedBooks, factors: Factors, today: Exposures) -> tuple[pd.DataFrame, pd.Index]:
    """The record up to the last price, and the past sessions after which no book was published before the next.

    The latest P&Ls are worked out anew, as a price may have come late.
    """
    record = books.record
    sessions = factors.days[: factors.sessions]
    latest = as_record(_outcomes(books, factors, today))
    kept = record[~record["date"].isin(latest["date"]) & (record["realised_on"] <= factors.quotes.last_day)]
    covered = np.searchsorted(sessions, np.array(books.days, sessions.dtype), side="right") - 1
    missed = pd.DatetimeIndex(sessions[np.setdiff1d(range(len(sessions) - 1), covered)])
    return pd.concat([kept, latest]).sort_values("date", kind="stable", ignore_index=True), missed


def exposures_of(book: BookFigures, quotes: Quotes) -> Exposures | None:
    """What a published book held. None if today's prices cannot value it."""
    rows = book.positions
    if len(rows) and rows["factor"].isin(["", *quotes.assets]).all():
        with suppress(DataError):  # an exchange rate may have left the prices
            layout = Layout(rows, quotes, book.reporting_currency or "")
            return Exposures(
                layout, rows["weight"].to_numpy(), rows["sensitivity"].to_numpy(), as_options(book.options)
            )
    return None


def _outcomes(books: PublishedBooks, factors: Factors, today: Exposures) -> Iterator[dict[str, object]]:
    sessions = factors.days[: factors.sessions]
    quotes = factors.quotes
    day = quotes.last_day
    options = {day: today.options}
    while day >= quotes.last_day - LONGEST_HOLIDAY_DAYS and (book := books.on(day - 1)):
        day = np.datetime64(book.as_of, "D")
        options[day] = as_options(book.options)
        if day not in sessions[:-1] or not (held := exposures_of(book, quotes)):
            continue
        place = np.searchsorted(sessions, day) + 1
        moves = np.nan_to_num([[factors[name].moves[place]] for name in held.layout.factors])
        end = sessions[place]
        if moves.any():
            by_line = held.realised(moves, day, end, options.get(end, ()))
            gains = dict(zip([None, *held.layout.desks], held.layout.groups @ by_line.ravel(), strict=True))
            about = {"date": day, "realised_on": end, "currency": book.reporting_currency, "capital": book.capital}
            for desk, figures in ({None: book.figures} | book.desks.to_dict("index")).items():
                yield about | figures | {"desk": desk, "gain": gains.get(desk)}
