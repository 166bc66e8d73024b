"""Limits on products of settings, each of which may be within its own."""

from itertools import pairwise

from regimecl.errors import SettingsError
from regimecl.settings.forecast import NetworkSettings, TrainingSettings

_INPUTS = 100
"""About as many as a net has."""


def check_size(what: str, size: int, most: int, keys: str) -> None:
    if size > most:
        raise SettingsError(f"{what} is {size:,}, and the limit is {most:,}; lower {keys}")


def check_training(network: NetworkSettings, training: TrainingSettings, models: int, counted_by: str) -> None:
    """For `models` ensembles that train together. `counted_by` names the setting that their number comes from."""
    keys = f"{counted_by}, or the sizes in [network] and [training]"
    steps = max(training.steps, training.warmup_steps)
    check_nets(models * network.members, network.hidden, training.batch, steps, keys)


def check_nets(nets: int, hidden: tuple[int, ...], batch: int, steps: int, keys: str) -> None:
    widths = _INPUTS, *hidden, 1
    weights = sum(one * other for one, other in pairwise(widths))
    check_size("methods * members * weights of a net", nets * weights, 100_000_000, keys)
    check_size("methods * members * batch * inputs and hidden units", nets * batch * sum(widths), 10**9, keys)
    check_size("methods * members * batch * steps of an update", nets * batch * steps, 10**9, keys)
