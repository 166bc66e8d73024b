"""A table's cells as histories, with an account of how they were read."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from regimecl.data.checks.findings import Extract
from regimecl.data.checks.returns import vouched_for, without_rates
from regimecl.data.readers.cells import distinct, is_text, matches, quoted, sample
from regimecl.data.readers.dates import Dates, parse_clocks, with_midnights_placed
from regimecl.data.readers.grid import too_large
from regimecl.data.readers.header import NoTableError, RawTable
from regimecl.data.readers.layout import Feed, feeds_in
from regimecl.data.readers.numbers import Numbers, are_numbers, as_simple_returns, decimal_mark, parse_numbers
from regimecl.data.readers.side_columns import SideColumns, wanted_rows
from regimecl.data.readers.words import currency_in, fold, meaning, role
from regimecl.data.series import FIELDS, IS_LEVEL, DateRange, PriceSeries, clean_name, currency_code, rows_of_each
from regimecl.errors import DataError
from regimecl.io.spreadsheet import unescaped
from regimecl.settings.data import DataSettings, option

_STARTS_LIKE_A_DATE = r"(?s)\s*(?:\d+[-/.]\w+[-/.]\d|\d{8}).*"
_MOST_LISTED = 6
_NUMBERS = {*FIELDS, *(f"adjusted {key}" for key in FIELDS), "level", "return"}


def extract(table: RawTable, name: str, window: DateRange, settings: DataSettings) -> Extract:
    """The table's assets within `window`. An asset that the table does not name is called `name`."""
    feeds = feeds_in(table, settings)
    if len(feeds) * len(table.columns[0]) > settings.max_rows:
        raise too_large(f"the limit of {settings.max_rows:,} closes")
    reader = _Reader(table, feeds, window, settings)
    implied, feeds = [feed for feed in feeds if feed.implied], [feed for feed in feeds if not feed.implied]
    histories, quotes = (
        [history for feed in some for history in reader.histories(feed, feed.name or name)] for some in (feeds, implied)
    )
    if not feeds:
        return Extract([], f"{reader.description()}; no prices", reader.notices, quotes)
    if settings.values != "prices" and len(feeds) > 1:
        histories = without_rates(histories, reader.notices)
    if feeds[0].guessed:
        label = table.label(feeds[0].roles["close"])
        reader.notices.append(f"{label} behaves as the close and was taken for it; {option('columns')} names another")
    reader.notices += _lookalikes([history.asset for history in histories])
    if all(feed.name and set(feed.roles) == {"date", "level"} for feed in feeds) and not settings.columns:
        blank = [place for place, kind in enumerate(table.kinds) if kind == "empty"]
        if named := [table.label(place) for place in blank if any(row[place] for row in table.header[-1:])]:
            reader.notices.append(f"no prices under {_some(named)}")
    if reader.rows_in_window and not any(len(history.stamps) for history in histories) and window == DateRange():
        raise NoTableError("no prices found: every close is missing; export it again")
    return Extract(histories, reader.description(), list(dict.fromkeys(reader.notices)), quotes)


def _lookalikes(assets: list[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for asset in dict.fromkeys(assets):
        spellings.setdefault(fold(asset).rstrip("."), []).append(repr(asset))
    return [f"{' and '.join(names)} were read as different assets" for names in spellings.values() if len(names) > 1]


def _some(labels: list[str]) -> str:
    labels = list(dict.fromkeys(labels))
    more = len(labels) - _MOST_LISTED
    return ", ".join(labels[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


class _Reader:
    def __init__(self, table: RawTable, feeds: list[Feed], window: DateRange, settings: DataSettings) -> None:
        self.table, self.feeds, self.window, self.settings = table, feeds, window, settings
        self.notices: list[str] = []
        self.used: dict[str, list[str]] = {}
        self.read: set[int] = set()
        self.in_percent: set[int] = set()
        self.marks: set[str | None] = set()
        self.dates = {place: self._dates(place) for place in dict.fromkeys(feed.roles["date"] for feed in feeds)}
        wanted = wanted_rows(table, settings, self.notices)
        self.inside = {place: window.holds(dates.stamps) & wanted for place, dates in self.dates.items()}
        self.rows_in_window = any(inside.any() for inside in self.inside.values())

    def histories(self, feed: Feed, name: str) -> list[PriceSeries]:
        roles, inside = feed.roles, self.inside[feed.roles["date"]]
        stamps = self.dates[roles["date"]].stamps
        if "time" in roles:
            stamps = stamps + parse_clocks(self.table.columns[roles["time"]])
        source, bars, returns = self._values(feed)
        given = bars[3] if returns is None or not np.isnan(bars[3]).all() else returns
        keep = inside & ~np.isnan(given)
        side_columns = SideColumns(self.table, feed, alone=[one for one in self.feeds if not one.implied] == [feed])
        beside = side_columns.numbers(self.settings.decimal or next(filter(None, self.marks), None))
        currency = next(filter(None, (currency_in(row[source]) for row in self.table.header)), None)
        in_percent = source in self.in_percent
        whole = PriceSeries(name, stamps, bars, None, returns, beside=beside, currency=currency, in_percent=in_percent)
        unreadable = np.isinf(given)
        markets = self._names(roles["market"]) if "market" in roles else None
        currencies = self._names(roles["currency"]) if "currency" in roles else None
        flags = self._names(place) if (place := self._level_flags()) is not None else None
        histories = []
        for asset, rows in self._assets(feed, name, keep):
            history = replace(whole.take(rows), asset=asset)
            if len(history.stamps):
                numbers = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
                market = markets[1][markets[0][numbers[history.stamps.argmin()]]] if markets else None
                bad = numbers[unreadable[rows]]
                where = self._place(source, int(bad[stamps[bad].argmin()])) if len(bad) else ""
                selector = side_columns.selector(history.stamps, numbers)
                history = replace(history, market=market or None, unreadable=where, selector=selector)
                if currencies:
                    codes = currencies[0][numbers[history.stamps.argsort()]]
                    named = (currency_code(currencies[1][code]) for code in pd.unique(codes[::-1]))
                    history = replace(history, currency=next(filter(None, named), currency))
                if flags and flags[1][flags[0][numbers[0]]].lower() == "true":
                    history = replace(history, is_level=True)
            histories.append(history)
        return self._with_returns(histories, feed) if returns is not None and given is not returns else histories

    def _level_flags(self) -> int | None:
        """The column by which a file that regimecl wrote marks its levels."""
        labels = [label.lower() for row in self.table.header[-1:] for label in row]
        if IS_LEVEL not in labels:
            return None
        self.read.add(place := labels.index(IS_LEVEL))
        return place

    def description(self) -> str:
        table = self.table
        parts = [table.form, *dict.fromkeys(dates.style for dates in self.dates.values())]
        parts += [f"decimal {name}" for mark, name in ((".", "point"), (",", "comma")) if mark in self.marks]
        parts += [f"{what} from {_some(labels)}" for what, labels in self.used.items()]
        read = self.read | {feed.roles[key] for feed in self.feeds for key in feed.roles if key not in _NUMBERS}
        unused = [
            place
            for place, kind in enumerate(table.kinds)
            if place not in read and (kind != "empty" or (table.header and table.header[-1][place]))
        ]
        return "; ".join([*parts, f"not used: {_some([table.label(place) for place in unused])}"] if unused else parts)

    def _values(self, feed: Feed) -> tuple[int, np.ndarray, np.ndarray | None]:
        """The column that counts, and from it and its neighbours the bars and the returns."""
        roles, settings = feed.roles, self.settings
        bars = np.full((4, len(self.table.columns[0])), np.nan)
        if feed.implied:
            bars[3] = self._prices(feed, roles["level"])
            self._note("implied volatility", roles["level"])
            return roles["level"], bars, None
        priced = "adjusted close" in roles or "close" in roles
        main = next(key for key in ("adjusted close", "close", "level", "return") if key in roles)
        if settings.values != "prices" and ("return" in roles or not priced or self._changes_sign(feed, roles[main])):
            source = roles.get("return", roles[main])
            self._note("P&L" if settings.values == "pnl" else "returns", source)
            return source, bars, as_simple_returns(self._numbers(feed, source), settings)
        bars[3] = self._prices(feed, roles[main])
        scale = None
        if main == "adjusted close" and "close" in roles:
            plain = self._prices(feed, roles["close"])
            scale = np.where(np.isfinite(plain), bars[3] / plain, np.nan)
            if lost := np.count_nonzero(np.isnan(bars[3]) & np.isfinite(plain)):
                self.notices.append(f"{lost} row(s) have a close but no adjusted close, and were left out")
        for row, key in enumerate(FIELDS[:3]):
            if key in roles and (scale is not None or f"adjusted {key}" not in roles):
                bars[row] = self._prices(feed, roles[key]) * (1 if scale is None else scale)
            elif f"adjusted {key}" in roles and main == "adjusted close":
                bars[row] = self._prices(feed, roles[f"adjusted {key}"])
        self._note("adjusted closes" if main == "adjusted close" else "closes", roles[main])
        if main == "close" and "return" in roles and not settings.columns:
            returns = self._numbers(feed, roles["return"]).values
            return roles[main], bars, np.where(np.isfinite(returns) & (returns > -50), returns, np.nan)
        return roles[main], bars, None

    def _prices(self, feed: Feed, place: int) -> np.ndarray:
        """A yield of 2.5% is 2.5, so that a basis point is 0.01 with or without the sign."""
        numbers = self._numbers(feed, place)
        if not numbers.percent:
            return numbers.values
        self.in_percent.add(place)
        return (numbers.values * 100).round(12)

    def _changes_sign(self, feed: Feed, place: int) -> bool:
        """Returns often keep the label of the closes that they were made from."""
        values = self._numbers(feed, place).values
        return bool(np.count_nonzero(values < 0) > 0.15 * np.count_nonzero(values > 0))

    def _with_returns(self, histories: list[PriceSeries], feed: Feed) -> list[PriceSeries]:
        """Total returns beside prices, as CRSP gives them, carry the splits and dividends that the prices lack."""
        if not vouched_for(histories):
            self.read.remove(feed.roles["return"])
            return [replace(history, returns=None) for history in histories]
        self._note("adjusted with the returns", feed.roles["return"])
        return [replace(history, bars=np.abs(history.bars)) for history in histories]  # a minus marks a midpoint

    def _note(self, what: str, place: int) -> None:
        self.used.setdefault(what, []).append(self.table.label(place))

    def _assets(self, feed: Feed, name: str, keep: np.ndarray) -> list[tuple[str, np.ndarray | slice]]:
        if "asset" not in feed.roles:
            return [(name, slice(0, len(keep)) if keep.all() else np.flatnonzero(keep))]
        codes, names = self._names(feed.roles["asset"])
        if "" in names and (nameless := keep & (codes == names.index(""))).any():
            row, label = nameless.argmax() + self.table.first_row, self.table.label(feed.roles["asset"])
            raise DataError(f"row {row} has a price but nothing under {label}; fill in its asset")
        groups = rows_of_each(np.where(keep, codes, len(names)), len(names) + 1)
        return list(zip(names, groups, strict=False))

    def _names(self, place: int) -> tuple[np.ndarray, list[str]]:
        codes, cells = distinct(self.table.columns[place])
        texts = [clean_name(unescaped(cell.strip()) if self.table.delimiter else cell) for cell in cells.to_pylist()]
        names = {name: code for code, name in enumerate(dict.fromkeys(texts))}
        return np.array([names[text] for text in texts], "int32")[codes], list(names)

    def _numbers(self, feed: Feed, place: int) -> Numbers:
        """A column's numbers; NaN outside the window, so that what stands there decides nothing."""
        inside, column = self.inside[feed.roles["date"]], self.table.columns[place]
        if not inside.all():  # not by `if_else`, which garbles a slice of text in older releases of pyarrow
            column = column.take(pa.array(np.arange(len(inside)), mask=~inside))
        dotted = self.dates[feed.roles["date"]].dotted
        numbers = parse_numbers(column, self.settings.decimal, lambda mark: self._mark_elsewhere(mark, dotted))
        self.marks.add(numbers.mark)
        self.read.add(place)
        return numbers

    def _mark_elsewhere(self, separator: str, dotted_dates: bool) -> str | None:
        """The decimal mark by the evidence of the other columns, or else by the habits of the format."""
        if self._proven_marks:
            return min(self._proven_marks) if len(self._proven_marks) == 1 else None
        usual = not dotted_dates if separator == "." else self.table.delimiter == ";"
        return separator if usual else None

    @cached_property
    def _proven_marks(self) -> set[str]:
        others = [column for place, column in enumerate(self.table.columns[:50]) if place not in self.table.dates]
        return {mark for column in others if is_text(column) and (mark := decimal_mark(sample(column)))}

    def _place(self, column: int, row: int) -> str:
        cell = quoted(self.table.columns[column][row].as_py())
        return f"{cell} in row {row + self.table.first_row} under {self.table.label(column)}"

    def _dates(self, place: int) -> Dates:
        """A column's dates, once it is clear that the rows without one hold no prices."""
        table = self.table
        roles = next(feed.roles for feed in self.feeds if feed.roles["date"] == place)
        dates = table.dates_in(place, self.settings)
        if "time" not in roles:
            price = table.label(roles["close"]) if "close" in roles and "high" not in roles else ""
            dates = with_midnights_placed(dates, table.label(place), price, self.settings, self.notices)
        undated = np.isnat(dates.stamps)
        inside = self.window.holds(dates.stamps)
        for row, fault in table.faults.items():
            if inside[row]:
                raise DataError(f"row {row + table.first_row} {fault}")
        if undated.all():
            raise NoTableError(f"no prices found: {self._place(place, 0)} is not a date, nor is any cell below it")
        if undated.any():
            self._check_undated(place, np.flatnonzero(undated), np.flatnonzero(~undated), inside)
        return dates

    def _check_undated(self, place: int, rows: np.ndarray, dated: np.ndarray, inside: np.ndarray) -> None:
        table = self.table
        after = np.searchsorted(dated, rows)
        rows = rows[inside[dated[np.maximum(after - 1, 0)]] | inside[dated[np.minimum(after, len(dated) - 1)]]]
        cells = table.columns[place].take(rows).cast("string").fill_null("")
        priced = np.zeros(len(rows), bool)
        mine = [feed.roles for feed in self.feeds if feed.roles["date"] == place]
        for column in {roles[key] for roles in mine for key in roles if key in _NUMBERS}:
            priced |= are_numbers(table.columns[column].take(rows).cast("string"))
        repeated_header = np.zeros(len(rows), bool)
        for at in np.flatnonzero(matches(cells, r"\W*\pL[^\d]*")).tolist():
            if role(cells[at].as_py()) == "date":
                self._check_repeated_header(int(rows[at]))
                repeated_header[at] = True
        footer = (rows > dated[-1]) & ~matches(cells, r"\s*\d[^\pL]*")
        faulty = (priced & ~footer & ~repeated_header) | matches(cells, _STARTS_LIKE_A_DATE)
        if faulty.any():
            raise DataError(
                f"{self._place(place, int(rows[faulty.argmax()]))} is not a date; correct or remove the row"
            )
        if (skipped := priced & footer).any():
            self.notices.append(
                f"row {rows[skipped.argmax()] + table.first_row} has no date and was taken for a footer"
            )

    def _check_repeated_header(self, row: int) -> None:
        cells = [clean_name(column[row].as_py()).casefold() for column in self.table.columns]
        known = [[cell.casefold() for cell in labels] for labels in self.table.header]
        heads_numbers = any(meaning(cell) or re.fullmatch(r"[^\d\s]+", cell) for cell in cells[1:])
        if cells not in known and heads_numbers:
            raise DataError(f"row {row + self.table.first_row} starts a second table; save each in a file of its own")
