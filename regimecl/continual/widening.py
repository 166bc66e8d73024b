"""A learner's state for a net that reads further inputs. It forecasts as before until it has learnt from them."""

from typing import Any, cast

import torch
from torch import Tensor

from regimecl.continual.learner import Learner
from regimecl.continual.network import Network


def widened(plain: dict[str, Any], narrow: Network, learner: Learner) -> dict[str, Any]:
    """A saved state of the `narrow` net, for `learner`. New weights, and new inputs in memory, are 0."""
    wider = cast(Network, learner.model)
    first, *others = wider.matrices(torch.arange(wider.size)[None])
    places = torch.cat([matrix.flatten() for matrix in (first[..., : narrow.inputs], *others)])
    unlearnt = {key: value for part in learner.parts for key, value in part.unlearnt().items()}

    def widen(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: widen(name, each) for name, each in value.items()}
        if key.endswith("inputs"):
            return with_zeros(value, wider.inputs)
        if isinstance(value, Tensor) and value.shape[1:] == (narrow.size,):
            rows = value.new_full((len(value), wider.size), unlearnt.get(key, 0))
            return rows.index_copy(1, places, value[:, : len(places)])
        return value

    return widen("", plain)


def with_zeros(inputs: Tensor, width: int) -> Tensor:
    """Rows of `width` inputs, and then the last column, which names a head."""
    if not len(inputs):
        return inputs
    zeros = inputs.new_zeros(len(inputs), width + 1 - inputs.shape[1])
    return torch.cat([inputs[:, :-1], zeros, inputs[:, -1:]], dim=1)
