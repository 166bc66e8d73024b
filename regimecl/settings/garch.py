"""How the GJR-FHS challenger is fitted."""

from typing import Literal

from regimecl.schema import Section


class GarchSettings(Section):
    refit: Literal["yearly", "monthly"] = "yearly"
    """Refit on all earlier days each January, or each month."""
