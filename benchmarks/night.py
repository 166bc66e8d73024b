"""What a night costs, as a scheduler runs it: by years of history, by assets, and on the sample.

python benchmarks/night.py [history] [book] [assets] [hard] [sample] [--assets N] [--against CHECKOUT] [--keep FOLDER]

It runs `regimecl retrain`, start-up included, and needs Linux. A night is fed the last few days unless it says
otherwise. `assets` takes one store through its first call, an ordinary night and one that trains, and `hard` goes on to
the nights that read all history. The other parts run on copies, and an ordinary night's figures are medians.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from usage import peak_megabytes

HERE = Path(__file__).parents[1]
REPEATS = 3
FIRST_CALL, ORDINARY_DAY, TRAINING_DAY = "2022-11-29", "2022-11-30", "2022-12-01"
NIGHTS = {
    "An ordinary night": ORDINARY_DAY,
    "A night that trains": TRAINING_DAY,
    "Four weeks caught up": "2022-12-30",
    "A night that trains and refits GARCH": "2023-01-02",
    "A night after a revision": "2023-01-03",
}
LAST_DAY = max(NIGHTS.values())
FED_DAYS = 5
COLUMNS = "wall s", "CPU s", "peak MB", "written MB"


def write_prices(folder: Path, assets: int, years: int) -> None:
    """Synthetic bars with a common factor and slow swings of volatility: all history, and each later night's feed."""
    days, random = pd.bdate_range(end=LAST_DAY, periods=261 * years), np.random.default_rng(0)
    shape, ago = (len(days), assets), np.arange(len(days))[::-1, None]
    vol = 0.01 * np.exp(0.3 * np.sin(ago / 150) + 0.2 * np.sin(ago / 40 + random.uniform(0, 7, assets)))
    close = 100 * np.exp((vol * (0.6 * random.standard_t(6, (len(days), 1)) + random.standard_t(6, shape))).cumsum(0))
    first = np.vstack([close[:1], close[:-1]]) * np.exp(0.2 * vol * random.standard_normal(shape))
    high, low = np.maximum(first, close), np.minimum(first, close)
    high, low = high * np.exp(vol * random.random(shape)), low * np.exp(-vol * random.random(shape))
    index = pd.MultiIndex.from_product([days, [f"A{number}" for number in range(assets)]], names=["date", "asset"])
    bars = {"open": first, "high": high, "low": low, "close": close}
    prices = pd.DataFrame({name: values.ravel() for name, values in bars.items()}, index).reset_index()
    prices[prices["date"] <= FIRST_CALL].to_parquet(folder / f"{FIRST_CALL}.parquet")
    for before, day in pairwise([FIRST_CALL, *NIGHTS.values()]):
        recent = prices[prices["date"].between(days[days.get_loc(before) + 2 - FED_DAYS], day)].copy()
        if day == LAST_DAY:
            recent.loc[recent.index[assets], list(bars)] *= 1.01
        recent.to_csv(folder / f"{day}.csv", index=False)


def retrain(store: Path, *arguments: object, checkout: Path = HERE) -> tuple[float, ...]:
    """The COLUMNS of one command."""
    arguments = ("--until", LAST_DAY, *arguments)  # the prices are history; a later --until beats this one
    call = [sys.executable, "-P", "-m", "regimecl", "retrain", "--store", str(store), *map(str, arguments)]
    began, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout)}
    with subprocess.Popen(call, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job:
        said = job.stdout.read()
        _, status, used = os.wait4(job.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 4) or "published" not in said:
        sys.exit(said)
    return time.perf_counter() - began, used.ru_utime + used.ru_stime, peak_megabytes(used), used.ru_oublock * 512 / 1e6


def on_a_copy(store: Path, *arguments: object, checkout: Path = HERE) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory(dir=store.parent) as scratch:
        copy = shutil.copytree(store, Path(scratch, "store"))
        os.sync()  # or a page that the copying left dirty would not count as written
        return retrain(copy, *arguments, checkout=checkout)


def synthetic_store(root: Path, assets: int, years: int, warmup_years: float) -> Path:
    """A store that has walked to FIRST_CALL."""
    folder = root / f"{assets}-assets-{years}-years"
    if not folder.exists():
        folder.mkdir()
        with ProcessPoolExecutor(1) as worker:  # a command's peak memory is at least that of the process that starts it
            worker.submit(write_prices, folder, assets, years).result()
        (folder / "settings.toml").write_text(f'warmup_years = {warmup_years}\ndata.market = "us"')
        first = retrain(folder / "store", folder / f"{FIRST_CALL}.parquet", "--config", folder / "settings.toml")
        report("The first call", [{folder.name: first}])
    return folder / "store"


def report(title: str, rounds: list[dict[str, tuple[float, ...]]]) -> None:
    """Of two cases, also the second over the first."""
    medians = {name: np.median([each[name] for each in rounds], axis=0) for name in rounds[0]}
    table = pd.DataFrame(medians, COLUMNS).T
    if len(table) == 2:
        table.loc["ratio"] = table.iloc[1] / table.iloc[0]
    print(f"\n{title}\n{table.round(2)}", flush=True)


def synthetic_nights(title: str, stores: dict[str, Path]) -> None:
    for night, day, repeats in (("An ordinary night", ORDINARY_DAY, REPEATS), ("A night that trains", TRAINING_DAY, 1)):
        feeds = {name: (store, store.with_name(f"{day}.csv")) for name, store in stores.items()}
        report(f"{night}, {title}", [{name: on_a_copy(*each) for name, each in feeds.items()} for _ in range(repeats)])


def nights_in_turn(store: Path, count: int) -> None:
    """The first so many of the NIGHTS, on the store itself, as a large one is slow to copy."""
    for night, day in list(NIGHTS.items())[:count]:
        report(night, [{store.parent.name: retrain(store, store.with_name(f"{day}.csv"))}])


def nights_with_a_book(root: Path, stores: dict[str, Path]) -> None:
    (root / "book.csv").write_text("asset,quantity\n" + "".join(f"A{number},100\n" for number in range(100)))
    (settings := root / "book.toml").write_text(f"portfolio.weights = '{root / 'book.csv'}'")
    calls = {
        name: (store, store.with_name(f"{ORDINARY_DAY}.csv"), "--config", settings) for name, store in stores.items()
    }
    rounds = [{name: on_a_copy(*call) for name, call in calls.items()} for _ in range(REPEATS)]
    report("An ordinary night that also publishes a book of all 100 assets", rounds)


def sample_nights(root: Path, checkouts: dict[str, Path]) -> None:
    stores = {name: root / f"sample-{name}" for name in checkouts}
    for name, store in stores.items():
        if not store.exists():
            retrain(store, "--until", FIRST_CALL, checkout=checkouts[name])
    sample = pd.read_csv(HERE / "regimecl/data/sample.csv.gz", index_col="date")
    sample[:ORDINARY_DAY].tail(FED_DAYS).to_csv(root / "recent.csv")
    nights = {
        "An ordinary night on the sample": [root / "recent.csv"],
        "The same, fed all history": ["--until", ORDINARY_DAY],
        "A night that trains on the sample, fed all history": ["--until", TRAINING_DAY],
    }
    for night, arguments in nights.items():
        rounds = [
            {name: on_a_copy(store, *arguments, checkout=checkouts[name]) for name, store in stores.items()}
            for _ in range(REPEATS)
        ]
        report(night, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["history", "book", "assets", "sample"])
    parser.add_argument("--assets", type=int, default=3000, help="how many the part of that name has")
    parser.add_argument("--against", type=Path, help="a checkout of another release, to time on the sample")
    parser.add_argument("--keep", type=Path, help="a folder in which the stores stay for the next run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = given.keep or Path(scratch)
        root.mkdir(exist_ok=True)
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(root / "bytecode")}  # as if installed
        if {"history", "book"} & set(given.parts):
            by_age = {f"{years} years": synthetic_store(root, 100, years, 3) for years in (5, 30)}
        if "history" in given.parts:
            synthetic_nights("100 assets", by_age)
        if "book" in given.parts:
            nights_with_a_book(root, by_age)
        if {"assets", "hard"} & set(given.parts):
            shutil.rmtree(root / f"{given.assets}-assets-10-years", ignore_errors=True)
            nights_in_turn(synthetic_store(root, given.assets, 10, 0), len(NIGHTS) if "hard" in given.parts else 2)
        if "sample" in given.parts:
            sample_nights(root, ({"other": given.against} if given.against else {}) | {"this": HERE})


if __name__ == "__main__":
    main()
