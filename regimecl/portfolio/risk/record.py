"""One-day VaRs beside the P&L that followed them, and their exceptions against Basel's limits.

A store's book is a file that is replaced each night, so only the store knows what it held before. Its record has
each VaR as it was published, and the P&L on the positions that it was published for.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.errors import DataError
from regimecl.evaluation.statistics.traffic_light import WINDOW, ZONES, rolling_zones
from regimecl.portfolio.risk.factors import Factors
from regimecl.portfolio.risk.figures import BookFigures, as_record
from regimecl.portfolio.risk.walk import BookWalk, are_idle
from regimecl.portfolio.valuation.book import layout_of
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.portfolio.valuation.options import as_options, marked
from regimecl.portfolio.valuation.quotes import Quotes
from regimecl.settings import Settings

MOST_EXCEPTIONS = {"99": 12, "975": 30}
"""In twelve months, beyond which a desk loses its internal model (Basel's MAR32.19)."""


def exceptions(outcomes: pd.DataFrame, desks: list[str]) -> pd.DataFrame:
    """For the book and then each desk, its breaches on the last 250 days of a record or of `backtested`."""
    year = outcomes[outcomes["date"].isin(np.unique(outcomes["date"])[-WINDOW:]) & (outcomes["var_99"] > 0)]
    rows = []
    for own in (year[year["desk"].isna()], *(year[year["desk"] == desk] for desk in desks)):
        breached = {level: (-own["gain"] > own[f"var_{level}"]).to_numpy() for level in MOST_EXCEPTIONS}
        within = all(breached[level].sum() <= most for level, most in MOST_EXCEPTIONS.items()) if len(own) else None
        zone = ZONES[rolling_zones(breached["99"])[2][-1]] if len(own) else None
        rows.append((len(own), *(int(each.sum()) for each in breached.values()), within, zone))
    counts = [f"exceptions_{level}" for level in MOST_EXCEPTIONS]
    return pd.DataFrame(rows, columns=["days", *counts, "within_limits", "zone"])


def backtested(walk: BookWalk, days: np.ndarray, desks: list[str], settings: Settings) -> pd.DataFrame:
    """The outcomes of a one-day walk, by `date` and `desk`."""
    known = np.flatnonzero(~np.isnan(walk.realised[0]))
    return pd.concat(
        pd.DataFrame(figures[known, 1:], columns=settings.risk.columns).assign(
            date=days[known], desk=desk, gain=gain[known]
        )
        for desk, figures, gain in zip([None, *desks], walk.figures, walk.realised, strict=True)
    )


def settled(
    record: pd.DataFrame, book_on: Callable[[np.datetime64], BookFigures | None], factors: Factors, today: Exposures
) -> pd.DataFrame:
    """The record up to the last price. The latest P&Ls are worked out anew, as a price may have come late."""
    quotes = factors.quotes
    latest = pd.DataFrame(_outcomes(book_on, factors, today), columns=record.columns).astype(record.dtypes)
    kept = record[~record["date"].isin(latest["date"]) & (record["realised_on"] <= quotes.last_day)]
    return as_record(pd.concat([kept, latest]).sort_values("date", kind="stable"))


def exposures_of(book: BookFigures, quotes: Quotes) -> Exposures | None:
    """What a published book held. None if today's prices cannot value it."""
    positions = book.positions
    if positions.empty or not positions["factor"].isin(["", *quotes.assets]).all():
        return None
    try:
        layout = layout_of(positions, quotes, book.reporting_currency)
    except DataError:  # an exchange rate has left the prices
        return None
    return Exposures(
        layout, positions["weight"].to_numpy(), positions["sensitivity"].to_numpy(), as_options(book.options)
    )


def _outcomes(
    book_on: Callable[[np.datetime64], BookFigures | None], factors: Factors, today: Exposures
) -> Iterator[dict[str, object]]:
    sessions, quotes = factors.periods.days[: factors.periods.sessions], factors.quotes
    day = quotes.last_day
    options = {day: today.options}
    while day >= quotes.last_day - LONGEST_HOLIDAY_DAYS and (book := book_on(day - 1)):
        day = np.datetime64(book.as_of, "D")
        options[day] = as_options(book.options)
        if day not in sessions[:-1] or not (held := exposures_of(book, quotes)):
            continue
        end = np.searchsorted(sessions, day) + 1
        moves = np.nan_to_num([[factors.moves(name)[end]] for name in held.layout.factors])
        if not are_idle(moves).item():
            held = replace(held, options=marked(held.options, options.get(sessions[end], options[day])))
            vols = {name: np.nan_to_num(quotes.implied.changes(name, day, sessions[end])) for name in held.underlyings}
            by_line = sum(held.gains(moves, vols.__getitem__, (sessions[end] - day).astype(int)))
            gains = pd.Series(np.ravel(by_line), held.layout.lines["desk"]).groupby(level=0).sum()
            about = {"date": day, "realised_on": sessions[end], "currency": book.reporting_currency}
            about["capital"] = book.capital
            yield about | book.figures | {"gain": gains.sum()}
            for desk, figures in book.desks.to_dict("index").items():
                yield about | figures | {"desk": desk, "gain": gains.get(desk)}
