"""Time `read_prices` against `pandas.read_csv` on clean files, and time the refusal of one that is too large.

    python benchmarks/read_prices.py [ROWS]

Each reading runs in a process of its own, so that its CPU time and peak memory are its own. The faster of two counts.
"""

import contextlib
import gzip
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from usage import peak_megabytes

from regimecl import DataError
from regimecl.data.readers.sources import read_prices

DAYS = 5000
REPEATS = 2


def write_prices(path: Path, rows: int, shape: str) -> None:
    random = np.random.default_rng(0)
    names = [f"A{number}" for number in range(rows // DAYS)]
    days = pd.bdate_range("2000-01-03", periods=DAYS).to_numpy("datetime64[D]")
    close = (100 * np.exp(random.normal(0, 0.01, (len(names), DAYS)).cumsum(axis=1))).round(4)
    if shape == "wide":
        columns = {"date": days, **dict(zip(names, close, strict=True))}
    else:
        columns = {"date": np.tile(days, len(names)), "ticker": np.repeat(names, DAYS), "close": close.ravel()}
    if shape == "long, by date":
        columns = {name: column.reshape(-1, DAYS).T.ravel() for name, column in columns.items()}
    if shape == "long, with ranges":
        for name, factor in {"open": 1.001, "high": 1.01, "low": 0.99}.items():
            columns[name] = (close.ravel() * factor).round(4)
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_oversized(path: Path) -> None:
    path.write_bytes(gzip.compress(b"2000-01-03,1\n" * 1_000_000) * 200)


def refuse(path: Path) -> None:
    with contextlib.suppress(DataError):
        read_prices(path)
        raise AssertionError("the file was not refused")


def measure(function, *arguments) -> tuple[float, float]:
    """CPU seconds, and the growth of peak memory in MB."""
    before, start = peak_megabytes(), time.process_time()
    function(*arguments)
    return time.process_time() - start, peak_megabytes() - before


def apart(function, *arguments) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, function, *arguments).result()


def main(rows: int) -> None:
    print(f"{'file':<18}{'prices':>11}{'read_csv s':>12}{'ours s':>8}{'ratio':>7}{'read_csv MB':>13}{'ours MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "prices.csv"
        for shape, size in (
            ("long, with ranges", rows // 5),
            ("long, with ranges", rows),
            ("long", rows),
            ("long, by date", rows),
            ("wide", rows),
        ):
            apart(write_prices, path, size, shape)
            base, base_mb = min(apart(pd.read_csv, path) for _ in range(REPEATS))
            ours, ours_mb = min(apart(read_prices, path) for _ in range(REPEATS))
            print(f"{shape:<18}{size:>11,}{base:>12.2f}{ours:>8.2f}{ours / base:>7.1f}{base_mb:>13.0f}{ours_mb:>9.0f}")
        write_oversized(path)
        seconds, megabytes = apart(refuse, path)
        print(f"A gzip of 200 million rows is refused in {seconds:.1f} s and {megabytes:.0f} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
