"""A file or frame of positions as checked rows. No price is needed yet.

`tables` finds the tables, `columns` says what their labels mean, `repeats` leaves out the `rows` that hold nothing of
their own, and `reading` makes a `Position` of each of the rest.
"""

from regimecl.portfolio.positions.position import ALWAYS, Kind
from regimecl.portfolio.positions.reading import Positions, Weights, read_positions

__all__ = ["ALWAYS", "Kind", "Positions", "Weights", "read_positions"]
