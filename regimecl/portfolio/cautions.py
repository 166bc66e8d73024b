"""What a reader must know about the data behind a book's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.portfolio.book import NEARLY_ALL, VALUE_OF_A_DV01, Book
from regimecl.portfolio.outlook import Outlook
from regimecl.wording import counted, listed

ENOUGH_SCENARIOS = 500
_MOST_PROXIES = 5


def data_table(outlook: Outlook, book: Book) -> pd.DataFrame:
    """A row per risk factor, and per holding that moves by another's prices. `proxied` is a share of the scenarios."""
    factors, exposures, window, rows = outlook.factors, outlook.exposures, outlook.scenarios.window, []
    layout = exposures.layout
    for name in exposures.needed:
        days, filled = book.quotes.days(name), factors.filled(name, outlook.day)
        kind = "level" if name in book.quotes.levels else "price" if layout.lines["factor"].eq(name).any() else "rate"
        share = max(factors.first(name) - window.start, 0) / (window.stop - window.start)
        rows.append((name, kind, days[0], days[-1], len(days), " + ".join(filled.peers), filled.explained, share))
    lines = layout.lines[exposures.held].drop_duplicates("asset")
    for line in lines[(lines["factor"] != lines["asset"]) & (lines["factor"] != "")].itertuples():
        rows.append((line.asset, "unpriced", None, None, 0, line.factor, np.nan, 1.0))
    table = pd.DataFrame(rows, columns=["asset", "kind", "first", "last", "days", "proxy", "explained", "proxied"])
    return table.astype(dict.fromkeys(["first", "last"], "datetime64[us]"))


def cautions(
    outlook: Outlook, book: Book, data: pd.DataFrame, history: pd.DataFrame, stressed_from: pd.Timestamp
) -> Iterator[str]:
    last_day, periods, count = book.last_day, outlook.factors.periods, outlook.scenarios.shocks.shape[1]
    if periods.sessions == len(periods.days) and len(shut := data["asset"][data["last"] < last_day]):
        yield f"{listed(shut, 12)} had no price on {last_day}, which was taken for a holiday"
    if periods.sessions < len(periods.days):
        yield f"{last_day} is no session of the book, so the figures run from each asset's latest price to the next one"
    if count < ENOUGH_SCENARIOS:
        yield f"the assets share only {count} usable sessions, so the tail figures are rough"
    if share := _stand_in_share(outlook, data):
        yield (
            f"{share:.1%} of the scenarios rest on EWMA volatilities, as the model has no forecast "
            "of those days (its warm-up, or before a run's start); VaR and ES depend on that share"
        )
    yield from _proxies(data, stressed_from)
    yield from _left_out(data, history)
    rows = book.rows[book.rows["date"] == book.rows["date"].max()]
    if (rows["measure"] == "dv01").any() and not book.given_capital:
        yield f"in the capital, a DV01 counts as {VALUE_OF_A_DV01:,} times itself; give --capital to choose another"
    yield from _beside_its_own_forecast(outlook)


def _stand_in_share(outlook: Outlook, data: pd.DataFrame) -> float:
    factors, window = outlook.factors, outlook.scenarios.window
    starts = np.arange(window.start, window.stop) - 1
    shares = [
        np.mean(np.isnan(factors.forecast(name, 1)[starts]) & (starts + 1 >= factors.first(name)))
        for name in data["asset"][data["days"] > 0]
    ]
    return float(np.mean(shares or 0))


def _proxies(data: pd.DataFrame, stressed_from: pd.Timestamp) -> Iterator[str]:
    """Those that some figure rests on."""
    used = (data["proxy"] != "") & ((data["proxied"] > 0) | (data["first"] >= stressed_from))
    proxied = data[used].sort_values("proxied", ascending=False, kind="stable")
    for row in proxied.head(_MOST_PROXIES).itertuples():
        if row.days:
            yield (
                f"before {row.first:%Y-%m-%d}, {row.asset} is a proxy on {row.proxy}, which explains "
                f"{row.explained:.0%} of its variance; it stands in for {row.proxied:.0%} of the scenarios, and in "
                "any earlier stress"
            )
        else:
            yield f"{row.asset} has too few prices, and moves one for one with its proxy {row.proxy}"
    if (more := len(proxied) - _MOST_PROXIES) > 0:
        yield f"a proxy stands in for {counted(more, 'more asset')}; the table of data lists all"


def _left_out(data: pd.DataFrame, history: pd.DataFrame) -> Iterator[str]:
    if len(history) and len(young := data["asset"][data["first"] > history["date"].min()]):
        yield (
            f"the backtest leaves out {listed(young)} until there is a forecast, on days when that is under "
            f"{1 - NEARLY_ALL:.0%} of the book"
        )


def _beside_its_own_forecast(outlook: Outlook) -> Iterator[str]:
    name, *others = outlook.exposures.needed
    if not others:
        yield (
            f"this VaR differs from {name}'s own forecast, though the volatility is the same: a book's tails are read "
            "from its own scenarios and are of simple returns, and an asset's are pooled with other assets' and in logs"
        )
