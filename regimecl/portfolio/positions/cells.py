"""The cells of the tables of positions by the role of their column, without totals, lots and small print."""

import re
from collections.abc import Container, Mapping

import numpy as np
import pandas as pd

from regimecl.data.readers.tables import dates_of, decimal_mark_of, numbers_of
from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.positions.columns import AMOUNTS, MAPPING, Column, by_role, columns_of
from regimecl.portfolio.positions.kinds import is_heading
from regimecl.portfolio.positions.tables import Table
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

SIDES = dict.fromkeys(("long", "l", "buy", "b", "bought", "receive"), 1)
SIDES |= dict.fromkeys(("short", "s", "sell", "sold", "sell short", "short sell", "short sale", "pay"), -1)

_BLANK = ("-", "--", "\N{EN DASH}", "\N{EM DASH}", "null", "n/a", "N/A")
_TOTAL = r"(?:(?:sub-?)?totals?|(?-i:[Ss]um)|summe|gesamt)"  # SUM is a ticker
_ONLY_A_TOTAL = (
    rf"(?i)(?:[\w&]+ ){{0,3}}{_TOTAL}(?: (?:for|of|in|account|portfolio|net|market|value|positions|holdings)\b.*)?:?"
)
_LOT = r"(?i)(?:tax )?lots?|detail"
_SUMMARY = rf"(?i){_TOTAL}|summary|various|multiple|consolidated|all(?: accounts)?"


class Part:
    """One table, with the columns that it has."""

    def __init__(self, table: Table, data: DataSettings | None, mapping: Mapping[str, str], priced: Container[str]):
        self.table, self.data, self.source = table.cells, data, table
        self.text = self.table.astype("string").fillna("").astype(TEXT).apply(lambda cells: cells.str.strip())
        self.text = self.text.mask(self.text.isin(_BLANK), "")
        mapping = {**_side_by_its_words(self.text, mapping), **mapping}
        self.columns, self._all = by_role(list(self.table), mapping), columns_of(self.table, mapping)
        self.names = self.texts("asset")
        for label in self._labels("description", "asset", "underlying"):  # cash often has no symbol
            self.names = self.names.mask(self.names == "", self.text[label])
        self.table.attrs["decimal"] = decimal_mark_of(self.table[self._labels(*AMOUNTS, "either", "price")])
        self.other = [label for label in self.table if label not in {column.label for column in self._all}]

        alone = self.text.ne("").sum(axis=1) == 1
        sole = self.text[alone].apply("".join, axis=1, result_type="reduce").astype(TEXT)
        sole = sole[[text not in priced for text in sole]]
        headings = pd.concat([sole[list(map(is_heading, sole))], self._headings_with_sums(priced, alone)])
        accounts = sole[sole.str.contains(r"(?i)\baccount\b")]
        above = table.title if is_heading(table.title) else table.sheet if is_heading(table.sheet) else ""
        self.heading = self._downwards(headings, above)
        self.account = self.joined("account") + self._downwards(accounts, "")
        self._drop(self.text.index.isin([*headings.index, *accounts.index]) | self._small_print(alone))
        self.totals = self._drop(self._totals(priced))
        self.lots = self._drop(self._marked_lots() | self._lots_below_their_sum())
        self.totals = self.totals.append(self._drop(self._marked_summaries()))

    def texts(self, role: str) -> pd.Series:
        return self.text[self.columns[role].label] if role in self.columns else pd.Series("", self.text.index, TEXT)

    def joined(self, *roles: str) -> pd.Series:
        """The texts of every column that could play these roles."""
        texts = pd.Series("", self.text.index, TEXT)
        for label in self._labels(*roles):
            texts += self.text[label] + "|"
        return texts.str.strip("|")

    def numbers(self, role: str, rows: pd.Index | None = None) -> pd.Series:
        rows = self._among(rows)
        if role not in self.columns or rows.empty:
            return pd.Series(np.nan, rows)
        column = self.columns[role]
        if not column.understood:
            raise DataError(
                f"the brackets in {column.label!r} are not understood, and may give a unit; remove them, or name the "
                f"column in {MAPPING}"
            )
        cells = self.table.loc[rows][column.label]
        large = role not in ("weight", "delta", "implied_vol") and column.scale == 1
        values = cells.astype(float) if cells.dtype.kind in "iuf" else numbers_of(cells, self.data, large)
        return values.where(np.isfinite(values)) * column.scale

    def dates(self, role: str, rows: pd.Index | None) -> pd.Series:
        rows = self._among(rows)
        if role not in self.columns or self.texts(role)[rows].eq("").all():
            return pd.Series(pd.NaT, rows, "datetime64[us]")
        return dates_of(self.table[self.columns[role].label].loc[rows], self.data)

    def _among(self, rows: pd.Index | None) -> pd.Index:
        return self.text.index if rows is None else self.text.index[self.text.index.isin(rows)]

    def _labels(self, *roles: str) -> list[str]:
        return [column.label for role in roles for column in self._all if column.role == role]

    def _downwards(self, texts: pd.Series, first: str) -> pd.Series:
        """For each row, the last of `texts` that stands on it or above it."""
        return texts.astype("string").reindex(self.text.index).ffill().fillna(first).astype(TEXT)

    def _drop(self, unwanted: pd.Series) -> pd.Index:
        dropped = self.text.index[unwanted]
        self.text, self.names = self.text[~unwanted], self.names[~unwanted]
        self.heading, self.account = self.heading[~unwanted], self.account[~unwanted]
        return dropped

    def _size(self) -> pd.Series:
        """The amounts that a total would add up."""
        return self.numbers(next(role for role in ("position", *AMOUNTS) if role in self.columns)).fillna(0)

    def _marked(self, pattern: str) -> pd.Series:
        marks = [self.text[label].str.fullmatch(pattern) for label in [*self.other, *self._labels("type", "account")]]
        return pd.Series(np.any(marks, axis=0), self.text.index)

    def _headings_with_sums(self, priced: Container[str], alone: pd.Series) -> pd.Series:
        """Rows such as `Equities`, whose amount is that of the rows below."""
        kinds = [name for name in self.names.unique() if name not in priced and is_heading(name)]
        if not (named := self.names.isin(kinds) & ~alone).any():
            return self.names[named]
        size = self._size()
        return self.names[named & _alike(size, size.mask(named, 0).groupby(named.cumsum()).transform("sum"))]

    def _small_print(self, alone: pd.Series) -> pd.Series:
        """Rows with no amount that name nothing, or are a sentence below the last position."""
        sized = pd.concat([self.texts(role) for role in AMOUNTS], axis=1).ne("").any(axis=1)
        below = ~sized[::-1].cummax()[::-1]
        return ~sized & (self.names.eq("") | (alone & below & self.names.str.count(r"[\s:]").gt(1)))

    def _totals(self, priced: Container[str]) -> pd.Series:
        """Rows that are called a total and nothing else, or that add up those above and have no other name."""
        names = self.names.mask(self.names == "", self.text.iloc[:, 0])
        named = names.str.contains(rf"(?i)\b{_TOTAL}\b|^net .*value$")
        named[named] = np.array([name not in priced for name in self.names[named]], bool)
        total = named & names.str.fullmatch(_ONLY_A_TOTAL) & self.texts("price").eq("")
        if not (doubtful := ~total & (named | (self.names.eq("") & self.texts("price").eq("")))).any():
            return total
        size = self._size()
        held = size.mask(total | doubtful, 0)
        run = held.groupby((total | doubtful).shift(fill_value=False).cumsum()).cumsum()
        return total | (doubtful & (_alike(size, run) | _alike(size, held.cumsum())))

    def _marked_lots(self) -> pd.Series:
        """Rows that some column calls lots, of a holding that also has a row which it does not."""
        if not (marked := self._marked(_LOT)).any():
            return marked
        holding = [self.names.mask(self.names == "").ffill(), self.account, self.texts("date")]
        return marked & ~marked.groupby(holding).transform("all").astype(bool)

    def _marked_summaries(self) -> pd.Series:
        """Rows that some column calls a summary, and that the holding's other rows add up to."""
        if not (marked := self._marked(_SUMMARY)).any():
            return marked
        size, holding = self._size(), [self.names, self.texts("date")]
        return marked & _alike(*(size.where(rows, 0).groupby(holding).transform("sum") for rows in (marked, ~marked)))

    def _lots_below_their_sum(self) -> pd.Series:
        """Rows that add up to the one above, and have either no name of their own or a date of purchase."""
        nameless = self.names.eq("") | self.names.str.fullmatch(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}")
        bought = self.text[[label for label in self.other if re.search("date|acquired|open|lot", label)]].ne("")
        names = self.names.mask(nameless).ffill()
        lot = nameless | (bought.any(axis=1) & names.eq(names.shift()))
        if not lot.any():
            return lot
        size, holding = self._size(), (~lot).cumsum()
        whole = size.mask(lot | bought.any(axis=1), 0).groupby(holding).transform("sum")
        return lot & _alike(whole, size.where(lot, 0).groupby(holding).transform("sum"))


class Cells:
    """Several tables as one."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts, self.notices = [part for part in parts if len(part.text)], list[str]()
        if not self.parts:
            raise DataError("there are no rows; add one for each asset")
        self.assets = pd.concat([part.names for part in self.parts])
        self.labels = self.assets.str[:60]
        """What messages call each row."""
        self.headings = pd.concat([part.heading for part in self.parts])
        self.accounts = pd.concat([part.account for part in self.parts])
        self.other = pd.concat([part.text[part.other] for part in self.parts]).fillna("")
        """The texts of the columns that have no role."""
        self.table = pd.concat([pd.Series(place, part.text.index) for place, part in enumerate(self.parts)])
        for what in ("totals", "lots"):
            if rows := [str(row) for part in parts for row in getattr(part, what)]:
                self.notices.append(f"left out, as {what} that other rows repeat: row {listed(rows)}")

    def has(self, role: str) -> bool:
        return any(role in part.columns for part in self.parts)

    def texts(self, role: str) -> pd.Series:
        return pd.concat([part.texts(role) for part in self.parts])

    def joined(self, *roles: str) -> pd.Series:
        return pd.concat([part.joined(*roles) for part in self.parts])

    def numbers(self, role: str, rows: pd.Index | None = None) -> pd.Series:
        """Of all rows, or of some alone, so that the others may hold anything."""
        return pd.concat([part.numbers(role, rows) for part in self.parts])

    def dates(self, role: str = "date", rows: pd.Index | None = None) -> pd.Series:
        return pd.concat([part.dates(role, rows) for part in self.parts])

    def column(self, role: str) -> pd.DataFrame:
        """Per row, the fields of the `Column` that plays a role in its table."""
        columns = pd.DataFrame([part.columns.get(role, Column("")) for part in self.parts])
        return columns.iloc[self.table].set_axis(self.table.index)

    def refuse(self, faulty: pd.Series, fault: str) -> None:
        if faulty.any():
            row = faulty.idxmax()
            raise DataError(f"{self.labels[row] or f'row {row}'} {fault}")

    def note_unused(self, read_in_vain: set[str]) -> None:
        unused: dict[str, None] = {}
        for part in self.parts:
            used = {column.label for role, column in part.columns.items() if role not in read_in_vain}
            unused |= dict.fromkeys(repr(label) for label in part.table if label not in used)
        if unused:
            self.notices.append(f"not used: {listed(unused, 12)}")


def _side_by_its_words(text: pd.DataFrame, mapping: Mapping[str, str]) -> dict[str, str]:
    """A column of any label gives the side if it says so, but for the term of a tax lot."""
    roles = {column.label: column.role for column in columns_of(text, mapping)}
    for label in text:
        if (
            "side" not in roles.values()
            and roles.get(label, "either") == "either"
            and not re.search("term|period", label)
        ):
            words = set(text[label].str.lower().unique()) - {""}
            if "short" in words or (words <= SIDES.keys() and len("".join(words)) > 1):
                return {"side": label}
    return {}


def _alike(one: pd.Series, other: pd.Series) -> pd.Series:
    """Equal but for rounding, and not zero."""
    return (one - other).abs() < 0.002 * one.abs()
