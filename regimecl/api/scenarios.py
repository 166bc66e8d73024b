"""The public `draw_scenarios`."""

from regimecl.api.display import Displayed, returning
from regimecl.portfolio.scenarios import draw, result


class Scenarios(result.Scenarios, Displayed):
    __doc__ = result.Scenarios.__doc__


draw_scenarios = returning(Scenarios, draw.draw_scenarios)
