"""`network` and `window`, as a user gives them."""

import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import regimecl as rcl
from regimecl.continual.network import Network
from regimecl.data.panel import Panel
from regimecl.data.readers.sources import as_prices
from regimecl.model.forecasting.blueprint import Blueprint
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import load_settings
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


def test_a_module_defers_to_the_base_in_a_storm_whatever_its_biases():
    class Level(nn.Linear):
        def forward(self, rows):
            return self.bias.expand(len(rows), -1)

    model = rcl.Forecaster("finetune", network=Level, config=BRIEF | NO_DIALS).fit(PRICES)
    base = rcl.Forecaster("base", config=BRIEF | NO_DIALS).fit(PRICES)
    own, plain = (each.recall(PRICES).query("horizon == 10").set_index("date")["vol"] for each in (model, base))
    correction = np.log(own / plain).abs().sort_index()
    assert correction["2008-11":"2008-12"].max() < 0.3 * correction["2007-10":"2007-10"].mean()


def test_windows_are_each_assets_own_earlier_inputs():
    prices = PRICES.copy()
    prices.loc[:"2008-01", "KO"] = prices.loc["2008-06-03":"2008-06-05", "JPM"] = np.nan
    settings = load_settings(BRIEF)
    bars, blueprint = as_prices(prices, settings), Blueprint.new(settings)
    days, windows = (
        Walk(settings, bars, blueprint=blueprint.with_network(*net)).examples for net in [(mlp, None), (Lstm, 3)]
    )
    table = pd.DataFrame(days.samples.inputs[:, :-1].numpy(), index=[Panel.of(bars).asset_of[days.rows], days.days])
    by_asset = table.sort_index().groupby(level=0)
    lagged = [by_asset.shift(lag).fillna(by_asset.transform("first")).loc[table.index] for lag in (2, 1, 0)]
    np.testing.assert_array_equal(windows.samples.inputs[:, :-1], np.hstack(lagged))


def test_the_seed_decides_and_the_users_generators_are_left_alone():
    def factory(inputs, outputs):
        module = mlp(inputs, outputs)
        nn.init.constant_(module[0].bias, np.random.rand() - random.random())
        return module

    def draws_after(work):
        torch.manual_seed(7), np.random.seed(7), random.seed(7)
        return work(), (torch.rand(1).item(), np.random.rand(), random.random())

    first, draws = draws_after(lambda: fitted(factory, seed=1).forecast())
    assert draws == draws_after(lambda: None)[1]
    with torch.no_grad():
        assert_same(fitted(factory, seed=1).forecast(), first)
    assert not fitted(factory, seed=2).forecast().equals(first)


class Linear(nn.Linear):
    """With something done to its outputs."""

    def __init__(self, change, inputs, outputs):
        super().__init__(inputs, outputs)
        self.change = change

    def forward(self, rows):
        return self.change(super().forward(rows))


class OwnAverage(nn.Linear):
    average = 0

    def forward(self, rows):
        if self.training:
            self.average = rows.mean(dim=0)
        return super().forward(rows - self.average)


def silent_and_mixing_rows(inputs, outputs):
    module = nn.Sequential(nn.BatchNorm1d(inputs, track_running_stats=False), nn.Linear(inputs, outputs))
    nn.init.zeros_(module[1].weight)
    return module


SHARED = nn.LazyLinear(4)


@pytest.mark.parametrize(
    ("network", "window", "cause"),
    [
        (nn.Linear(3, 4), None, "an instance of Linear.*give a class or function"),
        ("lstm", None, "an instance of str"),
        (lambda: None, None, r"factory\(40, 4\) raised TypeError.*numbers of inputs and outputs"),
        (lambda *_: 1 / 0, None, "raised ZeroDivisionError"),
        (lambda *_: None, None, "returned NoneType; return a torch.nn.Module"),
        (lambda *_: SHARED, None, "the same layers at each call"),
        (lambda *sizes: nn.Linear(*sizes).requires_grad_(False), None, "no parameters to train"),
        (nn.Identity, None, "no parameters to train"),
        (lambda inputs, _: nn.Linear(inputs, 1), None, r"shape \[3, 1\].*to a tensor of \[3, 4\]"),
        (lambda _, outputs: nn.Linear(5, outputs), None, r"raised RuntimeError.*here \[3, 40\]"),
        (nn.Linear, 5, r"shape \[3, 5, 4\].*\[batch, window, inputs\]"),
        (Lstm, None, "be given `window`"),
        (nn.LSTM, 5, "returned tuple"),
        (partial(Linear, torch.log), None, "output is NaN"),
        (partial(Linear, lambda x: torch.where(x > 0, x.sqrt(), 0)), None, "gradient is NaN"),
        (partial(Linear, torch.Tensor.detach), None, "cannot differentiate"),
        (partial(Linear, nn.functional.dropout), None, "another output each time"),
        (partial(Lstm, batch_first=False), 5, "other rows of its batch.*batch_first=True"),
        (silent_and_mixing_rows, None, "other rows of its batch"),
        (OwnAverage, None, "could not be saved.*register_buffer"),
        (lambda *sizes: BuiltIn(*sizes, hidden=random.randrange(999)), None, "differ in shape"),
        (None, 5, "window: the built-in net reads one day"),
        *((Lstm, window, "whole number of sessions from 1 to 1000") for window in (0, 2.5, "5", True, 10**9)),
    ],
)
def test_a_bad_network_is_refused_with_its_cause(network, window, cause):
    for call in (fitted, backtest):
        with pytest.raises(rcl.SettingsError, match=cause):
            call(network=network, window=window)


def test_a_module_that_fails_on_real_inputs_names_the_day():
    class OverTheFirstInput(nn.Linear):
        def forward(self, rows):
            return super().forward(rows) / (rows[:, :1] - 1)  # which is always 1

    with pytest.raises(rcl.SettingsError, match=r"NaN or infinite on the inputs of 200\d-\d\d-\d\d"):
        fitted(OverTheFirstInput, method="base")


def test_a_gradient_that_fails_on_real_inputs_is_named_and_a_runaway_update_is_only_refused():
    class RootOfZero(nn.Linear):
        def forward(self, rows):
            return (super().forward(rows) * (rows[:, :1] - 1)).abs().sqrt()

    with pytest.raises(rcl.SettingsError, match="in training, the module's output or gradient is NaN"):
        fitted(RootOfZero)
    run = backtest("finetune", config=BRIEF | {"optimiser": {"rate": 1000}}, network=mlp, until="2008-12")
    assert "refused" in set(run.updates["gate"])


def test_what_cannot_serve_a_module_is_refused_by_name(tmp_path):
    with pytest.raises(rcl.SettingsError, match=r"'vcl\+agem': vcl cannot train your own network"):
        rcl.Forecaster("vcl+agem", network=mlp)
    with pytest.raises(rcl.SettingsError, match="'mine': vcl cannot"):
        backtest(["si", "mine"], config={"variants": {"mine": {"method": "vcl"}}}, network=mlp)
    with pytest.raises(rcl.SettingsError, match="stores, federations and sweeps run only the built-in net"):
        rcl.Store(tmp_path / "store").retrain(PRICES, config={"network": mlp})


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
        ("own", {"network": nn.Linear}, r"0.weight of shape \[16, 40\] where this module has weight of shape \[4, 40"),
        ("own", {"network": with_layer(2, nn.Tanh)}, "the saved shapes, but computes something else"),
        ("own", {"network": mlp(40, 4)}, "an instance of Sequential"),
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
