"""Inputs are picked by name, so that a release may add, drop or reorder the default ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.model.forecasting import saving
from regimecl.model.inputs import names
from regimecl.model.inputs.matrix import price_inputs
from tests.fixtures.make_wider import LATER, PRICES, REVISED, SAVED_ON, SMALL
from tests.markets import long_prices

RELEASE_1 = Path(__file__).parents[2] / "fixtures" / "1.0.0" / "wider"
OTHER_INPUTS = ("market trend 20", "base 10", *reversed(names.UNAIDED_INPUTS[:30]))


@pytest.fixture
def change_defaults(monkeypatch):
    return lambda inputs: monkeypatch.setattr("regimecl.model.forecasting.model_spec.ADAPTING_INPUTS", inputs)


def test_a_column_depends_on_its_name_alone():
    panel, every = Panel.of(long_prices(PRICES)), list(dict.fromkeys([*names.UNAIDED_INPUTS, *names.BASE_INPUTS]))

    def columns(wanted):
        return pd.DataFrame(price_inputs(wanted, screen(panel), [1], FilterBank())[0], columns=wanted)

    whole = columns(every)
    for wanted in (["peer trend 2", "market trend 2", "variance 8"], ["market variance 3"], ["calm 3"], every[::-1]):
        assert whole[wanted].nunique().max() > 100
        pd.testing.assert_frame_equal(columns(wanted), whole[wanted], check_exact=True)


def test_a_saved_model_keeps_the_inputs_that_it_was_fitted_with(change_defaults, tmp_path):
    usual = rcl.Forecaster(config=SMALL).fit(PRICES, until=LATER).forecast()
    change_defaults(OTHER_INPUTS)
    model = rcl.Forecaster(config=SMALL).fit(PRICES, until=SAVED_ON)
    model.save(tmp_path / "model")
    expected = model.update(PRICES, until=LATER).forecast()
    assert not np.allclose(expected["vol"], usual["vol"], rtol=1e-3)
    change_defaults(names.UNAIDED_INPUTS)
    loaded = rcl.Forecaster.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.update(PRICES, until=LATER).forecast(), expected, check_exact=True)


def test_a_store_is_rebuilt_on_its_own_inputs(change_defaults, tmp_path):
    change_defaults(OTHER_INPUTS)
    store = rcl.Store(tmp_path / "store")
    store.retrain(REVISED, until=SAVED_ON, config=SMALL)
    change_defaults(names.UNAIDED_INPUTS)
    assert_reproduces(store)


def assert_reproduces(store):
    keys = ["model", "asset", "date", "horizon"]
    ledger, again = (table.sort_values(keys)["vol"] for table in (store.ledger(), store.reproduce()))
    np.testing.assert_allclose(again, ledger, rtol=1e-3)


@pytest.mark.parametrize("name", ["moon phase", "market moon phase"])
def test_an_input_of_a_later_release_is_named(tmp_path, name):
    saved = saving.read_model(RELEASE_1 / "models" / "ewc")
    saved["inputs"] = [name, *names.UNAIDED_INPUTS[1:]]
    saving.write_model(tmp_path / "model", saved)
    with pytest.raises(rcl.DataError, match=r"'moon phase'.*upgrade regimecl"):
        rcl.Forecaster.load(tmp_path / "model").update(PRICES)


def test_an_asset_alone_has_silent_peer_inputs():
    wanted = [name for name in names.BASE_INPUTS if name.startswith(names.PEER)]
    assert not price_inputs(wanted, screen(Panel.of(long_prices(PRICES[["KO"]]))), [1], FilterBank())[0].any()
    assert (
        price_inputs(wanted, screen(Panel.of(long_prices(PRICES, market="us"))), [1], FilterBank())[0].any(axis=0).all()
    )
