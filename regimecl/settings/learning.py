"""How a method learns."""

from regimecl.settings.section import Section


class LearningSettings(Section):
    """All that may differ between two methods of one stack."""
