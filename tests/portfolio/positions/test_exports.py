"""Files in the layouts of brokers and fund houses, with several tables, accounts, totals, lots and cash."""

# ruff: noqa: E501
import pytest

from regimecl.errors import DataError, SettingsError
from regimecl.settings import Settings
from regimecl.settings.section import validated
from tests.portfolio.positions.reading import held, money

SHARES = {"JPM": 6000, "KO": 3000}
WITH_CASH = SHARES | {"cash": 1000}

ACTIVITY_STATEMENT = """\
Statement,Header,Field Name,Field Value
Statement,Data,Period,"March 31, 2020"
Net Asset Value,Header,Asset Class,Prior Total,Current Long,Current Short,Current Total,Change
Net Asset Value,Data,Stock,8000,9000,0,9000,1000
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Open,Quantity,Mult,Cost Price,Close Price,Value,Code
Open Positions,Data,Summary,Stocks,USD,JPM,-,60,1,90,100,6000,
Open Positions,Data,Lot,Stocks,USD,JPM,"2019-07-08, 15:39:46",45,,88,100,4500,ST
Open Positions,Data,Lot,Stocks,USD,JPM,"2019-09-09, 10:01:12",15,,96,100,1500,ST
Open Positions,Total,,Stocks,USD,,,,,,,6000,
Open Positions,Data,Summary,Stocks,JPY,KO,-,"7,500",1,40,50,375000,
Open Positions,Total,,Stocks,JPY,,,,,,,375000,
Open Positions,Total,,Stocks,USD,,,,,,,3000,
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Open,Quantity,Mult,Cost Price,Close Price,Value,Code
Open Positions,Data,Summary,Futures,USD,ES,-,-1,50,3010,3000,-150000,
Forex Balances,Header,Asset Category,Currency,Description,Quantity,Cost Price,Close Price,Value in USD,Code
Forex Balances,Data,Forex,USD,JPY,125000,0.009,0.008,1000,
Forex Balances,Data,Total,,,,,,1000,
Transfers,Header,Asset Category,Currency,Symbol,Date,Type,Direction,Qty,Market Value
Transfers,Data,Stocks,USD,GE,2020-03-02,ACATS,Out,-10,-100
Dividends,Header,Currency,Date,Description,Amount
Dividends,Data,USD,2020-03-16,KO Cash Dividend,12
"""
EXPORTS = {
    "Flex query": """\
"ClientAccountID","CurrencyPrimary","AssetClass","Symbol","Multiplier","Strike","Expiry","Put/Call","Quantity","MarkPrice","PositionValue","Side","LevelOfDetail"
"U1","USD","STK","JPM","1","","","","60","100","6000","Long","SUMMARY"
"U1","USD","STK","KO","1","","","","60","50","3000","Long","SUMMARY"
"U1","USD","STK","JPM","1","","","","20","100","2000","Long","LOT"
"U1","USD","STK","JPM","1","","","","40","100","4000","Long","LOT"
"U1","USD","STK","KO","1","","","","60","50","3000","Long","LOT"
"U2","USD","CASH","USD","1","","","","1000","1","1000","Long","LOT"
"ClientAccountID","CurrencyPrimary","AssetClass","Symbol","TradeDate","Quantity","TradePrice","Buy/Sell"
"U1","USD","STK","JPM","20200330","20","99","BUY"
""",
    "Schwab": """\
"Positions for All-Accounts as of 09:00 PM ET, 03/31/2020"

"Individual ...123"
"Symbol","Description","Qty (Quantity)","Price","Price Chng % (Price Change %)","Mkt Val (Market Value)","% of Acct (% of Account)","Security Type",
"JPM","A BANK","40","$100.00","1.2%","$4,000.00","80%","Equity",
"Cash & Cash Investments","--","--","--","--","$1,000.00","20%","Cash and Money Market",
"Account Total","--","--","--","--","$5,000.00","--","--",

"Roth_IRA ...456"
"Symbol","Description","Qty (Quantity)","Price","Price Chng % (Price Change %)","Mkt Val (Market Value)","% of Acct (% of Account)","Security Type",
"JPM","A BANK","20","$100.00","1.2%","$2,000.00","40%","Equity",
"KO","S&P 500 COVERED CALL ETF","60","$50.00","N/A","$3,000.00","60%","ETFs & Closed End Funds",
"Futures Cash","--","--","--","--","--","--","--",
"Positions Total","","--","--","--","$5,000.00","--","--",
""",
    "Fidelity": """\
Account Number,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Percent Of Account,Type
Z1,Joint,FCASH**,HELD IN FCASH,,,$1200.00,24.00%,Cash,
Z1,Joint,JPM,A BANK,40,$100.00,$4000.00,80.00%,Margin,
Z1,Joint,Pending Activity,,,,-$200.00,,,
Z2,IRA,JPM,A BANK,20,$100.00,$2000.00,40.00%,Cash,
Z2,IRA,KO,A DRINK,60,$50.00,$3000.00,60.00%,Cash,

"The data in this spreadsheet are for your own use."

"Date downloaded Mar-31-2020 9:00 p.m ET"
""",
    "Vanguard": """\
Account Number,Investment Name,Symbol,Shares,Share Price,Total Value,
111,A TOTAL STOCK MARKET FUND,JPM,60,100,6000,
111,FEDERAL SETTLEMENT FUND,VMFXX,900,1,900,

222,A DRINK,KO,60,50,3000,
222,CASH,null,100,1,100,


Account Number,Trade Date,Settlement Date,Transaction Type,Investment Name,Symbol,Shares,Share Price,Net Amount,
111,2020-03-02,2020-03-04,Buy,A TOTAL STOCK MARKET FUND,JPM,10,95,-950,
""",
    "E*TRADE": """\
Account Summary
Account,Net Account Value,Total Gain $,Cash Purchasing Power
Brokerage -1234,10000.00,700.00,1000.00

View Summary - All Positions
Filters applied:
Symbol,Security type(s),Sort by,Sort order,
,All,Symbol,Asc,

Symbol,Last Price $,Change $,Change %,Quantity,Price Paid $,Total Gain $,Value $
JPM,100.00,1.00,1.01,60.0000,90.00,600.0000,6000.0000
  07/08/2019,100.00,1.00,1.01,45.0000,88.00,540.0000,4500.0000
  09/09/2019,100.00,1.00,1.01,15.0000,96.00,60.0000,1500.0000
KO,50.00,--,--,60.0000,48.33,100.0000,3000.0000
CASH,,,,,,,1000.00,
TOTAL,,,,,8300.00,700.00,10000.00,

Generated at Mar 31 2020 09:00 PM ET
""",
    "DEGIRO": """\
Product,Symbol/ISIN,Amount,Closing,Local value,,Value in USD
CASH & CASH FUND & FTX CASH (USD),,,,USD,"1000,00","1000,00"
A BANK,JPM,60,"100,00",USD,"6000,00","6000,00"
A DRINK,KO,4800,"50,00",GBX,"240000,00","3000,00"
""",
    "DEGIRO, with the currency in the cell": """\
Product,Symbol/ISIN,Amount,Closing,Local value,Value in USD
CASH & CASH FUND (USD),,,,USD 1000.00,"1000,00"
A BANK,JPM,60,"100,00",USD 6000.00,"6000,00"
A DRINK,KO,7500,"50,00",JPY 375000.00,"3000,00"
""",
    "Saxo": """\
Instrument;L/S;Currency;Amount;Open price;Current price;Exposure (USD);Market value (USD);Symbol;Asset type
Stocks (1);;;;;;;;;
A bank;Long;USD;60;90,00;100,00;6000,00;6000,00;JPM:xnys;Stock
CFDs (1);;;;;;;;;
A drink;Long;JPY;7500;48,00;50,00;3000,00;120,00;KO:xtks;CfdOnStock
Cash;;USD;;;;;1000,00;;
""",
    "iShares": """\
An Equity Fund
Fund Holdings as of,"Mar 31, 2020"
Inception Date,"May 15, 2000"
Shares Outstanding,"1,000.00"
Stock,"-"
Bond,"-"
Cash,"-"
Other,"-"
\N{NO-BREAK SPACE}
Ticker,Name,Sector,Asset Class,Market Value,Weight (%),Notional Value,Quantity,Price,Location,Exchange,Currency,FX Rate,Market Currency,Accrual Date
"JPM","A BANK","Financials","Equity","6,000.00","60.00","6,000.00","60.00","100.00","US","NYSE","USD","1.00","USD","-"
"KO","A DRINK","Staples","Equity","3,000.00","30.00","3,000.00","7,500.00","0.40","Japan","Tokyo","USD","125.00","JPY","-"
"XTSLA","TREASURY SL AGENCY","Cash and/or Derivatives","Money Market","700.00","7.00","700.00","700.00","1.00","US","-","USD","1.00","USD","-"
"USD","USD CASH","Cash and/or Derivatives","Cash","300.00","3.00","300.00","300.00","100.00","US","-","USD","1.00","USD","-"
\N{NO-BREAK SPACE}
"Holdings are subject to change, and are no advice."
""",
    "Invesco": """\
Fund Ticker,Security Identifier,Holding Ticker,Shares/Par Value,MarketValue,Weight,Name,Class of Shares,Sector,Date
XYZ,000000001,JPM ,60,"6,000.00",60.000,A Bank,Common Stock,Financials,03/31/2020
XYZ,000000002,KO ,60,"3,000.00",30.000,A Drink,Common Stock,Staples,03/31/2020
XYZ,CASHUSD00,-CASH- ,"1,000","1,000.00",10.000,Cash/Receivables/Payables,,Cash,03/31/2020
""",
    "subtotals": "Ticker,Value\nJPM,6000\nTotal Banks,6000\nKO,3000\nCash,1000\nSubtotal,4000\n,10000\n",
    "sums above and below": "Ticker,Value\nEquities,9000\nJPM,6000\nKO,3000\nCash,1000\nNet Asset Value,10000\n",
    "summaries": "Ticker,Lot,Value\nJPM,Total,6000\nJPM,1,4000\nJPM,2,2000\nKO,1,3000\nBank Sweep,,1000\n",
    "all accounts again": "Account,Ticker,Value\nA,JPM,6000\nA,KO,2000\nB,KO,1000\nB,Cash,1000\nAll,JPM,6000\nAll,KO,3000\n",
    "the term of a lot": "Ticker,Term,Value\nJPM,Long,6000\nKO,Short,3000\nCash,,1000\n",
    "accounts with no name": "Ticker,Value,Weight\nJPM,4000,80%\nCash,1000,20%\nJPM,2000,40%\nKO,3000,60%\n",
    "a total on top": "Ticker,Value\nPortfolio Total,10000\nJPM,6000\nKO,3000\nUS Dollars,1000\n",
    "lots with dates": "Ticker,Acquired,Value\nJPM,,6000\nJPM,2019-01-02,6000\nKO,2019-01-02,1500\nKO,2019-05-02,1500\n"
    "Cash,,1000\n",
    "funds of one size": "Depot,Ticker,Value,Weight\nA,JPM,5000,100%\nB,JPM,1000,20%\nB,KO,3000,60%\nB,Cash,1000,20%\n",
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_an_export_is_read_as_it_comes(book, layout):
    read = book(EXPORTS[layout], currency="USD")
    assert money(read) == WITH_CASH
    assert held(read)[1] == pytest.approx(10_000)
    assert bool(read.layout.rates) == any(code in EXPORTS[layout] for code in ("JPY", "GBX"))


def test_a_statement_gives_its_open_positions_and_balances(book):
    read = book(ACTIVITY_STATEMENT, currency="USD")
    assert money(read) == WITH_CASH | {"ES": -150_000}
    assert read.layout.lines["currency"].tolist() == ["USD", "JPY", "USD", "JPY"]
    with pytest.raises(DataError, match="no section of open positions"):
        book(ACTIVITY_STATEMENT.replace("Open Positions", "Trades").replace("Forex Balances", "Fees"))


@pytest.mark.parametrize(
    "text",
    [
        "Name,Ticker,Weight,Shares Held,Local Currency\nA BANK,JPM,60.0,7,USD\nA DRINK,KO,39.5,9,USD\nUS DOLLAR,-,0.5,1,USD\n",
        "asset,weight (%)\nJPM,0.6\nKO,0.395\nCash,0.005\n",
        "account,asset,weight\nA,JPM,0.4\nB,JPM,0.2\nB,KO,0.395\n",
    ],
)
def test_weights_are_of_one_capital(book, text):
    weights = held(book(text))[0].expected
    assert (weights["JPM"], weights["KO"]) == pytest.approx((0.6, 0.395))


def test_every_sheet_of_positions_counts(book):
    sheets = {"Stocks": "Symbol,Value\nJPM,6000", "Notes": "Made by the desk", "Funds": "Ticker,Shares\nKO,60"}
    read = book(sheets=sheets | {"Trades": "Symbol,Trade Date,Shares\nKO,2020-03-02,5"})
    assert money(read) == SHARES and "sheet 'Notes' and row 2 of sheet 'Trades'" in read.notices[0]
    assert money(book(sheets=sheets | {"Funds": "Symbol,Trade Date,Value\nKO,2020-03-02,3000"})) == SHARES
    accounts = {"Account 1": "Symbol,Value\nJPM,4000\nKO,3000", "Account 2": "Symbol,Value\nJPM,2000"}
    assert money(book(sheets=accounts)) == SHARES
    sides = {"Long": "Symbol,Value\nJPM,6000", "Short": "Symbol,Value\nKO,3000"}
    assert money(book(sheets=sides)) == {"JPM": 6000, "KO": -3000}


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"Monday": "Symbol,Value\nJPM,5900"}, "JPM is in two tables, in row 2 of sheet 'Today' and .* 'Monday'"),
        ({"Futures": "Symbol,Quantity\nES,5"}, "ES may be counted in contracts"),
        ({"More": "Symbol,Bestand\nKO,60"}, "sheet 'More' may be of positions"),
        ({"More": "Papier,Bestand\nKO,60"}, "sheet 'More' may be of positions"),
        ({"More": "Plan,Shares,Price\nCollege,60,5"}, "sheet 'More' may be of positions"),
    ],
)
def test_a_sheet_is_neither_lost_nor_counted_twice(book, second, cause):
    with pytest.raises(DataError, match=cause):
        book(sheets={"Today": "Symbol,Value\nJPM,6000"} | second)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Account,Symbol,Weight\nA,JPM,60%\nA,KO,40%\nB,GE,100%\n", "each account or group has weights of its own"),
        ("Account,Symbol,Weight\nA,JPM,60\nA,KO,40\nB,GE,100\n", "each account or group has weights of its own"),
        ("Symbol,% of Account\nJPM,60\nKO,40\nGE,100\n", "each account or group has weights of its own"),
        ("Symbol,Weight\nAccount A\nJPM,60%\nKO,40%\nAccount B\nGE,100%\n", "each account or group has weights"),
        ("Summary\nSymbol,Value\nJPM,6\n\nTax lots\nSymbol,Value\nJPM,4\nJPM,2\n", "JPM is in two tables"),
        ("Symbol,Weight\nJPM,0.2\nJPM,0.3\n", "add them up in one row"),
        ("Symbol,Value,Type\nJPM,1,Cash\nXYZ,1,Cash\n", "'XYZ', but there are no such prices"),
        ("Symbol,Value,Type,Asset Class\nJPM,1,Cash,Equity\nXYZ,1,Cash,Equity\n", "'XYZ', but there are no such"),
        ("Symbol,Value\nJPM,5\nTotal Return Fund,7\n", "'Total Return Fund', but there are no such prices"),
    ],
)
def test_no_holding_is_lost_or_doubled(book, text, cause):
    with pytest.raises(DataError, match=cause):
        book(text)


def test_what_only_looks_like_a_total_or_a_lot_is_held(book):
    text = "Symbol,Value\nJPM,2000\nJPM,1000\nJPM,1000\nGrand Total,4000\nbrk b,500\n"
    assert money(book(text)) == {"JPM": 4000, "Grand Total": 4000, "BRK-B": 500}


def test_one_setting_maps_any_columns(book):
    text = "Depotauszug\n\nPapier;Bestand;Value;Type;Faktor\nJPM;6;1;Kern;10\nKO;60;2;Rand;\n"
    columns = {"asset": "Papier", "quantity": "bestand", "multiplier": "Faktor", "position": "", "type": ""}
    assert money(book(text, columns=columns)) == SHARES
    with pytest.raises(DataError, match=r"the columns are papier, .* portfolio\.columns"):
        book(text)
    with pytest.raises(DataError, match="there is no column 'Factor'"):
        book(text, columns=columns | {"multiplier": "Factor"})
    with pytest.raises(SettingsError, match="'quantity'"):
        validated(Settings, {"portfolio": {"columns": {"Bestand": "quantity"}}})
