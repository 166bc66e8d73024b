import inspect
import pickle
import re

import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import regimecl as rcl
from tests.markets import QUICK, closes
from tests.networks import Lstm, mlp

PRICES = closes(start="2007", until="2008-04")


def assert_same_forecast(one, other):
    pd.testing.assert_frame_equal(one.forecast(), other.forecast(), check_exact=True)


def test_parameters_are_kept_as_given():
    given = {"method": "si", "horizon": 5, "seed": 3, "lead": "KO", "base": "none", "config": QUICK}
    given |= {"network": Lstm, "window": 4}
    model = rcl.Forecaster(**given)
    assert list(given) == list(inspect.signature(rcl.Forecaster).parameters)
    assert all(model.get_params()[name] is value and getattr(model, name) == value for name, value in given.items())
    assert set(rcl.Forecaster().get_params().values()) == {None}
    assert rcl.Forecaster().method == "si+agem+replay"


@pytest.mark.parametrize("network", [None, mlp])
def test_a_clone_is_not_fitted_and_fits_to_the_same_model(network, tmp_path):
    model = rcl.Forecaster("ewc", seed=2, config=QUICK, network=network).fit(PRICES)
    check_is_fitted(model)
    model.save(tmp_path / "model")
    for copy in map(clone, (model, rcl.Forecaster.load(tmp_path / "model", network=network))):
        with pytest.raises(NotFittedError):
            check_is_fitted(copy)
        assert_same_forecast(copy.fit(PRICES), model)


def test_set_params_counts_from_the_next_fit(tmp_path):
    changes = {"method": "finetune", "base": "none", "network": mlp, "config": QUICK | {"risk": {"horizons": [5]}}}
    model, untouched = (rcl.Forecaster(config=QUICK).fit(PRICES, until="2008-02") for _ in range(2))
    assert model.set_params(**changes) is model
    model.update(PRICES, until="2008-03").save(tmp_path / "model")
    pd.testing.assert_frame_equal(model.recall(PRICES), untouched.update(PRICES, until="2008-03").recall(PRICES))
    assert_same_forecast(rcl.Forecaster.load(tmp_path / "model").update(PRICES), untouched.update(PRICES))
    model.seed = 5
    assert_same_forecast(model.fit(PRICES), rcl.Forecaster(seed=5, **changes).fit(PRICES))


def test_a_wrong_parameter_is_named_and_changes_nothing():
    model = rcl.Forecaster("si")
    with pytest.raises(rcl.SettingsError, match="no parameter 'sead'; did you mean 'seed'"):
        model.set_params(sead=1)
    with pytest.raises(rcl.SettingsError, match="vcl cannot"):
        model.set_params(method="vcl", network=mlp)
    assert (model.method, model.network, model.get_params()["method"]) == ("si", None, "si")


def test_a_fitted_model_survives_pickling():
    model = rcl.Forecaster(config=QUICK, network=Lstm, window=3).fit(PRICES, until="2008-02")
    assert_same_forecast(pickle.loads(pickle.dumps(model)).update(PRICES), model.update(PRICES))


def test_the_repr_says_what_was_chosen_and_how_far_it_has_walked():
    assert repr(rcl.Forecaster()) == "<Forecaster si+agem+replay, not fitted>"
    model = rcl.Forecaster("si", seed=1, config=QUICK, network=Lstm, window=3).fit(PRICES)
    assert repr(model) == "<Forecaster si, seed=1, network=Lstm, window=3, 3 assets, as of 2008-04-30>"


@pytest.mark.parametrize("name", ["fit", "update", "forecast", "recall", "save", "load", "set_params", None])
def test_a_docstring_lists_every_parameter(name):
    function = getattr(rcl.Forecaster, name) if name else rcl.Forecaster
    listed = re.findall(r"^    \**(\w+): ", inspect.getdoc(function), re.MULTILINE)
    assert listed == [each for each in inspect.signature(function).parameters if each != "self"]
