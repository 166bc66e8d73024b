"""The page of a book: its positions, their risk, and a trade or a shock to try on them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from regimecl.dashboard.assessment import ValuedBook
from regimecl.dashboard.choices import Choices, remembered
from regimecl.dashboard.drawing import Slot, draw_blocks, problem
from regimecl.dashboard.options import (
    CAPITAL,
    CURRENCY,
    UNTIL,
    number_option,
    reading_options,
    reworded,
    text_option,
    with_notes_reworded,
)
from regimecl.dashboard.results import Results
from regimecl.dashboard.tasks import Upload, on_disk
from regimecl.errors import RegimeclError
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.views.blocks import Block, Notes, ReportSection
from regimecl.views.book.risk import book_sections
from regimecl.views.book.today import book_warnings, is_doubted

TITLE = "Book"
TRADES_IN = "It trades in"

_READING = ("date_order", "decimal", "encoding", "sheet")
_MEASURES = {
    "position": "Money, as reported",
    "quantity": "Quantity",
    "weight": "Weight, as a fraction",
    "dv01": "DV01",
}
_SIZES = {
    "position": "{currency} {size} of",
    "quantity": "{size}",
    "weight": "a weight of {size} in",
    "dv01": "a DV01 of {size} in",
}
_IN_A_FILE = "in a column currency"
_INVITATION = "Upload positions to see their risk by desk and position, why it moved, their stresses and a trade."
_HOW = (
    "A file has a column asset and one of weight, position (money), quantity or dv01. It may add desk, currency, side, "
    "price, multiplier, type and proxy. Most brokers' exports are read as they are."
)


class Trade(NamedTuple):
    """One that was typed. Money is in the book's reporting currency, whatever the asset trades in."""

    asset: str
    amount: float
    measure: str
    currency: str | None
    desk: str | None

    def stated(self, reporting: str | None) -> tuple[pd.DataFrame, str]:
        """As a table of trades, and in words."""
        column = f"{self.measure} ({reporting})" if reporting and self.measure in ("position", "dv01") else self.measure
        row = {"asset": self.asset, column: self.amount, "local currency": self.currency, "desk": self.desk}
        size = _SIZES[self.measure].format(currency=reporting or "", size=f"{abs(self.amount):,.10g}").strip()
        return pd.DataFrame([row]).dropna(axis=1), f"{'buying' if self.amount > 0 else 'selling'} {size} {self.asset}"


def book(results: Results) -> None:
    """The figures stand above the form that changes them, though that comes first in code."""
    slot = Slot()
    store = results.store
    has_own = store and results.run.settings.portfolio.weights
    top = st.container()
    form = st.expander("Positions, settings, and a trade or a shock to try") if has_own else st.container()
    with form:
        positions = _kept_upload("Positions, as CSV, Excel or Parquet")
    if not (positions or has_own):
        slot.draw(ReportSection(TITLE, _INVITATION, [Notes([_HOW])]))
        return
    try:
        with form:
            options, changed = _options(Choices(results))
            questions = _questions(results.run.assets)
        origin = "This is the store's own book, as it was last published."
        tried: list[Block] = []
        if positions or changed or any(questions) or not (figures := store and store.book()):
            valued = _valued(results, positions, **options)
            whose = positions.name if positions else "the store, from its file as it is now"
            origin = f"These are the positions of {whose}."
            figures = valued.risk
            tried = _tried(valued, *questions)
    except RegimeclError as error:
        slot.draw(ReportSection(TITLE, "These positions cannot be valued yet."))
        problem("Mend the file or the options.", reworded(error, _READING))
        return

    risk, *others = book_sections(figures)
    freshness = results.freshness()
    as_of = results.last.as_of
    headlines = [replace(block, stale=is_doubted(figures, freshness, as_of)) for block in risk.blocks[:2]]  # type: ignore[type-var]
    warnings = freshness.warnings_for(figures.components.index, *book_warnings(figures, as_of))
    with top:
        slot.draw(ReportSection(TITLE, f"{origin} {risk.answer}", [warnings, *headlines], risk.terms))
    draw_blocks(with_notes_reworded(replace(risk, blocks=[*tried, *risk.blocks[2:]]), _READING))
    for section in others:
        Slot(2).draw(section)


def _options(choose: Choices) -> tuple[dict[str, Any], bool]:
    """The arguments of `_valued`, and whether any is not the usual one."""
    run = choose.run
    with st.container(horizontal=True):
        horizon = choose.horizon()
        model = choose.model(among=[name for name in run.models if run.supplied.has(name, "vol")])
        portfolio = {"currency": text_option(CURRENCY, TITLE), "capital": number_option(CAPITAL, TITLE)}
        until = text_option(UNTIL, TITLE, "The last day")
    data = reading_options(_READING, TITLE)
    changed = (horizon, model) != (1, run.champion) or {*portfolio.values(), *data.values(), until} != {None}
    return {"model": model, "horizon": horizon, "portfolio": portfolio, "data": data, "until": until}, changed


def _kept_upload(label: str) -> Upload | None:
    """Streamlit forgets a file once its page is left."""
    kept = st.session_state.setdefault("uploads", {})

    def keep() -> None:
        file = st.session_state[label]
        kept[label] = file and Upload(file.name, file.getvalue())

    if not st.file_uploader(label, key=label, on_change=keep) and kept.get(label):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"Using {kept[label].name}")
            st.button("Remove", f"remove-{label}", on_click=kept.pop, args=(label,), type="tertiary")
    return kept.get(label)


def _questions(assets: list[str]) -> tuple[Trade | None, Upload | None, str | None]:
    """A typed trade, a file of trades, and a shock."""
    kept: dict[str, Any] = {"persist_state": "session", "width": 190}
    with st.container(horizontal=True):
        asset = st.selectbox("What if we trade", assets, None, key="traded", placeholder="An asset", **kept)
        measure = st.selectbox("Given as", list(_MEASURES), 0, _MEASURES.__getitem__, "measure", **kept)
        amount = number_option("Amount", TITLE, "Below 0 sells")
        currency = text_option(TRADES_IN, TITLE, "e.g. JPY, if new")
        desk = text_option("For the desk", TITLE)
        shock = text_option("What if markets move", TITLE, "e.g. SPY -10%, yields +50 bp", width=260)
    trade = Trade(asset, amount, measure, currency, desk) if asset and amount else None
    return trade, _kept_upload("A file of trades, written as positions are"), shock


def _valued(results: Results, positions: Upload | None, model: str, horizon: int, **settings: Any) -> ValuedBook:
    """Again only when something has changed, so that a trade is quick to try."""

    def value() -> ValuedBook:
        with st.spinner("Valuing the positions"), on_disk(*filter(None, [positions])) as files:
            source = ForecastSource.of(results.store or results.run, None, None, **settings)
            return ValuedBook(source, next(iter(files), None), model, horizon)

    own = None
    with suppress(OSError, TypeError):  # a desk may replace the store's file between two nights
        own = Path(results.run.settings.portfolio.weights).read_bytes()  # type: ignore[arg-type]
    return remembered("valued", (results, positions or own, model, horizon, settings), value)


def _tried(valued: ValuedBook, trade: Trade | None, trades: Upload | None, shock: str | None) -> list[Block]:
    """Each by itself, on the book as it is. One that is refused leaves the book's own figures on the page."""
    blocks: list[Block] = []
    if trade:
        with _refusal(f"under “{TRADES_IN}”"):
            blocks += valued.after(*trade.stated(valued.risk.reporting_currency))
    if trades:
        with _refusal(), on_disk(trades) as (file,):
            blocks += valued.after(file, f"the trades of {trades.name}")
    if shock:
        with _refusal():
            blocks.append(valued.shocked(shock))
    return blocks


@contextmanager
def _refusal(place: str = _IN_A_FILE) -> Iterator[None]:
    """`place` is where a trade's currency can be given."""
    try:
        yield
    except RegimeclError as error:
        problem("That cannot be tried.", reworded(error, _READING).replace(_IN_A_FILE, place))
