"""How desks train together."""

from regimecl.settings.section import Section


class FederatedSettings(Section):
    """How desks train together."""
