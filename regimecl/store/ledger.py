"""Published forecasts. A row is written once, and gains its outcome once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.store.database import Database, packed, unpacked
from regimecl.store.folder import BACKFILL, StoreFolder
from regimecl.tails.table import KEYS

_FACTS = ["realised_return", "breach", "late", "backfill", "version", "night", "published_at"]


def publish(folder: StoreFolder, db: Database, forecasts: pd.DataFrame, panel: Panel) -> None:
    """Append forecasts that have a `version`. One is late if its market has had a later session since."""
    first_night = db.as_of is None
    assets = pd.Index(panel.assets).get_indexer(forecasts["asset"])
    last_days = pd.Series(panel.days).groupby(np.array(panel.markets)[panel.asset_of]).max()
    late = forecasts["date"].to_numpy() < last_days.reindex(panel.markets).to_numpy()[assets]
    rows = forecasts.assign(night=db.next_night, late=late, backfill=late & first_night, realised_return=np.nan)
    _add_figures(db, [name for name in forecasts if name not in (*KEYS, "version")])
    if first_night:
        rows["realised_return"] = _realised(rows, panel)
        closed = rows["realised_return"].notna()
        folder.add(db, BACKFILL, packed(rows[closed]))
        rows = rows[~closed]
    db.append("ledger", rows)


def settle(db: Database, panel: Panel) -> pd.DataFrame:
    """Enter the outcomes that have become known, and give those rows. A later revision changes none of them."""
    rows = db.frame("SELECT * FROM ledger WHERE realised_return IS NULL")
    rows = rows.assign(realised_return=_realised(rows, panel)).dropna(subset="realised_return")
    update = "UPDATE ledger SET realised_return = ? WHERE model = ? AND asset = ? AND date = ? AND horizon = ?"
    db.run_each(update, rows[["realised_return", *KEYS]])
    return _presented(db, rows)


def read_ledger(folder: StoreFolder, db: Database, **wanted: object) -> pd.DataFrame:
    """The rows whose columns have the `wanted` values, None standing for any."""
    wanted = {name: value for name, value in wanted.items() if value is not None}
    later = db.frame(" AND ".join(["SELECT * FROM ledger WHERE 1", *map("{} = ?".format, wanted)]), *wanted.values())
    filters = [(name, "==", value) for name, value in wanted.items()] or None
    first = unpacked(folder.contents(db, BACKFILL), filters=filters)
    return _presented(db, pd.concat([first, later.astype(first.dtypes)], ignore_index=True))


def volatilities(folder: StoreFolder, db: Database, model: str, horizons: Sequence[int]) -> pd.DataFrame:
    columns = ["asset", "date", "horizon", "vol"]
    later = db.frame(f"SELECT {', '.join(columns)} FROM ledger WHERE model = ?", model)
    first = unpacked(folder.contents(db, BACKFILL), columns=columns, filters=[("model", "==", model)])
    both = pd.concat([first, later.astype(first.dtypes)], ignore_index=True)
    return both[both["horizon"].isin(horizons)]


def latest(db: Database, stale: bool) -> pd.DataFrame:
    """Each asset's last forecast. It is stale if the store is, or if the asset is behind its market or set aside."""
    query = """
        SELECT ledger.*, state != 'active' AS stale
        FROM assets CROSS JOIN ledger ON ledger.asset = assets.asset AND date = last_forecast
        WHERE state = 'set-aside' OR date >= date(?, ?)
    """
    rows = _presented(db, db.frame(query, db.as_of, f"-{LONGEST_HOLIDAY_DAYS} days"))
    return rows.assign(stale=rows.pop("stale").astype(bool) | stale)


def _add_figures(db: Database, figures: list[str]) -> None:
    """On the first night, and when the first level brings the figures for a rise."""
    known = {column["name"] for column in db.run("PRAGMA table_info(ledger)")}
    if known.issuperset(figures):
        return
    for name in figures:
        if name not in known:
            db.run(f"ALTER TABLE ledger ADD COLUMN {name} REAL")
    for trigger in ("figures", "outcomes"):
        db.run(f"DROP TRIGGER IF EXISTS ledger_keeps_{trigger}")
    fixed = ", ".join([*KEYS, *figures, "version", "night", "late", "backfill"])
    refuse = "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
    db.run(f"CREATE TRIGGER ledger_keeps_figures BEFORE UPDATE OF {fixed} ON ledger {refuse}")
    db.run(f"CREATE TRIGGER ledger_keeps_outcomes BEFORE UPDATE ON ledger WHEN old.realised_return NOTNULL {refuse}")


def _realised(forecasts: pd.DataFrame, panel: Panel) -> np.ndarray:
    rows = panel.rows_of(forecasts)
    horizons, realised = forecasts["horizon"].to_numpy(), np.full(len(rows), np.nan)
    for horizon in np.unique(horizons).tolist():
        chosen = (horizons == horizon) & (rows >= 0)
        realised[chosen] = panel.outcomes(horizon).total[rows[chosen]]
    return realised


def _presented(db: Database, rows: pd.DataFrame) -> pd.DataFrame:
    """With the derived columns, in the order of a run's forecasts: the champion first, then by asset and date."""
    figures = [name for name in rows if name not in (*KEYS, *_FACTS, "stale")]
    rows = rows.astype(dict.fromkeys(figures, float))
    realised, nights = rows["realised_return"], db.frame("SELECT night, finished FROM nights").set_index("night")
    rows["breach"] = (-realised > rows["var_99"]).astype("boolean").mask(realised.isna())
    if "var_99_up" in rows:
        rows["breach_up"] = (realised > rows["var_99_up"]).astype("boolean").mask((realised + rows["var_99_up"]).isna())
    rows["published_at"] = nights["finished"].reindex(rows["night"]).to_numpy()
    assets = pd.Index(db.frame("SELECT asset FROM assets ORDER BY rowid")["asset"]).get_indexer(rows["asset"])
    order = np.lexsort((rows["horizon"], rows["date"], assets, rows["version"].isna()))
    columns = [*KEYS, *figures, *_FACTS]
    return rows[columns + [name for name in rows if name not in columns]].take(order).reset_index(drop=True)
