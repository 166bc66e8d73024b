"""Calls and puts as files give them. JPM closes at 100 on 2020-03-31."""

import pandas as pd
import pytest

from regimecl.errors import DataError
from regimecl.portfolio.valuation.book import read_book
from regimecl.settings import load_settings
from tests.portfolio.positions.reading import prices

HEADER = "asset,type,strike,expiry,quantity,multiplier,implied_vol,price\nKO,stock,,,10,,,\n"


def options_of(book):
    exposures, capital = book.on(book.last_day)
    table = pd.DataFrame(exposures.options)
    return table.assign(value=table["units"] * table["price"] * capital)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "JPM,put,95,2020-06-19,-2,100,,3\n",
        "Underlying,Call/Put,Strike,Expiry,Contracts,Multiplier,Price\nJPM,Put,95,19-Jun-2020,-2,100,3\n",
        "Symbol,Name,Quantity,Price\nJPM200619P00095000,PUT DIGITAL JPM INC,-2,3\n",
        HEADER + "JPM,Short Put,95,2020-06-19,2,100,,3\n",
        "Symbol,Type,C/P,Strike Px,Expiration Date,Side,Qty,Mult,Price\nJPM,Option,P,95,6/19/2020,Sell,2,100,3\n",
        "Symbol;Type;Strike;Expiry;Quantity;Multiplier;Price\nJPM;Put;95,00;19.06.2020;-2;100;3,00\n",
        "Symbol,Quantity,Market Value\nJPM   200619P00095000,-2,-600\n",
        "Symbol,Quantity,Price\nStocks\nJPM,1,100\nWritten options\nJPM200619P00095000,2,3\n",
        "Symbol,Quantity,Price\nJPM,1,100\nOptions\n"
        "Symbol,Type,Strike,Expiry,Qty,Mult,Price\nJPM,put,95,2020-06-19,-2,100,3\n",
        "AssetClass,Symbol,UnderlyingSymbol,Multiplier,Strike,Expiry,Put/Call,Quantity,MarkPrice,PositionValue\n"
        "FUT,ES,,50,,JUN20,,1,3000,150000\nOPT,P JPMX JUN 20 95,JPM,100,95,20200619,P,-2,3,-600\n",
        "Symbol,Description,Quantity,Last Price,Current Value,Percent Of Account,Type\n"
        "KO,COCA COLA,212,$50.00,$10600.00,106%,Cash\n"
        " -JPM200619P95,JPM JUN 19 2020 $95 PUT,-2,$3.00,-$600.00,-6%,Margin\n",
        "Symbol,Description,Quantity,Price,Value\nJPM,PUT JPMORGAN CHASE & CO $95 EXP 06/19/20,-2,3,-600\n",
        *(
            f"Symbol,Quantity,Price,Value\n{name},-2,3,-600\n"
            for name in (
                "JPM 06/19/2020 95.00 P",
                "JPM 19JUN20 95 P",
                "JPM Jun19'20 95 PUT",
                "JPM US 06/19/20 P95 Equity",
                "JPM JUN 19 2020 $95 PUT",
                "JPM Jun 19 '20 $95 Put",
                "JPM 6/19/2020 Put $95.00",
                "JPM $95 Put 6/19/2020",
                "JPM 100 19 JUN 20 95 PUT",
                "JPM 2020-06-19 95 put",
                "O:JPM200619P00095000",
                ".JPM200619P95",
            )
        ),
    ],
)
def test_a_short_put_is_read_however_it_is_written(book, text):
    (option,) = options_of(book(text)).to_dict("records")
    assert (option["contract"], option["days"], option["vol_source"]) == ("JPM 2020-06-19 95 put", 80, "price")
    assert (option["value"], option["implied_vol"]) == pytest.approx((-600, 0.2812), rel=1e-3)


@pytest.mark.parametrize("written", ["0.25", "25", "25%"])
def test_a_volatility_is_a_fraction_or_a_percentage_and_beats_the_price(book, written):
    assert options_of(book(f"{HEADER}JPM,call,95,2020-06-19,1,100,{written},9\n"))["implied_vol"].item() == 0.25


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("JPM,put,,2020-06-19,1,100,20,", "is an option with no strike"),
        ("JPM,put,95,,1,100,20,", "is an option with no expiry"),
        ("JPM,option,95,2020-06-19,1,100,20,", "is an option, but is not said to be a call or a put"),
        ("JPM,put,95,2020-06-19,1,,20,", "is an option with no multiplier"),
        ("JPM,put,95,2019-06-19,1,100,20,", "expired on 2019-06-19"),
        ("JPN,put,95,2020-06-19,1,100,20,", "is an option on 'JPN'.* did you mean 'JPM'"),
        ("JPM,put,120,2020-06-19,1,100,,15", "has a price of 15, which no volatility explains"),
        ("JPM,call,95,2020-06-19,1,100,,700", "has a price of 700, which no volatility explains"),
        ("JPM,put,95,2020-06-19,1,100,,", "has no volatility"),
        ("JPM,put,95,2020-06-19,1,100,,0", "has no volatility"),
        ("JPM,put,95,2020-06-19,1,100,3,", "has an implied_vol that may be a fraction or a percentage"),
        ("JPM,put,95,2020-06-19,1,100,-0.2,", "has an implied_vol that is negative"),
        ("JPM,put,9500,2020-06-19,1,100,20,", "has a strike of 9500, and a close of 100"),
        ("JPM200619C00095000,put,,,1,100,20,", "has a type or a strike that its name contradicts"),
        ("JPM DIGITAL CALL,call,95,2020-06-19,1,100,20,", "is called 'DIGITAL'"),
        ("UST,put,4,2020-06-19,1,100,20,", "is an option on a level"),
        *(
            (f"JPM,{kind} call,95,2020-06-19,1,100,20,", f"is called '{kind}'")
            for kind in ("Barrier", "warrant", "binary", "Asian", "knock-out", "covered")
        ),
    ],
)
def test_a_faulty_option_is_named_by_its_row(book, row, cause):
    with pytest.raises(DataError, match=f"{row.partition(',')[0]} in row 3 {cause}"):
        book(f"{HEADER}{row}\n")


def test_an_option_on_a_future_carries_nothing():
    terms = {"strike": 3000, "expiry": "2020-06-19", "quantity": 1, "multiplier": 50, "implied_vol": 0.2}
    kinds = {"ES": "put", "ES=F": "put", "BRK-B": "put on future", "JPM": "put", "KO": "put"}
    rows = [terms | {"asset": asset, "type": kind, "strike": 100} for asset, kind in kinds.items()]
    rows.append({"asset": "ES", "type": "future", "quantity": 1, "multiplier": 50})
    settings = load_settings(portfolio={"rate": 0.05, "dividend_yields": {"KO": 0.03}})
    options = options_of(read_book(pd.DataFrame(rows), prices(), settings))
    assert options["dividend_yield"].tolist() == [0.05, 0.05, 0.05, 0, 0.03]


@pytest.mark.parametrize(
    ("row", "quoted", "value"),
    [
        ("VOD.L,call,200,1000,12,GBp", None, 150),
        ("VOD.L,call,200,1000,12,", {"VOD.L": "GBp"}, 150),
        ("USDJPY,call,125,1000,2.5,", None, 20),
    ],
)
def test_an_option_is_in_the_unit_and_currency_of_its_underlying(book, row, quoted, value):
    text = f"asset,type,strike,multiplier,price,currency,expiry,quantity\n{row},2020-06-19,1\n"
    assert options_of(book(text, currency="USD", quoted=quoted))["value"].item() == pytest.approx(value)
