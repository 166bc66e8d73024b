"""A file or frame of positions as checked rows. No price is needed yet."""

from regimecl.portfolio.positions.kinds import Kind
from regimecl.portfolio.positions.reading import ALWAYS, Positions, Weights, read_positions

__all__ = ["ALWAYS", "Kind", "Positions", "Weights", "read_positions"]
