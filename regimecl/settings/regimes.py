"""How history is cut into regimes."""

from regimecl.settings.section import Section


class RegimeSettings(Section):
    """How history is cut into regimes."""
