"""Limits on products of settings, each of which may be within its own."""

from itertools import pairwise
from typing import NamedTuple

from regimecl.errors import SettingsError
from regimecl.settings.federated import FederatedSettings
from regimecl.settings.forecast import NetworkSettings, TrainingSettings
from regimecl.settings.pretrain import PretrainSettings

_INPUTS = 100
"""About as many as a net has."""


class Limit(NamedTuple):
    what: str
    most: int

    def check(self, size: int, keys: str) -> None:
        if size > self.most:
            raise SettingsError(f"{self.what} is {size:,}, and the limit is {self.most:,}; lower {keys}")


WEIGHTS = Limit("methods * members * weights of a net", 100_000_000)
UNITS = Limit("methods * members * batch * inputs and hidden units", 1_000_000_000)
DRAWS = Limit("methods * members * batch * steps of an update", 1_000_000_000)
ROUNDS = Limit("federated rounds * steps of a round", 10_000_000)
TRIALS = Limit("a sweep's candidates * seeds", 100_000)
LIMITS = WEIGHTS, UNITS, DRAWS, ROUNDS, TRIALS


def check_training(network: NetworkSettings, training: TrainingSettings, models: int, counted_by: str) -> None:
    """For `models` ensembles that train together. `counted_by` names the setting that their number comes from."""
    keys = f"{counted_by}, or the sizes in [network] and [training]"
    steps = max(training.steps, training.warmup_steps)
    _check_nets(models * network.members, network.hidden, training.batch, steps, keys)


def check_pretraining(own: PretrainSettings) -> None:
    _check_nets(own.members, own.hidden, own.batch, own.steps, "the sizes in [pretrain]")


def check_rounds(federated: FederatedSettings, batch: int) -> None:
    study = federated.convergence
    ROUNDS.check(federated.rounds * federated.local_steps, "federated.rounds or federated.local_steps")
    steps = study.rounds * sum(set(study.epochs)) * study.rows // batch
    ROUNDS.check(steps, "federated.convergence.rounds, epochs or rows")


def _check_nets(nets: int, hidden: tuple[int, ...], batch: int, steps: int, keys: str) -> None:
    widths = _INPUTS, *hidden, 1
    WEIGHTS.check(nets * sum(one * other for one, other in pairwise(widths)), keys)
    UNITS.check(nets * batch * sum(widths), keys)
    DRAWS.check(nets * batch * steps, keys)
