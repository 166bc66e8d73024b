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
_COLUMNS = ["asset", "kind", "first", "last", "days", "proxy", "explained", "proxied", "exposure", "var_99"]


def data_table(today: Revaluation, positions: pd.DataFrame) -> pd.DataFrame:
    """A row per risk factor, and per holding that moves by another's prices. `proxied` is a share of the scenarios."""
    factors = today.factors
    layout = today.layout
    held = today.exposures.held
    needed = today.exposures.needed
    gross = positions["weight"].abs()
    priced = set(layout.lines["factor"])
    rows: list[tuple[object, ...]] = []
    resting = np.array([gross / (gross.sum() or 1), positions["var_99"]]) @ layout.depends[held]
    for name, parts in zip(needed, resting.T[today.exposures.needs], strict=True):
        days = factors.quotes.days[name]
        _, peers, explained = factors[name].filled(today.day)
        kind = "level" if name in factors.quotes.levels else "price" if name in priced else "rate"
        share = np.mean(today.past_days < factors[name].first)
        rows.append((name, kind, days[0], days[-1], len(days), " + ".join(peers), explained, share, *parts))
    for line in layout.lines[held & layout.borrowed].drop_duplicates("asset").itertuples():
        rows.append((line.asset, "unpriced", None, None, 0, line.factor, np.nan, 1.0, np.nan, np.nan))
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(["first", "last"], "datetime64[us]"))
    return table.assign(
        suspect=table["asset"].isin([name for name in needed if factors[name].is_suspect]),
        stale=table["asset"].isin(factors.stale.keys() & needed.tolist()),
    )


def cautions(
    today: Revaluation, book: Book, data: pd.DataFrame, history: pd.DataFrame, stressed_from: pd.Timestamp
) -> Iterator[str]:
    last_day = book.last_day
    days = today.factors.days
    if today.factors.sessions < len(days):
        yield f"{last_day} is no session of the book, so the figures run from each asset's latest price to the next one"
    elif shut := listed(data["asset"][(data["last"] < last_day) & ~data["stale"]], 12):
        yield f"{shut} had no price on {last_day}, which was taken for a holiday"
    if (count := np.ptp(today.past_days) + 1) < ENOUGH_SCENARIOS:
        yield f"the assets share only {count} usable sessions, so how they fall together is known only roughly"
    yield from _distant_closes(today)
    underlyings = dict.fromkeys(today.exposures.underlyings)
    if lacking := listed(name for name in underlyings if np.isnan(book.quotes.implied.changes(name, *days[-2:]))):
        yield (
            f"there is no implied series for {lacking}, so the options' volatility moves as the forecast does in the "
            "scenarios, which understates the risk of long options; give one, or the market's, in data.implied"
        )
    yield from _proxies(data, stressed_from)
    if young := listed(data["asset"][data["first"] > history["date"].min()]):
        yield (
            f"the backtest leaves out {young} until there is a forecast, on days when that is under "
            f"{1 - NEARLY_ALL:.0%} of the book"
        )
    if (book.rows["latest"] & book.rows["measure"].eq("dv01")).any() and not book.rules.capital:
        yield f"in the capital, a DV01 counts as {VALUE_OF_A_DV01:,} times itself; give --capital to choose another"


def _distant_closes(today: Revaluation) -> Iterator[str]:
    """The variance that one day leaves out is twice the covariance of each factor's gain with the others' next one."""
    factors = today.factors
    days = slice(today.past_days[0], today.past_days[-1] + 1)
    if today.horizon > 1 or factors.quotes.markets[today.exposures.needed].nunique(dropna=False) < 2:
        return
    shocks = np.nan_to_num([factors[name].shocks(1, today.day).values[days] for name in today.layout.factors]).T
    gains = (shocks - shocks.mean(axis=0)) * today.exposures.deltas[0] * today.scenarios.vol
    total = gains.sum(axis=1)
    lagged = total[1:] * total[:-1] - np.vecdot(gains[1:], gains[:-1])
    if abs(lagged.mean()) > _CLEAR_LAG * lagged.std() / np.sqrt(len(lagged)) and today.figures["vol"] > 1e-9:
        change = np.sqrt(max(1 + 2 * lagged.mean() / total.var(), 0)) - 1
        yield (
            "the book's markets close hours apart, and a one-day figure leaves out the news that one of them prices "
            f"only on its next day; with it, the volatility would be {above_or_below(change)} this one. A longer "
            "horizon includes it"
        )


def _proxies(data: pd.DataFrame, stressed_from: pd.Timestamp) -> Iterator[str]:
    """Those that some figure rests on."""
    used = (data["proxy"] != "") & ((data["proxied"] > 0) | (data["first"] >= stressed_from))
    for row in data[used].nlargest(_MOST_PROXIES, "proxied").to_dict("records"):
        yield (
            "before {first:%Y-%m-%d}, {asset} is a proxy on {proxy}, which explains {explained:.0%} of its variance; "
            "it stands in for {proxied:.0%} of the scenarios, and in any earlier stress"
            if row["days"]
            else "{asset} has too few prices, and moves one for one with its proxy {proxy}"
        ).format_map(row)
    if (more := used.sum() - _MOST_PROXIES) > 0:
        yield f"a proxy stands in for {counted(more, 'more asset')}; the table of data lists all"
