"""How the GJR-FHS challenger is fitted."""

from regimecl.settings.section import Section


class GarchSettings(Section):
    """How the GJR-FHS challenger is fitted."""
