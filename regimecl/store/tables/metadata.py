"""The settings and sources that a store keeps, and which of them a later call may change."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from regimecl.data.readers.loading import SAMPLE, anchored, with_anchored_series
from regimecl.errors import SettingsError
from regimecl.schema import dotted
from regimecl.settings import GARCH, Settings, load_settings
from regimecl.settings.section import merged
from regimecl.store.database.connection import Database

log = logging.getLogger(__name__)

_ONE_CALL: dict[str, Any] = {"start": True, "until": True, "scheduler": True, "store": {"alert_command", "accept"}}
"""Never stored. Among other things, nothing in a store can then run a program."""
_FREE: tuple[str, ...] = ("data", "store", "portfolio", "validation", "scenarios", "federated", "tune", "pretrain")
_FREE += ("tuned_until", "asset_classes")
"""What the model does not depend on, or depends on only through data that are compared each night."""


def stored_settings(db: Database) -> Settings:
    return load_settings(db.get_metadata("settings"))


def settings_tonight(db: Database, given: Settings) -> Settings:
    """The stored settings with the keys that this call names. Raises if that would change the model."""
    named = given.model_dump(mode="json", exclude_unset=True)
    stored = stored_settings(db).model_dump(mode="json", exclude=_ONE_CALL) if db.get_metadata("settings") else {}
    if stored and named.get("base", stored["base"]) != stored["base"]:
        raise changed_settings(f"base from {stored['base']} to {named['base']}")
    values = load_settings(merged(stored, named)).model_dump(mode="json")
    values |= {"methods": values["methods"][:1], "challengers": [GARCH]}
    for section, key in (("portfolio", "weights"), ("data", "cache_dir")):
        if isinstance(values[section].get(key), str):
            values[section][key] = _absolute(values[section][key])
    settings = with_anchored_series(load_settings(values))
    if stored:
        assets = db.assets
        kept = settings.model_copy(update={"outside": {name: settings.outside[name] for name in stored["outside"]}})
        before, now = (_binding(each, assets) for each in (stored_settings(db), kept))
        changed = [
            f"{key} from {before.get(key)} to {now.get(key)}" for key in before | now if before.get(key) != now.get(key)
        ]
        if changed:
            raise changed_settings(", ".join(changed))
        if ended := [name for name in stored["data"]["repair"] if name not in settings.data.repair]:
            log.warning(f"this store no longer repairs with {', '.join(ended)}, as this call names other repairs")
    return settings


def with_repairs(db: Database, given: Settings, repairs: str | Sequence[str]) -> Settings:
    """`given` with `repairs` beside those in force. Tonight's repair must not undo that of a fault further back."""
    settings = load_settings(given, data={"repair": repairs})
    named = "repair" in given.data.model_fields_set or not db.get_metadata("settings")
    for name in (given if named else stored_settings(db)).data.repair:
        if settings.data.repair and name not in settings.data.repair:
            with suppress(SettingsError):  # a new repair displaces the one that it excludes
                settings = load_settings(settings, data={"repair": sorted([name, *settings.data.repair])})
    return settings


def changed_settings(change: str) -> SettingsError:
    return SettingsError(
        f"the settings would change this store's model: {change}. Put them back, or make a store with the new "
        "settings in another folder and switch to it when you trust it"
    )


def begin(db: Database, sources: Sequence[Any], given: Settings) -> None:
    """A store knows its first call from the start, so a bare call goes on with it if it was cut short."""
    db.set_metadata("first call", given.model_dump(mode="json", exclude_unset=True, exclude=_ONE_CALL))
    sources_tonight(db, sources or [SAMPLE])


def with_first_call(db: Database, given: Settings) -> Settings:
    first = {} if db.as_of else db.get_metadata("first call", {})
    return load_settings(merged(first, given.model_dump(mode="json", exclude_unset=True))) if first else given


def save_settings(db: Database, settings: Settings) -> None:
    """Defaults are stored too, so that those of a later release change nothing."""
    db.set_metadata("settings", settings.model_dump(mode="json", exclude=_ONE_CALL))


def settings_hash(settings: Settings) -> str:
    """Of the settings that cannot change."""
    return hashlib.sha256(json.dumps(_binding(settings, ()), sort_keys=True).encode()).hexdigest()


def sources_tonight(db: Database, given: Sequence[Any]) -> list[Any]:
    """The sources of this call, which the store then remembers, or else those that it remembers."""
    sources = [one for item in given for one in (item if isinstance(item, list | tuple) else [item])]
    if not sources:
        sources = db.get_metadata("sources")
        if not sources:
            cause = "was last fed from memory" if sources == [] else "was never told its sources"
            raise SettingsError(f"this store {cause}, so it has no source to read again; give one")
    named = all(isinstance(source, str | os.PathLike) for source in sources)
    sources = [anchored(os.fspath(one)) if isinstance(one, str | os.PathLike) else one for one in sources]
    db.set_metadata("sources", sources if named else [])
    return sources


def _absolute(path: str) -> str:
    # Links are kept, since a feed may repoint one such as latest.csv.
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111


def _binding(settings: Settings, assets: Sequence[str]) -> dict[str, str]:
    """The values that the model depends on, as JSON by dotted key."""
    values = settings.model_dump(mode="json", exclude=_ONE_CALL | dict.fromkeys(_FREE, True))
    for series in values["outside"].values():
        del series["source"]
    values["asset_classes"] = {asset: settings.asset_classes.get(asset) for asset in assets}
    return {key: json.dumps(value) for key, value in dotted(values)}
