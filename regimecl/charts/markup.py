"""The HTML that the report and the dashboard share. Every string is escaped here."""

from html import escape
from importlib.resources import files

from regimecl.charts.section import Chart, Headlines, Notes, Table


def packaged(name: str) -> str:
    return (files("regimecl.charts") / name).read_text(encoding="utf-8")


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


def _accent(colour: str | None) -> str:
    return f' style="--accent:{escape(colour)}"' if colour else ""
