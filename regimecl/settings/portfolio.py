"""Portfolio risk, strategies and allocation."""

from regimecl.settings.section import Section


class PortfolioSettings(Section):
    """Portfolio risk, strategies and allocation."""
