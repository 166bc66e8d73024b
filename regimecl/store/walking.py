"""A night's walk, from the stored prices to new forecasts, versions and state."""

import hashlib
from typing import NamedTuple

import pandas as pd

from regimecl.forecasting.schedule import Cursor
from regimecl.forecasting.walk import Walk
from regimecl.market.panel import Panel
from regimecl.market.series import prices_hash
from regimecl.progress import Progress
from regimecl.settings import Settings
from regimecl.store import archive, metadata, versions
from regimecl.store.database import Database
from regimecl.store.events import Event, log_events
from regimecl.store.folder import StoreFolder
from regimecl.tails.table import KEYS
from regimecl.version import __version__


class Walked(NamedTuple):
    panel: Panel
    """At least the days of every forecast that is new or still open, and those after them."""
    forecasts: pd.DataFrame
    """The champion's and GJR-FHS's."""
    updates: pd.DataFrame
    as_of: str
    version: int | None


def walk_tonight(folder: StoreFolder, db: Database, settings: Settings, progress: Progress) -> Walked:
    """Tonight's bars are in the database by now."""
    first, prices, outside = db.as_of is None, archive.stored_prices(db), archive.stored_outside(db)
    panel = Panel.of(prices)
    earlier = None if first else versions.load_state(folder, db, settings)
    walk = Walk(settings, panel, earlier, outside)
    if earlier:
        log_events(db, _skipped_days(panel, earlier.cursor))
    else:
        versions.save_blueprint(folder, db, walk.state.blueprint)
    advance = versions.advance(walk, db.version, db.value("SELECT count(*) FROM versions"), progress=progress)
    forecasts = _with_challenger(db, walk, advance.forecasts, progress) if len(advance.forecasts) else advance.forecasts
    _record(db, walk, advance, _data_hash(prices, outside))
    # The first night keeps two versions, so that even it can be rolled back at once.
    for number in sorted(advance.learners)[-2 if first else -1 :]:
        versions.save_version(folder, db, number, advance.learners[number])
    versions.save_state(folder, db, advance.state)
    as_of, version = str(advance.state.cursor.as_of), max(advance.learners, default=db.version)
    return Walked(panel, forecasts, advance.updates, as_of, version)


def _with_challenger(db: Database, walk: Walk, forecasts: pd.DataFrame, progress: Progress) -> pd.DataFrame:
    fits = db.get_metadata("fits", {})
    both, notices = versions.with_challenger(walk, forecasts, fits, progress)
    db.set_metadata("fits", fits)
    db.set_metadata("challenger notices", notices)
    db.append("attribution", walk.changes().merge(forecasts[KEYS]))
    return both


def _record(db: Database, walk: Walk, advance: versions.Advance, data_hash: str) -> None:
    settings, night = walk.settings, db.next_night
    origin = {"data_hash": data_hash, "settings_hash": metadata.settings_hash(settings)}
    origin |= {"package_version": __version__, "seed": str(settings.method_of(settings.methods[0])[1].seed)}
    db.append("versions", advance.versions.assign(night=night, **origin))
    db.append("updates", advance.updates.assign(night=night))
    for key, table in advance.exemplars.items():
        db.insert("exemplars", key=key, parquet=table)
    db.replace("regimes", walk.regime_table())
    crises, earlier = walk.crisis_table().set_index("name"), db.frame("SELECT * FROM crises").set_index("name")
    crises["pinned"] = earlier["pinned"].reindex(crises.index).fillna(pd.to_datetime(crises["pinned"]))
    db.replace("crises", crises.reset_index())


def _skipped_days(panel: Panel, cursor: Cursor) -> list[Event]:
    """Bars that came only after a later training. The weights of their days are gone, so they get no forecast."""
    events = []
    for asset, span in zip(panel.assets, panel.spans(), strict=True):
        if asset not in cursor.walked:
            continue
        days = panel.days[span]
        skipped = days[(days > cursor.walked[asset]) & (days >= cursor.first_day) & (days < cursor.trained)]
        if len(skipped):
            first, last = skipped[0], skipped[-1]
            which = first if first == last else f"the {len(skipped)} sessions from {first} to {last}"
            message = f"no forecast is made for {which}: the prices came after the training of {cursor.trained}"
            events.append(Event("skipped", asset, message, first, last))
    return events


def _data_hash(prices: pd.DataFrame, outside: dict[str, pd.Series]) -> str:
    """A run's hash of the same prices, unless there are outside series too."""
    digest = prices_hash(prices)
    for series in outside.values():
        digest = hashlib.sha256(digest.encode() + series.to_csv(lineterminator="\n").encode()).hexdigest()
    return digest
