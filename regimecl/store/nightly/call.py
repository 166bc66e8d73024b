"""What a call of `retrain` names, and how that combines with the settings and sources that the store remembers."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from regimecl.data.readers.loading import SAMPLE, anchored, with_anchored_series
from regimecl.errors import SettingsError
from regimecl.schema import dotted
from regimecl.settings import GARCH, Config, Settings, load_settings
from regimecl.settings.section import merged
from regimecl.settings.store import ONE_CALL
from regimecl.store.database.connection import Database

log = logging.getLogger(__name__)

_FREE = ("data", "store", "portfolio", "validation", "scenarios", "federated", "tune", "pretrain", "tuned_until")
"""What the model does not depend on, or depends on only through data that are compared each night."""


class Call(NamedTuple):
    sources: Sequence[Any]
    config: Config
    named: Mapping[str, Any]
    """The settings that beat `config`. Both are loaded inside the night, so that a fault in them is its failure."""
    repair: str | Sequence[str] | None
    """Repairs beside those in force. Tonight's must not undo that of a fault further back."""

    def remember_as_first(self, db: Database, given: Settings) -> None:
        """A store knows its first call from the start, so a bare call goes on with it if it was cut short."""
        db.set_metadata("first call", given.model_dump(mode="json", exclude_unset=True, exclude=ONE_CALL))
        self._replace(sources=self.sources or [SAMPLE]).sources_tonight(db)

    def settings_tonight(self, db: Database) -> Settings:
        """The stored settings with the keys that this call names. Raises if that would change the model."""
        named = load_settings(self.config, **self.named).model_dump(mode="json", exclude_unset=True)
        stored = db.get_metadata("settings", {})
        if stored and named.get("base", stored["base"]) != stored["base"]:
            raise changed_settings(f"base from {stored['base']} to {named['base']}")
        earlier = stored or ({} if self.sources else db.get_metadata("first call", {}))
        values = self._with_repairs(load_settings(merged(earlier, named))).model_dump(mode="json")
        values |= {"methods": values["methods"][:1], "challengers": [GARCH]}
        for table, key in (values["portfolio"], "weights"), (values["data"], "cache_dir"):
            if isinstance(table[key], str):
                table[key] = anchored(table[key])
        settings = with_anchored_series(load_settings(values))
        if stored:
            _refuse_changes(load_settings(stored), settings, db.assets)
        return settings

    def sources_tonight(self, db: Database) -> list[Any]:
        """The sources of this call, which the store then remembers, or else those that it remembers."""
        given = [one for item in self.sources for one in (item if isinstance(item, list | tuple) else [item])]
        sources = [anchored(os.fspath(one)) if isinstance(one, str | os.PathLike) else one for one in given]
        if not (sources := sources or db.get_metadata("sources")):
            raise SettingsError("this store was last fed from memory, so it has no source to read again; give one")
        db.set_metadata("sources", sources if all(isinstance(one, str) for one in sources) else [])
        return sources

    def _with_repairs(self, before: Settings) -> Settings:
        settings = load_settings(before, data={"repair": self.repair})
        for name in before.data.repair:
            if settings.data.repair and name not in settings.data.repair:
                with suppress(SettingsError):  # a new repair displaces the one that it excludes
                    settings = load_settings(settings, data={"repair": sorted([name, *settings.data.repair])})
        return settings


def changed_settings(change: str) -> SettingsError:
    return SettingsError(
        f"the settings would change this store's model: {change}. Put them back, or make a store with the new "
        "settings in another folder and switch to it when you trust it"
    )


def settings_hash(settings: Settings) -> str:
    """Of the settings that cannot change."""
    return hashlib.sha256(json.dumps(_binding(settings, ()), sort_keys=True).encode()).hexdigest()


def _refuse_changes(stored: Settings, settings: Settings, assets: Sequence[str]) -> None:
    """A new outside series is no change, as the model takes it on."""
    known = settings.model_copy(update={"outside": {name: settings.outside[name] for name in stored.outside}})
    before = _binding(stored, assets)
    now = _binding(known, assets)
    if keys := [key for key in before | now if before.get(key) != now.get(key)]:
        raise changed_settings(", ".join(f"{key} from {before.get(key)} to {now.get(key)}" for key in keys))
    if ended := [name for name in stored.data.repair if name not in settings.data.repair]:
        log.warning(f"this store no longer repairs with {', '.join(ended)}, as this call names other repairs")


def _binding(settings: Settings, assets: Sequence[str]) -> dict[str, str]:
    """The values that the model depends on, as JSON by dotted key."""
    free = dict.fromkeys(_FREE, True) | {"outside": {"__all__": {"source"}}}
    values = settings.model_dump(mode="json", exclude=ONE_CALL | free)
    values["asset_classes"] = {asset: settings.asset_classes.get(asset) for asset in assets}
    return {key: json.dumps(value) for key, value in dotted(values)}
