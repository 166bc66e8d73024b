"""How long backtests take and how much memory they need, as ratios from one run.

python benchmarks/speed.py [garch] [methods] [assets] [large] [demo]
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import psutil
from arch import arch_model
from threadpoolctl import threadpool_limits

import regimecl as rcl
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.settings import DEFAULT_METHOD, load_settings

OTHER_METHODS = "ewc online-ewc surprise-ewc laplace l2 si mas vcl agem finetune joint"
TIMED_MONTHS = 6
"""One of arch's months in this many is timed, on every asset. The fits are independent, so their times add up."""


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def walk(prices: pd.DataFrame, methods: list[str] | None = None) -> None:
    rcl.backtest(prices, methods, challengers=[], start="2000")


def best_walk(prices: pd.DataFrame, methods: list[str] | None = None) -> float:
    return min(seconds(walk, prices, methods) for _ in range(2))


def monthly_garch(prices: pd.DataFrame) -> None:
    """arch as its users call it: from 2000, refit on a month's first session and forecast that month."""
    for _, bars in prices.groupby("asset", sort=False):
        percent = 100 * np.log(bars.set_index("date")["close"]).diff().dropna()
        for month in pd.period_range("2000-01", percent.index[-1], freq="M")[TIMED_MONTHS // 2 :: TIMED_MONTHS]:
            model = arch_model(percent[: month.end_time], p=1, o=1, q=1, dist="t")
            with warnings.catch_warnings(action="ignore"):
                model.fit(last_obs=month.start_time, disp="off").forecast(horizon=10, start=month.start_time)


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


def command_seconds(*arguments: str) -> np.ndarray:
    """Wall time and CPU time, workers included, of a whole command from start to exit. The median of three runs."""
    runs = []
    with command_line(*arguments) as line:
        for _ in range(3):
            before = os.times()
            subprocess.run(line, check=True, capture_output=True)
            _, _, user, system, wall = np.subtract(os.times(), before)
            runs.append((wall, user + system))
    return np.median(runs, axis=0)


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


def garch() -> str:
    """arch's fits alone, with no imports, tests or report, against the library's call and against whole commands."""
    prices = rcl.sample_prices()
    with threadpool_limits(1):
        began = time.process_time()
        monthly_garch(prices)
        theirs, call = TIMED_MONTHS * (time.process_time() - began), best_walk(prices)
    lines = [f"arch's monthly GJR-t fits take {theirs:.0f} CPU s, which is"]
    lines.append(f"  {theirs / call:.1f} times rcl.backtest without challengers ({call:.1f} s)")
    for flags in (["--challengers", "none"], []):
        arguments = ["backtest", "--start", "2000", *flags]
        wall, cpu = command_seconds(*arguments)
        ratios = f"{theirs / wall:.1f} times the wall time ({wall:.1f} s) and {theirs / cpu:.1f} times the CPU time"
        lines.append(f"  {ratios} ({cpu:.1f} s) of regimecl {' '.join(arguments)}")
    return "\n".join(lines)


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
    benchmarks = {benchmark.__name__: benchmark for benchmark in (garch, methods, assets, large, demo)}
    for name in sys.argv[1:] or benchmarks:
        print(benchmarks[name](), flush=True)
