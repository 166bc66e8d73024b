"""What a user may ask for with `network` and `window`, and how a saved model knows its network again without code."""

from collections.abc import Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from regimecl.continual.flat_module import Factory, FlatModule
from regimecl.continual.module_checks import agree
from regimecl.continual.spec import MethodSpec
from regimecl.errors import SettingsError

LONGEST_WINDOW = 1000


def check_request(network: Any, window: Any, methods: Sequence[MethodSpec] = ()) -> None:
    """What can be refused without calling the factory."""
    if network is None:
        if window is not None:
            raise SettingsError(
                "window: the built-in net reads one day at a time; give a `network` too, or leave it out"
            )
        return
    if isinstance(network, nn.Module) or not callable(network):
        raise SettingsError(
            f"network: this is an instance of {type(network).__name__}, and each member of an ensemble needs a new "
            "module; give a class or function that builds one, called as network(inputs, outputs)"
        )
    whole = isinstance(window, Integral) and not isinstance(window, bool)
    if window is not None and not (whole and 1 <= window <= LONGEST_WINDOW):
        raise SettingsError(f"window: give a whole number of sessions from 1 to {LONGEST_WINDOW}, not {window!r}")
    for method in methods:
        if method.has("vcl"):
            raise SettingsError(
                f"method {method.name!r}: vcl cannot train your own network, as it samples the units of the built-in "
                "one; use laplace, which also carries a posterior, or leave out `network`"
            )


def network_words(factory: Factory, window: int | None) -> str:
    named = getattr(factory, "func", factory)  # a partial has no name of its own
    return f"network={getattr(named, '__name__', type(named).__name__)}" + (f", window={window}" if window else "")


def network_notice(factory: Factory, window: int | None) -> str:
    return f"the methods trained your own module ({network_words(factory, window)}), which the settings do not record"


def describe_network(module: FlatModule, window: int | None, weights: Tensor) -> dict[str, Any]:
    """What tells the module apart from another, given a member's `weights`."""
    shapes = [[name, shape] for name, shape in module.shapes.items()]
    rows = torch.from_numpy(np.random.default_rng(0).standard_normal((4, *module.row), np.float32))
    about = {"name": type(module.module).__name__, "window": window, "shapes": shapes}
    return about | {"rows": rows, "outputs": module.evaluate(weights[: module.size], rows)}


def saved_window(saved: dict[str, Any] | None, network: Factory | None, window: int | None) -> int | None:
    """The window of a model that `describe_network` described, or of a built-in one, if it may be loaded so."""
    if saved is None and network is not None:
        raise SettingsError("network: this model was fitted with the built-in net; load it without `network`")
    if saved is not None and network is None:
        raise SettingsError(
            f"this model was fitted with your own network, a {saved['name']}, and a saved model holds no code; "
            "give its factory, as in Forecaster.load(folder, network=factory)"
        )
    check_request(network, window)
    own = saved["window"] if saved else None
    if window not in (None, own):
        raise SettingsError(f"window: this model was fitted with window={own}, not {window}; leave it out")
    return own


def check_same_network(saved: dict[str, Any], module: FlatModule, weights: Tensor) -> None:
    """Weights in another module than their own would forecast nonsense, and nothing would show it."""
    fix = "give the factory that the model was fitted with"
    for then, now in zip_longest(saved["shapes"], module.shapes.items(), fillvalue=("nothing", None)):
        if then[1] != now[1]:
            had, has = (name if shape is None else f"{name} of shape {shape}" for name, shape in (then, now))
            raise SettingsError(f"network: the saved model has {had} where this module has {has}; {fix}")
    if not agree(module.evaluate(weights[: module.size], saved["rows"]), saved["outputs"]):
        raise SettingsError(
            f"network: this module has the saved shapes, but computes something else with the saved weights; {fix}"
        )
