"""Every flag that a refusal or a warning of the reader advises is run, and must settle the matter."""

import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regimecl
from regimecl.settings.data import Repair
from tests.data.histories import bars, lines
from tests.data.readers.test_files import rows_of, workbook
from tests.markets import option_market

HISTORY, LONG = bars(), bars(600)
CLOSE, ISO = HISTORY["close"], "{d:%Y-%m-%d}"
RETURNS, LATER = CLOSE.pct_change().dropna().rename("fund"), np.arange(80) >= 43
FLAG = r"(--[a-z-]+)(?: ('[^']*'|[^\s(]\S*))?(?= \(setting|$)"


def text(header, row, history=HISTORY):
    return "\n".join([header, *lines(history, row)]).encode()


def on_one_day(value):
    return CLOSE.mask(CLOSE.index == CLOSE.index[40], value)


# The file; the values that only its owner knows; and the flags that it was first read with.
FAULTS = {
    "negative": (on_one_day(-1), {}, ""),
    "not a number": (on_one_day(np.inf), {}, ""),
    "pence": (CLOSE * np.where(LATER, 100, 1), {}, ""),
    "corrected row": (pd.concat([CLOSE, CLOSE[40:41] * 1.01]), {}, ""),
    "two series": (pd.concat([HISTORY.assign(Series="EQ"), (HISTORY[::9] / 9).assign(Series="N 2")]), {}, ""),
    "spaced series": (pd.concat([HISTORY.assign(Kind="Class A $1"), (HISTORY[::9] / 9).assign(Kind="B")]), {}, ""),
    "intraday": (CLOSE.set_axis(pd.date_range("2008-06-02", periods=80, freq="h")), {"--session-end": "17:00"}, ""),
    "yield": ((CLOSE / 300).rename("US10Y"), {}, ""),
    "variant": (HISTORY.assign(Oikaistu=CLOSE / 2), {}, ""),
    "a day late": (CLOSE.shift(1, freq="D"), {}, ""),
    "monthly start": (pd.concat([LONG[:300:21], LONG[300:]]), {}, ""),
    "monthly end": (pd.concat([LONG[:300], LONG[300::21]]), {}, ""),
    "peg": (pd.DataFrame({"A": CLOSE, "PEG": 7.8}), {}, ""),
    "returns": (RETURNS, {}, ""),
    "percent": (RETURNS * 100, {}, ""),
    "pnl": (RETURNS * 1e6, {"--capital": "1e6"}, ""),
    "percent as fractions": (RETURNS * 100, {}, "--values returns"),
    "prices as returns": (CLOSE.rename("fund"), {}, "--values returns"),
    "fractions as percent": (RETURNS, {}, "--values percent"),
    "day or month": (text("Date,Close", "{d:%d/%m/%Y},{c}", HISTORY[:8]), {}, ""),
    "thousands": (text("Date\tClose", ISO + "\t{c:,.0f}", HISTORY * 3), {"--decimal": "."}, ""),
    "zone": (text("time,close", "{u},{c}", HISTORY.shift(-9, freq="h")), {"--timezone": "Asia/Tokyo"}, ""),
    "encoding": (
        text("Date,Clôture", ISO + ",{c}").decode().encode("cp1252"),
        {"--encoding": "cp1252"},
        "--encoding utf-8",
    ),
    "no close": (text("Date,Open,High,Low", ISO + ",{o},{h},{l}"), {"--column": "Open"}, ""),
    "two closes": (text("Date,Close,Close", ISO + ",{c},{o}"), {"--column": "2"}, ""),
    "no header": (text("", ISO + ",{o},{c}"), {"--column": "3"}, ""),
    "midnight": (text("time,price", "{u},{c}", HISTORY.set_axis(pd.date_range("2008", periods=80))), {}, ""),
    "spike": (on_one_day(CLOSE.iloc[40] * 1.4), {}, ""),
    "split": (pd.DataFrame({"close": CLOSE / np.where(LATER, 1.25, 1), "Shares": np.where(LATER, 5, 4)}), {}, ""),
}


def saved(folder, contents):
    (folder / "x.csv").write_bytes(contents if isinstance(contents, bytes) else contents.to_csv().encode())
    return folder / "x.csv"


def advice(message, known):
    """Each alternative that the message offers, as flags."""
    offers = re.split(r", or (?=--)|; if it is (?=.*--)", message.strip())
    return [
        [
            word
            for flag, value in re.findall(FLAG, offer)
            for word in (flag, known.get(flag) or shlex.split(value)[0].split("|")[0])
        ]
        for offer in offers
    ]


@pytest.fixture(scope="module")
def messages():
    """What each fault first drew, by its name, so that it is read only once."""
    return {}


@pytest.mark.parametrize("name", FAULTS)
def test_the_advice_works(cli, tmp_path, messages, name):
    contents, known, flags = FAULTS[name]
    call = "prices", saved(tmp_path, contents), *flags.split()
    message = messages[name] = cli(*call).err
    for offer in advice(message, known):
        assert offer, message
        followed = cli(*call, *offer)
        assert followed.code == 0, followed.err
        if offer[0] == "--levels":  # as a level the bad print is a real move, and draws the warning of a spike
            followed = cli(*call, *offer, *advice(followed.err, known)[0])
        assert followed.code == 0 and not re.search(FLAG, followed.err)


def test_no_advice_goes_untried(cli, tmp_path, messages):
    messages = " ".join(
        messages.get(name) or cli("prices", saved(tmp_path, file), *flags.split()).err
        for name, (file, _, flags) in FAULTS.items()
    )
    source = "".join(path.read_text(encoding="utf-8") for path in Path(regimecl.__file__).parent.rglob("*.py"))
    advised = set(re.findall(r"""\boption\(["']([a-z_]+)["'][,)]""", source))
    assert advised - set(re.findall(r"setting data\.(\w+)", messages)) == {"sheet", "market"}  # see the next tests
    assert set(re.findall(r"--repair ([\w-]+)", messages)) == set(Repair.__args__) - {"weekends"}  # always done


def test_the_market_that_is_suggested_ends_the_lag(cli, tmp_path):
    closes, implied, _ = option_market(100)
    closes.to_csv(tmp_path / "prices.csv")
    implied["A"].rename("VIX").to_csv(tmp_path / "vix.csv")
    call = "prices", tmp_path / "prices.csv", "--implied", tmp_path / "vix.csv"
    followed = cli(*call, *re.search(r"a day late.* (--market \w+)", " ".join(cli(*call).err.split()))[1].split())
    assert (followed.code, followed.err) == (0, "") and "implied" in followed.out


def test_the_sheet_that_is_suggested_is_read(cli, tmp_path):
    book = workbook(tmp_path / "x.xlsx", Prices=rows_of(HISTORY))
    suggested = re.search("did you mean '(.*)'", cli("prices", book, "--sheet", "Price").err)[1]
    assert cli("prices", book, "--sheet", suggested).code == 0


@pytest.mark.parametrize("limit", ["max_rows", "max_columns"])
def test_a_limit_can_be_raised_as_its_refusal_says(limit, tmp_path):
    file = saved(tmp_path, gzip.compress(HISTORY.to_csv().encode()))
    with pytest.raises(regimecl.DataError, match=f"raise the setting data.{limit}"):
        regimecl.read_prices(file, **{limit: 4})
    assert len(regimecl.read_prices(file, **{limit: 100})) == 80
