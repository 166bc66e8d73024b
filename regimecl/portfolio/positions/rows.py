"""The rows of a table of positions, whose cells are looked up by the role of their column."""

import datetime as dt
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from regimecl.data.readers.cells import matches, quoted, text_cells
from regimecl.data.readers.dates import parse_dates
from regimecl.data.readers.numbers import decimal_mark, parse_numbers
from regimecl.errors import DataError
from regimecl.portfolio.positions.columns import AMOUNTS, MAPPING, OTHER, Column, by_role, columns_of
from regimecl.portfolio.positions.position import ALWAYS
from regimecl.portfolio.positions.tables import Table
from regimecl.settings.data import DataSettings

SIDES = dict.fromkeys(("long", "l", "buy", "b", "bought", "receive"), 1)
SIDES |= dict.fromkeys(("short", "s", "sell", "sold", "sell short", "short sell", "short sale", "pay"), -1)

_BLANK = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "null", "n/a", "N/A"}
_LIKE_A_SIDE = re.compile("side|pos|way|stance|expos|dir|long|short|buy|sell|action|richtung|seite|sens|lado")
_NO_COLUMN = Column("")


class Layout:
    """A table's columns by their roles. Numbers and dates are read a column at a time, as their style is a column's."""

    def __init__(self, table: Table, mapping: Mapping[str, str], data: DataSettings) -> None:
        self.table = table
        self.data = data
        self.texts = {
            label: ["" if row[place] in _BLANK else row[place] for row in table.rows.values()]
            for place, label in enumerate(table.labels)
            if label
        }
        roles = {column.label: column.role for column in columns_of(self.texts, mapping)}
        side = "" if "side" in (*roles.values(), *mapping) else self._side_by_its_words(roles)
        self.side_is_doubtful = side and not _LIKE_A_SIDE.search(side)
        """Whether only its cells suggest the column of sides. They may be ratings, sizes or durations."""
        self.columns = by_role(list(self.texts), {**mapping, "side": side} if side else mapping)
        self.labels = defaultdict[str, list[str]](list)
        """Of all columns that could play each role, the best first."""
        for label in {**roles, **self.texts}:
            self.labels[roles.get(label, OTHER)].append(label)
        self.blank = [""] * len(table.rows)
        self.best = defaultdict(lambda: self.blank, {role: self.texts[one.label] for role, one in self.columns.items()})
        self.figures = cache(self._figures)
        self.days = cache(self._days)
        self.joined = cache(self._joined)

    def rows(self) -> list["Row"]:
        return [Row(self, place, number) for place, number in enumerate(self.table.rows)]

    def column(self, role: str) -> Column:
        return self.columns.get(role, _NO_COLUMN)

    def unused(self, overruled: set[str]) -> list[str]:
        read_in_vain = overruled if "quantity" in self.columns else {*overruled, "price", "multiplier"}
        used = {column.label for role, column in self.columns.items() if role not in read_in_vain}
        return [label for label in self.texts if label not in used]

    def _joined(self, *roles: str) -> list[str]:
        columns = [self.texts[label] for role in roles for label in self.labels[role]]
        return ["|".join(filter(None, cells)) for cells in zip(self.blank, *columns, strict=True)]

    def _figures(self, role: str) -> list[float]:
        """NaN where a cell is empty, and infinite where it is no number.

        Sums of money hardly have three decimals, and their neighbours say nothing of their size. So 15,000 and 15.000
        follow the table's other amounts, or else are read as in English, but beside semicolons they are ambiguous.
        """
        column = self.columns[role]
        mark: str | None = self.data.decimal
        if not column.understood:
            raise DataError(
                f"the brackets in {column.label!r} are not understood, and may give a unit; remove them, or name the "
                f"column in {MAPPING}"
            )
        cells = text_cells(self.best[role])
        large = role not in ("weight", "delta", "implied_vol") and column.scale == 1
        if large and not mark and len(either := cells.filter(matches(cells, r"\D*\d{1,3}[.,]\d{3}\D*"))):
            labels = [label for role in (*AMOUNTS, "either", "price") for label in self.labels[role]]
            amounts = text_cells([text for label in labels for text in self.texts[label]])
            habit = None if self.table.delimiter == ";" else "."
            mark = decimal_mark(cells) or decimal_mark(amounts) or parse_numbers(either, None, lambda _: habit).mark
        return (parse_numbers(cells, mark, {".": "."}.get).values * column.scale).tolist()

    def _days(self, role: str) -> list[dt.date | None]:
        return parse_dates(text_cells(self.best[role]), self.data).stamps.astype("datetime64[D]").tolist()

    def _side_by_its_words(self, roles: dict[str, str]) -> str:
        """The label of a column whose cells read like sides, but for the term of a tax lot."""
        for label, texts in self.texts.items():
            if roles.get(label, "either") == "either" and not re.search("term|period", label):
                words = set(map(str.lower, texts)) - {""}
                if "short" in words or (words <= SIDES.keys() and len("".join(words)) > 1):
                    return label
        return ""


class Row:
    """`row[role]` is the text in the column that plays that role, which is empty if there is none."""

    heading = account = ""
    """The headings above it, with a bar between, and the account that its cells or a line above it name."""
    date = ALWAYS.date()

    def __init__(self, layout: Layout, place: int, number: int) -> None:
        self.layout = layout
        self.place = place
        self.number = layout.table.name_of(number)
        self.name = self["asset"] or self.joined("description", "asset", "underlying").partition("|")[0]  # as of cash
        self.label = self.name[:60] or f"row {self.number}"

    def __getitem__(self, role: str) -> str:
        return self.layout.best[role][self.place]

    def joined(self, *roles: str) -> str:
        """The texts of every column that could play these roles, with bars between."""
        return self.layout.joined(*roles)[self.place]

    def cell(self, label: str) -> str:
        return self.layout.texts.get(label, self.layout.blank)[self.place]

    def others(self, pattern: str) -> str:
        """The texts of the columns that have no role, and such a label."""
        return "".join(self.cell(label) for label in self.layout.labels[OTHER] if re.search(pattern, label))

    def figure(self, role: str) -> float | None:
        if role not in self.layout.columns or math.isnan(figure := self.layout.figures(role)[self.place]):
            return None
        if math.isinf(figure):
            raise self._unreadable(role, "a number")
        return figure

    def day(self, role: str) -> dt.date | None:
        if not self[role]:
            return None
        if day := self.layout.days(role)[self.place]:
            return day
        raise self._unreadable(role, "a date")

    def fault(self, text: str) -> DataError:
        return DataError(f"{self.label} {text}")

    def _unreadable(self, role: str, wanted: str) -> DataError:
        label = self.layout.columns[role].label
        return DataError(f"{quoted(self[role])} in row {self.number} under {label!r} is not {wanted}")
