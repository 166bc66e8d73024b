"""How the nightly job behaves."""

from regimecl.settings.section import Section


class StoreSettings(Section):
    """How the nightly job behaves."""
