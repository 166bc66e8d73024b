"""Small desks for tests: real ones from the sample, and made-up rows for a tiny net."""

import numpy as np
import pytest
import torch

from regimecl.continual.learner import Learner
from regimecl.continual.network import Network
from regimecl.continual.samples import Samples
from regimecl.continual.spec import MethodSpec
from regimecl.federated.client import ClientData
from regimecl.federated.roster import read_desks
from regimecl.federated.simulation import fit_together, make_desks
from regimecl.model.forecasting.forecaster import Forecaster
from regimecl.settings import load_settings
from tests.markets import closes

QUICK = {
    "warmup_years": 1,
    "challengers": ["ewma"],
    "network": {"hidden": [4], "members": 2},
    "training": {"steps": 3, "warmup_steps": 20, "batch": 32},
    "federated": {"rounds": 3, "local_steps": 5, "crisis_rows": 32, "convergence": {"rounds": 0}},
}
QUICK["federated"]["fedprox"] = {"strength": 1.0}  # in five steps the default moves a forecast by float32's last bits
INPUTS, CRISIS_ROWS = 5, 16


def three_desks():
    """`staples` has a calendar of its own, with no Mondays and no first week of the year. `late` starts after 2008."""
    staples = closes(("KO", "PG"), "2006-07", "2011-03")
    return {
        "banks": closes(("SP500", "JPM"), "2007-06", "2011-03"),
        "staples": staples[(staples.index.day_of_week != 0) & (staples.index.day_of_year > 7)],
        "late": closes(("XOM",), "2009-07", "2011-03"),
    }


class SquaredError:
    def losses(self, outputs, targets):
        return (outputs - targets).square().sum(dim=1) / 2

    errors = losses

    def slopes(self, outputs, targets):
        return outputs - targets


def linear_learner():
    return Learner(
        Network(INPUTS, (), 1, SquaredError()), MethodSpec.of("finetune", load_settings()), members=2, batch=32
    )


def made_up(seed, rows=200, scales=1.0):
    """A desk whose target is a linear function of its own. A row's last input is not read."""
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(rows, INPUTS)) * scales
    targets = inputs @ rng.normal(size=(INPUTS, 1)) + rng.normal(size=(rows, 1))
    history = Samples.of(torch.tensor(np.pad(inputs, ((0, 0), (0, 1)))).float(), torch.tensor(targets).float())
    return ClientData(history, history[:CRISIS_ROWS])


def rules(**changes):
    base = {"local_steps": 10, "rate": 0.05, "crisis_rows": CRISIS_ROWS, "agem": "off"}
    return load_settings({"federated": base}, federated=changes).federated


def simulated_weights(desks, config):
    """Each desk's weights under the champion strategy, at the end of a simulation with one federated fit."""
    settings = load_settings(config)
    members = make_desks(read_desks(desks, settings), settings)
    fit_together(members, np.datetime64(settings.federated.meeting), settings.federated, pytest.fail)
    return {name: desk.finish().state.learners[settings.federated.strategy].weights for name, desk in members.items()}


def saved_weights(folder):
    model = Forecaster.load(folder)
    return model._model.state.learners[model.method].weights


def desk_files(folder, assets=(("banks", "JPM"), ("staples", "KO"))):
    for name, asset in assets:
        closes([asset], "2007-09", "2009-12").to_csv(folder / f"{name}.csv")
    return {name: str(folder / f"{name}.csv") for name, _ in assets}
