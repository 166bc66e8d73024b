"""How the GJR-FHS challenger is fitted."""

from typing import Literal

from regimecl.settings.section import Section


class GarchSettings(Section):
    """How the GJR-FHS challenger is fitted."""

    refit: Literal["yearly", "monthly"] = "yearly"
    """Refit on all earlier days each January, or each month."""
