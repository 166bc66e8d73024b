"""Nights read only their new bars, and go back over all history only when the past has changed."""

import subprocess
import sys

import pandas as pd
import pytest

from regimecl import Store
from regimecl.store.nightly import intake, walking
from tests.markets import awkward_prices, closes
from tests.store.desk import FIGURES, FIRST_NIGHT, KEYS, PRICES, SETTINGS, Desk

MARKETS = {"market": "us", "markets": {"TOKYO": "japan", "COIN": "crypto"}, "levels": ["RATE"]}


@pytest.fixture
def read(monkeypatch):
    """The oldest bar of each asset that a night has read from the store."""
    oldest, stored_prices = {}, walking.stored_prices

    def spy(*arguments, **options):
        prices = stored_prices(*arguments, **options)
        for asset, day in prices.groupby("asset")["date"].min().items():
            oldest[asset] = min(day, oldest.get(asset, day))
        return prices

    for module in (walking, intake):
        monkeypatch.setattr(module, "stored_prices", spy)
    return oldest


def assert_reproduces(store):
    published, again = (table.set_index(KEYS)[FIGURES].sort_index() for table in (store.ledger(), store.reproduce()))
    pd.testing.assert_frame_equal(published, again, check_exact=True)


def test_neither_an_ordinary_night_nor_one_that_trains_reads_an_old_price(desk, read):
    version = desk.store.status()["version"]
    for day in ("2009-06-11", "2009-07-02"):
        assert desk.night(day, PRICES[FIRST_NIGHT:])["outcome"] == "published"
    assert desk.store.status()["version"] > version
    assert len(read) == 3 and min(read.values()) > pd.Timestamp("2009-04-01")


def test_a_revision_counts_at_once(copy_of_first_night):
    desk, twin, revised = copy_of_first_night(), copy_of_first_night(), PRICES.copy()
    revised.loc["2009-06-08", "KO"] *= 1.06
    desk.night("2009-06-11", revised)
    twin.night("2009-06-11", PRICES)
    found, clean = (each.store.forecast().query("asset == 'KO'")["vol"] for each in (desk, twin))
    assert (found > 1.1 * clean).all()


@pytest.mark.slow
def test_a_refit_walks_its_own_asset_once_and_no_other(tmp_path, read):
    prices = PRICES.assign(KO=PRICES["KO"][:"2009-06-11"].tail(121))
    prices.loc["2009-06-12":, "KO"] = PRICES["KO"]  # it is refitted on 120 returns, the night after they are in
    desk = Desk(tmp_path)
    desk.night(FIRST_NIGHT, prices, config=SETTINGS)
    for day, whole in (("2009-06-11", []), ("2009-06-12", ["KO"]), ("2009-06-15", [])):
        read.clear()
        desk.night(day, prices[FIRST_NIGHT:])
        assert [asset for asset, oldest in read.items() if oldest < pd.Timestamp("2009-04-01")] == whole
    assert_reproduces(desk.store)


@pytest.mark.slow
def test_an_ordinary_night_does_without_the_slow_imports_of_fitting(desk):
    night = "import sys, regimecl; regimecl.Store(sys.argv[1]).retrain(sys.argv[2]); print(*sys.modules)"
    call = [sys.executable, "-c", night, desk.path, desk.feed("2009-06-11")]
    modules = set(subprocess.run(call, capture_output=True, text=True, check=True).stdout.split())
    assert "torch" in modules and not modules & {"arch", "scipy.signal", "scipy.stats", "scipy.optimize"}


@pytest.mark.slow
@pytest.mark.parametrize("base", ["default", "none"])
def test_awkward_nights_go_back_only_when_they_must_and_are_reproduced(tmp_path, read, base):
    prices = awkward_prices().drop(columns=["market", "is_level"])
    fear = closes(["XOM"])
    regimes = {"dated": [{"start": "2008-01-01", "state": "calm"}, {"start": "2009-03-19", "state": "normal"}]}
    outside = {"fear": {"source": str(tmp_path / "fear.csv"), "lag_days": 2}}
    config = SETTINGS | {"base": base, "warmup_years": 3, "data": MARKETS, "outside": outside, "regimes": regimes}
    store, walked_whole = tmp_path / "store", []

    def night(day, since="2009-01-20", late=()):
        fear[:day].to_csv(tmp_path / "fear.csv")
        fed = prices[prices["date"].between(since, day) & ~(prices["asset"].isin(late) & (prices["date"] == day))]
        fed = fed[~((fed["asset"] == "STALE") & (fed["date"] < "2009-02-25") & (since > "2005"))]
        read.clear()
        assert Store(store).retrain(fed, config=config)["outcome"] == "published"
        if read.get("GONE", pd.Timestamp.max) < pd.Timestamp("2006"):
            walked_whole.append(day)

    def revise(asset, day):
        prices.loc[(prices["asset"] == asset) & (prices["date"] == day), ["open", "high", "low", "close"]] *= 1.002

    night("2009-02-26", since="2005")
    night("2009-03-02")  # a month's training
    night("2009-03-03", late=["TOKYO", "RATE"])
    night("2009-03-06")  # NEW joins
    night("2009-03-08")  # only COIN trades
    revise("SP500", "2009-03-03")
    night("2009-03-10")
    night("2009-03-11")  # PAUSED returns
    night("2009-03-13", late=["SP500"])  # YOUNG has come of age
    revise("TOKYO", "2009-02-03")
    night("2009-03-16")
    fear.loc["2009-03-12"] *= 1.1
    night("2009-03-17")
    fear.loc["2008-03-12"] *= 1.1
    night("2009-03-18")
    night("2009-03-19")  # a regime opens
    night("2009-03-20")  # and is trained for
    night("2009-03-31")
    assert walked_whole == [f"2009-{day}" for day in ("02-26", "03-10", "03-16", "03-17", "03-18")]
    assert_reproduces(Store(store))
    assert {"YOUNG", "PAUSED", "RATE", "COIN"} < set(Store(store).forecast()["asset"])
