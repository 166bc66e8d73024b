"""How a run is judged: its tests, and the fitting of its GJR-FHS rival."""

from typing import Literal

from pydantic import Field

from regimecl.schema import Section


class GarchSettings(Section):
    refit: Literal["yearly", "monthly"] = "yearly"
    """Refit on all earlier days each January, or each month."""


class ValidationSettings(Section):
    significance: float = Field(0.05, gt=0, lt=0.5)
    """A test fails, or a difference between two models counts, when its p-value is under this."""
    confidence_set_size: float = Field(0.10, gt=0, lt=0.5)
    """The chance that the model confidence set leaves out the best model."""
    bootstrap_draws: int = Field(1000, ge=100, le=100_000)
    """Resamples behind the model confidence set; `seed` determines them."""
    pit_bins: int = Field(20, ge=2, le=200)
    """Bars of the PIT histogram."""
    dated: Literal["made", "applies"] | None = None
    """What a date means in your own table of forecasts: the close at which the row was `made`, as by default, or the
    first session that it `applies` to. Giving it also lets through a table that seems to be a day late."""
