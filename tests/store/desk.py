"""A small store and the price file that feeds it."""

import hashlib
import shutil
import sqlite3
from contextlib import closing

import pandas as pd

from regimecl import Store
from tests.markets import closes

PRICES = closes(start="2007", until="2009")
FIRST_NIGHT = "2009-06-10"
REPLAY = ("--until", "2019")
"""Later than any feed here, so it cuts nothing and only says that the prices are history."""
SETTINGS = {
    "warmup_years": 1.5,
    "training": {"warmup_steps": 40, "steps": 4},
    "memory": {"size": 256},
    "gate": {"tolerance": 100},
    "data": {"market": "us"},
}
KEYS = ["model", "asset", "date", "horizon"]
FIGURES = ["mean", "vol", "var_99", "var_975", "es_975"]


class Desk:
    def __init__(self, folder):
        self.path, self.file = folder / "store", folder / "prices.csv"
        self.store = Store(self.path)

    def copy(self, folder):
        shutil.copytree(self.path, folder / "store")
        return Desk(folder)

    def feed(self, until, prices=PRICES):
        prices[:until].to_csv(self.file)
        return self.file

    def night(self, day, prices=PRICES, **options):
        return self.store.retrain(self.feed(day, prices), **{"until": REPLAY[1]} | options)

    def published(self):
        """The ledger, less what depends on the clock."""
        return self.store.ledger().drop(columns="published_at")

    def query(self, query):
        """As any other program would."""
        with closing(sqlite3.connect(self.path / "store.sqlite", isolation_level=None)) as database:
            return database.execute(query).fetchall()

    def files(self):
        files = (file for file in self.path.rglob("*") if file.is_file())
        return {str(file.relative_to(self.path)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def assert_same_forecasts(found, expected, rtol=1e-6):
    found, expected = (frame.set_index(KEYS)[FIGURES].sort_index() for frame in (found, expected))
    assert len(expected)
    pd.testing.assert_frame_equal(found, expected, rtol=rtol, atol=1e-9)


def flip_a_byte(file):
    contents = bytearray(file.read_bytes())
    contents[len(contents) // 2] ^= 1
    file.write_bytes(contents)
