"""Published forecasts. A row is written once, and gains its outcome once."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel, places_in
from regimecl.data.series import with_levels
from regimecl.model.tails.table import KEYS
from regimecl.store.database.connection import Database
from regimecl.store.database.mirror import Mirror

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
    horizons, realised = forecasts["horizon"].to_numpy(), np.full(len(rows), np.nan)
    for horizon in np.unique(horizons).tolist():
        chosen = (horizons == horizon) & (rows >= 0)
        realised[chosen] = panel.outcomes(horizon).total[rows[chosen]]
    own = [(forecasts["model"] == model).to_numpy() & (horizons == 1) & (rows >= 0) for model in pit]
    return forecasts.assign(realised_return=realised, pit=np.select(own, [each[rows] for each in pit.values()], np.nan))


def publish(db: Database, rows: pd.DataFrame) -> None:
    """The first night adds the columns of the figures."""
    db.make_room("ledger", rows[:1])
    db.append("ledger", rows.sort_values("asset", kind="stable"))  # so that each page is written once


def read_ledger(db: Database, asset: str | None = None, **wanted: Any) -> pd.DataFrame:
    """The rows whose columns have the `wanted` values, None standing for any."""
    wanted = {name: value for name, value in wanted.items() if value is not None}
    mirror, assets = (Mirror.of(db, "ledger"), db.assets) if asset is None else (Mirror("ledger"), [asset])
    return presented(db, mirror.rows(db, assets, **wanted))


def figures(db: Database, model: str, horizon: int) -> pd.DataFrame:
    """The forecasts without their outcomes, in no order. It is far quicker than `read_ledger`."""
    names = [name for name in db.columns("ledger") if name.startswith(("mean", "vol", "var_", "es_", "suspect"))]
    return Mirror.of(db, "ledger").rows(db, db.assets, ["asset", "date", *names], model=model, horizon=horizon)


def latest(db: Database, sessions: int = 1) -> pd.DataFrame:
    """Each asset's forecasts of its last sessions. One that has stopped leaves after a while."""
    query = """
        SELECT ledger.* FROM assets CROSS JOIN ledger ON ledger.asset = assets.asset AND date IN (
            SELECT DISTINCT date FROM ledger WHERE asset = assets.asset ORDER BY date DESC LIMIT ?
        )
        WHERE state = 'set-aside' OR last_forecast >= date(?, ?)
    """
    return presented(db, db.frame(query, sessions, db.as_of, f"-{LONGEST_HOLIDAY_DAYS} days"))


def undone(db: Database) -> dict[str, int]:
    """By asset, the version that made its last forecast, if a rollback has undone that."""
    query = """
        SELECT assets.asset, version FROM assets CROSS JOIN ledger ON ledger.asset = assets.asset
        WHERE date = last_forecast AND horizon = 1 AND version NOT IN (SELECT value FROM json_each(?))
    """
    return dict(db.run(query, json.dumps(db.lineage)))


def presented(db: Database, rows: pd.DataFrame) -> pd.DataFrame:
    """With the derived columns, in the order of a run's forecasts: the champion first, then by asset and date."""
    figures = [name for name in rows if name not in (*KEYS, *_FACTS)]
    realised, nights = rows["realised_return"], db.frame("SELECT night, finished FROM nights").set_index("night")
    rows = rows.assign(
        breach=(-realised > rows["var_99"]).astype("boolean").mask(realised.isna()),
        breach_up=(realised > rows["var_99_up"]).astype("boolean").mask((realised + rows["var_99_up"]).isna()),
        published_at=nights["finished"].reindex(rows["night"]).to_numpy(),
    )
    assets = places_in(db.assets, rows["asset"])
    order = np.lexsort((rows["horizon"], rows["date"], assets, rows["version"].isna()))
    columns = [*KEYS, *figures, *_FACTS]
    rows = with_levels(rows, db.get_metadata("levels", []))
    return rows[columns + [name for name in rows if name not in columns]].take(order).reset_index(drop=True)
