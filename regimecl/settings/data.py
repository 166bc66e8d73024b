"""How prices are read and repaired."""

from regimecl.settings.section import Section


class DataSettings(Section):
    """How prices are read and repaired."""
