"""The plainest penalty: `Ω = 1` around the latest θ*, so every weight matters alike."""

from pydantic import NonNegativeFloat

from regimecl.continual import AnchoredPart
from regimecl.schema import Section


class L2Settings(Section):
    strength: NonNegativeFloat = 1.0
    """The penalty's λ."""


class L2(AnchoredPart):
    name = "l2"
    settings: L2Settings = L2Settings()
