"""`plot` and a notebook's view, for every result.

The views lie above the layers that compute results, and Plotly is slow to import. So they are loaded by name when a
result is first drawn, as pandas loads its plotting backend.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import plotly.graph_objects as go


def backend() -> ModuleType:
    return import_module("regimecl.views.results")


class Displayed:
    def plot(self, chart: str | None = None) -> "go.Figure":
        """One of the dashboard's charts of this result.

        Args:
            chart: Its name, as docs/extending.md lists them; by default the first.

        Returns:
            A Plotly figure, which is yours to change.
        """
        return backend().plot(self, chart)

    def _repr_html_(self) -> str:
        return backend().html(self)


class DisplayedForecasts(Displayed):
    def plot(
        self, chart: str | None = None, *, model: str | None = None, asset: str | None = None, horizon: int = 1
    ) -> "go.Figure":
        """One of the dashboard's charts of these forecasts.

        Args:
            chart: Its name, as docs/extending.md lists them; by default `var`, the returns against the 99% VaR.
            model: The champion by default. Charts that compare models show them all.
            asset: The lead asset by default.
            horizon: In sessions.

        Returns:
            A Plotly figure, which is yours to change.
        """
        return backend().plot_forecasts(self, chart, model, asset, horizon)
