"""Trades on top of a book. One that names a held asset is in the same instrument, unless it says otherwise."""

from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.readers.grouping import grouped
from regimecl.errors import DataError
from regimecl.portfolio.positions import ALWAYS, Kind, Positions
from regimecl.portfolio.valuation.book import Book
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.portfolio.valuation.refusals import refuse

Row = dict[Any, Any]


def traded(book: Book, trades: Positions, capital: float | None) -> tuple[Exposures, list[str]]:
    """What `trades` would add today, and the notices of reading them."""
    quotes = book.quotes
    given = trades.rows
    held = book.rows
    rows = given.assign(date=ALWAYS, asset=given["asset"].map(quotes.spelling))
    weighted = rows["measure"] == "weight"
    new = ~rows["asset"].isin(held["asset"])
    rows["value"] = rows["value"].mask(weighted)
    held = held[held["asset"].isin(rows["asset"]) & (held["date"] == held.groupby("asset")["date"].transform("max"))]
    lines = grouped(held.to_dict("records"), itemgetter("asset"))
    terms = [_with_terms(trade, lines.get(trade["asset"], []), book, trades.name) for trade in rows.to_dict("records")]
    rows = pd.DataFrame(terms, rows.index).astype(rows.dtypes)

    # Only a book that names no currency is known to have but one. A weight needs none, unless there are several.
    blank = rows["currency"].eq("") & rows["stated_in"].eq("")
    needs_one = rows["amount"].ne(0) & rows["kind"].ne(Kind.CASH) & (~weighted | bool(book.layout.rates))
    unquoted = rows["asset"].isin(quotes.days.keys() - quotes.currencies.keys())
    faults = {
        "{file}: the book does not hold {asset}, so its currency is not known; give it in a column currency": (
            new & blank & needs_one & unquoted & bool(book.currency)
        ),
        "{file}: the book is in weights and the trades are not; give --capital to join them": ~weighted & (not capital),
        "{file}: the trades name a currency and the book does not; give --currency": ~blank & (not book.currency),
    }
    refuse(rows, faults, file=trades.name)

    # A contract that the book holds keeps its volatility, so that closing it leaves nothing.
    options = book.on(book.last_day)[0].options
    unpriced = rows[["price", "value"]].isna().all(axis=1)
    vols = (rows["asset"] + " " + rows["contract"]).map(dict(options[["contract", "implied_vol"]].tolist()))
    rows["implied_vol"] = rows["implied_vol"].fillna(vols.where(unpriced).astype(float))
    rules = book.rules.model_copy(update={"capital": capital, "currency": book.currency})
    added = Book(trades._replace(rows=rows), quotes, rules)
    quotes.require_current(added.layout.factors)
    return added.on(book.last_day)[0], added.notices


def _with_terms(trade: Row, lines: list[Row], book: Book, name: str) -> Row:
    """The trade with whichever terms it lacks, from the `lines` of the book that hold its asset."""
    if not lines:
        return trade
    desks = {line["desk"] for line in lines}
    typed = trade["typed"]
    blank = not trade["currency"]
    terms: Row = {"typed": True, "on_future": any(row["on_future"] for row in [trade, *lines])}
    terms["desk"] = trade["desk"] or (desks.pop() if len(desks) == 1 else "")
    # An option and its underlying share only their currency.
    own = {term: trade[term] for term in ("kind", "multiplier", "funded")}
    lines = [line for line in lines if line["option"] == bool(trade["contract"])] or [line | own for line in lines]
    if typed:
        lines = [line for line in lines if line["funded"] == trade["funded"]] or [
            line | {"multiplier": np.nan} for line in lines
        ]
    lines = [line for line in lines if line["desk"] == trade["desk"]] or lines
    counted = trade["measure"] == "quantity"
    unsized = counted and np.isnan(trade["multiplier"])
    lacking = {
        "currency": blank,
        "stated_in": blank and not counted and not trade["stated_in"],
        "in_pence": blank and counted,
        "proxy": not trade["proxy"],
        "kind": unsized and not typed,
        "multiplier": unsized,
        "funded": not typed and any(line["currency"] != book.currency for line in lines),
    }
    for term in filter(lacking.get, lacking):
        terms[term], *others = {_term(line, term) for line in lines}
        if others:
            raise DataError(
                f"{name}: the book holds {trade['asset']} on different terms; say which is meant with a column desk, "
                "or with type, multiplier and currency"
            )
    if terms.get("in_pence") and not trade["stated_in"] and trade["asset"] not in book.quotes.currencies:
        terms["price"] = trade["price"] / 100
    terms["american"] = all(row["american"] for row in [trade, *lines] if row["contract"] == trade["contract"])
    return trade | terms


def _term(line: Row, term: str) -> Any:
    """A share's multiplier is 1 unless it is given. Any other's stays unknown."""
    if pd.isna(line[term]):
        return 1.0 if line["kind"] == Kind.SHARE else np.nan
    return line[term]
