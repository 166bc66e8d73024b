"""Formats, encodings and size limits."""

import gzip
import io
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlwt

from regimecl import DataError
from regimecl.data.readers.sources import inspect_prices, read_prices
from regimecl.data.readers.tables import read_table
from regimecl.settings.data import DataSettings
from tests.data.histories import assert_holds, bars, german, lines, save

HISTORY = bars()
TEXT = HISTORY.to_csv().encode()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(history):
    return [["Date", "Close"], *([day.to_pydatetime(), close] for day, close in history["close"].items())]


@pytest.mark.parametrize(
    "contents",
    [
        gzip.compress(TEXT),
        zipped(x=TEXT),
        HISTORY.to_parquet(),
        HISTORY.reset_index().to_parquet(),
        TEXT.replace(b"\n", b"\r"),
    ],
    ids=["gzip", "zip", "parquet", "parquet without index", "old Mac"],
)
def test_the_format_is_told_by_the_contents(tmp_path, contents):
    (tmp_path / "x.dat").write_bytes(contents)
    assert_holds(read_prices(tmp_path / "x.dat"), HISTORY)


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        *((name, "Date;Clôture;Volume") for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        ("cp1250", "Data;Zamknięcie;Wolumen"),
        ("cp932", "日付;終値;出来高"),
    ],
)
def test_encodings_are_detected(tmp_path, encoding, header):
    prices = read_prices(save(tmp_path / "x.csv", header, lines(HISTORY, "{d:%d.%m.%Y};{C};7"), encoding=encoding))
    assert_holds(prices, HISTORY, ["close"])
    assert set(prices["asset"]) == {"x"}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_read_with_neither_a_mark_nor_a_known_label(tmp_path, encoding):
    path = save(tmp_path / "x.csv", lines(HISTORY, "{d:%Y%m%d},{c:.8f}"), encoding=encoding)
    assert_holds(read_prices(path), HISTORY, ["close"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_beats_the_setting(tmp_path, encoding):
    path = save(tmp_path / "x.csv", "Date;Nestlé", lines(HISTORY, "{d:%d.%m.%Y};{C}"), encoding=encoding)
    assert set(read_prices(path, encoding="cp1250")["asset"]) == {"Nestlé"}


@pytest.mark.parametrize(
    ("encoding", "header", "price", "asset"),
    [
        ("cp1250", "Data;Wolumen;Zamknięcie", "7;{C}", "x"),
        ("cp1252", "Tag;Mærsk", "{C}", "Mærsk"),
        ("cp1252", "Data;Mærsk", "{C}", "Mærsk"),  # one of the two has an even length, as UTF-16 has
        ("cp1252", "Datum;Schluss", "{C}\xa0€", "x"),
        ("cp1252", "Date;Mærsk", "£{C}", "Mærsk"),
        ("cp1252", "Date;Close", "£{C}", "x"),  # which is valid Shift JIS too
        ("utf-8", "Pvm;Päätös", "{C}", "Päätös"),  # and so is this
        ("utf-8", "★ € £ ¥ © ® ™ ±\nDate;ＴＯＰＩＸ", "{C}", "ＴＯＰＩＸ"),  # noqa: RUF001
    ],
)
def test_a_few_letters_among_many_figures_are_enough(tmp_path, encoding, header, price, asset):
    prices = read_prices(save(tmp_path / "x.csv", header, lines(HISTORY, "{d:%d.%m.%Y};" + price), encoding=encoding))
    assert set(prices["asset"]) == {asset}
    assert prices["close"].tolist() == pytest.approx(HISTORY["close"].tolist())


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1251", "Дата;Объем;Закрытие"),
        ("cp1251", "Date;Объем;Закрытие"),
        ("gbk", "日期;成交量;收盘"),
        ("cp949", "날짜;거래량;종가"),
    ],
)
def test_a_header_in_another_code_page_asks_for_it(tmp_path, encoding, header):
    path = save(tmp_path / "x.csv", header, lines(HISTORY, "{d:%d.%m.%Y};{O};{C}"), encoding=encoding)
    with pytest.raises(DataError, match="--encoding"):
        read_prices(path)
    assert_holds(read_prices(path, encoding=encoding), HISTORY, ["close"])


@pytest.mark.parametrize(("style", "value"), [("0.00%", 0.25), ('0.00"%"', 25), ("0.00\\%", 25), ('0.0" %"', 25)])
def test_a_percentage_is_read_as_it_is_shown(tmp_path, style, value):
    book = openpyxl.Workbook()
    book.active.append(["asset", "weight"])
    book.active.append(["KO", value])
    book.active["B2"].number_format = style
    book.save(tmp_path / "x.xlsx")
    assert read_table(tmp_path / "x.xlsx", DataSettings())["weight"].tolist() == ["25%"]


def test_a_workbook_may_mix_typed_cells_with_text_and_hold_notes(tmp_path):
    history = HISTORY.assign(close=(HISTORY["close"] / 1000).round(3))
    rows = rows_of(history)
    history.iloc[5, 3], rows[6] = 1.02, [f"{history.index[5]:%d.%m.%Y}", german(1.02)]
    path = workbook(tmp_path / "x.xlsx", Notes=[["Made by hand"]], Data=[["Prices"], [], *rows, ["Total", 80]])
    prices = read_prices(path)
    assert_holds(prices, history, ["close"])
    assert set(prices["asset"]) == {"x"}


@pytest.mark.parametrize("from_1904", [False, True])
def test_an_old_workbook_reads_as_a_new_one(tmp_path, from_1904):
    book, dated, percent = xlwt.Workbook(), xlwt.easyxf(num_format_str="D-MMM-YY"), xlwt.easyxf(num_format_str="0.0%")
    book.dates_1904 = from_1904
    index, hidden = book.add_sheet("Index"), book.add_sheet("Workings")
    hidden.visibility = 1
    for sheet in (index, hidden):
        sheet.write(0, 0, "Daily levels")
        for place, label in enumerate(["Date", "Close", "Return"]):
            sheet.write(2, place, label)
        for row, (day, close) in enumerate(HISTORY["close"].items(), start=3):
            sheet.write(row, 0, day.to_pydatetime(), dated)
            sheet.write(row, 1, close)
            sheet.write(row, 2, 0.01 * (-1) ** row, percent)
    index.write(83, 0, HISTORY.index[-1].to_pydatetime() + pd.Timedelta(days=3), dated)
    index.row(83).set_cell_error(1, 0x2A)  # #N/A
    book.save(tmp_path / "x.xls")
    assert_holds(read_prices(tmp_path), HISTORY, ["close"])
    assert_holds(read_prices(tmp_path, sheet="Workings"), HISTORY, ["close"])
    assert read_prices(tmp_path, values="percent")["close"][1] == pytest.approx(99)


def test_each_sheet_of_prices_is_an_asset(tmp_path):
    path = workbook(tmp_path / "x.xlsx", A=rows_of(HISTORY), B=rows_of(bars(seed=1)))
    assert read_prices(path)["asset"].unique().tolist() == ["A", "B"]
    assert_holds(read_prices(path, sheet="B"), bars(seed=1), ["close"])
    with pytest.raises(DataError, match="no sheet 'C'"):
        read_prices(path, sheet="C")


def test_a_workbook_with_merged_header_cells(tmp_path):
    pd.concat({"A": HISTORY, "B": bars(seed=1)}, axis=1).swaplevel(axis=1).sort_index(axis=1).to_excel(
        tmp_path / "x.xlsx"
    )
    prices = read_prices(tmp_path / "x.xlsx")
    assert_holds(prices[prices["asset"] == "B"], bars(seed=1))


def test_an_upload_is_named_by_its_file_and_can_be_read_twice():
    upload = io.BytesIO(TEXT)
    upload.name = "fund.2024.csv"
    assert inspect_prices(upload).origins[0].assets == ("fund",)
    assert_holds(read_prices(upload), HISTORY)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"Date,Close\n", "no prices"),
        (b"<!DOCTYPE html><html>Too many requests", "web page"),
        (b'{"Note": "limit reached"}', "JSON.*limit reached"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as xlsx"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + bytes(range(256)), "not text"),
        (gzip.compress(TEXT)[:-20], "damaged or incomplete gzip"),
        (HISTORY.to_parquet()[:-20], "damaged or incomplete Parquet"),
        (zipped(a=TEXT, b=TEXT), "2 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_prices_is_refused_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "x.csv").write_bytes(contents)
    with pytest.raises(DataError, match=f"x.csv: .*{cause}"):
        read_prices(tmp_path / "x.csv")


@pytest.mark.parametrize(
    "contents",
    [
        lambda: TEXT * 20,
        lambda: gzip.compress(TEXT * 20),
        lambda: zipped(x=TEXT * 20),
        lambda: pd.concat([HISTORY] * 20).to_parquet(),
        lambda: gzip.compress(b"1" * 5_000_000),
        lambda: zipped(**{"[Content_Types].xml": " " * 2_000_000}),
        lambda: pd.concat(dict.fromkeys("ABCDEFGHIJKLMNOP", HISTORY["close"]), axis=1).to_csv().encode(),
    ],
    ids=["text", "gzip", "zip", "parquet", "one line", "workbook", "wide"],
)
def test_the_limit_counts_what_a_file_unpacks_to(tmp_path, contents):
    (tmp_path / "x").write_bytes(contents())
    with pytest.raises(DataError, match="too large"):
        read_prices(tmp_path / "x", max_rows=1000)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (lambda: gzip.compress(TEXT) + gzip.compress((b"2008-06-02," + b" " * 9999 + b"\n") * 100) * 70, "unpack it"),
        (lambda: zipped(**{"[Content_Types].xml": "", "xl/sheet1.xml": "<c/>" * 2_000_000}), "100 times its size"),
        (lambda: TEXT * 3 + b"x\n" * 500_001, "500,000 rows do not have the 5 fields"),
        (lambda: b"date" + b",A" * 30_000 + b"\n2008-06-02" + b",1" * 30_000, "data.max_columns"),
    ],
    ids=["filler in an archive", "filler in a workbook", "ragged rows", "columns"],
)
def test_a_small_file_that_would_be_costly_to_read_is_refused(tmp_path, contents, cause):
    (tmp_path / "x").write_bytes(contents())
    with pytest.raises(DataError, match=cause):
        read_prices(tmp_path / "x")


def test_a_file_at_the_limit_is_read(tmp_path):
    (tmp_path / "x").write_bytes(TEXT)
    assert len(read_prices(tmp_path / "x", max_rows=81)) == 80
