"""What a store's versions lose on past crises and regimes, as `hindsight` recorded it."""

from typing import Any

import pandas as pd

from regimecl.store.database.connection import Database

_COUNTS = "(source != 'base' OR crisis NOT IN (SELECT crisis FROM crisis_losses WHERE source != 'base'))"
"""As in a backtest, the base's memory stands in only for a crisis that the prices lack."""


def crisis_losses(db: Database, where: str = "true") -> pd.DataFrame:
    losses = db.frame(f"SELECT * FROM crisis_losses WHERE {where} ORDER BY version, rowid")
    dated = losses.merge(db.frame("SELECT version, date FROM versions"))
    return dated[["version", "date", "crisis", "source", "loss", "at_pinning"]]


def served_losses(db: Database) -> pd.DataFrame:
    """One loss for each crisis and version, without the versions that were undone."""
    losses = crisis_losses(db, _COUNTS)
    return losses[losses["version"].isin(db.lineage)]


def losses_now(db: Database) -> dict[str, dict[str, Any]]:
    """Of the version that serves."""
    rows = db.run(f"SELECT * FROM crisis_losses WHERE version = ? AND {_COUNTS} ORDER BY rowid", db.version)
    return {
        row["crisis"]: {"now": row["loss"], "at_pinning": row["at_pinning"], "source": row["source"]} for row in rows
    }


def retention(db: Database) -> pd.DataFrame:
    """The losses of the version that served last in each regime, and of today's in the open one."""
    losses = db.frame("SELECT * FROM regime_losses ORDER BY regime, version").astype({"regime": int})
    last = losses[losses["closed"] == 1].set_index("regime")["version"].to_dict()
    if len(losses):
        last[losses["regime"].max() + 1] = db.version
    closes = pd.DataFrame({"after": list(last), "version": list(last.values())}, dtype=int)
    rows = losses.merge(closes).query("regime <= after")
    return rows[["after", "regime", "version", "loss"]].reset_index(drop=True)
