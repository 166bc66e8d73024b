"""Settings as controls, and the library's advice in the words of those controls."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, get_args

import streamlit as st

from regimecl.dashboard.tasks import without_folders
from regimecl.errors import SettingsError
from regimecl.settings.data import Repair, option
from regimecl.views.blocks import Notes, ReportSection

LABELS = {
    "values": "The file holds",
    "date_order": "Date order",
    "decimal": "Decimal mark",
    "columns": "Column of closes",
    "repair": "Repairs",
    "levels": "Levels",
    "since": "Since",
    "where": "Only rows where",
    "capital": "Capital of the P&L",
    "timezone": "Time zone",
    "midnight": "At 00:00 the day",
    "session_end": "Sessions end at",
    "market": "Market",
    "encoding": "Encoding",
    "sheet": "Sheet",
}
"""By the setting of `[data]`."""
UNTIL = "Until"
WARM_UP = "Years of warm-up"
CAPITAL = "Capital"
CURRENCY = "Reporting currency"

_NUMBER = r"[+-]?(([1-9]\d{0,2}([, _]\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d\d?)?"
_CHOICES = {
    "values": ["prices", "returns", "percent", "log", "pnl"],
    "date_order": ["dmy", "mdy", "ymd"],
    "decimal": [".", ","],
    "midnight": ["starts", "ends"],
}
_EXAMPLES = {"levels": "UST10Y, WTI", "since": "2005-01-31", "where": "Series=EQ", "timezone": "Asia/Tokyo"}
_OTHER_ADVICE = {
    "--capital (data.capital)": LABELS["capital"],
    "--currency (setting portfolio.currency)": CURRENCY,
    "portfolio.currency": CURRENCY,
    "portfolio.capital": CAPITAL,
    "--currency": CURRENCY,
    "--capital": CAPITAL,
    "--until": UNTIL,
    "`until`": UNTIL,
    "warmup_years": WARM_UP,
}


def reading_options(names: Collection[str], page: str) -> dict[str, Any]:
    """Those left alone are None, so that the settings decide."""
    with st.container(horizontal=True):
        return {name: _control(name, f"{page}-{name}") or None for name in names}


def text_option(label: str, page: str, example: str = "Automatic", width: int = 150) -> str | None:
    key = f"{page}-{label}"
    return st.text_input(label, placeholder=example, width=width, key=key, persist_state="session").strip() or None


def number_option(label: str, page: str, example: str = "Automatic") -> float | None:
    """Typed as the pages show numbers, with or without commas between the thousands."""
    if (text := text_option(label, page, example, 170)) is None:
        return None
    if not re.fullmatch(_NUMBER, text):
        raise SettingsError(f"“{label}”: {text!r} is not a number; write it like 10,000,000 or -2500.5")
    return float(re.sub("[, _]", "", text))


def reworded(message: object, offered: Collection[str] = LABELS) -> str:
    """With controls in the place of flags. A setting that is not `offered` was fixed when the prices were read."""
    text = without_folders(message)
    for name, label in LABELS.items():
        place = f"“{label}”" if name in offered else f"“{label}” of a new backtest (setting data.{name})"
        flag, setting = map(re.escape, option(name, "\0").split(" \0"))
        text = re.sub(f"{flag}{setting}", place, text)
        text = re.sub(f"{flag} (['\"]?)(.+?)\\1{setting}", rf"“\2” under {place}", text)  # without a shell's quotes
        text = re.sub(rf"^data\.{name}\b", place, text)
    for words, label in _OTHER_ADVICE.items():
        page = "Book" if label in (CAPITAL, CURRENCY) else "New backtest"
        text = text.replace(words, f"“{label}”" + (f" on the page {page}" if not offered else ""))
    return text


def with_notes_reworded(section: ReportSection, offered: Collection[str] = ()) -> ReportSection:
    blocks = [
        Notes((reworded(line, offered) for line in block.lines), block.colour) if isinstance(block, Notes) else block
        for block in section.blocks
    ]
    return replace(section, blocks=blocks)


def _control(name: str, key: str) -> Any:
    label = LABELS[name]
    kept: dict[str, Any] = {"key": key, "persist_state": "session"}
    if name == "repair":
        return st.multiselect(label, get_args(Repair), placeholder="None", width=260, **kept)
    if name in _CHOICES:
        shown = "1{}5".format if name == "decimal" else str
        return st.selectbox(label, _CHOICES[name], None, shown, placeholder="Automatic", width=150, **kept)
    return text_option(label, key, f"e.g. {_EXAMPLES[name]}" if name in _EXAMPLES else "Automatic")
