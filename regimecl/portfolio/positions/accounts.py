"""Whose each row is, and what its weight is a share of."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from operator import methodcaller

from regimecl.errors import DataError
from regimecl.portfolio.positions.columns import OTHER
from regimecl.portfolio.positions.position import Kind, Position
from regimecl.portfolio.positions.rows import Row

USUAL_LEVERAGE = 4
"""Bare weights in a file that come to more are as likely to be percentages."""
MOST_LEVERAGE = 20
"""The same for weights in a program."""
_ANOTHER_VIEW = re.compile(r"(?i)\b(all|lots?|summary|details?|consolidated)\b")

Shares = dict[Row, float]
Grouping = Callable[[Row], Hashable]


def account_of(row: Row) -> str:
    """As a column, a line above or its table's title names it."""
    return row.account or row.layout.table.title or row.layout.table.sheet


def refuse_repeated_tables(positions: dict[Row, Position]) -> None:
    """Tables of one layout on one sheet are accounts or pages, and so are sheets that say so. Others may overlap."""
    views = {}
    for layout in {row.layout for row in positions}:
        table = layout.table
        title = table.title or table.sheet
        place = "" if "account" in title.lower() else table.sheet
        views[layout] = title if _ANOTHER_VIEW.search(title) else place, list(layout.texts)
    firsts: dict[Hashable, Row] = {}
    for row, held in positions.items():
        first = firsts.setdefault((row.date, held.desk, row.account, held.asset, held.contract), row)
        if views[first.layout] != views[row.layout] and held.kind is not Kind.CASH:
            raise DataError(
                f"{held.asset} is in two tables, in row {first.number} and in row {row.number}; if both are held add a "
                "column account to each, and if one repeats the other remove it"
            )


def weights_of(rows: list[Row], trades: bool, notices: list[str]) -> Shares:
    """Weights as fractions of one capital. Where that is in doubt they give way to values or quantities."""
    written = {row: weight for row in rows if (weight := row.figure("weight")) is not None}
    bare = {row for row in written if "%" not in row["weight"]}
    in_percent = {row for row in bare if row.layout.columns["weight"].in_percent}
    if bare and len(bare) == len(written) and not trades:
        if in_percent and _each_comes_to(1, written):
            in_percent = set()
            notices.append("the weights add up to 1, so they were taken for fractions in spite of their label")
        elif not in_percent and (_each_comes_to(100, written) or _each_comes_to(100, written, account_of)):
            in_percent = bare
            notices.append("the weights add up to 100, so they were taken for percentages")
    weights = {row: weight / 100 if row in in_percent else weight for row, weight in written.items()}
    if trades or not weights:
        return weights
    in_money = all(row["position"] or row["quantity"] or row["notional"] for row in weights if weights[row])
    of_each = _are_of_each_account(weights, in_money)
    gross = max(_sums({row: abs(weights[row]) for row in bare - in_percent}).values(), default=0)
    most = MOST_LEVERAGE if rows[0].layout.table.delimiter is None else USUAL_LEVERAGE
    if not of_each and gross <= most:
        return weights
    if in_money:
        return {}
    raise DataError(
        "each account or group has weights of its own, and their sizes are not known; add a column value, or give "
        "weights of the whole"
        if of_each
        else f"the weights come to {gross:g} times the capital; write 25% or 0.25 for a quarter and 500% "
        "for five times, or call the column position if it holds currency"
    )


def _are_of_each_account(weights: Shares, in_money: bool) -> bool:
    """Their label may say so, or any column may part them into groups that each add up to 1."""
    several = len(_sums(weights, account_of)) > len(sums := _sums(weights))
    layouts = {row.layout for row in weights}
    labelled = any("acc" in layout.columns["weight"].label for layout in layouts)
    if max(sums.values()) < 1.5:
        return several and (in_money or labelled)
    if labelled or (several and in_money):
        return True
    groupings: list[Grouping] = [account_of, lambda row: row.layout, lambda row: row["desk"]]
    for label in {label for layout in layouts for label in layout.labels[OTHER]}:
        groupings.append(methodcaller("cell", label))
    if in_money:  # accounts that nothing names, one below the other
        so_far = defaultdict[Hashable, float](float)
        accounts = {}
        for row, weight in weights.items():
            accounts[row] = (so_far[row.date] + 0.005) // 1
            so_far[row.date] += weight
        groupings.append(accounts.get)
    wholes = (
        Counter(date for (date, _), total in _sums(weights, grouping).items() if abs(total - 1) < 0.02)
        for grouping in groupings
    )
    return any(count.total() > len(count) for count in wholes) and set(map(abs, weights.values())) != {1}


def _each_comes_to(whole: float, weights: Shares, grouping: Grouping = bool) -> bool:
    return all(abs(total / whole - 1) < 0.02 for total in _sums(weights, grouping).values())


def _sums(weights: Shares, grouping: Grouping = bool) -> dict[tuple[Hashable, Hashable], float]:
    """By date and group. By default all rows are one group."""
    sums = defaultdict[tuple[Hashable, Hashable], float](float)
    for row, weight in weights.items():
        sums[row.date, grouping(row)] += weight
    return sums
