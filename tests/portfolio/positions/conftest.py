import openpyxl
import pytest

from regimecl.portfolio.valuation.book import read_book
from regimecl.settings import Settings
from tests.portfolio.positions.reading import prices


@pytest.fixture
def book(tmp_path):
    """Reads a file's text, a workbook's `sheets` as texts by name, or what a program would pass."""

    def read(given=None, capital=None, currency=None, columns=None, quoted=None, sheets=None):
        if isinstance(given, str):
            (tmp_path / "book.csv").write_text(given, encoding="utf-8")
            given = tmp_path / "book.csv"
        if sheets:
            workbook = openpyxl.Workbook(write_only=True)
            for name, text in sheets.items():
                sheet = workbook.create_sheet(name)
                for line in text.splitlines():
                    sheet.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
            workbook.save(given := tmp_path / "book.xlsx")
        portfolio = {"capital": capital, "currency": currency, "columns": columns or {}}
        return read_book(given, prices(quoted), Settings.model_validate({"portfolio": portfolio}))

    return read
