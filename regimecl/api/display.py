"""What a result gains from `reporting`, which lies above the layer that computes it: an HTML view and `plot`.

`reporting` is imported only when one of them is called, as Plotly is slow to import.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from regimecl.errors import RegimeclError

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from regimecl.views.blocks import ReportSection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Displayed:
    """For a result whose `extras()` a run's report can draw. Any other overrides `_sections`."""

    def plot(self, chart: str | None = None) -> "go.Figure":
        """One of the dashboard's charts of this result.

        Args:
            chart: Its name, as docs/extending.md lists them; by default the first.

        Returns:
            A Plotly figure, which is yours to change.
        """
        from regimecl.views.notebook import figure_named

        return figure_named(chart, self._sections())

    def _repr_html_(self) -> str:
        from regimecl.views.blocks import ReportSection
        from regimecl.views.notebook import snippet

        try:
            return snippet(repr(self), self._sections())
        except RegimeclError as error:  # such as a store that has yet to be made
            return snippet(repr(self), [ReportSection("", str(error))])

    def _sections(self: Any) -> Iterable["ReportSection"]:
        from regimecl.views.extras import every_section

        return every_section(self.extras())


def recast(result: Any, kind: type[Result]) -> Result:
    """A dataclass as its subclass `kind`."""
    return kind(**{field.name: getattr(result, field.name) for field in dataclasses.fields(result) if field.init})


def returning(kind: type[Result], compute: Callable[Arguments, Any]) -> Callable[Arguments, Result]:
    """`compute`, with its result as a `kind`. Give it the same name, in the module of `kind`, so that it pickles."""

    @functools.wraps(compute)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return recast(compute(*arguments, **keywords), kind)

    call.__module__ = kind.__module__
    return call
