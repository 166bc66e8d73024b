"""Ways to choose exemplars. Each gives row numbers, best first, so that a shrinking quota drops the last."""

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.settings import Selection

MOST_GREEDY = 1024
"""Greedy choices cost a pass over the rows each; past this many, the rest are random."""


def select(how: Selection, inputs: Tensor, errors: Tensor, count: int, rng: np.random.Generator) -> np.ndarray:
    """Choose `count` of the rows whose features are `inputs`, and on which the model makes `errors`."""
    count = min(count, len(inputs))
    if how == "uncertain":
        return errors.argsort(descending=True, stable=True)[:count].numpy()
    shuffled = rng.permutation(len(inputs))
    if how == "random" or not count:
        return shuffled[:count]
    chosen = (_herd if how == "herding" else _spread_out)(inputs - inputs.mean(dim=0), min(count, MOST_GREEDY))
    return np.concatenate([chosen, shuffled[~np.isin(shuffled, chosen)]])[:count]


def _herd(centred: Tensor, count: int) -> list[int]:
    """Each row is the one that brings the chosen rows' mean closest to the mean of all."""
    chosen = []
    cost = centred.square().sum(dim=1)
    for _ in range(count):
        chosen.append(row := int(cost.argmin()))
        cost.addmv_(centred, centred[row], alpha=2)
        cost[row] = torch.inf
    return chosen


def _spread_out(centred: Tensor, count: int) -> list[int]:
    """Greedy k-centre from the most central row: each next one is the farthest from those chosen."""
    norms = centred.square().sum(dim=1)
    chosen = [int(norms.argmin())]
    gaps = torch.full_like(norms, torch.inf)
    while len(chosen) < count:
        row = chosen[-1]
        gaps = gaps.minimum(torch.addmv(norms + norms[row], centred, centred[row], alpha=-2))
        gaps[row] = -torch.inf
        chosen.append(int(gaps.argmax()))
    return chosen
