"""Numbers, dates and lists as a reader sees them."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

MISSING = "\N{EN DASH}"
P_VALUE = "p"
"""A format for `cell`, under which no probability reads as zero."""


def cell(value: Any, spec: str | None = None) -> str:
    """A value of a table. A date with no time of day is shown without one."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING
    if isinstance(value, str):
        return value
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, dt.date):
        return format(value, spec or "%Y-%m-%d %H:%M").removesuffix(" 00:00")
    if pd.api.types.is_float(value):
        if spec == P_VALUE:
            return "< 0.001" if value < 0.001 else f"{value:.3f}"
        spec = re.sub("d$", ".0f", spec or ".3f")  # whole numbers turn to floats beside a gap
        return format(value, re.sub(r"^(\+?)z?", r"\1z", spec))  # what rounds to zero has no minus
    return format(value, spec or ",") if pd.api.types.is_integer(value) else str(value)


def day(date: dt.date) -> str:
    return f"{date.day} {date:%b %Y}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], most: int | None = 3, last: str = "and") -> str:
    words = list(names)
    if most and len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:]}."


def above_or_below(change: float) -> str:
    return f"{abs(change):.1%} {'below' if change < 0 else 'above'}"


def p_value(p: float) -> str:
    return "p < 0.01" if p < 0.005 else f"p = {p:.2f}"


def heading(name: str) -> str:
    return name.replace("_", " ").capitalize()


def loss_name(loss: str) -> str:
    return {"pinball": "Pinball", "fz0": "FZ0"}.get(loss) or f"{loss.removeprefix('qlike_')[:-1]}-day QLIKE"


def file_name(title: str) -> str:
    """Its letters and digits, in any script, joined by dashes. They take at most 100 bytes."""
    return re.sub(r"[\W_]+", "-", title.lower()).encode()[:100].decode(errors="ignore").strip("-") or "table"
