"""How well the VaR of options holds, what the shortcut for American ones costs, and how long a large book takes.

    python benchmarks/options.py coverage FILE... [--no-series]
    python benchmarks/options.py american
    python benchmarks/options.py large [--keep FOLDER]

`coverage` needs files of one asset with a column `implied_vol`. With `--no-series` the model and the scenarios never
see it, and it only marks each day's options. `large` adds 5,000 options to the book of `book.py large`.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from book import make_large

import regimecl as rcl
from regimecl.evaluation.statistics.coverage import kupiec
from regimecl.portfolio.risk.assessment import Assessment
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.valuation import pricing
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.portfolio.valuation.options import as_options
from regimecl.progress import silent
from regimecl.settings import Settings

BOOKS = {
    "short straddle": [("call", -1, 1.0), ("put", -1, 1.0)],
    "covered call": [("stock", 1, np.nan), ("call", -1, 1.02)],
    "protective put": [("stock", 1, np.nan), ("put", 1, 0.98)],
}
"""Each leg's type, quantity, and strike over the close at its roll."""
TIMED = """
import re, sys, time
import regimecl as rcl
from regimecl.portfolio.risk import assessment

assessment.MANY_OPTIONS = -1  # today's figures alone, so the linear book leaves out its backtest too
rcl.portfolio_risk(rcl.Store(sys.argv[1]), sys.argv[2])
print(time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 2**20)
"""


def rolled(prices: pd.DataFrame, legs: list[tuple[str, int, float]]) -> pd.DataFrame:
    """Each day's positions. An option expires on the last session within 30 days of its roll, and is then replaced."""
    days, rolls = prices["date"].to_numpy(), [0]
    while days[rolls[-1]] + np.timedelta64(30, "D") <= days[-1]:
        last = np.searchsorted(days, days[rolls[-1]] + np.timedelta64(30, "D"), side="right") - 1
        rolls.append(max(last, rolls[-1] + 1))
    month = np.searchsorted(rolls, np.arange(len(days)), side="right") - 1
    expiry = np.append(days[rolls[1:]], days[rolls[-1]] + np.timedelta64(30, "D"))[month]
    held = prices[["date", "asset", "implied_vol"]].assign(multiplier=1)
    return pd.concat(
        held.assign(
            type=kind, quantity=quantity, strike=(share * prices["close"].to_numpy()[rolls]).round(2)[month]
        ).assign(expiry=pd.Series(expiry, held.index).where(pd.Series(kind != "stock", held.index)))
        for kind, quantity, share in legs
    ).sort_values("date", kind="stable", ignore_index=True)


def line_deltas(held: Exposures) -> np.ndarray:
    options = held.options
    deltas = options["units"] * options["spot"] * pricing.greeks(options)["delta"]
    return held.sensitivity + np.bincount(options["line"], deltas, len(held.weight))


def breach_rate(breached: np.ndarray) -> str:
    return f"{breached.mean():.2%} (p {kupiec(np.asarray(breached), 0.99).exact:.2f})"


def coverage(arguments: argparse.Namespace) -> None:
    for file in arguments.files:
        prices = rcl.read_prices(file).ffill().dropna(subset="implied_vol")
        seen = prices.drop(columns="implied_vol") if arguments.no_series else prices
        run = rcl.backtest(seen, config={"methods": Settings().methods[:1], "challengers": []})
        tails = run.forecasts.query("horizon == 1 and model == @run.champion").set_index("date")
        rows = pd.concat(rolled(prices, legs).assign(desk=name) for name, legs in BOOKS.items())
        rows = rows if arguments.no_series else rows.drop(columns="implied_vol")
        book = Assessment(ForecastSource.of(run, None, None, {"capital": 1e4}), rows)
        walk, days = book.walk(1), pd.DatetimeIndex(book.factors.days)
        outcomes = walk.outcomes(np.searchsorted(book.factors.days, book.source.first_day), silent).dropna(
            subset="gain"
        )
        known = outcomes.index.unique()
        deltas = walk.layout.groups[1:] @ np.array([line_deltas(walk.history[day]) for day in known]).T
        fall, rise = tails.loc[days[known], ["var_99", "var_99_up"]].to_numpy().T
        for name, delta in zip(walk.layout.desks, deltas, strict=True):
            own, linear = outcomes[outcomes["desk"] == name], -delta * np.expm1(np.where(delta > 0, -fall, rise))
            loss = -own["gain"]
            full, delta_only = (breach_rate(loss > var) for var in (own["var_99"], linear))
            print(f"{run.assets[0]} {name}: {len(loss):,} days, in full {full}, delta only {delta_only}", flush=True)
        if arguments.no_series:
            stand_in = book.factors[run.assets[0]].vol_moves(1, len(days) - 1)[known]
            real = np.log(prices.set_index("date")["implied_vol"]).diff()[days[known]]
            correlation, size = np.corrcoef(stand_in, real)[0, 1], stand_in.std() / real.std()
            print(f"  the stand-in against the real move: correlation {correlation:.2f}, size {size:.2f}")


def american(_: argparse.Namespace) -> None:
    import QuantLib as ql

    today, count, rows = ql.Settings.instance().evaluationDate, ql.Actual365Fixed(), []
    terms = {"sign": (1, -1), "days": (30, 365), "strike": (80, 90, 100, 110, 120), "implied_vol": (0.15, 0.3, 0.6)}
    table = pd.DataFrame(itertools.product(*terms.values()), columns=list(terms))
    table = table.assign(spot=100.0, rate=0.05, dividend_yield=0.02, american=True)
    for row in table.itertuples():
        curves = (ql.YieldTermStructureHandle(ql.FlatForward(today, r, count)) for r in (row.dividend_yield, row.rate))
        vol = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), row.implied_vol, count))
        process = ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(row.spot)), *curves, vol)
        option = ql.VanillaOption(
            ql.PlainVanillaPayoff(row.sign, row.strike), ql.AmericanExercise(today, today + row.days)
        )
        option.setPricingEngine(ql.QdFpAmericanEngine(process))
        rows.append(option.NPV())
    table["of the spot"] = (rows - pricing.price(as_options(table))) / 100
    table["of the price"] = (table["of the spot"] * 100 / rows).where(np.array(rows) > 0.05)
    print("The most by which the price is too low, at a rate of 5% and a yield of 2%")
    print(table.groupby(["sign", "days"])[["of the spot", "of the price"]].max().map("{:.2%}".format))


def large(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, random, count = (
            Path(arguments.keep or scratch, "1000-positions-10-years"),
            np.random.default_rng(0),
            5000,
        )
        if not (folder / "book.csv").exists():
            make_large(folder, 1000, 10)
        last = rcl.Store(folder / "store").quotes().drop_duplicates("asset", keep="last").set_index("asset")
        linear = pd.read_csv(folder / "book.csv")
        options = linear.sample(count, replace=True, random_state=0).assign(
            sign=random.choice([-1, 1], count), days=random.integers(5, 500, count), multiplier=100, american=True
        )
        options["spot"] = last["close"][options["asset"]].to_numpy()
        options["strike"] = options["spot"] * random.uniform(0.9, 1.1, count)
        options = options.assign(
            type=options["sign"].map({1: "call", -1: "put"}),
            expiry=last["date"].max() + pd.to_timedelta(options["days"], "D"),
            quantity=random.choice([-3, -2, -1, 1, 2, 3], count),
            price=pricing.price(as_options(options), vol=random.uniform(0.2, 0.6, count)),
        ).drop(columns=["sign", "days", "american", "spot"])
        pd.concat([linear, options]).to_csv(both := Path(scratch, "options.csv"), index=False)
        times = []
        for name, file in {"1,000 linear positions": folder / "book.csv", "with 5,000 options": both}.items():
            done = subprocess.run(
                [sys.executable, "-c", TIMED, folder / "store", file], capture_output=True, check=True
            )
            seconds, gigabytes = map(float, done.stdout.split())
            times.append(seconds)
            print(f"{name}: {seconds:.1f} s of CPU, or {seconds / times[0]:.2f} of the first, and {gigabytes:.2f} GB")


def main() -> None:
    parts = {part.__name__: part for part in (coverage, american, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--no-series", action="store_true")
    parser.add_argument("--keep", help="a folder in which the large store stays for the next run")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
