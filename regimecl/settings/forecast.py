"""What is forecast, and from what."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from regimecl.schema import Batch, Cap, FirstSteps, Layers, Members, Section, Steps

MOST_LEVELS = 200
Level = Annotated[float, Field(ge=0.9, le=0.999)]
Levels = Annotated[tuple[Level, ...], Field(max_length=MOST_LEVELS)]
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


def _levels_with(*always: float) -> AfterValidator:
    """Adds the levels that are always included, and puts the highest first."""

    def completed(given: tuple[float, ...]) -> tuple[float, ...]:
        levels = sorted({*always, *given}, reverse=True)
        if len(levels) > MOST_LEVELS:  # or what is saved with them could not be loaded
            raise ValueError(
                f"with those that are always included, these are more than {MOST_LEVELS} levels; give fewer"
            )
        return tuple(levels)

    return AfterValidator(completed)


class RiskSettings(Section):
    """The figures in a forecast. The default ones are always there, as the validation tests need them."""

    horizons: tuple[Annotated[PositiveInt, Field(le=366)], ...] = Field((1, 10), max_length=1000)
    """Sessions ahead, up to a year. One day is always included."""
    var_levels: Annotated[Levels, _levels_with(0.99, 0.975)] = (0.99, 0.975)
    """Confidence levels of VaR. 0.99 and 0.975 are always included."""
    es_levels: Annotated[Levels, _levels_with(0.975)] = (0.975,)
    """Confidence levels of ES. 0.975 is always included."""
    caution: float = Field(1.0, ge=0, le=10)
    """How far a run of surprises lifts the net's forecast. More wins a crash and loses the storms that blow over."""
    steadiness: float = Field(0.065, ge=0, le=0.5)
    """The one-day volatility stays put until it is off the net's own by this fraction; 0 follows the net daily."""

    @field_validator("horizons")
    @classmethod
    def _with_one_day(cls, horizons: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted({1, *horizons}))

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

    pooling: float = Field(1000.0, gt=0)
    """How many of an asset's own errors the pool of all assets counts for."""
    half_life_years: float = Field(4.0, gt=0)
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

    @model_validator(mode="before")
    @classmethod
    def _refuse_code(cls, given: Any) -> Any:
        if callable(given):
            raise ValueError(
                "settings hold no code; give your factory as `network=` of Forecaster or backtest, "
                "as stores, federations and sweeps run only the built-in net"
            )
        return given


class TrainingSettings(Section):
    """How much all methods of a run train."""

    steps: Steps = 12
    """Steps per update: on each month's first session, and after a change of regime."""
    warmup_steps: FirstSteps = 400
    """Steps of the first fit."""
    batch: Batch = 128
    """Rows per step."""
    prior_rows: float = Field(3500.0, ge=0)
    """Adds this over the rows known so far to the weight decay, so that a short history is not learnt by heart."""
    window_days: Cap = 1460
    """An update learns from the open regime, or from this many calendar days while the regime is younger."""
