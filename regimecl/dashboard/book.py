"""The page of a book: its positions, their risk, and a trade or a shock to try on them."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from regimecl.dashboard.assessment import Upload, ValuedBook
from regimecl.dashboard.controls import horizon_among, model_among
from regimecl.dashboard.drawing import Slot, problem
from regimecl.dashboard.options import (
    CAPITAL,
    CURRENCY,
    UNTIL,
    reading_options,
    reworded,
    text_option,
    with_notes_reworded,
)
from regimecl.dashboard.results import Results
from regimecl.errors import RegimeclError
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.views.blocks import Block, Notes, ReportSection
from regimecl.views.book.risk import book_sections
from regimecl.views.book.today import with_doubts
from regimecl.views.book.what_if import shock_blocks, trade_blocks

TITLE = "Book"

_READING = ("date_order", "decimal", "encoding", "sheet")
_MEASURES = {"position": "Money", "quantity": "Quantity", "weight": "Weight, as a fraction", "dv01": "DV01"}
_HOW = (
    "A file has a column asset and one of weight, position (money), quantity or dv01. It may add desk, currency, side, "
    "price, multiplier, type and proxy. Most brokers' exports are read as they are."
)


def book(results: Results) -> None:
    last, slot = results.last, Slot()
    has_own = bool(results.store and last.settings.portfolio.weights)
    positions = _kept_upload("Positions, as CSV, Excel or Parquet")
    if not (positions or has_own):
        answer = "Upload positions to see their risk by desk and position, why it moved, their stresses and a trade."
        slot.draw(ReportSection(TITLE, answer, [Notes([_HOW])]))
        return
    with st.container(horizontal=True):
        horizon = horizon_among(last.horizons)
        model = model_among([name for name in last.models if last.supplied.has(name, "vol")], last.champion)
        portfolio = {"currency": text_option(CURRENCY, TITLE), "capital": text_option(CAPITAL, TITLE)}
        until = text_option(UNTIL, TITLE, "The last day")
    trade, shock = _trade_and_shock(last.assets)
    with st.expander("A file of trades, and reading options"):
        trades = _kept_upload("Trades, written as positions are") or trade
        data = reading_options(_READING, TITLE)
    options = {"portfolio": portfolio, "data": data, "until": until}
    changed = (horizon, model) != (1, last.champion) or any([*portfolio.values(), *data.values(), until])
    if not (positions or changed or shock or trades is not None) and (published := results.book()):
        _draw(slot, results, published, "This is the store's own book, as it was last published.", [])
        return
    try:
        valued = _valued(results, positions, model, horizon, options)
    except RegimeclError as error:
        slot.draw(ReportSection(TITLE, "These positions cannot be valued yet."))
        problem("Mend the file or the options.", reworded(error, _READING))
        return
    origin = f"These are the positions of {positions.name if positions else 'the store, from its file as it is now'}."
    _draw(slot, results, valued.risk, origin, _tried(valued, trades, shock))


def _kept_upload(label: str) -> Upload | None:
    """Streamlit forgets a file once its page is left."""
    kept, key = st.session_state.setdefault("uploads", {}), f"upload-{label}"

    def keep() -> None:
        file = st.session_state[key]
        kept[label] = file and Upload(file.name, file.getvalue())

    if not st.file_uploader(label, key=key, on_change=keep) and kept.get(label):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"Using {kept[label].name}")
            st.button("Remove", f"remove-{label}", on_click=kept.pop, args=(label,), type="tertiary")
    return kept.get(label)


def _trade_and_shock(assets: list[str]) -> tuple[pd.DataFrame | None, str | None]:
    kept: dict[str, Any] = {"persist_state": "session"}
    with st.container(horizontal=True):
        asset = st.selectbox("What if we trade", assets, None, key="traded", placeholder="An asset", width=190, **kept)
        amount = st.number_input(
            "Amount", value=None, format="%g", key="amount", placeholder="Below 0 sells", width=150, **kept
        )
        measure = st.selectbox("Given as", list(_MEASURES), 0, _MEASURES.__getitem__, "measure", width=190, **kept)
        shock = text_option("What if markets move", TITLE, "e.g. SPY -10%, yields +50 bp", width=260)
    return pd.DataFrame({"asset": [asset], measure: [amount]}) if asset and amount else None, shock


def _valued(results: Results, positions: Upload | None, model: str, horizon: int, options: Any) -> ValuedBook:
    """Again only when something has changed, so that a trade is quick to try."""
    key = results.folder, results.stamp, positions or _own_positions(results), model, horizon, options
    if st.session_state.get("valued", (None,))[0] != key:
        with st.spinner("Valuing the positions"):
            source = ForecastSource.of(results.store or results.run, None, None, **options)
            st.session_state["valued"] = key, ValuedBook(source, positions, model, horizon)
    return st.session_state["valued"][1]


def _own_positions(results: Results) -> bytes | None:
    """The contents of the store's file, which a desk may replace between two nights."""
    if isinstance(file := results.last.settings.portfolio.weights, str):
        with suppress(OSError):  # valuing it says why
            return Path(file).read_bytes()
    return None


def _tried(valued: ValuedBook, trades: Upload | pd.DataFrame | None, shock: str | None) -> list[Block]:
    """A trade or a shock that is refused leaves the book's own figures on the page."""
    blocks = list[Block]()
    try:
        if trades is not None:
            after, notices = valued.after(trades)
            name = (
                f"the trades of {trades.name}" if isinstance(trades, Upload) else f"the trade in {trades['asset'][0]}"
            )
            blocks += trade_blocks(valued.risk, after, name, notices)
        if shock:
            blocks += shock_blocks(valued.risk, shock, *(valued.risk.shock(shock, follow) for follow in (False, True)))
    except RegimeclError as error:
        problem("That cannot be tried.", reworded(error, _READING))
    return blocks


def _draw(slot: Slot, results: Results, figures: BookFigures, origin: str, tried: list[Block]) -> None:
    risk, *others = book_sections(figures)
    headlines, *rest = risk.blocks
    risk = replace(risk, title=TITLE, answer=f"{origin} {risk.answer}", blocks=[headlines, *tried, *rest])
    slot.draw(with_notes_reworded(with_doubts(risk, figures, results.freshness(), results.last.as_of), _READING))
    for section in others:
        Slot(first=False).draw(section)
