"""The shapes in which vendors and people save prices."""

import numpy as np
import pandas as pd
import pytest

from regimecl import DataError
from regimecl.data.readers.sources import inspect_prices, read_prices
from tests.data.histories import assert_holds, bars, lines, save

HISTORY, OTHER = bars(), bars(level=50, seed=1)
ISO = "{d:%Y-%m-%d}"
PLAIN = ISO + ",{o},{h},{l},{c}"

# header, row, the asset's name
WITH_RANGES = [
    ("Index,LOW.Open,LOW.High,LOW.Low,LOW.Close,LOW.Adjusted", PLAIN + ",{c}", "LOW"),
    ("日期,成交股數,開盤價,最高價,最低價,收盤價", ISO + ",{n},{o},{h},{l},{c}", "x"),
    ("<Ticker>,<DTYYYYMMDD>,<OpenFixed>,<HighFixed>,<LowFixed>,<CloseFixed>", "A,{d:%Y%m%d},{o},{h},{l},{c}", "A"),
    ("time,name,open,high,low,close", ISO + ",2781,{o},{h},{l},{c}", "x"),
    ("Date,Open,High,Low,Close,Volume", PLAIN + ",100", "x"),
    ("Date,Close/Last,Volume,Open,High,Low", "{d:%m/%d/%Y},${c},1,${o},${h},${l}", "x"),
    (
        '"Date","Price","Open","High","Low","Vol.","Change %"',
        '"{d:%b %d, %Y}","{c:,}","{o:,}","{h:,}","{l:,}","6B","1%"',
        "x",
    ),
    ("Datum;Erster;Hoch;Tief;Schlusskurs;Stuecke;Volumen", "{d:%d.%m.%y};{O};{H};{L};{C};1.000;2.000", "x"),
    ("Datum;Eröffnung;Hoch;Tief;Schluss", "{d:%d.%m.%Y};{O} €;{H} €;{L} €;{C} €", "x"),
    ("Date\tOuverture\tPlus haut\tPlus bas\tCours de clôture", "{d:%d/%m/%Y}\t{O}\t{H}\t{L}\t{C}", "x"),
    ("Fecha,Último,Apertura,Máximo,Mínimo,% var.", '{d:%d.%m.%Y},"{C}","{O}","{H}","{L}","1,2%"', "x"),
    ("Data;Abertura;Máxima;Mínima;Preço de fechamento", "{d:%d/%m/%Y};R$ {O};R$ {H};R$ {L};R$ {C}", "x"),
    ("Data,Kurs otwarcia,Kurs max,Kurs min,Kurs zamknięcia", PLAIN, "x"),
    ("日期,开盘,最高,最低,收盘", "{d:%Y}年{d.month}月{d.day}日,{o},{h},{l},{c}", "x"),
    ("date,1. open,2. high,3. low,4. close,5. volume", PLAIN + ",9", "x"),
    (
        "Date,Open Price,High Price,Low Price,Last Price,Close Price,Prev Close",
        "{d:%d-%b-%Y},{o},{h},{l},{o},{c},{h}",
        "x",
    ),
    ("Date,Open (USD),High (USD),Low (USD),Close (USD)", PLAIN, "x"),
    ("Date,Open,High,Low,Close*,Adj Close**", PLAIN + ",{c}", "x"),
    ("date,adjOpen,adjHigh,adjLow,adjClose", ISO + "T00:00:00.000Z,{o},{h},{l},{c}", "x"),
    ("Index,SPY.Open,SPY.High,SPY.Low,SPY.Close,SPY.Volume,SPY.Adjusted", PLAIN + ",7,{c}", "SPY"),
    ('"SPY.Open","SPY.High","SPY.Low","SPY.Close"', PLAIN, "SPY"),
    ("Date,Open_^GSPC,High_^GSPC,Low_^GSPC,Close_^GSPC", PLAIN, "^GSPC"),
    ("v,vw,o,c,h,l,t,n", "5,{c},{o},{c},{h},{l},{u}000,3", "x"),
    (
        "unix,date,symbol,open,high,low,close,Volume BTC",
        "{u}," + ISO + " 00:00:00,BTC/USD,{o},{h},{l},{c},3",
        "BTC/USD",
    ),
    ("timeOpen;timeClose;open;high;low;close", ISO + "T00:00:00Z;" + ISO + "T23:59:59Z;{o};{h};{l};{c}", "x"),
    ("<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>", "A.US,D,{d:%Y%m%d},160000,{o},{h},{l},{c}", "A.US"),
    (",Date,Open,High,Low,Close", "{n}," + PLAIN, "x"),
    ("Date,Expiry,Open,High,Low,Settle", ISO + ",2009-12-18,{o},{h},{l},{c}", "x"),
    ("Price,Open,High,Low,Close\nTicker,SPX,SPX,SPX,SPX\nDate,,,,", PLAIN, "SPX"),
    ("Date,Open,High,Low,Close\n,SPX,SPX,SPX,SPX", PLAIN, "SPX"),
    ("Price,Open,High,Low,Close\nTicker,LOW,LOW,LOW,LOW\nDate,,,,", PLAIN, "LOW"),
    ("Date,Open,High,Low,Close\n,USD,USD,USD,USD", PLAIN, "x"),
    ("Session,Prices,,,\nDate,Open,High,Low,Close", PLAIN, "x"),
    ("Exported,2024-01-05,Rows,80\nSource,Desk\n\nDate,Open,High,Low,Close\n", PLAIN, "x"),
    ("Symbol,SPX\nDate,Open,High,Low,Close", PLAIN, "SPX"),
    ("sep=;\nDate;Open;High;Low;Close", ISO + ";{o};{h};{l};{c}", "x"),
    ("Date, Open, High, Low, Close", ISO + ', "{o:,}", "{h:,}", "{l:,}", "{c:,}"', "x"),
    ("Date        Open  High  Low  Close", ISO + "  {o}   {h} {l}  {c}", "x"),
    ("| Date | Open | High | Low | Close |\n|---|---|---|---|---|", "| " + ISO + " | {o} | {h} | {l} | {c} |", "x"),
    ('"Date,Open,High,Low,Close"', '"' + PLAIN + '"', "x"),
    ("", "{d:%Y.%m.%d},00:00,{o},{h},{l},{c},100", "x"),
    ("", "{u}000,{o},{h},{l},{c},100,{u}999", "x"),
    ("", "IBM,{d:%Y%m%d},{o},{h},{l},{c},100", "IBM"),
    ("", "{d:%Y%m%d} 000000;{o};{h};{l};{c};0", "x"),
]
CLOSES_ONLY = [
    ("observation_date,SP500", ISO + ",{c}", "SP500"),
    ("DATE,VALUE", ISO + ",{c}", "x"),
    ("Date,7203", ISO + ",{c}", "7203"),
    ("Date,LOW", ISO + ",{c}", "LOW"),
    ("Date,NAV,Shares", "{d:%d %B %Y},{c},1000", "x"),
    ("Date,Fund,Volume", ISO + ",{c},1000", "Fund"),
    (
        "Start Date,6/2/2008\nEnd Date,\n,\n,SPX Index\n,Last Price\nDates,PX_LAST",
        "{d.month}/{d.day}/{d.year},{c}",
        "SPX Index",
    ),
    ("Source,Desk\nDate,Close", ISO + ",{c}", "x"),
    ("Close,Date", "{c},{x}", "x"),
    ("Date,Close", "{x}.66667,{c}", "x"),
    ("Date,Close", '"{d:%A, %B %d, %Y} 4:00 PM",{c}', "x"),
    ("Date,Close", "{d:%y-%m-%d},{c}", "x"),
    ("Date,Close", "{d:%y%m%d},{c}", "x"),
    ("Date,Close", "{d:%d%b%Y},{c}", "x"),
    ("Date,Close", ISO + " 00:00:00+09:00,{c}", "x"),
    ("Date,Close,Note", ISO + ',{c},"a; b; c"', "x"),
    ("KEY,FREQ,TIME_PERIOD,OBS_VALUE", "EXR.D,D," + ISO + ",{c}", "x"),
    ("gvkey,datadate,tic,prccd", "1690,{d:%Y%m%d},AAPL,{c}", "AAPL"),
    ("Date,Ticker,Whatever", ISO + ",NA,{c}", "NA"),
    ("date,asset,close", ISO + ",0005,{c}", "0005"),
    ("", ISO + ",{c}", "x"),
    ("", "{d:%d.%m.%Y};{C}", "x"),
]


def file_of(folder, header, row, history=HISTORY):
    return save(folder / "x.csv", [header] if header else [], lines(history, row))


@pytest.mark.parametrize(("header", "row", "name"), WITH_RANGES + CLOSES_ONLY)
@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_one_asset_reads_the_same_in_every_layout(tmp_path, header, row, name, step):
    prices = read_prices(file_of(tmp_path, header, row, HISTORY[::step]))
    ranged = (header, row, name) in WITH_RANGES
    assert_holds(prices, HISTORY, HISTORY.columns if ranged else ["close"])
    assert prices["high"].isna().all() != ranged
    assert set(prices["asset"]) == set(prices["market"]) == {name}


def two(row, other):
    return [one + another for one, another in zip(lines(HISTORY, row), lines(OTHER, other), strict=True)]


def stacked(row):
    return lines(HISTORY, row.replace("@", "A")) + lines(OTHER, row.replace("@", "B"))


@pytest.mark.parametrize(
    ("header", "body", "names"),
    [
        ("date,A,B", two(ISO + ",{c}", ",{c}"), "A B"),
        (",A,B", two(ISO + ",{c}", ",{c}"), "A B"),
        ("date,NAV,AAPL", two(ISO + ",{c}", ",{c}"), "NAV AAPL"),
        ("date,LOW,OPEN", two(ISO + ",{c}", ",{c}"), "LOW OPEN"),
        ("Date,USD,JPY,", two(ISO + ",{c}", ",{c},"), "USD JPY"),
        ("date,value,growth", two(ISO + ",{c}", ",{c}"), "value growth"),
        ("date,Market,Bonds", two(ISO + ",{c}", ",{c}"), "Market Bonds"),
        ("date,High_Yield,Low_Vol", two(ISO + ",{c}", ",{c}"), "High_Yield Low_Vol"),
        ("date,Gold_Price,SPX", two(ISO + ",{c}", ",{c}"), "Gold_Price SPX"),
        ("date,A,B\n,USD,EUR", two(ISO + ",{c}", ",{c}"), "A B"),
        (",Stocks,Bonds\ndate,A,B", two(ISO + ",{c}", ",{c}"), "A B"),
        ("date,A Close,A Volume,B Close,B Volume", two(ISO + ",{c},5", ",{c},6"), "A B"),
        ("date,Price (A),Price (B)", two(ISO + ",{c}", ",{c}"), "A B"),
        ("Ticker,A,A,B,B\nPrice,Open,Close,Open,Close\nDate,,,,", two(ISO + ",{o},{c}", ",{o},{c}"), "A B"),
        (",A,,B,\nDate,Open,Close,Open,Close", two(ISO + ",{o},{c}", ",{o},{c}"), "A B"),
        ("Price,Close,,Volume,\nTicker,LOW,NAV,LOW,NAV", two(ISO + ",{c}", ",{c},1,2"), "LOW NAV"),
        ("A,,,B,\nDate,PX_LAST,,Date,PX_LAST", two(ISO + ",{c}", ",," + ISO + ",{c}"), "A B"),
        ("Date,A,Date,B", two(ISO + ",{c}", ",{d:%d/%m/%Y},{c}"), "A B"),
        ("date,ticker,close", stacked(ISO + ",@,{c}"), "A B"),
        ("date,ticker,close", sorted(stacked(ISO + ",@,{c}")), "A B"),
        ("date,Fonds,close", stacked(ISO + ",@,{c}"), "A B"),
        ("date,Name,Symbol,close", stacked(ISO + ",Same,@,{c}"), "A B"),
    ],
)
def test_two_assets_read_the_same_in_every_layout(tmp_path, header, body, names):
    assets = dict(list(read_prices(save(tmp_path / "x.csv", header, body)).groupby("asset", sort=False)))
    assert list(assets) == names.split()
    for prices, history in zip(assets.values(), (HISTORY, OTHER), strict=True):
        assert_holds(prices, history, ["close"])


@pytest.mark.parametrize("spell", [str.upper, str.lower, "{} US Equity".format])
def test_tickers_that_are_also_field_names_stay_assets(tmp_path, spell):
    names = [spell(name) for name in ["LOW", "SPOT", "SYM", "PL", *(f"X{number}" for number in range(16))]]
    pd.DataFrame({name: bars(seed=seed)["close"] for seed, name in enumerate(names)}).to_csv(tmp_path / "x.csv")
    assert read_prices(tmp_path / "x.csv")["asset"].unique().tolist() == names


def test_many_unknown_columns_do_not_turn_fields_into_tickers(tmp_path):
    HISTORY.assign(**{f"ma{days}": HISTORY["close"] + days for days in range(9)}).rename(columns=str.upper).to_csv(
        tmp_path / "x.csv"
    )
    assert_holds(read_prices(tmp_path / "x.csv"), HISTORY)


def test_an_asset_without_prices_and_a_misspelt_one_are_mentioned(tmp_path, caplog):
    read_prices(save(tmp_path / "x.csv", "date,A,a,B", two(ISO + ",{c}", ",{c},")))
    assert "no prices under 'B'" in caplog.text
    assert "'A' and 'a' were read as different assets" in caplog.text


def test_assets_side_by_side_keep_their_own_dates(tmp_path):
    later = [*lines(OTHER[30:], "," + ISO + ",{c}"), *[",,"] * 30]
    body = [one + other for one, other in zip(lines(HISTORY, ISO + ",{c}"), later, strict=True)]
    prices = read_prices(save(tmp_path / "x.csv", "Date,A,Date,B", body))
    assert_holds(prices[prices["asset"] == "B"], OTHER[30:], ["close"])


@pytest.mark.parametrize("label", ["Adj Close", "adjusted_close", "Close (adjusted)", "Clôture ajustée", "AdjClose"])
def test_adjusted_closes_are_preferred_and_the_range_is_scaled_to_them(tmp_path, label):
    factor = np.where(np.arange(80) < 40, 0.5, 1.0)
    path = tmp_path / "x.csv"
    HISTORY.div(factor, axis="index").assign(**{label: HISTORY["close"]}).to_csv(path)
    reading = inspect_prices(path)
    assert_holds(reading.accepted(), HISTORY)
    assert f"adjusted closes from {label!r}" in reading.origins[0].description
    assert_holds(read_prices(path, columns="close"), HISTORY.div(factor, axis="index"))


def test_footers_empty_rows_repeated_headers_and_missing_marks_are_passed_over(tmp_path):
    body = lines(HISTORY, ISO + ",{c}")
    marks = [f"2008-06-{day},{mark}" for day, mark in (("07", "."), ("08", "#N/A"), ("14", "null"), ("15", ""))]
    path = save(
        tmp_path / "x.csv", "Date,Close", body[:9], "", ",", marks, "Date,Close", body[9:], "Total,5", "(c) 2024"
    )
    assert_holds(read_prices(path), HISTORY, ["close"])


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("Date,Open,High,Low,Volume", ISO + ",{o},{h},{l},5", "no column is a close.*--column"),
        ("Date,Avaus,Ylin,Alin,Päätös,Viimeisin", PLAIN + ",{c}", "which of.*is the close.*--column"),
        ("Date,Close,Close", ISO + ",{c},{o}", "several columns are called 'Close'"),
        ("Date,Ticker,Foo,Bar", ISO + ",A,{o},{c}", "--column"),
        ("", ISO + ",{o},{c}", "no header.*--column"),
        ("", ISO + ",{c},{h},{l},{o}", "no header.*--column"),
        ("Date,Close", ISO + ",{c:,}", "row \\d+ has more fields than the header"),
        ("Date,Close", ISO + ",{C}", "row 2 has more fields than the header"),
        ("A,Date,B,Date", "{c}," + ISO + ",{o}," + ISO, "several columns hold dates"),
        ("Date,Volume", ISO + ",{n}", "no prices"),
        ("Date,Close", ISO + ",null", "no prices"),
        ("Name,Close", "A,{c}", "no prices"),
        ("Open,Close", "{o},{c}", "no prices"),
    ],
)
def test_a_layout_that_is_not_clear_is_refused(tmp_path, header, row, cause):
    with pytest.raises(DataError, match=cause):
        read_prices(file_of(tmp_path, header, row))


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("Date,Avaus,Ylin,Alin,Päätös", PLAIN, "päätös"),
        ("", ISO + ",{o},{c}", 3),
        ("Date,Ticker,Foo,Bar", ISO + ",x,{o},{c}", "Bar"),
    ],
)
def test_the_option_that_a_message_names_settles_it(tmp_path, header, row, column):
    prices = read_prices(file_of(tmp_path, header, row), columns=column)
    assert_holds(prices, HISTORY, ["close"])
    assert set(prices["asset"]) == {"x"}


@pytest.mark.parametrize("place", [0, 40, 80])
@pytest.mark.parametrize("row", ["2008-02-30,1000", "2008-06-0x,1000", "2008-06-07;1000"])
def test_a_price_without_a_readable_date_is_never_dropped_silently(tmp_path, place, row):
    body = lines(HISTORY, ISO + ",{c}")
    with pytest.raises(DataError, match=f"row {place + 2} .*not a date"):
        read_prices(save(tmp_path / "x.csv", "Date,Close", body[:place], row, body[place:]))


def test_damage_that_would_lose_or_change_rows_is_refused(tmp_path):
    path, body = tmp_path / "x.csv", lines(HISTORY, ISO + ",{c},5")
    with pytest.raises(DataError, match=r"quote .*never closed"):
        read_prices(save(path, "Date,Close,Volume", body[:5], '2008-06-07,1000,"5', body[5:]))
    with pytest.raises(DataError, match="row 42 starts a second table"):
        read_prices(save(path, "Date,Close,Volume", body[:40], "Date,Volume,Close", body[40:]))
    path.write_bytes(save(path, "Date,Close,Volume", body).read_bytes()[:-7])
    with pytest.raises(DataError, match="row 81 stops in the middle"):
        read_prices(path)
    HISTORY.T.to_csv(path)
    with pytest.raises(DataError, match="transpose"):
        read_prices(path)


def test_total_returns_beside_prices_undo_a_split_and_a_negative_price_is_a_midpoint(tmp_path):
    price = HISTORY["close"] * np.where(np.arange(80) < 40, 1, 0.5) * np.where(np.arange(80) == 7, -1, 1)
    returns = HISTORY["close"].pct_change().astype(object).fillna("C")
    pd.DataFrame({"PERMNO": 10001, "PRC": price, "RET": returns}).to_csv(tmp_path / "x.csv")
    prices = read_prices(tmp_path / "x.csv")
    assert_holds(prices, HISTORY / 2, ["close"])  # a quantity is valued at the last close, which must be as traded
    assert set(prices["asset"]) == {"10001"}


def test_total_returns_bring_their_dividends_across_files_that_overlap(tmp_path):
    returns = HISTORY["close"].pct_change()
    table = pd.DataFrame({"PRC": HISTORY["close"] * np.where(np.arange(80) < 45, 1.01, 1), "RET": returns})
    table[:50].to_csv(tmp_path / "x.1.csv")
    table[40:].to_csv(tmp_path / "x.2.csv")
    assert_holds(read_prices(tmp_path), HISTORY, ["close"])


@pytest.mark.parametrize("kind", ["log", "percent", "next day"])
def test_other_returns_beside_prices_are_not_used(tmp_path, kind):
    simple = HISTORY["close"].pct_change()
    returns = {"log": np.log1p(simple), "percent": 100 * simple, "next day": simple.shift(-1)}[kind]
    HISTORY.assign(ret=returns).to_csv(tmp_path / "x.csv")
    assert_holds(read_prices(tmp_path / "x.csv"), HISTORY)
