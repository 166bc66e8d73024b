"""The public `allocate`."""

from regimecl.api.display import Displayed, returning
from regimecl.portfolio.strategies import allocation


class Allocation(allocation.Allocation, Displayed):
    __doc__ = allocation.Allocation.__doc__


allocate = returning(Allocation, allocation.allocate)
