"""The public `Store`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from regimecl.api.display import Displayed
from regimecl.errors import RegimeclError
from regimecl.store import store

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from regimecl.api.run import Run
    from regimecl.views.blocks import ReportSection


class Store(store.Store, Displayed):
    __doc__ = store.Store.__doc__

    def __repr__(self) -> str:
        try:
            status = self.status()
        except RegimeclError:
            return super().__repr__()
        published = f"as of {status['as_of']}" if status["as_of"] else "with no forecast yet"
        return f"<Store {self.path} {published}, last night {status['outcome']}>"

    def plot(
        self, chart: str | None = None, *, model: str | None = None, asset: str | None = None, horizon: int = 1
    ) -> "go.Figure":
        """One of the dashboard's charts of the ledger, or with `nights`, of how each night went.

        Args:
            chart: Its name, as docs/extending.md lists them; by default `var`, the returns against the 99% VaR.
            model: The champion by default.
            asset: The lead asset by default.
            horizon: In sessions.

        Returns:
            A Plotly figure, which is yours to change.
        """
        if chart == "nights":
            return super().plot(chart)
        return ledger_run(self).plot(chart, model=model, asset=asset, horizon=horizon)

    def _sections(self) -> Iterator["ReportSection"]:
        from regimecl.views.nights import forecast_section, nights_section

        if self.status()["as_of"]:
            yield forecast_section(self)
        yield nights_section(self)


def ledger_run(source: store.Store) -> "Run":
    """The ledger as a run, so that the same tests and figures apply to it."""
    from regimecl.api.run import Run  # slow to import, and most calls only read
    from regimecl.evaluation.backtesting.tables import memory_tables
    from regimecl.model.regimes.crises import named_crises

    settings, prices, ledger = source.settings, source.prices(), source.ledger()
    # A revision can remove a day whose forecast stays in the ledger.
    priced = ledger.merge(prices[["asset", "date"]])
    backfilled = priced.loc[priced["backfill"], "date"]
    notice = f"forecasts up to {backfilled.max().date()} were backfilled when the store was made, not published live"
    losses, named = source._served_losses(), [crisis.name for crisis in named_crises(settings)]
    losses = losses.loc[losses["crisis"].isin(named), ["crisis", "date", "loss", "source"]]
    return Run(
        settings=settings,
        champion=settings.methods[0],
        lead=settings.lead,
        roles={settings.methods[0]: "method"} | dict.fromkeys(settings.challengers, "challenger"),
        prices=prices,
        forecasts=priced.filter(regex="^(model|asset|date|horizon|mean|vol)$|^(var|es)_"),
        pit=priced["pit"].to_numpy(),
        regimes=source.regimes(),
        crises=source.crises(),
        retention=source.retention().drop(columns="version").assign(model=settings.methods[0], trained=True),
        crisis_losses=losses.assign(model=settings.methods[0], trained=True),
        updates=source.updates(),
        **memory_tables(source._exemplars()),
        notices=[notice] if len(backfilled) else [],
    )
