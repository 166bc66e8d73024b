"""No position is sized by a guess."""

import pandas as pd
import pytest

from regimecl.errors import DataError
from regimecl.portfolio.positions import read_positions
from regimecl.portfolio.valuation.trades import traded
from tests.portfolio.positions.reading import held, money

CONTRACTS, BOND, OPTION = "give its multiplier", "is a bond", " in row 2 (is an option|has no volatility)"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (f"Symbol,Type,Quantity\nES,{kind},5\n", CONTRACTS)
            for kind in ("Future", "FUT", "Equity Index Futures", "ContractFutures", "CFD", "Commodity")
        ),
        ("Symbol,Type,Quantity,Price\nES,Future,5,3000\n", CONTRACTS),
        ("Symbol,Type,Quantity\nGBPUSD,Future,5\n", CONTRACTS),
        ("Symbol,Quantity\nES=F,5\n", CONTRACTS),
        ("Symbol,Contracts\nES,5\n", CONTRACTS),
        ("Symbol,Group,Quantity\nES,Futures,5\n", CONTRACTS),
        ("Symbol,Description,Quantity\nES,E-MINI FUT JUN20,5\n", CONTRACTS),
        ("Symbol,Quantity\nStocks\nJPM,1\nFutures\nES,5\n", CONTRACTS),
        ("Stocks\nSymbol,Quantity\nJPM,1\nFutures\nSymbol,Quantity\nES,5\n", CONTRACTS),
        ("Symbol,Quantity\nFutures\nLong\nES,5\n", CONTRACTS),
        ("Symbol,Value,Rating\nJPM,1,Buy\nKO,1,Sell\n", "KO may be short, going by the column 'rating'"),
        ("Symbol,Value,Duration\nJPM,1,Long\nKO,1,Short\n", "KO may be short"),
        ("Symbol,Type,Market Value\nES,Future,2500\n", "its market value may be its gain"),
        ("Symbol,Type,Position\nES,Future,5\n", "may be a number of contracts"),
        *(
            (f"Symbol,Type,Quantity\nT10,{kind},1000000\n", BOND)
            for kind in ("Fixed Income", "US Treasury", "Corp", "GOVT", "Municipal Bonds", "Gilt")
        ),
        ("Symbol,Type,Quantity,Multiplier\nT10,BOND,1000000,1\n", BOND),
        ("Symbol,Maturity,Quantity\nT10,2030-02-15,1000000\n", BOND),
        ("Symbol,Description,Quantity\nT10,US T 1.5% 02/15/2030,1000000\n", BOND),
        ("Symbol,Type,Market Value\nGE,Bond,1000000\n", "look like a yield.* --levels GE.* dv01"),
        *(
            (f"Symbol,Description,Quantity,Multiplier\nES,{text},10,100\n", OPTION)
            for text in (
                "ES JUN20 2800 PUT",
                "CALL ES $3000 EXP 06/19/20",
                "ES 19JUN20 2800 P",
                "Put",
                "ES 6/19/20 P2800",
            )
        ),
        ("Symbol,Quantity\nJPM   200619C00100000,1\n", OPTION),
        ("Symbol,Quantity\n -JPM200619P95,1\n", OPTION),
        ("Symbol,Type,Quantity\nJPM,Equity and Index Options,1\n", OPTION),
        ("Symbol,Type,Quantity\nJPM,StockOption,1\n", OPTION),
        ("Symbol,Strike Px,Quantity\nJPM,95,1\n", OPTION),
        ("Symbol,C/P,Quantity\nJPM,P,1\n", OPTION),
        ("Symbol,Product,Quantity\nES,Future,5\n", CONTRACTS),
        ("Symbol,Security Class,Quantity\nT10,Govt,1000000\n", BOND),
        ("Symbol,Name,Quantity\nT10,US TREASURY NOTE 10Y,1000000\n", BOND),
        ("Symbol,Short?,Quantity\nJPM,Y,1\n", "has a side that is not known"),
        ("Symbol,Stance,Quantity\nJPM,Short,1\nKO,Hedge,1\n", "KO has a side that is not known"),
        ("Symbol,Delta,Quantity\nJPM,-0.4,1\n", OPTION),
        ("Symbol,Flavour,Quantity\nJPM,Put,1\n", OPTION),
        ("Symbol,Expiry,Quantity,Multiplier\nES,2020-06-19,10,100\n", "has an expiry, so it is no share"),
        ("Symbol,Type,Value\nJPM,Autocallable,1000\n", "the type 'Autocallable', which is not known"),
        ("Symbol,Type,Value\nJPM,Equity Linked Note,1000\n", "which is not known"),
        ("Symbol,Quantity,Price,Value\nJPM,10,100,100000\n", "value of 100,000.00, but .* come to 1,000.00"),
        ("Symbol,Quantity,Price,Value\nJPM,1000,100,1000\n", "value of 1,000.00, but .* come to 100,000.00"),
        ("Symbol,Quantity,Price,Value,Weight\nJPM,10,100,1100,100%\n", "value of 1,100.00"),
        ("Symbol,Currency,Quantity,Price,Value\nKO,JPY,2500,50,1000\n", "value of 1,000.00"),
        ("Symbol,Currency,Quantity\nJPM,USD,1\nKO,,1\n", "KO has no currency"),
        ("Symbol,Currency,Quantity,Multiplier\nES,JPY,1,50\n", "whether it is a future"),
        ("Symbol;Quantity\nGE;60\nKO;7.500\n", "'7.500' are ambiguous"),
        ("Symbol,Weight\nGE,60%\nKO,40\n", "40 times the capital"),
        ("Symbol,Quantity\nVOD.L,1000\n", "may be quoted in pence"),
    ],
)
def test_what_is_missing_is_asked_for(book, text, cause):
    with pytest.raises(DataError, match=cause) as raised:
        held(book(text, currency="USD"))
    assert "delta" not in str(raised.value).partition("book.csv")[2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Symbol,Type,Quantity,Multiplier,Expiry\nES,Future,5,50,2020-06-19\n", {"ES": 750_000}),
        ("Symbol,Type,Quantity,Notional,Market Value\nES,Futures,-5,-750000,0\n", {"ES": -750_000}),
        ("Symbol,Type,Quantity\nGBPUSD,FX Forward,1000\n", {"GBPUSD": 1250}),
        ("Symbol,Type,Quantity,Price,Value\nT10,Fixed Income,1000000,98,986000\n", {"T10": 986_000}),
        ("Symbol,Type,Quantity\nGE,Bond ETF,10\n", {"GE": 100}),
        ("Symbol,Type,Quantity,Price,Value\nGE,Fixed Income,10,10,100\n", {"GE": 100}),
        ("Symbol,Name,Quantity\nGE,Managed Futures Strategy ETF,10\nKO,Best Buy,1\n", {"GE": 100, "KO": 50}),
        ("Symbol,Type,Quantity\nGE,Long/Short Equity,10\nKO,Short Equity,1\n", {"GE": 100, "KO": -50}),
        ("Symbol,Position,Quantity\nGE,Long,10\nKO,Sell Short,1\n", {"GE": 100, "KO": -50}),
        ("Symbol,Way,Quantity\nGE,L,10\nKO,S,1\n", {"GE": 100, "KO": -50}),
        ("Symbol,Quantity\nLong positions\nGE,10\nShort positions\nKO,1\n", {"GE": 100, "KO": -50}),
        ("Symbol,Quantity\nShort positions\nKO,1\nUSD Cash,70\n", {"KO": -50, "cash": 70}),
        ("Symbol,Quantity\nShort\nStocks\nKO,1\nFunds\nGE,1\nLong\nFunds\nJPM,1\n", {"KO": -50, "GE": -10, "JPM": 100}),
        ("Symbol,Quantity\nShort\nKO,1\nFunds\nGE,1\n", {"KO": -50, "GE": 10}),
        ("Symbol,Quantity,Flag\nGE,10,L\nKO,-1,S\n", {"GE": 100, "KO": -50}),
        ("Name,Value,Proxy\nKO,50,\nAcme Total Market Index,30,GE\n", {"KO": 50, "GE": 30}),
        ("Symbol,Type,Quantity\nGE,Stock,10\nJPM,Option,0\n", {"GE": 100}),
        ('Symbol,Quantity\nGE,60\nKO,"7,500"\n', {"GE": 600, "KO": 375_000}),
        ("Symbol;Quantity;Price\nGE;60;10,00\nKO;7.500;50,00\n", {"GE": 600, "KO": 375_000}),
        ('Symbol,Quantity,Price\nGE,60,10\nES,1,"3,000"\n', {"GE": 600, "ES": 3000}),
        ("Symbol,Units,Price (pence),Value (£)\nVOD.L,1000,200,2000\n", {"VOD.L": 2500}),
        ("Symbol,Currency,Units,Price,Value\nVOD.L,GBp,1000,200,2000\n", {"VOD.L": 2500}),
        ("Symbol,Currency,Units,Price,Value\nVOD.L,GBp,1000,200,200000\n", {"VOD.L": 2500}),
    ],
)
def test_what_is_known_is_valued(book, text, expected):
    assert money(book(text, currency="USD")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Quantity\nVOD.L,1000\n",
        "Symbol,Quantity,Currency\nVOD.L,1000,GBP\n",
        "Symbol,Quantity,Currency\nVOD.L,1000,GBp\n",
        "Symbol,Quantity,Price\nVOD.L,1000,200\n",
        "Symbol,Quantity,Price,Currency\nVOD.L,1000,2,GBP\n",
        "Symbol,Quantity,Price,Currency\nVOD.L,1000,200,GBP\n",
        "Symbol,Quantity,Price,Currency\nVOD.L,1000,200,GBX\n",
        "Symbol,Quantity,Price,Value (GBP)\nVOD.L,1000,200,2000\n",
    ],
)
def test_prices_in_pence_are_hundredths_of_a_pound(book, text):
    in_pounds, in_dollars = (book(text, currency=code, quoted={"VOD.L": "GBp"}) for code in (None, "USD"))
    assert (in_pounds.currency, money(in_pounds)) == ("GBP", {"VOD.L": 2000})
    assert money(in_dollars) == {"VOD.L": 2500} and list(in_dollars.layout.rates) == ["GBP"]


def test_a_weight_is_not_in_pence(book):
    assert held(book("Symbol,Weight,Value (pence)\nVOD.L,50%,200000\n")) == ({"VOD.L": 0.5}, 4000)


def test_the_prices_tell_each_assets_currency(book):
    quoted, text = {"JPM": "USD", "KO": "JPY", "USDJPY": "JPY"}, "Symbol,Quantity\nJPM,60\nKO,7500\n"
    assert money(book(text, currency="USD", quoted=quoted)) == {"JPM": 6000, "KO": 3000}
    with pytest.raises(DataError, match="several currencies, JPY and USD"):
        book(text, quoted=quoted)
    weights = {"JPM": 0.5, "KO": 0.5}
    assert list(book(weights, currency="USD", quoted=quoted).layout.rates) == ["JPY"]


def test_a_column_that_only_reads_like_sides_is_settled_by_the_mapping(book):
    text = "Symbol,Value,Rating\nJPM,1,Buy\nKO,1,Sell\n"
    assert money(book(text, columns={"side": ""})) == {"JPM": 1, "KO": 1}
    assert money(book(text, columns={"side": "Rating"})) == {"JPM": 1, "KO": -1}


def bought(book, **trade):
    capital = held(book)[1]
    return traded(book, read_positions(pd.DataFrame([trade]), trades=True), capital)[0].weight.sum() * capital


def test_a_trade_in_a_new_asset_needs_its_currency(book):
    dollars = book("Symbol,Value,Currency\nJPM,6000,USD\n")
    for amount in ({"quantity": 1000}, {"position": 50_000}):
        with pytest.raises(DataError, match="does not hold KO, so its currency is not known"):
            bought(dollars, asset="KO", **amount)
    assert bought(dollars, asset="KO", quantity=1000, currency="JPY") == pytest.approx(400)
    quoted = book("Symbol,Value,Currency\nJPM,6000,USD\n", quoted={"KO": "JPY", "VOD.L": "GBp"})
    assert bought(quoted, asset="KO", quantity=1000) == pytest.approx(400)
    assert bought(quoted, asset="VOD.L", quantity=1000, price=200) == pytest.approx(2500)
    assert bought(book("Symbol,Value\nJPM,6000\n"), asset="KO", quantity=10) == pytest.approx(500)


def test_a_trade_in_a_share_held_in_pence_is_priced_in_pence(book):
    london = book("Symbol,Quantity,Price,Currency\nVOD.L,1000,200,GBp\n", currency="USD")
    assert bought(london, asset="VOD.L", quantity=1000, price=200) == pytest.approx(2500)
    assert bought(london, asset="VOD.L", quantity=1000) == pytest.approx(2500)


def test_a_value_labelled_in_percent_is_a_weight(book):
    assert held(book("Symbol,Market Value (%)\nJPM,30\nKO,45\n"))[0] == {"JPM": 0.3, "KO": 0.45}


def test_a_trade_does_not_guess_the_size_of_a_held_contract(book):
    assert bought(book("Symbol,Type,Qty,Mult\nES,Future,5,50\n"), asset="ES", type="future", quantity=1) == 150_000
    for text, cause in [("ES,Future,750000", CONTRACTS), ("T10,Bond,750000", BOND)]:
        with pytest.raises(DataError, match=cause):
            bought(book(f"Symbol,Type,Notional\n{text}\n"), asset=text.split(",")[0], quantity=1)
