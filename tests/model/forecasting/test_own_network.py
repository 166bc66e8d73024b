"""`network` and `window`, as a user gives them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import regimecl as rcl
from regimecl.continual.network import Network
from regimecl.settings.section import merged
from tests.markets import NO_DIALS, QUICK, closes
from tests.networks import BuiltIn, Lstm, Tcn, mlp

PRICES = closes(start="2007-07", until="2009-09")
BRIEF = merged(QUICK, {"network": {"members": 2}, "memory": {"size": 256}, "training": {"steps": 2}})
NETS = pytest.mark.parametrize(("network", "window"), [(mlp, None), (Lstm, 5), (Tcn, 4)], ids=["mlp", "lstm", "tcn"])
assert_same = partial(pd.testing.assert_frame_equal, check_exact=True)


def fitted(network, window=None, until="2008-08", **more):
    return rcl.Forecaster(network=network, window=window, config=BRIEF, **more).fit(PRICES, until)


def backtest(methods=None, prices=PRICES, config=BRIEF, **more):
    return rcl.backtest(prices, methods, challengers=[], config=config, **more)


@pytest.mark.parametrize("base", ["default", "none"])
@pytest.mark.parametrize("hidden", [0, pytest.param(16, marks=pytest.mark.slow)])
def test_the_built_in_net_as_a_module_gives_the_same_run(hidden, base, monkeypatch):
    """A module decays to its start and the built-in net to zero, which is the same place without a hidden layer."""

    def factory(inputs, outputs):
        torch.manual_seed(0)
        return BuiltIn(inputs, outputs, hidden)

    def initial(net, _):
        weights = nn.utils.parameters_to_vector(factory(net.inputs, net.outputs).parameters()).detach()
        return nn.functional.pad(weights, (0, net.size - len(weights)))

    config = merged(BRIEF, {"network": {"hidden": [hidden] if hidden else [], "members": 1}} | NO_DIALS)
    config = merged(config, {"optimiser": {"rate": 0.01}, "training": {"prior_rows": 100}})
    if hidden:
        no_decay = {"optimiser": {"weight_decay": 0}, "training": {"prior_rows": 0}, "laplace": {"prior_precision": 0}}
        config = merged(config, no_decay)
    monkeypatch.setattr(Network, "initial", initial)
    methods = ["si+agem+replay", "finetune", "joint", "ewc", "online-ewc", "surprise-ewc", "laplace", "l2", "mas"]
    built_in, own = (backtest(methods, config=config, base=base, network=network) for network in (None, factory))
    np.testing.assert_allclose(own.forecasts["vol"], built_in.forecasts["vol"], rtol=1e-4)
    np.testing.assert_allclose(own.forecasts["var_99"], built_in.forecasts["var_99"], rtol=1e-3)
    for table in "retention", "crisis_losses", "updates", "memory":
        pd.testing.assert_frame_equal(getattr(own, table), getattr(built_in, table), rtol=1e-3)
    by_method = own.forecasts.groupby("model")["vol"].mean()
    assert abs(by_method["finetune"] / by_method["si+agem+replay"] - 1) > 1e-3


@NETS
def test_fit_save_load_and_update_equal_a_backtest_that_saw_later_prices(network, window, tmp_path):
    run, model = backtest(network=network, window=window), fitted(network, window)
    assert "passed" in set(run.updates["gate"])
    assert any(f"network={network.__name__}" in notice for notice in run.notices)
    for day in ("2008-09-19", "2009-09-30"):
        model.save(tmp_path / "model")
        model = rcl.Forecaster.load(tmp_path / "model", network=network).update(PRICES, until=day)
        assert_same(model.forecast(), run.forecasts[run.forecasts["date"] == day].reset_index(drop=True))
    assert_same(model.recall(PRICES, start="2009-09-30"), model.forecast())
    assert (model.network, model.window) == (network, window)


@NETS
def test_an_untrained_module_forecasts_as_the_base_does(network, window):
    expected = backtest("base", until="2008-09").forecasts
    assert_same(backtest("base", until="2008-09", network=network, window=window).forecasts, expected)


def test_loading_needs_the_same_network_and_says_so(tmp_path):
    def with_layer(place, layer):
        def factory(inputs, outputs):
            layers = list(mlp(inputs, outputs))
            layers[place] = layer()
            return nn.Sequential(*layers)

        return factory

    fitted(mlp).save(tmp_path / "own")
    fitted(None).save(tmp_path / "built-in")
    for folder, given, cause in [
        ("own", {}, r"your own network, a Sequential.*load\(folder, network=factory\)"),
        ("own", {"network": nn.Linear}, r"0.weight of shape \[16, 49\] where this module has weight of shape \[4, 49"),
        ("own", {"network": with_layer(2, nn.Tanh)}, "the saved shapes, but computes something else"),
        ("own", {"network": mlp(49, 4)}, "an instance of Sequential"),
        ("own", {"network": mlp, "window": 3}, "fitted with window=None, not 3"),
        ("built-in", {"network": mlp}, "fitted with the built-in net"),
    ]:
        with pytest.raises(rcl.SettingsError, match=cause):
            rcl.Forecaster.load(tmp_path / folder, **given)
    rcl.Forecaster.load(tmp_path / "own", network=with_layer(3, nn.Dropout))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_an_lstm_forgets_2008_less_under_si_and_agem_than_under_fine_tuning(seed):
    """Without a base, where it has 2008 to forget."""
    config = {"network": {"members": 1}, "until": "2017"}
    run = backtest(["si+agem", "finetune"], None, config, base="none", seed=seed, network=Lstm, window=10)
    protected, unprotected = run.forgetting()["forgetting_of_gfc-2008"]
    assert unprotected > 0.1
    assert protected < unprotected / 2
