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

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {name: getattr(self, name).to_plain() for name in ("tape", "filters", "examples")}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        parts = Tape.from_plain(plain["tape"]), FilterBank.from_plain(plain["filters"])
        return cls(*parts, Examples.from_plain(plain["examples"]), plain["first_example"], plain["dropped"])
