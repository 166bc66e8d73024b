"""A trade or a shock, tried on a book."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.blocks import Block, Headlines, notices
from regimecl.views.book.risk import loss_headline
from regimecl.views.charts.theme import VIOLET
from regimecl.views.validation.scores import FIGURES


def trade_blocks(book: BookFigures, after: Mapping[str, float], trades: str, remarks: Sequence[str]) -> list[Block]:
    span = f"{book.horizon}-day"
    losses = {f"{span} {FIGURES[name]} after {trades}": after[name] for name in ("var_99", "es_975")}
    rise = after["incremental_var_99"]
    losses[f"{'Rise' if rise > 0 else 'Fall'} in the {span} VaR"] = abs(rise)
    return [_headlines(book, losses), notices(remarks)]


def shock_blocks(book: BookFigures, shock: str, alone: Mapping[str, Any], followed: Mapping[str, Any]) -> list[Block]:
    cases = {"the other assets staying put": alone["loss"], "the others following as usual": followed["loss"]}
    losses = {f"{'Gain' if loss < 0 else 'Loss'} on {shock}, {case}": abs(loss) for case, loss in cases.items()}
    return [_headlines(book, losses)]


def _headlines(book: BookFigures, losses: Mapping[str, float]) -> Headlines:
    return Headlines([replace(loss_headline(label, loss, book), colour=VIOLET) for label, loss in losses.items()])
