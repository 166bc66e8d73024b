import pytest

from regimecl.errors import DataError
from tests.markets import closes

IMAGE_TAG, MARKDOWN_IMAGE = "<img src=x>", "![a](b)"
QUICK = {"warmup_years": 2, "network": {"members": 1}, "validation": {"bootstrap_draws": 100}}


@pytest.fixture(scope="session")
def awkward_closes():
    return closes(until="2009-09").rename(columns={"JPM": IMAGE_TAG, "KO": MARKDOWN_IMAGE})


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, awkward_closes):
    """A real backtest through 2008, two of whose assets have names that a page could mistake for markup."""
    from regimecl.api.backtests import backtest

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
