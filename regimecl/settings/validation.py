"""How a run is tested."""

from regimecl.settings.section import Section


class ValidationSettings(Section):
    """How a run is tested."""
