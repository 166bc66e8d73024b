"""What series beside the prices add to the time of a whole `backtest`, and of a whole night.

python benchmarks/series_cost.py PRICES --implied FILE --events FILE [--runs 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import regimecl as rcl


def seconds(*words: object) -> tuple[float, float]:
    """Wall time and CPU time, workers included."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "regimecl", *map(str, words)], check=True, capture_output=True)
    _, _, user, system, wall = np.subtract(os.times(), before)
    return wall, user + system


def costs(prices: str, series: list[str], runs: int) -> pd.DataFrame:
    """The least of each command's runs, without the series and with them. They take turns, as speed drifts."""
    first, *nights = rcl.read_prices(prices)["date"].drop_duplicates().sort_values()[-runs - 1 :].dt.date
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        sides = {"plain": [prices, "--market", "us"], "series": [prices, "--market", "us", *series]}
        for side, given in sides.items():
            seconds("retrain", *given, "--store", Path(scratch, side), "--until", first)
        for day, (side, given) in product(nights, sides.items()):
            backtest = "backtest", *given, "--out", Path(scratch, "run")
            rows.append((side, "a night", *seconds("retrain", "--store", Path(scratch, side), "--until", day)))
            rows.append((side, "backtest", *seconds(*backtest)))
            rows.append((side, "without challengers", *seconds(*backtest, "--challengers", "none")))
    return pd.DataFrame(rows, columns=["side", "command", "wall", "CPU"]).groupby(["side", "command"]).min()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices")
    parser.add_argument("--implied", required=True)
    parser.add_argument("--events", required=True)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    table = costs(given.prices, ["--implied", given.implied, "--events", given.events], given.runs)
    plain = table.loc["plain"]
    print(pd.concat({"seconds on prices alone": plain, "with series": table.loc["series"] / plain}, axis=1).round(2))


if __name__ == "__main__":
    main()
