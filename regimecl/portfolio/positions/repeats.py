"""Rows that hold nothing of their own: headings, small print, totals and lots."""

import math
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial

from regimecl.data.readers.grouping import grouped
from regimecl.portfolio.positions.columns import AMOUNTS, OTHER
from regimecl.portfolio.positions.headings import is_heading, nested
from regimecl.portfolio.positions.rows import Layout, Row
from regimecl.wording import listed

_TOTAL = r"(?:(?:sub-?)?totals?|(?-i:[Ss]um)|summe|gesamt)"  # SUM is a ticker
_NAMES_A_TOTAL = re.compile(rf"(?i)\b{_TOTAL}\b|^net .*value$")
_AFTER_TOTAL = "for|of|in|account|portfolio|net|(?:market )?value|positions|holdings"
_ONLY_A_TOTAL = re.compile(rf"(?i)(?:[\w&]+ ){{0,3}}{_TOTAL}(?: (?:{_AFTER_TOTAL})\b.*)?:?")
_LOT = re.compile(r"(?i)(?:^|\|)(?:(?:tax )?lots?|detail)(?:$|\|)")
_SUMMARY = re.compile(rf"(?i)(?:^|\|)(?:{_TOTAL}|summary|various|multiple|consolidated|all(?: accounts)?)(?:$|\|)")
_NO_NAME = re.compile(r"|\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}")
_OF_A_PURCHASE = "date|acquired|open|lot"


def holdings_in(layouts: list[Layout], priced: Container[str], notices: list[str]) -> list[Row]:
    """The other rows of these tables. One whose name is `priced` is a holding, even if it reads like a total."""
    holdings = []
    left_out: list[Row] = []
    for layout in layouts:
        rows = _without_small_print(list(_under_headings(layout, priced)))
        for rule in (partial(_totals, priced), _marked_lots, _lots_below_their_sum, _marked_summaries):
            repeats = set(rule(rows))
            left_out += filter(repeats.__contains__, rows)
            rows = [row for row in rows if row not in repeats]
        holdings += rows
    if left_out:
        numbers = listed(str(row.number) for row in left_out)
        notices.append(f"left out, as totals or lots that other rows repeat: row {numbers}")
    return holdings


def _under_headings(layout: Layout, priced: Container[str]) -> Iterator[Row]:
    """Each row with the headings and account above it. A heading stands alone, or beside the sum of the rows below."""

    def names_a_kind(text: str) -> bool:
        return text not in priced and is_heading(text)

    headings = list(filter(is_heading, (layout.table.title, layout.table.sheet)))[:1]
    account = ""
    is_empty = True  # whether no row stands under the last heading yet
    for first, *below in _runs(layout.rows(), lambda _, row: not names_a_kind(row.name)):
        has_their_sum = names_a_kind(first.name) and _add_up([first], below)
        for row in (first, *below):
            if names_a_kind(text := row.name if row is first and has_their_sum else _only_text(row)):
                headings = nested(headings if is_empty else headings[:-1], text)
                is_empty = True
            elif text and text not in priced and re.search(r"(?i)\baccount\b", text):
                account = text
            else:
                row.heading, row.account, is_empty = "|".join(headings), row.joined("account") + account, False
                yield row


def _only_text(row: Row) -> str:
    texts = [text for column in row.layout.texts.values() if (text := column[row.place])]
    return texts[0] if len(texts) == 1 else ""


def _without_small_print(rows: list[Row]) -> list[Row]:
    """Without the rows with no amount that name nothing, or are a sentence below the last position."""
    last = next((row.place for row in reversed(rows) if row.joined(*AMOUNTS)), -1)
    rows = [row for row in rows if row.name or row.joined(*AMOUNTS)]
    return [row for row in rows if row.place <= last or len(re.findall(r"[\s:]", _only_text(row))) < 2]


def _totals(priced: Container[str], rows: list[Row]) -> Iterator[Row]:
    """Rows that are called a total and nothing else, or that add up those above and have no other name."""
    above: list[Row] = []
    start = 0
    for row in rows:
        name = row.name or row.cell(row.layout.table.labels[0])
        named = row.name not in priced and _NAMES_A_TOTAL.search(name)
        if not named and (row.name or row["price"]):
            above.append(row)
            continue
        only_a_total = named and _ONLY_A_TOTAL.fullmatch(name) and not row.joined("price", "proxy")
        if only_a_total or _add_up([row], above[start:]) or _add_up([row], above):
            yield row
        start = len(above)


def _marked_lots(rows: list[Row]) -> Iterator[Row]:
    """Rows that some column calls lots, of a holding that also has a row which it does not."""
    if lots := _marked(rows, _LOT):
        holding = {
            row: (run[0].name, row.account, row["date"])
            for run in _runs(rows, lambda _, row: not row.name)
            for row in run
        }
        summed = {holding[row] for row in holding.keys() - lots}
        yield from (row for row in lots if holding[row] in summed)


def _marked_summaries(rows: list[Row]) -> Iterator[Row]:
    """Rows that some column calls a summary, and that the holding's other rows add up to."""
    marked = _marked(rows, _SUMMARY)
    for holding in grouped(rows if marked else (), lambda row: row.name + row["date"]).values():
        if _add_up(summaries := marked.intersection(holding), set(holding) - marked):
            yield from summaries


def _lots_below_their_sum(rows: list[Row]) -> Iterator[Row]:
    """Rows that add up to the one above, and have either no name of their own or a date of purchase."""

    def is_lot(first: Row, row: Row) -> object:
        return _NO_NAME.fullmatch(row.name) or (row.name == first.name and row.others(_OF_A_PURCHASE))

    for first, *lots in _runs(rows, is_lot):
        if lots and not first.others(_OF_A_PURCHASE) and _add_up([first], lots):
            yield from lots


def _marked(rows: list[Row], mark: re.Pattern[str]) -> set[Row]:
    return {row for row in rows if mark.search(row.joined(OTHER, "type", "account"))}


def _runs(rows: list[Row], continues: Callable[[Row, Row], object]) -> list[list[Row]]:
    """The rows in runs. `continues` is asked of a run's first row and each later one."""
    runs: list[list[Row]] = []
    for row in rows:
        if runs and continues(runs[-1][0], row):
            runs[-1].append(row)
        else:
            runs.append([row])
    return runs


def _add_up(some: Iterable[Row], others: Iterable[Row]) -> bool:
    """Whether their amounts are equal but for rounding, and not zero."""
    one, other = (sum(filter(math.isfinite, map(_size, rows))) for rows in (some, others))
    return abs(one - other) < 0.002 * abs(one)


def _size(row: Row) -> float:
    """The amount that a total would add up."""
    role = next(filter(row.layout.columns.get, ("position", *AMOUNTS)))
    return row.layout.figures(role)[row.place]
