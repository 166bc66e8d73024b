"""Portfolio risk, strategies and allocation."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from regimecl.schema import Cap, CapOrZero, FirstSteps, Section, Steps

Rebalancing = Literal["daily", "weekly", "monthly"]
AnnualFraction = Annotated[float, Field(ge=-0.1, lt=1)]
PositionsColumn = Literal[
    "asset", "description", "weight", "position", "notional", "quantity", "dv01", "price", "multiplier", "side",
    "currency", "type", "account", "desk", "proxy", "date", "strike", "expiry", "underlying", "implied_vol", "exercise",
]  # fmt: skip


class SimulationSettings(Section):
    """How past days become scenarios for tomorrow."""

    window_years: float = Field(10.0, ge=1, le=100)
    """How far back scenarios are taken from."""
    correlation_half_life: PositiveFloat = 60.0
    """Sessions after which a day counts for half in the fast part of today's correlation."""
    correlation_share: float = Field(0.45, ge=0, lt=1)
    """That part's share at one day. The rest is the slow part's."""
    slow_half_life: PositiveFloat = 750.0
    """Likewise for the slow part. With a huge one and a share of 0, each past day is one scenario."""


class TradingSettings(Section):
    """What a trade costs and when it happens, for strategies and allocation alike."""

    cost_bps: float = Field(5.0, ge=0, le=1000)
    """Cost in basis points of the value traded."""
    delay: int = Field(1, ge=0, le=20)
    """Sessions from a decision to its trade. 0 trades at the very close that was read, and needs a single market."""
    cash_rate: float = Field(0.0, ge=-0.1, le=1)
    """Yearly interest on cash, as a fraction. Sharpe ratios are in excess of it."""
    borrowing_spread: float = Field(0.005, ge=0, le=1)
    """What borrowed cash costs a year beyond `cash_rate`."""


class StrategySettings(Section):
    """The rules of `portfolio backtest`."""

    target_vol: float = Field(0.1, gt=0, le=2)
    """The yearly volatility that `vol-target` aims at, as a fraction."""
    var_limit: float = Field(0.02, gt=0, lt=1)
    """The one-day 99% VaR, as a fraction of capital, above which `var-limit` cuts the book."""
    max_leverage: float = Field(1.5, gt=0, le=20)
    """The most gross exposure that either rule may take, as a multiple of capital."""


class AllocationSettings(Section):
    """The learner of `portfolio allocate`."""

    assets: tuple[str, ...] = ()
    """What it chooses from; every asset by default."""
    method: str = "agem"
    """How it remembers, as parts joined by `+`. It always stands beside `finetune`."""
    risk_aversion: PositiveFloat = 50.0
    """The loss on a daily return `r` is `risk_aversion·min(r, 0)² - r`."""
    horizon: int = Field(10, ge=1, le=60)
    """Sessions over which a day's weights are judged."""
    rebalance: Rebalancing = "weekly"
    """Weights are decided on the first session of each such period."""
    max_tilt: float = Field(3.0, gt=1, le=1000)
    """The most by which an asset's inverse-volatility weight is multiplied or divided, before all are scaled to 1."""
    peak_fall: PositiveFloat = 0.5
    """The fall from a record high, in yearly volatilities, that makes it a peak to remember."""
    memory_size: CapOrZero = 1536
    """Days in memory, shared equally by the asset classes."""
    gate_tolerance: NonNegativeFloat = 0.1
    """How far a crisis's held-out downside variance may rise above its level at pinning, as a fraction."""
    rate: PositiveFloat = 0.002
    """Learning rate at the start of an update."""
    window_days: Cap = 365
    """An update learns from the open regime, or from this many calendar days while the regime is younger."""
    prior_days: NonNegativeFloat = 100.0
    """The pull towards inverse volatility: weight decay rises by this over the number of days seen so far."""
    steps: Steps = 12
    """Steps per update: on each month's first session, and after a change of regime."""
    warmup_steps: FirstSteps = 100
    """Steps of the first fit."""


class PortfolioSettings(Section):
    weights: str | dict[str, float] | None = None
    """A file of weights or positions, or a table of weights. With it, `retrain` also publishes portfolio risk."""
    capital: PositiveFloat | None = None
    """In currency. Positions are divided by it, or without it by their gross value."""
    currency: str | None = Field(None, pattern="^[A-Za-z]{3}$")
    """The reporting currency, such as `USD`. It is needed when the positions are in several."""
    columns: dict[PositionsColumn, str] = {}
    """The labels that a file of positions has for our columns, as in `{quantity = "Bestand"}`; `""` for none."""
    rate: AnnualFraction = 0.0
    """The interest rate that options are valued at, as an annual fraction, compounded continuously."""
    dividend_yields: dict[str, AnnualFraction] = {}
    """Likewise by underlying. For an exchange rate, it is the interest rate of its first currency."""
    implied_days: int = Field(30, ge=1, le=3650)
    """The calendar days that the implied series look ahead. The volatility of a longer option moves less."""
    limits: dict[str, PositiveFloat] = {}
    """By desk, or `book` for the whole: the most one-day 99% VaR, in the reporting currency."""

    simulation: SimulationSettings = SimulationSettings()
    trading: TradingSettings = TradingSettings()
    strategy: StrategySettings = StrategySettings()
    allocation: AllocationSettings = AllocationSettings()
