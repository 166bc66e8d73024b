"""All that passes between a desk and the server in a round. No size depends on the number of desks or of rows."""

from dataclasses import dataclass

from torch import Tensor

Arrays = dict[str, Tensor]
"""Named float32 tensors, each [members, size] unless it holds exemplars.

A desk sends its `weights`; for FedCurv its `fisher`; and for A-GEM either `reference`, the gradient on its crises, or
the `inputs` and `targets` of their exemplars.
"""


@dataclass(frozen=True)
class Broadcast:
    """What opens a round for one desk."""

    round: int
    """Counted from 1."""
    arrays: Arrays
    """The shared `weights`, and for FedCurv `P = Σ F_j` and, with three vectors, `Q = Σ F_j θ_j`."""
    counted: bool
    """Whether this desk's reply to the round before is in the sums, so that it must take it out."""
    desks: int
    """How many began the federated fit."""


def size_in_bytes(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())
