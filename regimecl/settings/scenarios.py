"""The generator of stress scenarios."""

from regimecl.settings.section import Section


class ScenarioSettings(Section):
    """The generator of stress scenarios."""
