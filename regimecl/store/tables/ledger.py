"""Published forecasts. A row is written once, and gains its outcome once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel, places_in
from regimecl.data.series import with_levels
from regimecl.model.tails.table import KEYS
from regimecl.store.database import mirror
from regimecl.store.database.connection import Database

_FACTS = ["realised_return", "breach", "late", "backfill", "version", "night", "published_at", "suspect", "pit"]


def settle(db: Database, panel: Panel, pit: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Enter the outcomes that have become known, and give those rows. A later revision changes none of them."""
    rows = with_outcomes(db.frame("SELECT * FROM ledger WHERE realised_return IS NULL"), panel, pit)
    rows = rows.dropna(subset="realised_return")
    db.update("ledger", rows, ["realised_return", "pit"], KEYS)
    return rows


def with_outcomes(forecasts: pd.DataFrame, panel: Panel, pit: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """`pit` is that of each model's one-day forecasts, by the panel's rows."""
    rows = panel.rows_of(forecasts)
    horizons = np.where(rows < 0, 0, forecasts["horizon"])
    realised, pits = np.full((2, len(rows)), np.nan)
    for horizon in np.unique(horizons[rows >= 0]).tolist():
        realised[horizons == horizon] = panel.outcomes(horizon).total[rows[horizons == horizon]]
    for model, by_row in pit.items():
        own = (forecasts["model"] == model).to_numpy() & (horizons == 1)
        pits[own] = by_row[rows[own]]
    return forecasts.assign(realised_return=realised, pit=pits)


def stored_rows(db: Database, columns: Sequence[str] = (), asset: str | None = None, **wanted: Any) -> pd.DataFrame:
    """In no order, the rows that have the `wanted` values, None standing for any. By default with all `columns`."""
    wanted = {name: value for name, value in wanted.items() if value is not None}
    return mirror.rows(db, "ledger", dict.fromkeys(db.assets if asset is None else [asset], ""), columns, **wanted)


def figures(db: Database, model: str, horizon: int) -> pd.DataFrame:
    """A model's forecasts at one horizon, without their outcomes and in no order."""
    names = [name for name in db.columns("ledger") if name.startswith(("mean", "vol", "var_", "es_", "suspect"))]
    return stored_rows(db, ["asset", "date", *names], model=model, horizon=horizon)


def latest(db: Database, sessions: int = 1) -> pd.DataFrame:
    """Each asset's forecasts of its last sessions. One that has stopped leaves after a while."""
    query = """
        SELECT ledger.* FROM assets CROSS JOIN ledger ON ledger.asset = assets.asset AND date IN (
            SELECT DISTINCT date FROM ledger WHERE asset = assets.asset ORDER BY date DESC LIMIT ?
        )
        WHERE state = 'set-aside' OR last_forecast >= date(?, ?)
    """
    return presented(db, db.frame(query, sessions, db.as_of, f"-{LONGEST_HOLIDAY_DAYS} days"))


def presented(db: Database, rows: pd.DataFrame) -> pd.DataFrame:
    """With the derived columns, in the order of a run's forecasts: the champion first, then by asset and date."""
    columns = [*KEYS, *rows.columns.difference([*KEYS, *_FACTS], sort=False), *_FACTS, "breach_up"]
    realised = rows["realised_return"]
    nights = db.frame("SELECT night, finished FROM nights").set_index("night")
    rows = rows.assign(
        breach=(-realised > rows["var_99"]).astype("boolean").mask(realised.isna()),
        breach_up=(realised > rows["var_99_up"]).astype("boolean").mask((realised + rows["var_99_up"]).isna()),
        published_at=nights["finished"].reindex(rows["night"]).to_numpy(),
    )
    order = np.lexsort((rows["horizon"], rows["date"], places_in(db.assets, rows["asset"]), rows["version"].isna()))
    return with_levels(rows[columns].take(order).reset_index(drop=True), db.get_metadata("levels", []))
