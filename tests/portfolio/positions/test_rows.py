"""Positions as people write them and as brokers and funds export them."""

import numpy as np
import pandas as pd
import pytest

from regimecl.errors import DataError, SettingsError
from regimecl.portfolio.currencies import route
from regimecl.portfolio.positions import read_positions
from regimecl.portfolio.valuation.weights import plain_weights
from tests.portfolio.positions.reading import held

BOOK = {"JPM": 0.6, "KO": -0.25}


@pytest.mark.parametrize(
    "given",
    [
        "asset,weight\nJPM,0.6\nKO,-0.25\n",
        "Ticker;Weight\njpm;60%\nKO;-25%\n",
        "asset;weight\nJPM;0,6\nKO;-0,25\nGE;0\n",
        "Holdings of a fund\n\nSymbol,Weight (%)\nJPM,60\n\nKO,-25\n",
        "```csv\nasset,weight\nJPM,0.6\nKO,-0.25\n```\n",
        ",weights\nJPM,0.6\nKO,-0.25\n",
        ",0\nJPM,0.6\nKO,-0.25\n",
        "asset,weight,side\nJPM,0.6,Long\nKO,0.25,SHORT\n",
        "asset,weight,side\nJPM,0.6,B\nKO,-0.25,S\n",
        BOOK,
        pd.Series(BOOK),
        pd.DataFrame({"asset": list(BOOK), "weight": list(BOOK.values())}),
        pd.DataFrame({"weight": BOOK}),
        pd.DataFrame({"weight": BOOK}).rename_axis("asset"),
        pd.DataFrame([BOOK], index=pd.to_datetime(["2019-05-01"])),
    ],
    ids=lambda given: str(given)[:30],
)
def test_weights_are_taken_as_they_are(book, given):
    assert held(book(given)) == (BOOK, None)


@pytest.mark.parametrize(
    "text",
    [
        "asset,position\nJPM,5000\nKO,-2000\nJPM,1000\n",
        'asset,position\nJPM,"6,000"\nKO,"(2,000)"\n',
        "asset;position\nJPM;6.000,00\nKO;-2.000,00\n",
        "asset,quantity\nJPM,60\nKO,-40\n",
        "asset,quantity,multiplier,side\nJPM,6,10,buy\nKO,40,,sell\n",
        "asset,quantity,price\nJPM,50,120\nKO,-40,\n",
        "asset,position,quantity\nJPM,6000,\nKO,0,-40\n",
        "Symbol,Position (shares),B/S\nJPM,60,B\nKO,40,S\n",
        "Symbol,Quantity,Whichever Way\nJPM,60,Long\nKO,40,Short\n",
        "Symbol,Quantity,Type\nJPM,60,Margin\nKO,40,Short\n",
        "Symbol,Market Value ($000)\nJPM,6\nKO,-2\n",
        "Symbol,MV USD m\nJPM,0.006\nKO,-0.002\n",
        "Symbol,Qty (Quantity),Mkt Val (Market Value)\nJPM,60,6000\nKO,-40,-2000\n",
        "Symbol,Type,Quantity,Multiplier,Market Value\nJPM,Stock,60,,6000\nKO,Future,-4,10,35\n",
        "Symbol,Type,Market Value,Notional\nJPM,Stock,6000,6000\nKO,Swap,0,-2000\n",
        "Symbol,Position,Currency,Last,Market Value\nJPM,60,USD,100,6000\nKO,-40,USD,50,-2000\n",
        "ticker,shares,market value($),weight(%)\nJPM,1,6000,75\nKO,-1,-2000,-25\n",
        'Name,Ticker,Market Value\nA bank,JPM,6000\nA drink,KO,-2000\nTotal,,4000\n,,\n"Holdings may change.",,\n',
        "Ticker,Value\nJPM,6000\nKO,-2000\nAccount Total,4000\nThe small print goes on and on,\n",
    ],
)
def test_money_and_quantities_are_shares_of_the_gross_value(book, text):
    assert held(book(text)) == ({"JPM": 0.75, "KO": -0.25}, pytest.approx(8000))
    if "weight" not in text:
        assert held(book(text, capital=4000))[0] == {"JPM": 1.5, "KO": -0.5}


@pytest.mark.parametrize(
    "text",
    [
        "asset,position,currency\nJPM,6000,usd\nKO,250000,JPY\n",
        "asset,position,currency\nJPM,6000,\nKO,250000,JPY\n",
        "asset,position\nJPM,$6000\nKO,¥250000\n",
        "asset,quantity,currency\nJPM,60,USD\nKO,5000,JPY\n",
        "asset,quantity,price,currency\nJPM,60,100,USD\nKO,3200,50,GBp\n",
        "asset,quantity,currency\nJPM,60,USD\nKO,3200,GBX\n",
        'asset,position\nJPM,US$6000\nKO,"JPY 250,000"\n',
        "asset,position\nJPM,6000\nKO,250000 JPY\n",
        "asset,position,currency\nJPM,6000,USD\nKO,\N{FULLWIDTH DIGIT TWO}50000,JPY\n",
        "Ticker,Currency,Market Value\nJPM,USD,6000\nKO,JPY,$2000\n",
        "Ticker,Currency,Market Value\nJPM,USD,6000\nKO,GBp,£1600\n",
        "Ticker,Currency,Market Value (Base)\nJPM,USD,6000\nKO,JPY,2000\n",
        "Ticker,Local Currency,Market Value (Local)\nJPM,USD,6000\nKO,JPY,250000\n",
        "Ticker,Currency,Quantity,Price (USD)\nJPM,USD,60,100\nKO,GBP,32,62.5\n",
        "Ticker,Local Currency,Quantity,Price\nJPM,USD,60,100\nKO,GBp,3200,50\n",
        "Ticker,Market Value (USD),Currency\nJPM,6000,USD\nKO,2000,JPY\n",
        "Ticker,Market Value,Currency,Market Currency\nJPM,6000,USD,USD\nKO,2000,USD,GBP\n",
    ],
)
def test_values_are_converted_and_keep_their_currency(book, text):
    converted = book(text, currency="USD")
    assert held(converted) == ({"JPM": 0.75, "KO": 0.25}, pytest.approx(8000))
    assert len(converted.layout.rates) == 1


@pytest.mark.parametrize("name", ["JPY", "JPY Cash", "Cash & equivalents (JPY)"])
def test_cash_is_in_the_currency_that_it_names(book, name):
    for text in (f"asset,quantity\nJPM,60\n{name},250000\n", f"asset,Value (USD)\nJPM,6000\n{name},2000\n"):
        read = book(text, currency="USD")
        assert held(read) == ({"JPM": 0.75, name: 0.25}, pytest.approx(8000)) and list(read.layout.rates) == ["JPY"]


def test_a_rate_is_found_either_way_round_or_crossed():
    assets = ["SP500", "eurusd", "JPY=X", "EUR/GBP", "GBPCHF=X"]
    assert route("EUR", "USD", assets) == {"eurusd": 1}
    assert route("JPY", "USD", assets) == {"JPY=X": -1}
    assert route("GBP", "JPY", assets) == {"EUR/GBP": -1, "eurusd": 1, "JPY=X": 1}
    with pytest.raises(DataError, match="named SEKUSD or USDSEK"):
        route("SEK", "USD", assets)


def test_each_date_gives_the_whole_book_from_its_close_on(book):
    dated = book("date,asset,weight\n2020-03-02,KO,1\n2020-01-02,JPM,0.5\n2020-01-02,GE,0.5\n2021-01-04,UST,1\n")
    weights = plain_weights(dated)
    assert weights.index.tolist() == [pd.Timestamp("2020-01-02"), pd.Timestamp("2020-03-02")]
    assert weights.to_dict("list") == {"KO": [0, 1], "JPM": [0.5, 0], "GE": [0.5, 0]}
    with pytest.raises(DataError, match="begin on 2021-01-04, after 2020-03-31"):
        book("date,asset,weight\n2021-01-04,KO,1\n")


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("asset,weight,sector,trader\nJPM,1,Banks,7\n", "not used: 'sector' and 'trader'"),
        ("asset,position,price,multiplier\nJPM,100,3,2\n", "not used: 'price' and 'multiplier'"),
        ("asset,type,qty,mult,value\nES,future,1,50,12\n", "not used: 'value'"),
        ("symbol,date,value\nJPM,2020-01-15,1\nKO,2020-02-14,2\n", "no longer holds JPM on 2020-02-14"),
        ("symbol,date,qty\nJPM,2020-01-15,5000\nJPM,2020-02-14,2\n", "the earlier rows are no longer held"),
        ("symbol,date,qty\nJPM,2020-03-31,1\nJPM,2020-04-01,2\n", "rows from 2020-04-01 on are after the last price"),
        ("asset,quantity,price\nJPM,1,200\n", "the price given for JPM is far from the last close"),
        ("date,asset,quantity\n2020-01-15,JPM,1\n2020-02-14,JPM,2\n", "add a price column"),
    ],
)
def test_nothing_is_passed_over_in_silence(book, text, notice):
    read = book(text)
    held(read)
    assert notice in " ".join(read.notices)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("asset,size\nJPM,10\n", "one of weight"),
        ("asset,weight\n", "no rows"),
        ("asset,weight\nJPM,0.5\nGE,0.2\nKO,\n", "KO has no weight"),
        ("asset,weight\nJPM,0.5\nGE,0.2\n,0.1\n", "row 4 has no asset"),
        ("asset,weight\nJPM,0.5\nKO,half\n", "'half' in row 3"),
        ("asset,weight\nJPM,0.5\nJPM,0.5\n", "JPM has two weights"),
        ("asset,weight\nJPM,0\n", "every weight is zero"),
        ("asset,weight\nJPM,40\nKO,30\nGE,20\n", "90 times the capital; write 25% or 0.25"),
        ("date,asset,weight\n2020-01-02,GE,1\n2020-01-03,GE,1\n,KO,1\n", "KO has no date"),
        ("asset;position\nJPM;15.000\n", "ambiguous"),
        ("symbol,position,price\nJPM,10,100\n", "shares or a sum of money"),
        ("symbol,position,avg price\nJPM,10,100\n", "shares or a sum of money"),
        ("symbol,amount,multiplier\nJPM,10,100\n", "shares or a sum of money"),
        ("symbol,quantity,value\nJPM,-10,1000\n", "JPM has amounts of both signs"),
        ("symbol,value,notional\nJPM,12,-9000\n", "JPM has a notional far above"),
        ("symbol,type,quantity,value\nJPM,Future,-5,12\n", "JPM may be counted in contracts"),
        ("symbol,value (lakh)\nJPM,1\n", "the brackets in 'value .lakh.' are not understood"),
        ("symbol,value,currency\nJPM,1,\nKO,1,JPY\n", "JPM has no currency"),
        ("asset,weight\nJPM,4\nKO,3\n", "7 times the capital"),
        ("asset,quantity,price\nJPM,1,10000\n", "the price given for JPM is 100 times its last close"),
        ("symbol,type,quantity,price\nUST,Bond,1000000,98.5\n", "UST is a bond"),
        ("symbol,quantity,price\nJPM,10,0\n", "JPM has a price that is not positive"),
        ("symbol,quantity,put/call\nJPM,10,P\n", "JPM in row . is an option"),
        ("symbol,value\nJPM,100 kr\n", "JPM has an amount in a currency that is not known"),
        ("symbol,value,currency\nJPM,100,GBp\n", "in pence or in pounds"),
        ("symbol,value,weight\nJPM,9000,100%\nKO,1000,100%\n", "does not fit its value"),
        ("asset,position,side\nJPM,-5,long\n", "JPM is long, but"),
        ("asset,position,side\nJPM,5,up\n", "JPM has a side that is not known"),
        ("asset,position,currency\nJPM,5,dollars\n", "JPM has a currency that is not known"),
        ("asset,position,currency\nJPM,5,USD\nKO,5,JPY\n", "several currencies, JPY and USD; .* --currency"),
        ("asset,quantity,type\nJPM,5,OPT\n", "JPM in row . is an option"),
        ("asset,quantity,strike\nGE,1,\nJPM,5,120\n", "JPM in row . is an option"),
        ("asset,weight,position\nJPM,0.5,\nKO,,100\n", "give --capital"),
        ("asset,dv01\nJPM,100\n", "JPM has a dv01.* --levels JPM"),
        ("asset,position\nUST,100\n", "UST is a level.* dv01"),
        ("asset,quantity,proxy\nNEW,100,JPM\n", "NEW moves by its proxy, so its quantity needs a price"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(book, text, cause):
    with pytest.raises(DataError, match=rf"book\.csv: .*{cause}"):
        held(book(text))


def test_a_name_is_one_however_its_accents_are_stored_and_cannot_steer_a_terminal(tmp_path):
    (tmp_path / "x.csv").write_text("asset,value\nNestle\u0301,1\nNestl\u00e9,2\n\x1bKO,3\n", encoding="utf-8")
    assert read_positions(tmp_path / "x.csv").rows["asset"].tolist() == ["Nestlé", "Nestlé", "KO"]


def test_other_faults_are_named(book):
    with pytest.raises(DataError, match="KO has no weight"):
        book({"JPM": 1.0, "KO": np.inf})
    with pytest.raises(SettingsError, match="not list"):
        book([0.5, 0.5])
    with pytest.raises(DataError, match=r"'JPMC' and 'XYZ'.*did you mean 'JPM'"):
        book({"KO": 0.2, "JPMC": 0.5, "XYZ": 0.1})
    with pytest.raises(DataError, match="'Cash Cows 100 ETF' and 'SUM', but there are no such prices"):
        book({"KO": 0.2, "Cash Cows 100 ETF": 0.5, "SUM": 0.1})
    with pytest.raises(DataError, match="KO may be in JPY or in USD"):
        book("Symbol,Local Currency,Market Value\nKO,JPY,250000\n", currency="USD")
    with pytest.raises(DataError, match="a position is in JPY, and strategies trade only"):
        plain_weights(book("asset,position,currency\nKO,1,JPY\n", currency="USD"))
