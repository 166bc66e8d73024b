"""Which columns of a table are which asset's prices."""

import re
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from regimecl.data.readers.behaviour import Probe, bar_groups, between, changes, opens
from regimecl.data.readers.cells import distinct, matches, sample
from regimecl.data.readers.columns import Column, NoTableError, RawTable
from regimecl.data.readers.dates import CLOCK
from regimecl.data.readers.grouping import grouped
from regimecl.data.readers.header import heads_dates
from regimecl.data.readers.numbers import parse_numbers
from regimecl.data.readers.words import fold, is_unit, meaning, role
from regimecl.data.series import FIELDS
from regimecl.errors import DataError
from regimecl.settings.data import option
from regimecl.wording import listed

_VALUES = {"adjusted close", "close", "level", "return"}
_RANGE = {"open", "high", "low"}
_ASIDES = ("split", "factor", "distribution", "currency", "other")
_INITIALS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
_TICKER = re.compile(r"[A-Z]{1,4}")  # LOW, OPEN and NAV are tickers too
_PROBE_ROWS = 250
_MOST_PROBED = 20
_NAME_THE_COLUMN = f"name the closes with {option('columns')}"


class Feed(NamedTuple):
    """The columns of one asset, or of all those that the column `asset` names, by role.

    The role `level` stands for numbers whose label does not say what they are: prices, unless a setting says otherwise.
    """

    roles: dict[str, Column]
    name: str = ""
    guessed: bool = False
    """Whether the close was told from its numbers alone."""


def blocks_in(table: RawTable) -> list["Block"]:
    """Each date column with the columns that it dates: all of them, unless assets stand side by side."""
    columns = table.columns
    dates = table.dates
    starts = sorted(date.number - 1 for date in dates)
    sides = [columns[start:end] for start, end in pairwise([*starts, len(columns)])]
    filled = all(any(column.kind != "text" for column in side[1:]) for side in sides)
    named = {any(meaning(cell).role in _VALUES for column in side[1:] for cell in column.header) for side in sides}
    alike = len(set(map(str, dates))) < len(dates)
    if len(sides) > 1 and filled and (alike or len(named) == 1):
        blocks = [Block(date, members, side_by_side=True) for date, *members in sides]
    elif alike:
        raise DataError("several columns hold dates; put each to the left of the prices that it dates")
    else:
        blocks = [Block(_day_of_prices(*dates), [column for column in columns if column not in dates])]
    if blocks := [block for block in blocks if block.feeds]:
        return blocks
    if wanted := columns[0].settings.columns:
        raise NoTableError(f"no column of numbers is called {listed(wanted, last='or')}; it has {names_of(columns)}")
    raise NoTableError(
        f"no prices found: no column beside the dates holds closes; check the export, or {_NAME_THE_COLUMN}"
    )


def names_of(columns: Iterable[Column]) -> str:
    return listed(dict.fromkeys(map(str, columns)), 8)


def _day_of_prices(first: Column, *others: Column) -> Column:
    """Where labels do not decide, the earliest: a price is published and settled after its day."""
    for other in () if heads_dates(first.header) else others:
        one, two = (column.dates.stamps[:_PROBE_ROWS].astype("datetime64[D]") for column in (first, other))
        if np.mean((one > two) & (one < two + 8)) > 0.5 and len(set(two)) > len(set(one)) / 2:
            first = other
    return first


class Block:
    """A column of dates and its `members`: those that describe a row, which are `shared`, and the assets' `feeds`."""

    def __init__(self, date: Column, members: list[Column], side_by_side: bool = False) -> None:
        self.date = date
        self.members = members
        self.side_by_side = side_by_side
        self.settings = date.settings
        self.other_rows = self._give_labels()
        self.shared = self._shared_roles()
        self.is_long = "asset" in self.shared
        numeric = [column for column in members if column.kind == "number" and column not in self.shared.values()]
        self.wanted = {fold(name.strip()) for name in self.settings.columns}
        implied = [column for column in numeric if self._is_implied(column)]
        self.numeric = [column for column in numeric if column not in implied]
        if self.wanted:
            self.feeds = self._chosen()
        elif any(column.label for column in members):
            fields = self._fields()
            self.feeds = self._by_field(fields) or self._by_behaviour(fields) or self._wide(fields)
        else:
            self.feeds = self._unlabelled()
        self.feeds += [Feed({"implied": column}, self._owner(column)) for column in implied]

    def _row(self, row: int, merged: bool = False) -> dict[Column, str]:
        """A row of the header. Where cells may be `merged`, an empty one repeats the last text."""
        cells = [column.header[row] for column in self.members]
        if merged:
            start = self.date.header[row] if self.side_by_side else ""
            _, *cells = accumulate(cells, lambda last, cell: cell or last, initial=start)
        return dict(zip(self.members, cells, strict=True))

    def _give_labels(self) -> list[int]:
        """Label the members by one row of the header, and return the other rows, from the body up."""
        rows = list(range(len(self.date.header)))[::-1]
        best = max(rows, key=self._fitness)
        spans_others = any(any(column.header[best + 1 :]) for column in self.members)
        labels = self._row(best, spans_others and role(self.date.header[best]) != "date")
        has_initials = set(map(str.lower, labels.values())) >= set("ohlc") and len(labels) <= 12
        for column, label in labels.items():
            column.label = _INITIALS.get(label.lower(), label) if has_initials else label
        rows.remove(best)
        return rows

    def _fitness(self, row: int) -> tuple[int, ...]:
        """Nearest the body wins a tie; a row that also labels the dates beats a row of units below it."""
        cells = set(self._row(row).values()) - {""}
        roles = {role(cell) for cell in cells if not _TICKER.fullmatch(cell)} - {""}
        closes = not _VALUES.isdisjoint(map(role, cells))
        over_dates = role(self.date.header[row]) in ("date", "time", "asset")
        return bool(cells), closes, len(roles) * closes, over_dates, not all(map(is_unit, cells)), len(cells)

    def _shared_roles(self) -> dict[str, Column]:
        """The columns that describe a row: its time, asset, market and currency, and whether it is of a level."""
        shared: dict[str, Column] = {}
        has_values = any(column.role in _VALUES for column in self.members)
        for column in sorted(self.members, key=lambda column: column.meaning.rank):
            if column.role in ("asset", "market"):
                fits = _holds_names(column) and (has_values or column.kind != "number")
            else:
                fits = column.role == "time" or (column.role in ("currency", "is level") and column.kind == "text")
            if fits:
                shared.setdefault(column.role, column)
        for column in self.members:
            if column.kind != "text" or column in shared.values():
                continue
            if matches(sample(column.cells), CLOCK).mean() > 0.5:
                shared.setdefault("time", column)
            elif "asset" not in shared and not column.role and self._tells_assets(column):
                shared["asset"] = column
        return shared

    def _tells_assets(self, column: Column) -> bool:
        """Whether it leads a row with no header, or dates repeat as a rule and it is what their rows differ in."""
        if column.number < self.date.number and not any(member.label for member in self.members):
            return True
        days = distinct(self.date.cells)[0]
        names = distinct(column.cells)[0]
        pairs = len(np.unique(days.astype(int) * len(days) + names))
        return pairs > max(1.2 * (days.max() + 1), 0.9 * len(days))

    def _is_implied(self, column: Column) -> bool:
        label = fold(column.label)
        if label in ("iv", "ivol"):  # which are tickers too
            return label not in self.wanted and (self.is_long or any("close" in one.role for one in self.members))
        return label not in self.wanted and column.meaning.role == "implied"

    def _owner(self, column: Column) -> str:
        """The asset whose implied volatility a column holds."""
        names = [feed.name for feed in self.feeds]
        above = names if len(names) == 1 else [self._row(row, merged=True)[column] for row in self.other_rows]
        return column.meaning.asset or next((name for name in above if name in names or not names), "")

    def _fields(self) -> list[Column]:
        """The numeric columns whose labels name a field, less those that are tickers among tickers."""
        known = [column for column in self.numeric if column.meaning.role not in ("", "asset", "market")]
        unknown = sum(bool(column.label) for column in self.numeric) - len(known)
        exact = [column for column in known if column.role]
        roles = {column.role for column in known}
        among_tickers = unknown >= len(exact) or roles.isdisjoint({*_VALUES, "high"})
        if among_tickers and not self.is_long and not {"high", "low"} <= roles:
            spelling = str.upper if unknown > 4 * len(exact) else str
            exact = [one for one in exact if not _TICKER.fullmatch(spelling(one.label))]
            exact = [one for one in exact if not unknown or one.role != "level"]
        if any(column.role in _VALUES for column in exact):
            return exact
        # Labels such as `AAPL Close` count if they leave no stray column, or come with ranges.
        known = [column for column in known if column in exact or not column.role]
        meanings = [column.meaning for column in known]
        closed = {one.asset for one in meanings if one.role in _VALUES}
        ranged = sum(one.role in _RANGE and one.asset in closed for one in meanings) >= min(unknown + 1, 3)
        strays = unknown or {one.asset for one in meanings if one.role not in _ASIDES} - {*closed, ""}
        return known if ranged or not strays else exact

    def _by_field(self, fields: list[Column]) -> list[Feed]:
        names = self._names(fields)
        fields = [one for one in fields if one.meaning.role not in ("date", "time", "currency", "volume", "other")]
        feeds = [
            Feed(_by_role(columns), name)
            for name, columns in grouped(fields, lambda column: column.meaning.asset or names.get(column, "")).items()
            if any(column.meaning.role in _VALUES for column in columns)
        ]
        if len(feeds) > 1 and self.is_long:
            raise DataError(f"several columns could be the close; {_NAME_THE_COLUMN}")
        return feeds

    def _names(self, fields: list[Column]) -> dict[Column, str]:
        """Per column, the asset that another header row gives it."""
        values = [column for column in fields if column.meaning.role in _VALUES]
        needed = len({column.meaning for column in values}) < len(values) or self.side_by_side
        for row in sorted(self.other_rows, key=lambda row: role(self.date.header[row]) != "asset"):
            corner = self.date.header[row]
            announced = role(corner) == "asset"
            names = self._row(row, needed or announced)
            given = {names[column] for column in fields}
            # Where names are needed, they may be currencies, or tickers such as LOW.
            plausible = announced or (needed and len(given) > 1) or not all(is_unit(one) or role(one) for one in given)
            if needed:
                fitting = len({(names[column], column.meaning) for column in values}) == len(values)
            else:
                fitting = len(given) == 1 and (not corner or role(corner) in ("asset", "date"))
            if plausible and fitting and "" not in given:
                return names
        if needed and any(column.role for column in values):
            raise DataError(
                f"several columns are called {values[0]}, and no header row names their assets; "
                f"add one, or {_NAME_THE_COLUMN}"
            )
        return {}

    def _by_behaviour(self, fields: list[Column]) -> list[Feed]:
        """One asset's bars, where the close has an unknown label and only one column can be it."""
        roles = {column.role: column for column in fields if column.role in _RANGE}
        unknown = self._unknown(fields)
        probe = self._probe([*unknown, *roles.values()])
        if len(roles) == len(_RANGE) and probe:
            inside = [one for one in unknown if between(probe[roles["low"]], probe[roles["high"]], probe[one]) > 0.95]
            if len(inside) == 1:
                return [Feed(roles | {"close": inside[0]}, guessed=True)]
        if len(groups := bar_groups(probe)) == 1:
            low, *middle, high = groups[0]
            for first, last in (middle, middle[::-1]):
                if last in unknown and opens(probe[first], probe[last], margin=0.7):
                    return [Feed(dict(zip(FIELDS, (first, high, low, last), strict=True)), guessed=True)]
        return []

    def _unknown(self, fields: list[Column]) -> list[Column]:
        return [column for column in self.numeric if not (column.role and column in fields)]

    def _wide(self, fields: list[Column]) -> list[Feed]:
        """A column for each asset."""
        if any(column.role in _RANGE for column in fields):
            raise DataError(f"no column is a close (it has {names_of(self.numeric)}); {_NAME_THE_COLUMN}")
        columns = [
            column
            for column in self._unknown(fields)
            if not re.fullmatch(r"(?i)|.+[\W_]volume|volume[\W_].+", column.label)
            if column.number > self.date.number or (abs(np.diff(self._first_numbers(column))) != 1).any()  # a count
        ]
        probe = self._probe(columns)
        derived = changes(probe) if self.settings.values == "prices" else set()
        columns = [column for column in columns if column not in derived]
        if len(columns) > 1 and (self.is_long or bar_groups(probe)):
            raise DataError(f"it is not clear which of {names_of(columns)} is the close; {_NAME_THE_COLUMN}")
        return [Feed({"level": column}, "" if derived and len(columns) == 1 else column.label) for column in columns]

    def _unlabelled(self) -> list[Feed]:
        if len(self.numeric) < 2:
            return [Feed({"level": column}) for column in self.numeric]
        if len(self.numeric) >= 4:
            first, high, low, last = self._probe(self.numeric[:4]).values()
            if between(low, high, first, last) > 0.8 and opens(first, last):
                return [Feed(dict(zip(FIELDS, self.numeric, strict=False)))]
        raise DataError(f"it has no header and {len(self.numeric)} columns of numbers; add one, or {_NAME_THE_COLUMN}")

    def _chosen(self) -> list[Feed]:
        """The columns that the user named, with the open, high and low that go with them."""
        numbers = self.wanted - {column.label for column in self.members}
        chosen = [
            column
            for column in self.numeric
            if self.wanted.intersection(map(fold, [column.label, *column.header])) or str(column.number) in numbers
        ]
        roles = {column.role for column in chosen}
        if len(chosen) == 1:
            (column,) = chosen
            known = _by_role(one for one in self.numeric if one.role)
            ranges = {key: known[key] for key in _RANGE & known.keys() if not column.role}
            if column.role in _VALUES and sum(one.meaning == column.meaning for one in self.numeric) > 1:
                above = (column.header[row] for row in self.other_rows)
                return [Feed({"level": column}, next((name for name in above if not is_unit(name)), ""))]
            if len(ranges) > 1 and "close" in known:  # the range is that of the plain close
                return [Feed({"adjusted close": column, "close": known["close"], **ranges})]
            among_bars = len(_RANGE & known.keys()) > 1 or bar_groups(self._probe(self.numeric))
            if column.role not in _VALUES and (among_bars or self.is_long or not column.label):
                return [Feed({"level": column, **ranges})]
        if roles & _VALUES:
            beside = {*_RANGE, "close"} if "adjusted close" in roles else _RANGE
            return self._by_field([one for one in self.numeric if one.role in beside or (one.role and one in chosen)])
        if len(chosen) > 1 and self.is_long:
            raise DataError(f"each row is one asset's, so give {option('columns')} a single column")
        return [Feed({"level": column}, column.label or str(column)) for column in chosen]

    def _probe(self, columns: list[Column]) -> Probe:
        """Of no column if there are many, as those are assets."""
        if len(columns) > _MOST_PROBED:
            return {}
        rows = self.date.dates.stamps[:_PROBE_ROWS].argsort(kind="stable")
        if self.is_long:
            rows = rows[distinct(self.shared["asset"].cells[:_PROBE_ROWS])[0][rows] == 0]
        return {column: self._first_numbers(column)[rows] for column in columns}

    def _first_numbers(self, column: Column) -> np.ndarray:
        return parse_numbers(column.cells[:_PROBE_ROWS], self.settings.decimal).values


def _by_role(columns: Iterable[Column]) -> dict[str, Column]:
    """The best column for each role, which is the first among equals."""
    return {one.meaning.role: one for one in sorted(columns, key=lambda column: column.meaning.rank)[::-1]}


def _holds_names(column: Column) -> bool:
    """Numbers may be codes, unless they have decimals, or are one serial under `name`."""
    names = distinct(column.cells[:_PROBE_ROWS])[1].to_pylist()  # NA is a name here
    prices = 2 * sum("." in name for name in names) > len(names) > 2
    serial = len(names) == 1 and fold(column.label) == "name"
    return any(names) and not (column.kind == "number" and (prices or serial))
