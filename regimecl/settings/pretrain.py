"""How `regimecl pretrain` learns a base."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from regimecl.schema import Batch, Layers, Members, Section, Steps


class PretrainSettings(Section):
    method: str = "joint"
    """`joint` learns each vintage from all history. Any other method learns regime by regime."""
    prices: bool = True
    """With false, the vintages of `base` are kept, and only what implied volatility and events mean is learnt."""
    hidden: Layers = (32,)
    """Units in each hidden layer of the base, beside a linear skip."""
    members: Members = 6
    """Nets in the base's ensemble."""
    steps: Steps = 800
    """Steps per vintage. A small corpus gets fewer, so that it is not learnt by heart."""
    batch: Batch = 1024
    """Rows per step."""
    rate: PositiveFloat = 0.003
    """Learning rate at the start of each vintage."""
    weight_decay: NonNegativeFloat = 0.0005
    """Pull of every weight towards zero, where the base equals the baseline."""
    half_life_years: PositiveFloat = 25.0
    """Age at which a day is drawn half as often."""
    every_years: int = Field(2, ge=1, le=10)
    """Years between vintages since 1980. Earlier ones are ten years apart."""
