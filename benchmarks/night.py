"""What a night costs: on 70 years of history against 10, and on the sample as a scheduler runs it.

python benchmarks/night.py
"""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import regimecl as rcl
from regimecl.forecasting.walk import Walk

REPEATS = 5
ASSETS = ["SP500", "JPM", "KO", "XOM", "GE"]
EVE, TRAINING_DAY, PLAIN_DAY = "2022-11-30", "2022-12-01", "2022-12-02"


def history(years: int) -> pd.DataFrame:
    """Closes up to the end of 2022, from the sample's returns repeated backward in time."""
    closes = rcl.sample_prices().pivot(index="date", columns="asset", values="close")[ASSETS]
    returns = np.log(closes).diff().dropna().to_numpy()
    days = pd.bdate_range(f"{2023 - years}", "2022-12-30")
    repeated = np.tile(returns, (len(days) // len(returns) + 1, 1))[-len(days) :]
    return pd.DataFrame(np.exp(repeated.cumsum(axis=0)), days, ASSETS)


def training_night(store: Path, prices: pd.DataFrame) -> tuple[float, float]:
    """CPU seconds of the learning (consolidation, update and gate), and of the whole night, on a copy of the store."""
    copy = shutil.copytree(store, tempfile.mkdtemp(dir=store.parent), dirs_exist_ok=True)
    learn, spent = Walk.learn, []

    def timed(*arguments: object) -> None:
        began = time.process_time()
        learn(*arguments)
        spent.append(time.process_time() - began)

    began = time.process_time()
    with mock.patch.object(Walk, "learn", timed):
        rcl.Store(copy).retrain(prices, until=TRAINING_DAY)
    [learning] = spent
    return learning, time.process_time() - began


def by_history(folder: Path) -> None:
    histories = {years: history(years) for years in (10, 70)}
    for years, prices in histories.items():
        rcl.Store(folder / str(years)).retrain(prices, until=EVE, config={"data": {"market": "us"}})
    rounds = [[training_night(folder / str(years), own) for years, own in histories.items()] for _ in range(REPEATS)]
    print(f"A night that trains, {len(ASSETS)} assets: CPU seconds on 10 years, on 70, and their ratio")
    for name, (short, long) in zip(("learning", "whole night"), np.median(rounds, axis=0).T, strict=True):
        print(f"  {name:<22}{short:7.3f}{long:7.3f}{long / short:7.2f}")


def command(store: Path, until: str) -> tuple[float, float]:
    """Wall and CPU seconds of `regimecl retrain`, start-up included."""
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    call = [sys.executable, "-m", "regimecl", "retrain", "--store", str(store), "--until", until]
    done = subprocess.run(call, capture_output=True, text=True)
    if done.returncode not in (0, 4):
        sys.exit(done.stderr)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def on_the_sample(folder: Path) -> None:
    nights = {"a night that trains": TRAINING_DAY, "a plain night": PLAIN_DAY, "nothing new": PLAIN_DAY}
    timings = {"the first call": [command(folder / "sample", EVE)]} | {name: [] for name in nights}
    for repeat in range(3):
        copy = shutil.copytree(folder / "sample", folder / f"sample-{repeat}")
        for name, day in nights.items():
            timings[name].append(command(copy, day))
    print("`regimecl retrain` on the sample: wall seconds, CPU seconds")
    for name, runs in timings.items():
        wall, cpu = map(statistics.median, zip(*runs, strict=True))
        print(f"  {name:<22}{wall:7.1f}{cpu:7.1f}")
    print(f"  the store holds {sum(file.stat().st_size for file in copy.rglob('*')) / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        by_history(Path(scratch))
        on_the_sample(Path(scratch))
