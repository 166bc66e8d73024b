"""Any history in any style reads back equal, and no bytes raise anything but a RegimeclError."""

import contextlib
import csv
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regimecl import RegimeclError
from regimecl.data.readers.sources import as_prices, read_prices
from tests.data.histories import assert_holds, bars

EXAMPLES = [20, pytest.param(700, marks=pytest.mark.slow)]
LABELS = [
    ["Date", "Open", "High", "Low", "Close"],
    ["Datum", "Eröffnung", "Hoch", "Tief", "Schlusskurs"],
    ["Date", "Ouverture", "Plus haut", "Plus bas", "Clôture"],
    ["Fecha", "Apertura", "Máximo", "Mínimo", "Cierre"],
    ["Data", "Abertura", "Máxima", "Mínima", "Fechamento"],
    ["Data", "Otwarcie", "Najwyzszy", "Najnizszy", "Zamkniecie"],
]
PATTERNS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%y",
    "%Y%m%d",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y-%m-%dT00:00:00+01:00",
]
DATES = [
    *(lambda day, pattern=pattern: day.strftime(pattern) for pattern in PATTERNS),
    lambda day: str((day - pd.Timestamp("1899-12-30")).days),
    lambda day: str(int(day.timestamp())),
    lambda day: str(int(day.timestamp()) * 1000),
]
MARKS = [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\xa0", ",")]


def upload(contents):
    file = io.BytesIO(contents)
    file.name = "x.csv"
    return file


@st.composite
def files(draw):
    """The bytes of a file, and the histories in it by name."""

    def one_of(*choices):
        return draw(st.sampled_from(choices))

    shape, labels, date = one_of("single", "long", "wide", "two rows"), one_of(*LABELS), one_of(*DATES)
    marks, money = dict(zip(b",.", one_of(*MARKS), strict=True)), one_of("{}", "${}", "{} €")
    start = pd.Timestamp("1975") + pd.Timedelta(days=draw(st.integers(0, 17_000)))
    days, level, seed = draw(st.integers(25, 60)), one_of(20, 990, 40_000), draw(st.integers(0, 999))
    names = ["x"] if shape == "single" else ["AAA", "B B", "^C"][: draw(st.integers(2, 3))]
    histories = {name: bars(days, start, level, seed + place)[3 * place :] for place, name in enumerate(names)}
    missing, step = one_of("", "NA", "#N/A", "null", "-"), one_of(1, -1)

    def cells(frame):
        return [
            [date(day), *(missing if np.isnan(v) else money.format(f"{v:,.2f}".translate(marks)) for v in values)]
            for day, *values in frame[::step].itertuples()
        ]

    joined = pd.concat(histories, axis=1, sort=True)
    if shape == "single":
        rows = [labels, *cells(joined)]
    elif shape == "long":
        rows = [["Symbol", *labels], *([name, *row] for name in names for row in cells(histories[name]))]
    elif shape == "wide":
        rows = [[labels[0], *names], *cells(joined.xs("close", axis=1, level=1))]
        histories = {name: history[["close"]] for name, history in histories.items()}
    else:
        rows = [["", *joined.columns.get_level_values(0)], [labels[0], *labels[1:] * len(names)], *cells(joined)]
    rows.insert(draw(st.integers(3, 20)), [])
    rows = [
        *one_of([], [["Daily prices"], []], [["Exported", "2024-01-05"], []]),
        *rows,
        *one_of([], [[], ["(c) 2024"]]),
    ]
    kind = one_of("text", "text", "gzip", "xlsx")
    if kind == "xlsx":
        book = io.BytesIO()
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(book)
        return without_clock(book), histories
    text = io.StringIO()
    style = {"delimiter": one_of(*",;\t"), "lineterminator": one_of("\n", "\r\n"), "quoting": one_of(0, csv.QUOTE_ALL)}
    csv.writer(text, **style).writerows(rows)
    contents = text.getvalue().encode(one_of("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return gzip.compress(contents, mtime=0) if kind == "gzip" else contents, histories


def without_clock(book):
    """A workbook's bytes, less the time of writing, which would make a seeded example differ between runs."""
    timeless = io.BytesIO()
    with zipfile.ZipFile(book) as written, zipfile.ZipFile(timeless, "w") as copy:
        for name in written.namelist():
            contents = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]{8}Z", b"2020-01-01T00:00:00Z", written.read(name))
            copy.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
    return timeless.getvalue()


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("examples", EXAMPLES)
def test_any_history_in_any_style_reads_back_equal(examples):
    @seeded(examples)
    @given(files())
    def check(file):
        contents, histories = file
        prices = read_prices(upload(contents))
        assert prices["asset"].unique().tolist() == list(histories)
        for name, history in histories.items():
            assert_holds(prices[prices["asset"] == name], history, history.columns)

    check()


SCRAPS = [
    *b'Date Close Open ticker RET 2008-06-02 2008-06-03 1/2/03 45000 1e999 -1 0 1,5 1.378 nan " % 99:99'.split(),
    *(b",", b",", b";", b"\t", b" ", b"\n", b"\n", b"\r", b"\x00", b"\xff\xfe", b"\x1f\x8b", b"PK\x03\x04", b"PAR1"),
]
scraps = st.lists(st.sampled_from(SCRAPS) | st.binary(max_size=4), max_size=40).map(b"".join)


@st.composite
def damaged_files(draw):
    contents = draw(files().map(lambda file: file[0]) | st.just(bars(30).to_parquet()))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(contents)))
        contents = contents[:start] + draw(scraps)[:12] + contents[start + draw(st.integers(0, 20)) :]
    return contents


@pytest.mark.parametrize("examples", EXAMPLES)
def test_any_bytes_give_sound_prices_or_a_regimecl_error(examples):
    @seeded(2 * examples)
    @given(st.binary() | scraps | damaged_files())
    def check(contents):
        prices = None
        with contextlib.suppress(RegimeclError):
            prices = read_prices(upload(contents))
        if prices is not None:
            assert (np.isfinite(prices["close"]) & (prices["close"] > 0)).all()
            pd.testing.assert_frame_equal(as_prices(prices), prices)

    check()
