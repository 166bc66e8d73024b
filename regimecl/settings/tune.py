"""What a sweep tries."""

from regimecl.settings.section import Section


class TuneSettings(Section):
    """What a sweep tries."""
