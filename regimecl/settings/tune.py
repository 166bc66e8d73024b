"""What a sweep tries, and how it chooses."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from regimecl.schema import Cap, Section, dotted


class TuneSettings(Section):
    """What `regimecl tune` tries on the champion, and how it chooses."""

    grid: dict[str, tuple[Any, ...]] = {}
    """Values to try, as in `si.strength = [0.3, 1, 3]`; every combination is a candidate. By default, the champion's
    strengths and memory size, around their present values."""
    seeds: int = Field(2, ge=1, le=1000)
    """Seeds that each candidate is averaged over, counted up from `seed`."""
    retention_weight: float = Field(0.25, ge=0, le=1)
    """The share of the score that is the loss on past regimes. The rest is the loss of the forecasts."""
    stack: Cap = 10
    """The most trials in one job. More take less time in all, and fewer spread over more workers."""

    @field_validator("grid", mode="before")
    @classmethod
    def _with_dotted_keys(cls, grid: Any) -> Any:
        """TOML reads `si.strength` as a table in a table, and `"si.strength"` as one key. Both mean the same."""
        if not isinstance(grid, Mapping):
            return grid
        flat = dict(dotted(grid))
        for key, values in flat.items():
            if not isinstance(values, list | tuple) or not values:
                raise ValueError(f"{key} needs a list of values to try, such as [0.3, 1, 3]")
        return flat
