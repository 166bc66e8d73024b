"""A store's ledger as a run."""

from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.tables import memory_tables
from regimecl.model.regimes.crises import named_crises
from regimecl.store.store import Store


def ledger_run(source: Store) -> Run:
    """The ledger as a run, so that the same tests and figures apply to it."""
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
