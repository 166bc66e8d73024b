"""What a store's versions lose on past crises and regimes, as `hindsight` recorded it."""

from typing import Any

import pandas as pd

from regimecl.store.database.connection import Database

ONE_SOURCE = "(source != 'base' OR crisis NOT IN (SELECT crisis FROM crisis_losses WHERE source != 'base'))"
"""As in a backtest, the base's memory stands in only for a crisis that the prices lack."""


def crisis_losses(db: Database, where: str = "true") -> pd.DataFrame:
    losses = db.frame(f"SELECT * FROM crisis_losses WHERE {where} ORDER BY version, rowid")
    dated = losses.merge(db.frame("SELECT version, date FROM versions"))
    return dated[["version", "date", "crisis", "source", "loss", "at_pinning"]]


def losses_now(db: Database) -> dict[str, dict[str, Any]]:
    """By crisis, of the version that serves."""
    query = f"SELECT crisis, loss, at_pinning, source FROM crisis_losses WHERE version = ? AND {ONE_SOURCE}"
    rows = db.run(f"{query} ORDER BY rowid", db.version)
    return {crisis: {"now": now, "at_pinning": then, "source": source} for crisis, now, then, source in rows}


def retention(db: Database) -> pd.DataFrame:
    """The losses of the version that served last in each regime, and of today's in the open one."""
    query = """
        SELECT after, regime, version, loss FROM regime_losses JOIN (
            SELECT regime AS after, max(version) AS version FROM regime_losses WHERE closed GROUP BY regime
            UNION SELECT max(regime) + 1, ? FROM regime_losses
        ) USING (version)
        WHERE regime <= after ORDER BY regime, version, after
    """
    return db.frame(query, db.version)
