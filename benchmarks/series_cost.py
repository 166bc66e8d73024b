"""What series beside the prices add to the CPU time of a whole `backtest`, and of a whole night.

python benchmarks/series_cost.py PRICES --implied FILE --events FILE [--runs 3]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import regimecl as rcl


def seconds(*words: object) -> float:
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "regimecl", *map(str, words)], check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def costs(prices: str, flags: list[str], runs: int) -> dict[str, float]:
    """The least of each command's runs."""
    first, *nights = rcl.read_prices(prices)["date"].drop_duplicates().sort_values()[-runs - 1 :].dt.date
    with tempfile.TemporaryDirectory() as scratch:
        given, run, store = [prices, "--market", "us", *flags], Path(scratch, "run"), Path(scratch, "store")
        seconds("retrain", *given, "--store", store, "--until", first)
        return {
            "a night": min(seconds("retrain", "--store", store, "--until", day) for day in nights),
            "backtest": min(seconds("backtest", *given, "--out", run) for _ in nights),
            "without challengers": min(
                seconds("backtest", *given, "--out", run, "--challengers", "none") for _ in nights
            ),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prices")
    parser.add_argument("--implied", required=True)
    parser.add_argument("--events", required=True)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    plain, rich = (
        costs(given.prices, flags, given.runs) for flags in ([], ["--implied", given.implied, "--events", given.events])
    )
    for name in plain:
        print(f"{name}: {plain[name]:.1f} s on prices alone, and {rich[name] / plain[name]:.2f} times that with series")


if __name__ == "__main__":
    main()
