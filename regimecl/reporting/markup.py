"""The HTML that the report and the dashboard share. Every string is escaped here."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files

import pandas as pd

from regimecl.reporting.blocks import Chart, Headlines, Notes, Table
from regimecl.reporting.theme import TINT, faded
from regimecl.reporting.words import cell

_LONG_TEXT = 60


def packaged(name: str) -> str:
    return (files("regimecl.reporting") / name).read_text(encoding="utf-8")


def answer(text: str) -> str:
    return f'<p class="rcl-answer">{escape(text)}</p>'


def caption(block: Chart | Table) -> str:
    note = block.note
    if isinstance(block, Table) and 0 < block.most_rows < len(block.frame):
        note += f" These are the first {block.most_rows:,} of {len(block.frame):,} rows; the CSV has them all."
    return f'<div class="rcl-caption"><h3>{escape(block.title)}</h3><p>{escape(note.strip())}</p></div>'


def headlines(block: Headlines) -> str:
    cards = "".join(
        f"<div{_accent(item.colour)}><dt>{escape(item.label)}</dt><dd>{escape(item.value)}</dd>"
        f'<dd class="rcl-detail">{escape(item.detail)}</dd></div>'
        for item in block.items
    )
    return f'<dl class="rcl-headlines{" rcl-stale" * block.stale}">{cards}</dl>'


def notes(block: Notes) -> str:
    lines = "".join(f"<li>{escape(line)}</li>" for line in block.lines)
    return f'<ul class="{"rcl-banner" if block.colour else "rcl-notes"}"{_accent(block.colour)}>{lines}</ul>'


def table(block: Table) -> str:
    head = "".join(f"<th{_alignment(column)}>{escape(str(name))}" for name, column in block.frame.items())
    body = "\n".join(f"<tr>{row}" for row in table_rows(block, block.most_rows))
    return f'<div class="rcl-table" tabindex="0"><table><thead><tr>{head}</thead><tbody>{body}</tbody></table></div>'


def table_rows(block: Table, most: int | None = None) -> list[str]:
    """The inside of each `<tr>`."""
    columns = []
    for name, column in block.frame.iloc[:most].items():
        texts = [cell(value, block.formats.get(name)) for value in column.tolist()]
        long = max(map(len, texts), default=0) > _LONG_TEXT
        opening = "<td class=long" if long else f"<td{_alignment(column)}"
        tints: Sequence[str | None] = block.tints.get(name, [None] * len(texts))
        styles = [f' style="background:{faded(tint, TINT)}"' if isinstance(tint, str) else "" for tint in tints]
        columns.append([f"{opening}{style}>{escape(text)}" for text, style in zip(texts, styles, strict=False)])
    return ["".join(cells) for cells in zip(*columns, strict=True)]


def _alignment(column: pd.Series) -> str:
    return " class=n" if column.dtype.kind in "iuf" else ""


def _accent(colour: str | None) -> str:
    return f' style="--accent:{escape(colour)}"' if colour else ""
