"""What a reader must know about the data behind a book's figures."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.valuation.book import NEARLY_ALL, VALUE_OF_A_DV01, Book
from regimecl.wording import above_or_below, counted, listed

ENOUGH_SCENARIOS = 500
_MOST_PROXIES = 5
_CLEAR_LAG = 3
"""Standard errors from which one market is taken to follow another by a day."""


def data_table(today: Revaluation, book: Book, positions: pd.DataFrame) -> pd.DataFrame:
    """A row per risk factor, and per holding that moves by another's prices. `proxied` is a share of the scenarios."""
    factors, exposures, rows = today.factors, today.exposures, list[tuple[object, ...]]()
    layout, gross = exposures.layout, positions["weight"].abs().to_numpy()
    priced, depends = set(layout.lines["factor"]), layout.depends[exposures.held][:, exposures.needs]
    for name in exposures.needed:
        days, filled = book.quotes.days(name), factors.filled(name, today.day)
        kind = "level" if name in book.quotes.levels else "price" if name in priced else "rate"
        share = np.mean(today.scenarios.days < factors.first(name))
        rows.append((name, kind, days[0], days[-1], len(days), " + ".join(filled.peers), filled.explained, share))
    lines = layout.lines[exposures.held].drop_duplicates("asset")
    for line in lines[(lines["factor"] != lines["asset"]) & (lines["factor"] != "")].itertuples():
        rows.append((line.asset, "unpriced", None, None, 0, line.factor, np.nan, 1.0))
    table = pd.DataFrame(rows, columns=["asset", "kind", "first", "last", "days", "proxy", "explained", "proxied"])
    return table.astype(dict.fromkeys(["first", "last"], "datetime64[us]")).assign(
        exposure=pd.Series(gross / (gross.sum() or 1) @ depends),
        var_99=pd.Series(positions["var_99"].to_numpy() @ depends),
        suspect=table["asset"].isin(list(filter(factors.is_suspect, exposures.needed))),
        stale=table["asset"].isin(factors.stale.keys() & exposures.needed),
    )


def cautions(
    today: Revaluation, book: Book, data: pd.DataFrame, history: pd.DataFrame, stressed_from: pd.Timestamp
) -> Iterator[str]:
    last_day, periods, count = book.last_day, today.factors.periods, np.ptp(today.scenarios.days) + 1
    shut = data["asset"][(data["last"] < last_day) & ~data["stale"]]
    if periods.sessions == len(periods.days) and len(shut):
        yield f"{listed(shut, 12)} had no price on {last_day}, which was taken for a holiday"
    if periods.sessions < len(periods.days):
        yield f"{last_day} is no session of the book, so the figures run from each asset's latest price to the next one"
    if count < ENOUGH_SCENARIOS:
        yield f"the assets share only {count} usable sessions, so how they fall together is known only roughly"
    yield from _distant_closes(today)
    since = periods.days[today.day - 1]
    if lacking := [
        name for name in today.exposures.underlyings if np.isnan(book.quotes.implied.changes(name, since, last_day))
    ]:
        yield (
            f"there is no implied series for {listed(lacking)}, so the options' volatility moves as the forecast does "
            "in the scenarios, which understates the risk of long options; give one, or the market's, in data.implied"
        )
    yield from _proxies(data, stressed_from)
    yield from _left_out(data, history)
    rows = book.rows[book.rows["date"] == book.rows["date"].max()]
    if (rows["measure"] == "dv01").any() and not book.given_capital:
        yield f"in the capital, a DV01 counts as {VALUE_OF_A_DV01:,} times itself; give --capital to choose another"


def _distant_closes(today: Revaluation) -> Iterator[str]:
    """The variance that one day leaves out is twice the covariance of each factor's gain with the others' next one."""
    factors, layout, days = today.factors, today.exposures.layout, today.scenarios.days
    markets = dict(zip(factors.panel.assets, factors.panel.markets, strict=True))
    if today.horizon > 1 or len({markets[name] for name in today.exposures.needed}) < 2:
        return
    shocks = np.nan_to_num([factors.shocks(name, 1, today.day)[days[0] : days[-1] + 1] for name in layout.factors])
    sizes = today.exposures.desk_deltas.sum(axis=0) * today.scenarios.vol
    gains = (shocks - shocks.mean(axis=1, keepdims=True)) * sizes[:, None]
    total = gains.sum(axis=0)
    lagged = total[1:] * total[:-1] - (gains[:, 1:] * gains[:, :-1]).sum(axis=0)
    if abs(lagged.mean()) > _CLEAR_LAG * lagged.std() / np.sqrt(len(lagged)) and today.figures()["vol"] > 1e-9:
        change = np.sqrt(max(1 + 2 * lagged.mean() / total.var(), 0)) - 1
        yield (
            "the book's markets close hours apart, and a one-day figure leaves out the news that one of them prices "
            f"only on its next day; with it, the volatility would be {above_or_below(change)} this one. A longer "
            "horizon includes it"
        )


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
