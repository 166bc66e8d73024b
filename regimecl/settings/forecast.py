"""What is forecast, and from what."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from regimecl.schema import Batch, Cap, FirstSteps, Layers, Members, Section, Steps

Level = Annotated[float, Field(ge=0.9, le=0.999)]
Horizon = Annotated[int, Field(ge=1, le=366)]
Levels = tuple[Level, ...]
_FEW = Field(max_length=200)
UP = "_up"
"""Ends the name of a VaR or ES for a rise."""


def level_column(measure: str, level: float) -> str:
    """The column of a risk measure: ("var", 0.975) is `var_975`, and ("es", 0.9) is `es_90`."""
    return f"{measure}_{str(level)[2:].ljust(2, '0')}"


def headline_horizon(horizons: Sequence[int]) -> int:
    """The multi-day horizon that verdicts, charts and sweeps lead with: ten days, or else the one nearest to that."""
    return min(horizons, key=lambda horizon: (horizon == 1, abs(horizon - 10)))


def horizon_settings(horizon: Any) -> dict[str, list[Any]] | None:
    """The table `[risk]` for an argument that is one horizon, several, or None."""
    several = isinstance(horizon, Iterable) and not isinstance(horizon, str)
    return None if horizon is None else {"horizons": list(horizon) if several else [horizon]}


def _including(*always: float, reverse: bool = False) -> AfterValidator:
    """Adds the values that are always included, and sorts them all."""
    return AfterValidator(lambda given: tuple(sorted({*always, *given}, reverse=reverse)))


class RiskSettings(Section):
    """The figures in a forecast. The default ones are always there, as the validation tests need them."""

    horizons: Annotated[tuple[Horizon, ...], _including(1)] = Field((1, 10), max_length=1000)
    """Sessions ahead, up to a year. One day is always included."""
    var_levels: Annotated[Levels, _including(0.99, 0.975, reverse=True), _FEW] = (0.99, 0.975)
    """Confidence levels of VaR. 0.99 and 0.975 are always included."""
    es_levels: Annotated[Levels, _including(0.975, reverse=True), _FEW] = (0.975,)
    """Confidence levels of ES. 0.975 is always included."""
    caution: float = Field(1.0, ge=0, le=10)
    """How far a run of surprises lifts the net's forecast. More wins a crash and loses the storms that blow over."""
    steadiness: float = Field(0.065, ge=0, le=0.5)
    """The one-day volatility stays put until it is off the net's own by this fraction; 0 follows the net daily."""

    @property
    def columns(self) -> list[str]:
        """Names of the VaR columns, then of the ES columns."""
        var = [level_column("var", level) for level in self.var_levels]
        return var + [level_column("es", level) for level in self.es_levels]

    @property
    def both_tails(self) -> list[str]:
        """`columns`, which are those of a fall, and then the same for a rise."""
        return [name + side for side in ("", UP) for name in self.columns]


class TailSettings(Section):
    """How past standardised errors become VaR and ES, for the net and the challengers alike."""

    pooling: PositiveFloat = 1000.0
    """How many of an asset's own errors the pool of all assets counts for."""
    half_life_years: PositiveFloat = 4.0
    """Age at which a past error counts for half."""
    breach_step: float = Field(0.015, ge=0, le=0.2)
    """How much a 99% breach widens that tail of an asset; 0 turns breach scaling off."""


class OutsideSeries(Section):
    """A daily series, such as VIX or a credit spread, that every asset's forecast may read."""

    source: str
    """A file with one dated series or with a column per asset, or `yahoo:TICKER`."""
    lag_days: int = Field(1, ge=0, le=100_000)
    """Calendar days before a value may be used. 0 is look-ahead unless it is out by every asset's close."""
    log: bool = False
    """Read it in logs, as suits a volatility index."""


class NetworkSettings(Section):
    """The net that all methods of a run share the shape of."""

    hidden: Layers = (16,)
    """Units in each hidden layer, beside a linear skip."""
    members: Members = 3
    """Nets in a model's ensemble."""


class TrainingSettings(Section):
    """How much all methods of a run train."""

    steps: Steps = 6
    """Steps per update: on each month's first session, and after a change of regime."""
    warmup_steps: FirstSteps = 400
    """Steps of the first fit."""
    batch: Batch = 128
    """Rows per step."""
    prior_rows: NonNegativeFloat = 3500.0
    """Adds this over the rows known so far to the weight decay, so that a short history is not learnt by heart."""
    window_days: Cap = 1460
    """An update learns from the open regime, or from this many calendar days while the regime is younger."""
