"""Each row's kind, amount, sign and currency. What a row leaves in doubt is asked for, and never guessed."""

import os
import re
from collections import Counter
from collections.abc import Container, Mapping
from typing import Any, NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa

from regimecl.errors import DataError, SettingsError, blaming
from regimecl.io.atomic import PathLike
from regimecl.portfolio.positions.accounts import account_of, refuse_repeated_tables, weights_of
from regimecl.portfolio.positions.columns import AMOUNTS, MAPPING, UNNAMED
from regimecl.portfolio.positions.kinds import cash_is_a_kind, kind_of
from regimecl.portfolio.positions.money import set_currencies
from regimecl.portfolio.positions.options import set_terms
from regimecl.portfolio.positions.position import Kind, Position
from regimecl.portfolio.positions.repeats import holdings_in
from regimecl.portfolio.positions.rows import SIDES, Layout, Row
from regimecl.portfolio.positions.tables import Table, tables_in
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

Weights: TypeAlias = PathLike | Mapping[str, float] | pd.Series | pd.DataFrame
"""A file or frame of positions; a mapping or Series of weights; or a frame of weights with a column per asset on a
date index."""

_MOST_CONTRACTS = 1000
_SHORT = re.compile(
    r"(?i)(?:^|\|)(?:(?:stock|equity) )?shorts?(?: (?:positions?|sales?|stocks?|equit\w+|futures))?\W*\d*\)?(?:$|\|)"
    r"|\b(?:short|written|sold|sell)\b.*\b(?:call|put|option)|\b(?:call|put|option).*\b(?:short|written|sold)\b"
)
_NOT_LISTED = re.compile("(?i)cfd|swap|trs|forward|fwd|ndf")
_TYPES = dict.fromkeys(("value", "quantity", "price", "multiplier", "strike", "implied_vol"), "float64")
_TYPES |= dict.fromkeys(("date", "expiry"), "datetime64[us]")
_SOURCES = {"weight": "position", "quantity": "price"}
"""For these measures, the column whose money goes with them."""


class Positions(NamedTuple):
    rows: pd.DataFrame
    """A column for each field of `Position`, with NaN in place of None."""
    notices: list[str]
    name: str


def read_positions(
    given: Weights,
    data: DataSettings | None = None,
    trades: bool = False,
    columns: Mapping[Any, str] | None = None,
    priced: Container[str] = (),
) -> Positions:
    """Read positions, or `trades`, which may repeat an asset and may come to nothing.

    `data` says how a file writes its dates and decimals, and `columns` how it labels its columns. A row whose name is
    `priced` is a holding, even if it reads like a total.
    """
    data = data or DataSettings()
    columns = columns or {}
    notices: list[str] = []
    if isinstance(given, str | os.PathLike):
        with blaming(name := os.fspath(given)):
            tables = tables_in(given, data, columns, priced, notices)
            strict = not trades
    else:
        name = "trades" if trades else "weights"
        tables = [Table.of(_frame(given))]
        strict = False
    labels = {"", *(label for table in tables for label in table.labels)}
    mapping = {role: label for role, label in columns.items() if label.strip().lower() in labels}
    with blaming(name):
        if strict and (missing := columns.keys() - mapping.keys()):
            raise DataError(f"there is no column {columns[min(missing)]!r}; correct {MAPPING}")
        rows = holdings_in([Layout(table, mapping, data) for table in tables], priced, notices)
        positions = _positions(rows, trades, notices)
        if not trades:
            _check_book(positions, notices)
    frame = pa.Table.from_pylist(list(map(vars, positions.values()))).to_pandas(date_as_object=False).astype(_TYPES)
    return Positions(frame, [f"{name}: {notice}" for notice in notices], name)


def _frame(given: object) -> pd.DataFrame:
    if isinstance(given, Mapping | pd.Series):
        return pd.DataFrame(given.items(), columns=["asset", "weight"])
    if not isinstance(given, pd.DataFrame):
        raise SettingsError(f"weights must be a file, a mapping, a Series or a DataFrame, not {type(given).__name__}")
    if isinstance(given.index, pd.DatetimeIndex) and "asset" not in given:
        return given.fillna(0).rename_axis(index="date", columns="asset").stack().reset_index(name="weight")
    if any(given.index.names):
        return given.reset_index()
    return given.reset_index(names=UNNAMED) if given.index.dtype.kind == "O" else given


def _positions(rows: list[Row], trades: bool, notices: list[str]) -> dict[Row, Position]:
    if not rows:
        raise DataError("there are no rows; add one for each asset")
    layouts = dict.fromkeys(row.layout for row in rows)
    dated = any("date" in layout.columns for layout in layouts)
    for row in rows:
        date = row.day("date") if dated else row.date
        if not (row.name and date):
            raise row.fault(f"has no {'date' if row.name else 'asset'}; fill it in or remove the row")
        row.date = date
    weights = weights_of(rows, trades, notices)
    cash_is_typed = cash_is_a_kind(rows)
    positions = {row: _position(row, weights.get(row), cash_is_typed) for row in rows}
    refuse_repeated_tables(positions)
    futures = {
        held.asset
        for row, held in positions.items()
        if held.kind is Kind.FUTURE and not _NOT_LISTED.search(row.joined("type"))
    }
    for held in positions.values():
        held.on_future |= held.asset in futures
    used = {held.measure for held in positions.values()}
    used |= {"position" for held in positions.values() if held.value is not None}
    unused = dict.fromkeys(
        label for layout in layouts for label in layout.unused({"dv01", "weight", "position"} - used)
    )
    if unused:
        notices.append(f"not used: {listed(map(repr, unused), 12)}")
    return positions


def _position(row: Row, weight: float | None, cash_is_typed: bool) -> Position:
    stated = {role: row.figure(role) for role in AMOUNTS}
    is_held = any(stated.values())
    kind = kind_of(row, cash_is_typed, matters=is_held and not stated["dv01"])
    if set(stated.values()) == {None} and kind is not Kind.CASH:
        given = filter(row.layout.columns.get, AMOUNTS)
        raise row.fault(f"has no {listed(given, last='or')}; fill it in or remove the row")
    is_option = is_held and kind is Kind.OPTION
    margined = kind is Kind.FUTURE
    if is_option:
        row.label += f" in row {row.number}"
        stated["notional"] = stated["dv01"] = None
    amounts, by_notional = _amounts(row, {**stated, "weight": weight}, margined)
    price = row.figure("price") if "quantity" in row.layout.columns else None
    figures = amounts["position"], amounts["quantity"], price, row.figure("multiplier")
    position = Position(row.name, row.label, row.date, row["desk"], row["proxy"], kind, *figures)
    if stated["quantity"] and position.multiplier is not None and position.multiplier <= 0:
        raise row.fault("has a multiplier that is not positive; correct it")
    if is_option:
        set_terms(position, row)
    # A rate's risk is its DV01 whatever else is stated, and a template may hold zeros where it means nothing.
    measure = max(amounts, key=lambda name: (bool(amounts[name]), amounts[name] is not None))
    position.measure = measure = "quantity" if is_option else measure
    position.amount = _signed(row, kind, amounts[measure] or 0.0, list(filter(None, amounts.values())))
    position.funded = not margined and measure != "dv01"
    position.typed = margined or is_option or bool(row.joined("type"))
    source = _SOURCES.get(measure, measure)
    set_currencies(position, row, "notional" if by_notional and source == "position" else source)
    return position


def _amounts(row: Row, stated: dict[str, float | None], margined: bool) -> tuple[dict[str, float | None], bool]:
    """Each measure in order of precedence, and whether the position is the notional.

    A future's market value is often its gain, or nil, so its notional or its quantity beats that.
    """
    weight, value, quantity, dv01, notional = map(stated.get, AMOUNTS)
    if margined and (notional or quantity or dv01):
        weight = None
        value = None
        quantity = None if dv01 else quantity
    elif margined and value:
        if re.search("val|mv|wert", row.layout.columns["position"].label):
            doubt = "so its market value may be its gain"
        else:
            doubt = "and its position may be a number of contracts" if abs(value) < _MOST_CONTRACTS else ""
        if doubt:
            raise row.fault(f"is held on margin, {doubt}; give its notional, or its quantity and multiplier")
    elif notional and not dv01 and value is not None and abs(value) < abs(notional) / 2:
        raise row.fault(
            "has a notional far above its market value; give its type as future or swap, or remove one of the two"
        )
    by_notional = value is None and notional is not None and not dv01
    return {
        "dv01": dv01,
        "weight": weight,
        "position": notional if by_notional else value,
        "quantity": quantity,
    }, by_notional


def _signed(row: Row, kind: Kind, amount: float, amounts: list[float]) -> float:
    """A broker may give a short both its side and a minus, or say so in a type or a heading.

    Cash may stand below any heading.
    """
    side = row["side"].lower()
    heading = "" if kind is Kind.CASH else row.heading
    if not side and _SHORT.search(f"{row.joined('type')}|{heading}"):
        side = "short"
    if not side:
        if amounts and min(amounts) < 0 < max(amounts):
            raise row.fault("has amounts of both signs; give them the same sign, or add a column side")
        return amount
    if side not in SIDES:
        raise row.fault("has a side that is not known; write long or short")
    if amount < 0 < SIDES[side]:
        raise row.fault("is long, but its amount is negative; correct one of them")
    if SIDES[side] < 0 < amount and row.layout.side_is_doubtful:
        raise row.fault(
            f"may be short, going by the column {row.layout.columns['side'].label!r}; call that column side if so, "
            f'and otherwise give side = "" in {MAPPING}'
        )
    return SIDES[side] * abs(amount)


def _check_book(positions: dict[Row, Position], notices: list[str]) -> None:
    book = list(positions.values())
    if not any(held.amount for held in book):
        raise DataError(f"every {book[0].measure} is zero; the portfolio must hold something")
    counts = Counter[object]()
    for row, held in positions.items():
        counts[holding := (row.date, held.desk, account_of(row), held.asset)] += 1
        # Rows that also state a value or a quantity are lots.
        is_bare = held.measure == "weight" and held.value is held.quantity is None and held.kind is not Kind.CASH
        if is_bare and counts[holding] > 1:
            raise row.fault("has two weights at once; add them up in one row, or add a column date or account")
    last = max(held.date for held in book)
    earlier = {held.asset for held in book if held.date < last}
    still_held = {held.asset.casefold() for held in book if held.date == last}
    gone = sorted(asset for asset in earlier if asset.casefold() not in still_held)
    if gone or (earlier and all(held.measure != "weight" for held in book)):
        effect = f"it no longer holds {listed(gone)}" if gone else "the earlier rows are no longer held"
        notices.append(
            f"each date gives the whole book, so {effect} on {last}; if the dates are those of purchases, "
            "remove that column"
        )
