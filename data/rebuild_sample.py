"""Rebuild the sample from the files inside skfolio 1.12.2, and compare it with the shipped one or replace that."""

import argparse
import gzip
import sys
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

SAMPLE = Path(__file__).resolve().parents[1] / "regimecl" / "market" / "sample.csv.gz"


def rebuilt() -> bytes:
    folder = Path(str(distribution("skfolio").locate_file("skfolio/datasets/data")))
    index, stocks = (pd.read_csv(folder / f"sp500_{name}.csv.gz", index_col="Date") for name in ("index", "dataset"))
    return index.join(stocks.drop(columns="RRC")).to_csv(index_label="date", lineterminator="\n").encode()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the shipped file")
    if parser.parse_args().write:
        SAMPLE.write_bytes(gzip.compress(rebuilt(), mtime=0))
    elif gzip.decompress(SAMPLE.read_bytes()) != rebuilt():
        sys.exit("The shipped sample differs from skfolio's data.")
    print("The shipped sample equals skfolio's data.")
