"""A table's cells as histories, with an account of how they were read."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from regimecl.data.checks.findings import Extract
from regimecl.data.checks.returns import without_rates
from regimecl.data.readers.cells import distinct, is_text, sample
from regimecl.data.readers.columns import UNUSED, Column, NoTableError, RawTable
from regimecl.data.readers.grouping import grouped
from regimecl.data.readers.layout import Block, Feed, blocks_in, names_of
from regimecl.data.readers.limits import check_limit
from regimecl.data.readers.numbers import Numbers, as_simple_returns, decimal_mark, parse_numbers
from regimecl.data.readers.rows import check_rows, stamps_of, wanted_rows
from regimecl.data.readers.side_columns import selector, side_numbers
from regimecl.data.readers.words import currency_in, lookalikes
from regimecl.data.series import CLOSE_ONLY, DateRange, PriceSeries, clean_name, currency_code, rows_of_each
from regimecl.errors import DataError
from regimecl.io.spreadsheet import unescaped
from regimecl.settings.data import DataSettings, option
from regimecl.wording import listed

_SOURCES = {
    "implied": "implied volatility from",
    "adjusted close": "adjusted closes from",
    "close": "closes from",
    "level": "closes from",
    "return": "closes from",
}
"""The roles that can give a feed's values, the best first, and what the user is told."""
_MARKS = {".": "decimal point", ",": "decimal comma"}


def extract(table: RawTable, name: str, window: DateRange, settings: DataSettings) -> Extract:
    """The table's assets within `window`. An asset that the table does not name is called `name`."""
    blocks = blocks_in(table)
    feeds = [feed for block in blocks for feed in block.feeds if "implied" not in feed.roles]
    check_limit(len(feeds) * len(table.columns[0].cells), settings.max_rows, "closes")
    reader = _Reader(table, settings, alone=len(feeds) == 1)
    notices = reader.notices
    histories: list[PriceSeries] = []
    quotes: list[PriceSeries] = []
    wanted = wanted_rows(table.columns, settings.where, notices)
    for block in blocks:
        reader.enter(block, window, wanted)
        for feed in block.feeds:
            (quotes if "implied" in feed.roles else histories).extend(reader.histories(feed, feed.name or name))
    if settings.values != "prices" and len(feeds) > 1:
        histories = without_rates(histories, notices)
    for names in lookalikes(history.asset for history in histories):
        notices.append(f"{listed(map(repr, names))} were read as different assets")
    blank = [column for column in table.columns if column.kind == "empty" and column.header[-1]]
    is_wide = all(feed.name and feed.roles.keys() == {"level"} for feed in feeds) and not blocks[0].shared
    if blank and is_wide and not settings.columns:
        notices.append(f"no prices under {names_of(blank)}")
    if feeds and window == DateRange() and not any(len(history.stamps) for history in histories):
        raise NoTableError("no prices found: every close is missing; export it again")
    told = [column for column in table.columns if column.use and (column.kind != "empty" or column in blank)]
    uses = grouped(sorted(told, key=lambda column: column.use == UNUSED), lambda column: column.use)
    parts = [table.form, *(block.date.dates.style for block in blocks), *reader.marks.values()]
    parts += [f"{use} {names_of(columns)}" for use, columns in uses.items()]
    if not feeds:
        parts.append("no prices")
    return Extract(histories, "; ".join(dict.fromkeys(parts)), list(dict.fromkeys(notices)), quotes)


class _Reader:
    """Reads one block after another. Of a feed that is `alone` in its table, all spare columns are side columns."""

    def __init__(self, table: RawTable, settings: DataSettings, alone: bool) -> None:
        self.table = table
        self.settings = settings
        self.alone = alone
        self.notices: list[str] = []
        self.marks: dict[str, str] = {}

    def enter(self, block: Block, window: DateRange, wanted: np.ndarray | bool) -> None:
        self.block = block
        self.stamps = stamps_of(block, self.notices)
        self.inside = window.holds(self.stamps)
        check_rows(self.table, block, self.inside, self.notices)
        self.inside &= wanted
        self.names = {key: self._names(column) for key, column in block.shared.items() if key != "time"}
        for column in (block.date, *block.shared.values()):
            column.use = ""

    def histories(self, feed: Feed, name: str) -> Iterator[PriceSeries]:
        source, whole = self._whole(feed.roles, name)
        if feed.guessed:
            self.notices.append(
                f"{source} behaves as the close and was taken for it; {option('columns')} names another"
            )
        roles = {"date": self.block.date, **self.block.shared, **feed.roles}
        spare = self.table.columns if self.alone and "implied" not in roles else []
        spare = [column for column in spare if column not in roles.values() and column.kind != "empty"][:20]
        decimal = next(iter(self.marks), self.settings.decimal)
        whole = replace(whole, beside=side_numbers(roles, spare, self.table.dates, decimal))
        numbers = np.arange(len(self.stamps))
        unreadable = np.isinf(whole.close)
        for asset, rows in self._assets(name, self.inside & ~np.isnan(whole.close)):
            history = whole.take(rows)
            by_date = numbers[rows][history.stamps.argsort(kind="stable")]
            bad = by_date[unreadable[by_date]]
            currencies = filter(None, map(currency_code, self._among("currency", by_date[::-1])))
            labelled = filter(None, map(currency_in, source.header))
            yield replace(
                history,
                asset=asset,
                market=next(iter(self._among("market", by_date)), ""),
                currency=next(currencies, None) or next(labelled, None),
                is_level="true" in map(str.lower, self._among("is level", by_date)),
                unreadable=source.cell(bad[0]) if len(bad) else "",
                selector=selector(spare, history.stamps, numbers[rows]),
            )

    def _whole(self, roles: dict[str, Column], name: str) -> tuple[Column, PriceSeries]:
        """The column that counts, and all rows' bars from it and its neighbours."""
        main = next(filter(roles.get, _SOURCES))
        settings = self.settings
        source = roles[main]
        numbers = cache(self._numbers)
        if settings.values != "prices" and main != "implied":
            values = numbers(source).values
            # Returns often keep the label of the closes that they were made from.
            if main == "level" or "return" in roles or np.sum(values < 0) > 0.15 * np.sum(values > 0):
                source = roles.get("return", source)
                growth = 1 + as_simple_returns(numbers(source), settings)
                source.use = "P&L from" if settings.values == "pnl" else "returns from"
                return source, PriceSeries(name, self.stamps, CLOSE_ONLY * growth, is_growth=True)
        bars = CLOSE_ONLY * numbers(source).as_shown()
        scale = np.ones(1)
        source.use = _SOURCES[main]
        adjusted = main == "adjusted close"
        if adjusted and "close" in roles:
            plain = numbers(roles["close"]).as_shown()
            scale = np.where(np.isfinite(plain), bars[3] / plain, np.nan)
            if lost := np.sum(np.isnan(bars[3]) & np.isfinite(plain)):
                self.notices.append(f"{lost} row(s) have a close but no adjusted close, and were left out")
        for row, key in enumerate(("open", "high", "low")):
            own = adjusted and roles.get(f"adjusted {key}")
            if key in roles and ("close" in roles or not own):
                bars[row] = self._numbers(roles[key]).as_shown() * scale
            elif own:
                bars[row] = self._numbers(own).as_shown()
        return source, PriceSeries(name, self.stamps, bars, in_percent=numbers(source).percent)

    def _assets(self, name: str, keep: np.ndarray) -> list[tuple[str, np.ndarray | slice]]:
        if "asset" not in self.names:
            return [(name, slice(None) if keep.all() else np.flatnonzero(keep))]
        codes, names = self.names["asset"]
        column = self.block.shared["asset"]
        if "" in names and (nameless := keep & (codes == names.index(""))).any():
            row = nameless.argmax() + column.first_row
            raise DataError(f"row {row} has a price but nothing under {column}; fill in its asset")
        return list(zip(names, rows_of_each(np.where(keep, codes, len(names)), len(names) + 1), strict=False))

    def _among(self, key: str, rows: np.ndarray) -> list[str]:
        """The distinct names that these rows have in a shared column, if there is one."""
        if key not in self.names:
            return []
        codes, names = self.names[key]
        return [names[code] for code in pd.unique(codes[rows])]

    def _names(self, column: Column) -> tuple[np.ndarray, list[str]]:
        """Per row an index into the distinct names, and those."""
        codes, cells = distinct(column.cells)
        texts = [clean_name(unescaped(cell) if self.table.delimiter else cell) for cell in cells.to_pylist()]
        merged, names = pd.Index(texts).factorize()
        return merged.astype("int32")[codes], list(names)

    def _numbers(self, column: Column) -> Numbers:
        """A column's numbers; NaN outside the window, so that what stands there decides nothing."""
        cells = column.cells
        inside = self.inside
        if not inside.all():  # not by `if_else`, which garbles a slice of text in older releases of pyarrow
            cells = cells.take(pa.array(np.arange(len(inside)), mask=~inside))
        numbers = parse_numbers(cells, self.settings.decimal, self._mark_elsewhere)
        if numbers.mark:
            self.marks[numbers.mark] = _MARKS[numbers.mark]
        column.use = ""
        return numbers

    def _mark_elsewhere(self, separator: str) -> str | None:
        """The decimal mark by the evidence of the other columns, or else by the habits of the format."""
        if self._proven_marks:
            return min(self._proven_marks) if len(self._proven_marks) == 1 else None
        usual = not self.block.date.dates.dotted if separator == "." else self.table.delimiter == ";"
        return separator if usual else None

    @cached_property
    def _proven_marks(self) -> set[str]:
        others = [column.cells for column in self.table.columns[:50] if column not in self.table.dates]
        return set(filter(None, map(decimal_mark, map(sample, filter(is_text, others)))))
