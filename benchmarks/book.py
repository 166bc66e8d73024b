"""How well a book's VaR holds, how good a proxy is, and what a large book costs.

    python benchmarks/book.py table [FOLDER...] [--against CHECKOUT] [--keep FOLDER]
    python benchmarks/book.py coverage [SOURCE...] [--weights FILE] [--config FILE.toml]
    python benchmarks/book.py rises SOURCE...
    python benchmarks/book.py proxies SOURCE...
    python benchmarks/book.py large [--positions 1000] [--years 10] [--against CHECKOUT] [--keep FOLDER]

`table` prints the table of README.md. Its last two books need folders with the files that `MARKETS` names.
`coverage` holds all assets but the first in equal parts unless it is given weights. `rises` tests each asset's upper
VaR, which a short position rests on. `proxies` cuts each asset off before 2018, fits its proxy on the sample, and
compares that with its real 2008. `large` makes a store of simulated prices, which takes some minutes, and then times
a new process on it.

With `--against`, an earlier release does the same. `--keep` saves its results and the large stores for the next run.
That release runs this file, so private names are imported only where they are used.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import regimecl as rcl

HERE = Path(__file__).resolve().parents[1]
MARKETS = {
    "sample": ("", {"start": "2000"}),
    "world": (
        "spy tlt gld ftse nikkei EURUSD EURGBP EURJPY",
        {"data": {"since": "2004-11-18"}, "portfolio": {"currency": "USD"}},
    ),
    "coin": ("spy btc ust10y", {"data": {"since": "2014-09-17", "levels": ["ust10y"]}}),
}
"""The names of the price files, and the settings."""
TURNS = 3
"""`large` gives the medians of so many runs. The releases take turns, as a machine's speed drifts."""
TIMED = """
import re, sys, time
import regimecl as rcl

risk = rcl.portfolio_risk(rcl.Store(sys.argv[1]), sys.argv[2], horizon=int(sys.argv[3]))
began = time.process_time()
risk.what_if({"A0": -0.01, "A7": 0.02})
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())  # getrusage would count the parent's too
print(began, time.process_time() - began, int(peak[1]) / 2**20)
"""


def books_of(market: str, assets: list[str]) -> dict[str, dict[str, float] | pd.DataFrame]:
    if market == "world":
        currencies = ["USD", "USD", "USD", "GBP", "JPY"]
        return {market: pd.DataFrame({"asset": assets[:5], "weight": [0.3, 0.25, *[0.15] * 3], "currency": currencies})}
    if market == "coin":
        return {market: pd.DataFrame({"asset": assets, "position": [4e6, 2e6, None], "dv01": [None, None, 4000]})}
    index, *stocks = assets
    return {
        "stocks": dict.fromkeys(stocks, 1 / 19),
        "long-short": {stock: -1 / 9 if place % 2 else 1 / 10 for place, stock in enumerate(stocks)},
        "hedged": dict.fromkeys(stocks, 1 / 19) | {index: -1},
    }


def backtests(arguments: argparse.Namespace) -> None:
    """Keep each book's history and scores, unless they are there."""
    files = {path.name.split(".")[0]: path for folder in arguments.sources for path in Path(folder).glob("*.csv*")}
    for market, (names, config) in MARKETS.items():
        if (file := Path(arguments.keep, f"{market}.pickle")).exists() or not files.keys() >= {*names.split()}:
            continue
        prices = rcl.read_prices(*(files[name] for name in names.split()), config=config)
        run, results = rcl.backtest(prices, config=config, challengers=[]), {}
        for name, weights in books_of(market, run.assets).items():
            for horizon in (1, 10):
                risk = rcl.portfolio_risk(run, weights, horizon=horizon)
                results[name, horizon] = risk.history[risk.history["model"] == risk.model], risk.scores
        file.parent.mkdir(parents=True, exist_ok=True)
        pd.to_pickle(results, file)


def table(arguments: argparse.Namespace) -> None:
    from regimecl.evaluation.statistics.losses import fz0

    def results(checkout: Path, folder: Path) -> dict[tuple[str, int], tuple[pd.DataFrame, pd.DataFrame]]:
        python(checkout, __file__, "backtests", *map(os.path.abspath, arguments.sources), "--keep", folder)
        files = filter(Path.exists, (folder / f"{market}.pickle" for market in MARKETS))
        return {key: result for file in files for key, result in pd.read_pickle(file).items()}

    def losses(history: pd.DataFrame) -> pd.Series:
        rows = history.set_index("date").dropna(subset="simple_return")
        return pd.Series(fz0(*rows[["simple_return", "var_975", "es_975"]].to_numpy().T, 0.975), rows.index)

    with tempfile.TemporaryDirectory() as scratch:
        today, rows = results(HERE, Path(scratch, "today")), {}
        earlier = arguments.against and results(arguments.against, Path(arguments.keep or scratch, "earlier").resolve())
    for key, (history, scores) in today.items():
        own, rival = scores.iloc[0], scores.iloc[1]
        rows[key] = own[["days", "breach_rate_99", "coverage_p", "fz0_difference", "fz0_p"]].to_dict()
        rows[key]["move"] = own["movement"] / rival["movement"]
        if earlier:
            rows[key]["fz0 less the earlier release's"] = (losses(history) - losses(earlier[key][0])).mean()
    print(pd.DataFrame(rows).T.round(4).to_string())


def python(checkout: Path, *arguments: object) -> str:
    """What a new process prints, with the regimecl of a checkout."""
    call, folder = [sys.executable, *map(str, arguments)], checkout.resolve()
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(call, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def coverage(arguments: argparse.Namespace) -> None:
    run = rcl.backtest(
        rcl.read_prices(*arguments.sources, config=arguments.config), config=arguments.config, challengers=[]
    )
    weights = arguments.weights or dict.fromkeys(run.assets[1:], 1 / (len(run.assets) - 1))
    for horizon in (1, 10):
        risk = rcl.portfolio_risk(run, weights, horizon=horizon)
        print(f"{risk.verdict()} Its FZ0 is {risk.scores['fz0'][0]:.4f}.")


def rises(arguments: argparse.Namespace) -> None:
    from regimecl.evaluation.statistics.coverage import kupiec
    from regimecl.model.forecasting.walk import Walk
    from regimecl.settings import load_settings

    prices = rcl.read_prices(*arguments.sources, repair="drop")
    walk = Walk(load_settings(risk={"horizons": [1]}), prices)
    forecasts = walk.run().forecasts
    ahead = walk.panel.outcomes(1).total[walk.panel.rows_of(forecasts)]
    table = (ahead > forecasts["var_99_up"])[~np.isnan(ahead)].groupby(forecasts["asset"]).agg(["sum", "size", "mean"])
    p = [kupiec(np.arange(days) < count, 0.99).exact for count, days in table[["sum", "size"]].to_numpy()]
    table = table.assign(p=p).sort_values("p")
    print(f"{table.head(6).round(4)}\n{(table['p'] >= 0.05).sum()} of {len(table)} pass Kupiec's exact test at 5%.")


def proxies(arguments: argparse.Namespace) -> None:
    from regimecl.portfolio.risk.measures import shortfall
    from regimecl.portfolio.risk.proxies import Proxy

    def returns(prices: pd.DataFrame, days: pd.Index | None = None) -> pd.DataFrame:
        closes = prices.pivot(index="date", columns="asset", values="close")
        return np.log(closes.ffill(limit=5).reindex(days)).diff()["2007":]

    peers, random = returns(rcl.sample_prices()), np.random.default_rng(0)
    crisis, late, ratios = slice("2008-09", "2009-03"), slice("2018", None), {}
    for asset, own in returns(rcl.read_prices(*arguments.sources, repair="drop"), peers.index).items():
        if own[late].notna().all() and own[crisis].notna().all():
            proxy = Proxy.fit(own[late].to_numpy(), peers[late].to_numpy().T)
            moves = proxy.moves(peers.to_numpy().T[proxy.peers], random.random(len(peers)))
            both = pd.Series(moves, peers.index)[crisis], own[crisis]
            figures = np.array([(each.std(), shortfall(np.expm1(each.to_numpy()), 0.975)) for each in both])
            ratios[asset] = figures[0] / figures[1]
    table = pd.DataFrame(ratios, ["volatility", "es_975"]).T
    print(f"The proxy's 2008 over the real one, on {len(table)} assets\n{table.quantile([0.1, 0.5, 0.9]).round(2)}")


def make_large(folder: Path, count: int, years: int) -> None:
    random = np.random.default_rng(0)
    market = np.log(rcl.sample_prices().query("asset == 'SP500'").set_index("date")["close"]).diff()[-252 * years :]
    returns = np.outer(market, random.uniform(0.5, 1.5, count)) + 0.01 * random.standard_t(4, (len(market), count))
    prices = pd.DataFrame(100 * np.exp(returns.cumsum(axis=0)), market.index, [f"A{each}" for each in range(count)])
    listed = np.where(np.arange(count) % 5 == 4, random.integers(len(prices) - 300, size=count), 0)
    prices = prices.mask(np.arange(len(prices))[:, None] < listed)
    positions = {"asset": prices.columns, "quantity": random.integers(-500, 1000, count), "desk": np.arange(count) % 10}
    rcl.Store(folder / "store").retrain(prices, config={"data": {"market": "us"}})
    pd.DataFrame(positions).to_csv(folder / "book.csv", index=False)


def store(arguments: argparse.Namespace) -> None:
    make_large(Path(arguments.keep), arguments.positions, arguments.years)


def large(arguments: argparse.Namespace) -> None:
    size = "--positions", arguments.positions, "--years", arguments.years
    sides = {"": HERE} | ({"earlier": arguments.against} if arguments.against else {})
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for _, horizon, (side, checkout) in itertools.product(range(TURNS), (1, 10), sides.items()):
            folder = Path(arguments.keep or scratch, side, f"{size[1]}-positions-{size[3]}-years").resolve()
            if not (folder / "book.csv").exists():
                python(checkout, __file__, "store", *size, "--keep", folder)
            began = time.perf_counter()
            printed = python(checkout, "-c", TIMED, folder / "store", folder / "book.csv", horizon)
            rows.append((horizon, side or "today", time.perf_counter() - began, *map(float, printed.split())))
    table = pd.DataFrame(rows, columns=["days", "release", "wall s", "CPU s", "a what-if's CPU s", "GB"])
    print(table.groupby(["days", "release"]).median().round(2))


def main() -> None:
    parts = {part.__name__: part for part in (table, coverage, rises, proxies, large, backtests, store)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--weights")
    parser.add_argument("--config")
    parser.add_argument("--positions", type=int, default=1000)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--against", type=Path, help="a checkout of an earlier release")
    parser.add_argument("--keep", help="a folder for what the next run can use again")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
