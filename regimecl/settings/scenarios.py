"""The generator of stress scenarios."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from regimecl.schema import Cap, Section, Steps, Units


class ScenarioSettings(Section):
    like: str = "crisis"
    """What the paths resemble: `calm`, `normal`, `crisis`, or a named crisis that has ended."""
    paths: int = Field(1000, ge=1, le=1_000_000)
    """How many paths are drawn."""
    horizon: int = Field(10, ge=2, le=60)
    """Sessions in a path."""
    generator: Literal["vcl", "bootstrap"] = "vcl"
    """The generative VCL model, or a block bootstrap of history."""
    block: Cap = 5
    """Consecutive sessions in a block of the bootstrap."""
    shared: Literal["data", "latent"] = "latent"
    """Which decoder layer all regimes share: the one next to the data, or the one next to the latent."""
    latents: int = Field(2, ge=1, le=1000)
    """Latent variables per path."""
    factors: Cap = 4
    """Common factors in a day's covariance."""
    freedom: float = Field(10.0, gt=2, le=1000)
    """Degrees of freedom of a day's Student-t, given the latents. Fewer give fatter tails."""
    hidden: Units = 12
    """Hidden units of the decoder, and of each encoder."""
    steps: Steps = 100
    """Training steps per regime; the first takes four times as many."""
    rate: PositiveFloat = 0.01
    """Learning rate of the VCL model."""
    ewc_rate: PositiveFloat = 0.001
    """Learning rate of the EWC VAE that it is compared with."""
    ewc_strength: NonNegativeFloat = 10.0
    """The λ of the EWC VAE."""
    finetune_rate: PositiveFloat = 0.001
    """Learning rate of the fine-tuned VAE that it is compared with."""
