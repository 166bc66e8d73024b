"""A backtest of many assets on Dask, stage by stage, with one worker and then with two.

    python benchmarks/cluster.py [--assets 3000] [--years 5]

The scheduler and its workers are processes on 127.0.0.1, with one thread each. The prices are those of night.py.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from distributed import LocalCluster
from night import FIRST_CALL, write_prices
from usage import peak_megabytes

import regimecl as rcl


def stages(folder: Path, workers: int) -> pd.Series:
    """The seconds that each stage took on the clock."""
    ends: dict[str, float] = {}

    def ended(stage: str) -> None:
        ends.setdefault(stage, time.perf_counter())

    def progress(stage: str, done: float) -> None:
        if stage == "gjr-fhs" and done in (0, 1):
            ended("GARCH's fits" if done else "the net")

    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster:
        config = {"scheduler": cluster.scheduler_address, "data": {"market": "us"}}
        ended("starting")
        prices = rcl.read_prices(folder / f"{FIRST_CALL}.parquet", config=config)
        ended("reading")
        run = rcl.backtest(prices, challengers="gjr-fhs", config=config, progress=progress)
        ended("GARCH's forecasts")
    ended("stopping")
    run.save(folder / "run")
    ended("tests, report and saving")
    return pd.Series(ends).diff().drop(["starting", "stopping"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=3000)
    parser.add_argument("--years", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_prices(folder := Path(scratch), given.assets, given.years)
        table = pd.DataFrame({workers: stages(folder, workers) for workers in (1, 2)}).rename_axis(columns="workers")
    table.loc["all"] = table.sum()
    print(table.assign(ratio=table[2] / table[1]).round(2))
    print(f"The calling process peaked at {peak_megabytes() / 1000:.1f} GB.")


if __name__ == "__main__":
    main()
