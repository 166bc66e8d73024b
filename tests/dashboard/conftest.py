import os
import shutil

import numpy as np
import pandas as pd
import pytest

from regimecl.errors import DataError
from tests.markets import closes, option_market

IMAGE_TAG, MARKDOWN_IMAGE = "<img src=x>", "![a](b)"
QUICK = {"warmup_years": 2, "network": {"members": 1}, "validation": {"bootstrap_draws": 100}}


@pytest.fixture(scope="session")
def awkward_closes():
    return closes(until="2009-09").rename(columns={"JPM": IMAGE_TAG, "KO": MARKDOWN_IMAGE})


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, awkward_closes):
    """A real backtest through 2008, two of whose assets have names that a page could mistake for markup."""
    from regimecl.evaluation.backtesting.backtest import backtest

    folder = tmp_path_factory.mktemp("dashboard") / "run"
    backtest(awkward_closes, ["si+agem", "finetune"], challengers=["gjr-fhs", "ewma"], config=QUICK).save(folder)
    return folder


@pytest.fixture(scope="session")
def store_folder(tmp_path_factory, awkward_closes):
    """A real store: two good nights, then one whose price file is gone."""
    from regimecl.store.store import Store

    folder = tmp_path_factory.mktemp("dashboard")
    prices, store = folder / "prices.csv", Store(folder / "store")
    awkward_closes.to_csv(prices)
    store.retrain(prices, until="2009-07-31", config=QUICK)
    store.retrain(until="2009-08-04")
    prices.unlink()
    with pytest.raises(DataError):
        store.retrain()
    return store.path


POSITIONS = f"asset,desk,position,dv01\nSP500,Equity,900000,\nJPM,{IMAGE_TAG},-100000,\nRATE,{IMAGE_TAG},,20\n"


@pytest.fixture(scope="session")
def desk_folder(tmp_path_factory):
    """A store with a book, a level and a coin. Its last night, a Sunday's, brought Friday's fall and rise in rates."""
    from regimecl.store.store import Store

    folder, wide = tmp_path_factory.mktemp("desk"), closes(start="2007", until="2009-09").rename(columns={"KO": "RATE"})
    wide.loc["2009-08-07":] *= [0.9, 1, 1.1]
    wide.loc["2009-08-12":, "SP500"] *= 0.8
    wide.loc["2009-08-18":, ["SP500", "JPM"]] *= 0.6
    days = pd.date_range("2007", "2009-09-30")
    coin = pd.Series(100 * np.exp(0.02 * np.random.default_rng(0).standard_normal(len(days)).cumsum()), days)
    wide.join(coin.rename("COIN"), how="outer").rename_axis("date").to_csv(folder / "prices.csv")
    (folder / "positions.csv").write_text(POSITIONS)
    config = QUICK | {"warmup_years": 1, "data": {"levels": ["RATE"]}}
    config["portfolio"] = {"weights": str(folder / "positions.csv"), "capital": 1e6}
    store = Store(folder / "store")
    store.retrain(folder / "prices.csv", until="2009-07-31", config=config)
    for until in ("2009-08-06", "2009-08-09"):
        store.retrain(until=until)
    return store.path


@pytest.fixture(scope="session")
def options_folder(tmp_path_factory):
    """A store with implied volatilities, events, and a dollar book with limits and a short call. N225 is in yen."""
    from regimecl.store.store import Store

    folder, (wide, implied, calendar) = tmp_path_factory.mktemp("options"), option_market(420)
    others = closes(["SP500", "KO"], "2004").iloc[: len(wide)].to_numpy()
    wide.assign(N225=10 * others[:, 0], USDJPY=100 * (others[:, 1] / others[0, 1]) ** 0.5).to_csv(folder / "prices.csv")
    implied[: wide.index[352]].to_csv(folder / "implied.csv")
    calendar.to_csv(folder / "events.csv", index=False)
    (folder / "positions.csv").write_text(
        "asset,desk,currency,quantity,type,strike,expiry,multiplier\nA,Equity,USD,9000,,,,\nB,Equity,USD,4000,,,,\n"
        f"A,Options,USD,-50,call,{wide['A'].iloc[350]:.0f},2005-09-16,100\n"
    )
    config = QUICK | {
        "warmup_years": 0.5,
        "data": {name: str(folder / f"{name}.csv") for name in ("implied", "events")},
    }
    config["portfolio"] = {"weights": str(folder / "positions.csv"), "currency": "USD", "capital": 2e6}
    config["portfolio"]["limits"] = {"book": 150_000, "Equity": 90_000, "Options": 1_000}
    store = Store(folder / "store")
    for day in wide.index[349:353]:
        store.retrain(folder / "prices.csv", until=day, config=config)
    return store.path


@pytest.fixture
def desk(desk_folder, tmp_path):
    """A copy to run further nights on."""
    from regimecl.store.store import Store

    return Store(shutil.copytree(desk_folder, tmp_path / "desk"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect

    from tests.dashboard.browser import chromium, find_chromium

    expect.set_options(timeout=120_000)
    if find_chromium() is None:
        stop = pytest.fail if os.environ.get("REGIMECL_REQUIRE_BROWSER") == "1" else pytest.skip
        stop("there is no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    yield from watched(browser.new_page(viewport={"width": 1440, "height": 900}))


@pytest.fixture
def phone(browser):
    yield from watched(browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True))


def watched(page):
    """A page that must raise no error, and ask for nothing but its own files."""
    faults = []
    page.set_default_timeout(120_000)

    def check(request):
        own = request.url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:"))
        if not own or request.url.endswith(("/x", "/b")):  # the images that the awkward names would fetch
            faults.append(request.url)

    page.on("request", check)
    page.on("pageerror", lambda error: faults.append(str(error)))
    yield page
    page.close()
    assert not faults
