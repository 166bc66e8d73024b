"""The cells of a positions file by the role of their column, with a record of which columns were used."""

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.columns import MEASURES, Column, roles_of
from regimecl.readers.tables import dates_of, numbers_of
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

_TOTAL = r"(?i)(grand |account |portfolio |sub-?)?(totals?|(?-i:[Ss]um)|summe):?"  # SUM is a ticker
_SIDE = r"(?i)\s*(long|short|buy|sell)\s*"


class Cells:
    def __init__(self, table: pd.DataFrame, data: DataSettings | None) -> None:
        self.table, self.data, self.notices = table, data, list[str]()
        self.columns, self._used = roles_of(table.columns), set[str]()
        self.table = self._without_footers()
        if self.table.empty:
            raise DataError("there are no rows; add one for each asset")
        self.assets = self.texts("asset")
        for label, cells in self.table.items():  # whatever it is called
            if _as_text(cells).str.fullmatch(_SIDE).all():
                self.columns.setdefault("side", Column(str(label)))

    def texts(self, role: str) -> pd.Series:
        if role not in self.columns:
            return pd.Series("", self.table.index, dtype=TEXT)
        return _as_text(self._cells(role)).str.strip()

    def numbers(self, role: str) -> pd.Series:
        if role not in self.columns:
            return pd.Series(np.nan, self.table.index)
        cells, column = self._cells(role), self.columns[role]
        large = role in ("position", "notional", "quantity", "dv01", "multiplier") and column.scale == 1
        values = cells.astype(float) if cells.dtype.kind in "iuf" else numbers_of(cells, self.data, large)
        if column.in_percent:
            values = values.where(self.texts(role).str.contains("%"), values / 100)
        if not column.understood:
            self.notices.append(f"the brackets in {column.label!r} were not understood; its numbers stand as they are")
        return values.where(np.isfinite(values)) * column.scale

    def dates(self) -> pd.Series:
        return dates_of(self._cells("date"), self.data)

    def refuse(self, faulty: pd.Series, fault: str) -> None:
        if faulty.any():
            row = faulty.idxmax()
            raise DataError(f"{self.assets[row][:60] or f'row {row}'} {fault}")

    def note_unused(self, read_in_vain: set[str]) -> None:
        used = {self.columns[role].label for role in self._used - read_in_vain}
        if unused := [repr(label) for label in self.table if label not in used]:
            self.notices.append(f"not used: {listed(unused, 12)}")

    def _cells(self, role: str) -> pd.Series:
        self._used.add(role)
        return self.table[self.columns[role].label]

    def _without_footers(self) -> pd.DataFrame:
        """Without totals, and the small print below the last position."""
        names = self.texts("asset")
        amounts = pd.concat([self.texts(name) for name in (*MEASURES, "notional")], axis=1).ne("").any(axis=1)
        texts = self.table.apply(_as_text)
        total = names.str.fullmatch(_TOTAL) | (names.eq("") & texts.iloc[:, 0].str.fullmatch(f"{_TOTAL}|SUM"))
        below = ~(amounts & ~total)[::-1].cummax()[::-1]
        words = texts.apply(lambda column: column.str.count(r"[\s:]")).max(axis=1)
        small_print = below & ~amounts & (names.eq("") | (texts.ne("").sum(axis=1).eq(1) & words.gt(1)))
        if total.any():
            self.notices.append(f"row {total.idxmax()} is a total, and was left out")
        return self.table[~(total | small_print)]


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.astype(str).mask(cells.isna(), "")
