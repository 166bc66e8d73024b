"""Limits on products of settings, each of which may be within its own."""

from itertools import pairwise

from regimecl.errors import SettingsError
from regimecl.settings.federated import FederatedSettings
from regimecl.settings.forecast import NetworkSettings, TrainingSettings
from regimecl.settings.pretrain import PretrainSettings

_INPUTS = 100
"""About as many as a net has."""
_ROUNDS = "federated rounds * steps of a round"


def check_size(what: str, size: int, most: int, keys: str) -> None:
    if size > most:
        raise SettingsError(f"{what} is {size:,}, and the limit is {most:,}; lower {keys}")


def check_training(network: NetworkSettings, training: TrainingSettings, models: int, counted_by: str) -> None:
    """For `models` ensembles that train together. `counted_by` names the setting that their number comes from."""
    keys = f"{counted_by}, or the sizes in [network] and [training]"
    steps = max(training.steps, training.warmup_steps)
    _check_nets(models * network.members, network.hidden, training.batch, steps, keys)


def check_pretraining(own: PretrainSettings) -> None:
    _check_nets(own.members, own.hidden, own.batch, own.steps, "the sizes in [pretrain]")


def check_rounds(federated: FederatedSettings, batch: int) -> None:
    study = federated.convergence
    check_size(
        _ROUNDS, federated.rounds * federated.local_steps, 10_000_000, "federated.rounds or federated.local_steps"
    )
    steps = study.rounds * sum(set(study.epochs)) * study.rows // batch
    check_size(_ROUNDS, steps, 10_000_000, "federated.convergence.rounds, epochs or rows")


def _check_nets(nets: int, hidden: tuple[int, ...], batch: int, steps: int, keys: str) -> None:
    widths = _INPUTS, *hidden, 1
    weights = sum(one * other for one, other in pairwise(widths))
    check_size("methods * members * weights of a net", nets * weights, 100_000_000, keys)
    check_size("methods * members * batch * inputs and hidden units", nets * batch * sum(widths), 10**9, keys)
    check_size("methods * members * batch * steps of an update", nets * batch * steps, 10**9, keys)
