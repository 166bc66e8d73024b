"""The page of a book: its positions, their risk, and a trade or a shock to try on them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from regimecl.dashboard.assessment import READING, ValuedBook
from regimecl.dashboard.choices import horizon_of, model_of
from regimecl.dashboard.drawing import Slot, draw_blocks, problem
from regimecl.dashboard.jobs import Upload
from regimecl.dashboard.options import CAPITAL, CURRENCY, UNTIL, number_option, reading_options, reworded, text_option
from regimecl.dashboard.results import Results
from regimecl.errors import RegimeclError
from regimecl.evaluation.backtesting.run import Run
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.views.blocks import Block, Headlines, Notes, ReportSection
from regimecl.views.book.risk import book_sections
from regimecl.views.book.today import with_doubts

TITLE, TRADES_IN = "Book", "It trades in"

_MEASURES = {
    "position": "Money, as reported",
    "quantity": "Quantity",
    "weight": "Weight, as a fraction",
    "dv01": "DV01",
}
_IN_A_FILE = "in a column currency"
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

    def table(self, reporting: str | None) -> pd.DataFrame:
        column = f"{self.measure} ({reporting})" if reporting and self.measure in ("position", "dv01") else self.measure
        row = {"asset": self.asset, column: self.amount, "local currency": self.currency, "desk": self.desk}
        return pd.DataFrame([row]).dropna(axis=1)

    def words(self, reporting: str | None) -> str:
        size = f"{abs(self.amount):,.10g}"
        sizes = {
            "position": f"{reporting or ''} {size} of",
            "weight": f"a weight of {size} in",
            "dv01": f"a DV01 of {size} in",
        }
        return f"{'buying' if self.amount > 0 else 'selling'} {sizes.get(self.measure, size).strip()} {self.asset}"


def book(results: Results) -> None:
    """The figures stand above the form that changes them, though that comes first in code."""
    run, slot, top = results.run, Slot(), st.container()
    has_own = bool(results.store and run.settings.portfolio.weights)
    form = st.expander("Positions, settings, and a trade or a shock to try", expanded=not has_own)
    with form:
        positions = _kept_upload("Positions, as CSV, Excel or Parquet")
    if not (positions or has_own):
        answer = "Upload positions to see their risk by desk and position, why it moved, their stresses and a trade."
        slot.draw(ReportSection(TITLE, answer, [Notes([_HOW])]))
        return
    try:
        with form:
            model, horizon, options, changed = _options(run)
            trade, trades, shock = _questions(run.assets)
        figures: BookFigures | None = None if positions or changed or trade or trades or shock else results.book()
        origin, tried = "This is the store's own book, as it was last published.", list[Block]()
        if figures is None:
            valued = _valued(results, positions, model, horizon, options)
            whose = positions.name if positions else "the store, from its file as it is now"
            origin = f"These are the positions of {whose}."
            figures, tried = valued.risk, _tried(valued, trade, trades, shock)
    except RegimeclError as error:
        slot.draw(ReportSection(TITLE, "These positions cannot be valued yet."))
        problem("Mend the file or the options.", reworded(error, READING))
        return
    risk, *others = book_sections(figures)
    risk = with_doubts(risk, figures, results.freshness(), results.last.as_of)
    lead = 1 + max(place for place, block in enumerate(risk.blocks) if isinstance(block, Headlines))
    with top:
        slot.draw(replace(risk, title=TITLE, answer=f"{origin} {risk.answer}", blocks=risk.blocks[:lead]))
    draw_blocks(replace(risk, blocks=[*tried, *risk.blocks[lead:]]))
    for section in others:
        Slot(first=False).draw(section)


def _options(run: Run) -> tuple[str, int, dict[str, Any], bool]:
    """The model, the horizon, the settings, and whether any is not the usual one."""
    with st.container(horizontal=True):
        horizon, model = horizon_of(run), model_of(run, [name for name in run.models if run.supplied.has(name, "vol")])
        currency, until = text_option(CURRENCY, TITLE), text_option(UNTIL, TITLE, "The last day")
        portfolio = {"currency": currency, "capital": number_option(CAPITAL, TITLE)}
    data = reading_options(READING, TITLE)
    changed = (horizon, model) != (1, run.champion) or {*portfolio.values(), *data.values(), until} != {None}
    return model, horizon, {"portfolio": portfolio, "data": data, "until": until}, changed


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


def _questions(assets: list[str]) -> tuple[Trade | None, Upload | None, str | None]:
    """A typed trade, a file of trades, and a shock."""
    kept: dict[str, Any] = {"persist_state": "session", "width": 190}
    with st.container(horizontal=True):
        asset = st.selectbox("What if we trade", assets, None, key="traded", placeholder="An asset", **kept)
        measure = st.selectbox("Given as", list(_MEASURES), 0, _MEASURES.__getitem__, "measure", **kept)
        amount = number_option("Amount", TITLE, "Below 0 sells")
        currency, desk = text_option(TRADES_IN, TITLE, "e.g. JPY, if new"), text_option("For the desk", TITLE)
        shock = text_option("What if markets move", TITLE, "e.g. SPY -10%, yields +50 bp", width=260)
    trade = Trade(asset, amount, measure, currency, desk) if asset and amount else None
    return trade, _kept_upload("A file of trades, written as positions are"), shock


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
    if isinstance(file := results.run.settings.portfolio.weights, str):
        with suppress(OSError):  # valuing it says why
            return Path(file).read_bytes()
    return None


def _tried(valued: ValuedBook, trade: Trade | None, trades: Upload | None, shock: str | None) -> list[Block]:
    """Each by itself, on the book as it is. One that is refused leaves the book's own figures on the page."""
    blocks, reporting = list[Block](), valued.risk.reporting_currency
    if trade:
        with _refusal(f"under “{TRADES_IN}”"):
            blocks += valued.after(trade.table(reporting), trade.words(reporting))
    if trades:
        with _refusal():
            blocks += valued.after(trades, f"the trades of {trades.name}")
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
        problem("That cannot be tried.", str(error).replace(_IN_A_FILE, place))
