"""Trades on top of a book. One that names a held asset is in the same instrument, unless it says otherwise."""

from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.portfolio.positions import ALWAYS, Kind, Positions
from regimecl.portfolio.valuation.book import Book
from regimecl.portfolio.valuation.exposures import Exposures


def traded(book: Book, trades: Positions, capital: float | None) -> tuple[Exposures, list[str]]:
    """What `trades` would add today, and the notices of reading them."""
    rows = trades.rows.assign(date=ALWAYS, asset=trades.rows["asset"].map(book.quotes.spelling))
    rows["value"] = rows["value"].mask(rows["measure"] == "weight")
    held, lines = book.rows[book.rows["asset"].isin(rows["asset"])], dict[str, list[dict[Any, Any]]]()
    for line in held[held["date"] == held.groupby("asset")["date"].transform("max")].to_dict("records"):
        lines.setdefault(line["asset"], []).append(line)
    terms = [_with_terms(trade, lines.get(trade["asset"], []), book, trades.name) for trade in rows.to_dict("records")]
    rows = pd.DataFrame(terms).astype(rows.dtypes)
    _refuse_unknown_currencies(rows[~rows["asset"].isin(lines)], book, trades.name)
    if capital is None and (rows["measure"] != "weight").any():
        raise DataError(f"{trades.name}: the book is in weights and the trades are not; give --capital to join them")
    if book.currency is None and rows[["currency", "stated_in"]].ne("").any(axis=None):
        raise DataError(f"{trades.name}: the trades name a currency and the book does not; give --currency")
    # A contract that the book holds keeps its volatility, so that closing it leaves nothing.
    options, unquoted = book.on(book.last_day)[0].options, rows[["price", "value"]].isna().all(axis=1)
    vols = (rows["asset"] + " " + rows["contract"]).map(dict(options[["contract", "implied_vol"]].tolist()))
    rows["implied_vol"] = rows["implied_vol"].fillna(vols.where(unquoted).astype(float))
    rules = book.rules.model_copy(update={"capital": capital, "currency": book.currency})
    added = Book(trades._replace(rows=rows), book.quotes, rules)
    book.quotes.require_current(added.layout.factors)
    return added.on(book.last_day)[0], added.notices


def _with_terms(trade: dict[Any, Any], lines: list[dict[Any, Any]], book: Book, name: str) -> dict[Any, Any]:
    desks, on_future = {line["desk"] for line in lines}, any(line["on_future"] for line in lines)
    # An option and its underlying share only their currency.
    lines = [line for line in lines if bool(line["contract"]) == bool(trade["contract"])] or [
        line | {term: trade[term] for term in ("kind", "multiplier", "funded")} for line in lines
    ]
    if trade["typed"]:
        lines = [line for line in lines if line["funded"] == trade["funded"]] or [
            line | {"multiplier": np.nan} for line in lines
        ]
    lines = [line for line in lines if line["desk"] == trade["desk"]] or lines
    counted, blank = trade["measure"] == "quantity", trade["currency"] == ""
    lacking = {
        "currency": blank,
        "stated_in": blank and not counted and not trade["stated_in"],
        "in_pence": blank and counted,
        "proxy": not trade["proxy"],
        "kind": counted and not trade["typed"] and np.isnan(trade["multiplier"]),
        "multiplier": counted and np.isnan(trade["multiplier"]),
        "funded": not trade["typed"] and any(line["currency"] != (book.currency or "") for line in lines),
    }
    terms = {}
    for term in (term for term, lacks in lacking.items() if lacks and lines):
        terms[term], *others = {_term(line, term) for line in lines}
        if others:
            raise DataError(
                f"{name}: the book holds {trade['asset']} on different terms; say which is meant with a column desk, "
                "or with type, multiplier and currency"
            )
    if terms.get("in_pence") and not trade["stated_in"] and trade["asset"] not in book.quotes.currencies:
        terms["price"] = trade["price"] / 100
    if same := [line for line in lines if line["contract"] == trade["contract"]]:
        terms["american"] = trade["american"] and same[0]["american"]
    terms |= {
        "desk": trade["desk"] or (min(desks) if len(desks) == 1 else ""),
        "on_future": trade["on_future"] or on_future,
    }
    return trade | terms | {"typed": trade["typed"] or bool(lines)}


def _term(line: dict[Any, Any], term: str) -> Any:
    """A share's multiplier is 1 unless it is given. Any other's stays unknown."""
    if pd.isna(line[term]):
        return 1.0 if line["kind"] == Kind.SHARE else np.nan
    return line[term]


def _refuse_unknown_currencies(new: pd.DataFrame, book: Book, name: str) -> None:
    """Only a book that names no currency is known to have but one. A weight needs none, unless there are several."""
    blank = new["currency"].eq("") & new["stated_in"].eq("") & new["amount"].ne(0) & new["kind"].ne(Kind.CASH)
    blank &= new["measure"].ne("weight") | bool(book.layout.rates)
    unknown = [asset for asset in new["asset"][blank] if asset not in book.quotes.currencies]
    if book.currency and (unknown := [asset for asset in unknown if asset in book.quotes.assets]):
        raise DataError(
            f"{name}: the book does not hold {unknown[0]}, so its currency is not known; give it in a column currency"
        )
