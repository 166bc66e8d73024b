"""How the GJR-FHS challenger is fitted."""

from typing import Literal

from regimecl.schema import Section


class GarchSettings(Section):
    """How the GJR-FHS challenger is fitted."""

    refit: Literal["yearly", "monthly"] = "yearly"
    """Refit on all earlier days each January, or each month."""
