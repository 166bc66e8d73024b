"""All that a model keeps of the prices that it has walked. Its size does not grow with their length."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from regimecl.data.filters import FilterBank
from regimecl.data.tape import Tape
from regimecl.model.forecasting.examples import Examples

LATEST_BAR = np.timedelta64(14, "D")
"""A bar may lag the newest by this much. For an older one, its peers' inputs are no longer at hand."""


@dataclass(frozen=True)
class Past:
    tape: Tape
    filters: FilterBank
    examples: Examples
    """Those whose labels are open, and those that a later update may still learn from or pin."""
    first_example: np.datetime64
    dropped: list[int]
    """How many examples are no longer at hand: of those known before the base's first vintage, and since."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self, filters=copy.deepcopy(self.filters))
