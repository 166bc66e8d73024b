"""How well a book's VaR holds, how good a proxy is, and what a large book costs.

    python benchmarks/book.py coverage [SOURCE...] [--weights FILE] [--config FILE.toml]
    python benchmarks/book.py rises SOURCE...
    python benchmarks/book.py proxies SOURCE...
    python benchmarks/book.py large [--positions 1000] [--years 10] [--keep FOLDER]

`coverage` holds all assets but the first in equal parts unless it is given weights. `rises` tests the upper VaR,
which a short position rests on, of each asset. `proxies` cuts each asset off
before 2018, fits its proxy on the sample, and compares that with its real 2008. `large` makes a store of simulated
prices, which takes some minutes, and then times a new process on it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import regimecl as rcl
from regimecl.evaluation.statistics.coverage import kupiec
from regimecl.model.forecasting.walk import Walk
from regimecl.portfolio.risk.measures import shortfall
from regimecl.portfolio.risk.proxies import Proxy
from regimecl.settings import load_settings

TIMED = """
import re, sys, time
import regimecl as rcl

risk = rcl.portfolio_risk(rcl.Store(sys.argv[1]), sys.argv[2], horizon=int(sys.argv[3]))
began = time.process_time()
risk.what_if({"A0": -0.01, "A7": 0.02})
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())  # getrusage would count the parent's too
print(began, time.process_time() - began, int(peak[1]) / 2**20)
"""


def coverage(arguments: argparse.Namespace) -> None:
    run = rcl.backtest(
        rcl.read_prices(*arguments.sources, config=arguments.config), config=arguments.config, challengers=[]
    )
    weights = arguments.weights or dict.fromkeys(run.assets[1:], 1 / (len(run.assets) - 1))
    for horizon in (1, 10):
        risk = rcl.portfolio_risk(run, weights, horizon=horizon)
        print(f"{risk.verdict()} Its FZ0 is {risk.scores['fz0'][0]:.4f}.")


def rises(arguments: argparse.Namespace) -> None:
    prices = rcl.read_prices(*arguments.sources, repair="drop")
    walk = Walk(load_settings(risk={"horizons": [1]}), prices)
    forecasts = walk.run().forecasts
    ahead = walk.panel.outcomes(1).total[walk.panel.rows_of(forecasts)]
    table = (ahead > forecasts["var_99_up"])[~np.isnan(ahead)].groupby(forecasts["asset"]).agg(["sum", "size", "mean"])
    p = [kupiec(np.arange(days) < count, 0.99).exact for count, days in table[["sum", "size"]].to_numpy()]
    table = table.assign(p=p).sort_values("p")
    print(f"{table.head(6).round(4)}\n{(table['p'] >= 0.05).sum()} of {len(table)} pass Kupiec's exact test at 5%.")


def proxies(arguments: argparse.Namespace) -> None:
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


def large(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch, f"{arguments.positions}-positions-{arguments.years}-years")
        if not (folder / "book.csv").exists():
            make_large(folder, arguments.positions, arguments.years)
        for horizon in ("1", "10"):
            began, call = time.perf_counter(), [sys.executable, "-c", TIMED, folder / "store", folder / "book.csv"]
            done = subprocess.run([*call, horizon], capture_output=True, check=True)
            cpu, what_if, gigabytes = map(float, done.stdout.split())
            print(f"{horizon} day(s): {time.perf_counter() - began:.1f} s ({cpu:.1f} s of CPU) and {gigabytes:.2f} GB")
            print(f"  a what-if on the result: {what_if:.2f} s of CPU")


def main() -> None:
    parts = {part.__name__: part for part in (coverage, rises, proxies, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--weights")
    parser.add_argument("--config")
    parser.add_argument("--positions", type=int, default=1000)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--keep", help="a folder in which the large store stays for the next run")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
