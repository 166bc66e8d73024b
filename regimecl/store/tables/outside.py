"""The outside series that were walked. They are compared on their values, and not on returns."""

import numpy as np
import pandas as pd

from regimecl.data.covariates import OUTSIDE, covariate_table
from regimecl.data.readers.sources import read_series
from regimecl.settings import Settings
from regimecl.store.database.connection import Database
from regimecl.store.tables.archive import LATEST
from regimecl.store.tables.events import Event, listed_days, log_events
from regimecl.store.tables.reconcile import SAME_RETURN


def stored_outside(db: Database, night: int = LATEST) -> dict[str, pd.Series]:
    log = db.frame("SELECT * FROM outside WHERE night <= ? ORDER BY rowid", night)
    patches = log.groupby(["series", "night"], sort=False)
    starts = patches["date"].min()
    from_later = starts[::-1].groupby(level="series").cummin().groupby(level="series").shift()[::-1]
    standing = log[~(log["date"].to_numpy() >= from_later.to_numpy()[patches.ngroup()])]
    return {str(name): own.set_index("date")["value"] for name, own in standing.groupby("series")}


def as_covariates(outside: dict[str, pd.Series], settings: Settings) -> pd.DataFrame:
    lags = {name: pd.Timedelta(days=rules.lag_days) for name, rules in settings.outside.items()}
    return covariate_table(
        pd.DataFrame({"name": OUTSIDE + name, "date": own.index, "known": own.index + lags[name], "value": own.array})
        for name, own in outside.items()
    )


def add_outside(db: Database, settings: Settings) -> None:
    """Read each series, and log what tonight adds or changes."""
    held = stored_outside(db) if settings.outside else {}
    for name, series in settings.outside.items():
        patch, events = _patch(name, held.get(name), next(iter(read_series(series.source, settings).values())))
        rows = {"night": db.next_night, "series": name, "date": patch.index, "value": patch.to_numpy()}
        db.append("outside", pd.DataFrame(rows))
        log_events(db, events)


def _patch(name: str, held: pd.Series | None, fresh: pd.Series) -> tuple[pd.Series, list[Event]]:
    """The part of a series from its first new or revised value on."""
    if held is None:
        return fresh, []
    fresh = fresh[held.index[0] :] if fresh.index[-1] >= held.index[-1] else fresh[:0]
    before = held.reindex(fresh.index)
    differs = ~np.isclose(fresh, before, rtol=SAME_RETURN, atol=0)
    revised = fresh.index[differs & before.notna()].to_numpy().astype("datetime64[D]")
    message = f"the source revised {listed_days(revised)}; the new values count from now on"
    events = [Event("revision", f"outside.{name}", message, revised[0], revised[-1])] if len(revised) else []
    return fresh[np.logical_or.accumulate(differs)], events
