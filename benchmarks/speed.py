"""How long forecasts and backtests take and how much memory they need, as ratios from one run.

python benchmarks/speed.py [forecast] [release] [garch] [fits] [methods] [assets] [large] [demo]
                           [--prices FILE] [--against CHECKOUT] [--runs N]

Commands are timed from start to exit, on a copy of the package with its bytecode compiled, as pip leaves it.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from arch import arch_model
from threadpoolctl import threadpool_limits

import regimecl as rcl
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers import gjr_fit
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.evaluation.challengers.gjr import Gjr, backcast
from regimecl.evaluation.challengers.gjr_search import loglikelihood
from regimecl.evaluation.challengers.returns import histories_of
from regimecl.settings import DEFAULT_METHOD, load_settings

OTHER_METHODS = "ewc online-ewc surprise-ewc laplace l2 si mas vcl agem finetune joint"
HERE = Path(__file__).parents[1]
BACKTESTS = [("backtest", "--start", "2000", *flags) for flags in (["--challengers", "none"], [])]
TIMED_MONTHS = 20
"""One of arch's months in this many is timed, on every asset. The fits are independent, so their times add up."""


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def walk(prices: pd.DataFrame, methods: list[str] | None = None) -> None:
    rcl.backtest(prices, methods, challengers=[], start="2000")


def best_walk(prices: pd.DataFrame, methods: list[str] | None = None) -> float:
    return min(seconds(walk, prices, methods) for _ in range(2))


def monthly_garch(prices: pd.DataFrame) -> int:
    """arch as its users call it: from 2000, refit on a month's first session and forecast that month. Counts fits."""
    fits = 0
    for number, (_, bars) in enumerate(prices.groupby("asset", sort=False)):
        percent = 100 * np.log(bars.set_index("date")["close"]).diff().dropna()
        for month in pd.period_range("2000-01", percent.index[-1], freq="M")[number % TIMED_MONTHS :: TIMED_MONTHS]:
            model = arch_model(percent[: month.end_time], p=1, o=1, q=1, dist="t")
            with warnings.catch_warnings(action="ignore"):
                model.fit(last_obs=month.start_time, disp="off").forecast(horizon=10, start=month.start_time)
            fits += 1
    return fits


def many_assets(count: int) -> pd.DataFrame:
    """The sample's returns with noise of their own, as `count` assets of one market."""
    returns = np.log(rcl.sample_prices().pivot(index="date", columns="asset", values="close")).diff().fillna(0)
    copies = np.tile(returns, count // returns.shape[1] + 1)[:, :count]
    copies *= np.random.default_rng(0).lognormal(0, 0.3, copies.shape)
    closes = pd.DataFrame(np.exp(copies.cumsum(axis=0)), returns.index).add_prefix("asset ")
    bars = closes.reset_index().melt("date", var_name="asset", value_name="close")
    return bars.assign(open=np.nan, high=np.nan, low=np.nan, market="us")


@contextmanager
def command_line(*arguments: str) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        yield [sys.executable, "-m", "regimecl", *arguments, "--out", f"{folder}/run"]


@cache
def installed(checkout: Path) -> str:
    folder = tempfile.mkdtemp(dir=SCRATCH.name)
    compileall.compile_dir(shutil.copytree(checkout / "regimecl", Path(folder, "regimecl")), quiet=1, force=True)
    return folder


def python_seconds(*arguments: object, checkout: Path = HERE) -> np.ndarray:
    """Wall time and CPU time, workers included."""
    folder, before = installed(checkout), os.times()
    line = [sys.executable, *map(str, arguments)]
    subprocess.run(line, cwd=folder, env=os.environ | {"PYTHONPATH": folder}, check=True, capture_output=True)
    _, _, user, system, wall = np.subtract(os.times(), before)
    return np.array([wall, user + system])


def command_seconds(arguments: tuple[str, ...], *checkouts: Path) -> np.ndarray:
    """[checkouts, 2]. They take turns, as a machine's speed drifts."""
    line = "-m", "regimecl", *arguments, "--out", "run"
    return np.median([[python_seconds(*line, checkout=each) for each in checkouts] for _ in range(ASKED.runs)], axis=0)


def command(*arguments: str) -> str:
    """Wall time and the peak of resident memory, workers included, of a whole command."""
    began, peak = time.perf_counter(), 0
    with command_line(*arguments) as line:
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"{' '.join(line)} failed with exit code {process.returncode}")
    return f"{time.perf_counter() - began:.0f} s, {peak / 1e9:.2f} GB"


def forecast() -> str:
    """One asset's forecast against the import that nothing built on torch and pandas can avoid. They take turns."""
    prices = ASKED.prices.resolve() if ASKED.prices else Path(SCRATCH.name, "prices.csv")
    if not ASKED.prices:
        rcl.sample_prices().query("asset == 'SP500'")[["date", "close"]].to_csv(prices, index=False)
    lines = ("-c", "import torch, pandas"), ("-m", "regimecl", "forecast", prices)
    floor, ours = np.median([[python_seconds(*line)[1] for line in lines] for _ in range(max(ASKED.runs, 3))], axis=0)
    return (
        f"regimecl forecast: {ours / floor:.2f} times the CPU of importing torch and pandas ({ours:.2f}, {floor:.2f} s)"
    )


def release() -> str:
    if not ASKED.against:
        return "release: give an earlier release's checkout with --against"
    lines = []
    for arguments in BACKTESTS:
        pairs = command_seconds(arguments, HERE, ASKED.against).T
        wall, cpu = (f"{ours / theirs:.2f} ({ours:.1f}, {theirs:.1f} s)" for ours, theirs in pairs)
        lines.append(f"regimecl {' '.join(arguments)}, over {ASKED.against}'s: wall time {wall}, CPU time {cpu}")
    return "\n".join(lines)


def garch() -> str:
    """arch's fits alone, with no imports, tests or report, against the library's call and against whole commands."""
    prices = rcl.sample_prices()
    with threadpool_limits(1):
        began = time.process_time()
        count = TIMED_MONTHS * monthly_garch(prices)
        theirs, call = TIMED_MONTHS * (time.process_time() - began), seconds(walk, prices)
    lines = [f"arch's {count:,} monthly GJR-t fits take {theirs:.0f} CPU s, which is"]
    lines.append(f"  {theirs / call:.1f} times rcl.backtest without challengers ({call:.1f} s)")
    for arguments in BACKTESTS:
        ((wall, cpu),) = command_seconds(arguments, HERE)
        ratios = f"{theirs / wall:.1f} times the wall time ({wall:.1f} s) and {theirs / cpu:.1f} times the CPU time"
        lines.append(f"  {ratios} ({cpu:.1f} s) of regimecl {' '.join(arguments)}")
    return "\n".join(lines)


def fits() -> str:
    """Like for like: the challenger's monthly GJR-t fits, and arch's on one in TIMED_MONTHS of the same samples."""
    ours, theirs, gaps = 0.0, 0.0, []
    panel = screen(Panel.of(rcl.sample_prices()))
    for number, history in enumerate(histories_of(panel, np.datetime64("2000-01-01"), True, FilterBank())):
        began = time.process_time()
        with threadpool_limits(1):
            made = gjr_fit.fits_of((history, []))
            ours += time.process_time() - began
            for size, fit in list(zip(history.fits, made, strict=True))[number % TIMED_MONTHS :: TIMED_MONTHS]:
                percent, began = 100 * history.returns[:size][history.live[:size]], time.process_time()
                own = arch_model(percent, p=1, o=1, q=1, dist="t").fit(disp="off", backcast=backcast(percent))
                theirs += TIMED_MONTHS * (time.process_time() - began)
                gaps.append(loglikelihood(Gjr(*fit["model"]).scaled(100), percent)[0] - own.loglikelihood)
    return (
        f"monthly GJR-t fits: {theirs / ours:.0f} times as fast as arch's ({ours:.1f}, {theirs:.0f} CPU s); in "
        f"{len(gaps)} fits the log-likelihood less arch's runs from {min(gaps):+.4f} to {max(gaps):+.4f}"
    )


def methods() -> str:
    one, twelve = (best_walk(rcl.sample_prices(), [DEFAULT_METHOD, *more]) for more in ([], OTHER_METHODS.split()))
    rivals = seconds(walk_challengers, Panel.of(rcl.sample_prices()), load_settings())
    alone = f"{twelve / one:.1f} ({twelve:.1f} s, {one:.1f} s)"
    return (
        f"12 methods over one: {alone}; with the challengers' {rivals:.1f} s, {(twelve + rivals) / (one + rivals):.1f}"
    )


def assets() -> str:
    few, many = best_walk(many_assets(20)), best_walk(many_assets(200))
    return f"200 assets over 20: {many / few:.1f} ({many:.1f} s, {few:.1f} s)"


def large() -> str:
    with tempfile.TemporaryDirectory() as folder:
        many_assets(500).to_parquet(f"{folder}/prices.parquet")
        return (
            f"500 assets over 33 years: {command('backtest', f'{folder}/prices.parquet', '--challengers', 'gjr-fhs')}"
        )


def demo() -> str:
    return f"the demo: {command('demo')}"


if __name__ == "__main__":
    BENCHMARKS = {each.__name__: each for each in (forecast, release, garch, fits, methods, assets, large, demo)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS))
    parser.add_argument("--prices", type=Path, help="the file to forecast; by default the sample's S&P 500")
    parser.add_argument("--against", type=Path, help="a checkout of an earlier release")
    parser.add_argument("--runs", type=int, default=3, help="a command's time is the median of so many runs")
    ASKED, SCRATCH = parser.parse_args(), tempfile.TemporaryDirectory()
    with SCRATCH:
        for name in ASKED.names:
            print(BENCHMARKS[name](), flush=True)
