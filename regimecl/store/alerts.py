"""The user's command for nights that need a person."""

import json
import logging
import subprocess
from typing import Any

import pandas as pd

from regimecl.errors import SettingsError
from regimecl.settings import Config, as_mapping, load_settings

log = logging.getLogger(__name__)

_KEYS = ("alert_command", "alert_timeout_seconds")


def alert(config: Config, details: dict[str, Any]) -> None:
    """Run the command, if there is one. Its own failure is a notice, and never changes the night's result."""
    try:  # from these two keys alone, so that a fault elsewhere in the settings is alerted too
        table = as_mapping(config).get("store", {})
        settings = load_settings(store={key: table[key] for key in _KEYS if key in table}).store
    except (SettingsError, TypeError):
        return
    if not settings.alert_command:
        return
    try:
        subprocess.run(
            settings.alert_command,
            input=json.dumps(details).encode() + b"\n",
            stdout=subprocess.DEVNULL,
            timeout=settings.alert_timeout_seconds,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        # The arguments may hold a token, so the message names the program alone.
        if isinstance(error, subprocess.CalledProcessError):
            cause = f"it exited with {error.returncode}"
        else:
            cause = "it took too long" if isinstance(error, subprocess.TimeoutExpired) else str(error)
        log.warning(f"the alert was not delivered by {settings.alert_command[0]}: {cause}; check store.alert_command")


def records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Ledger rows as JSON data: ISO days and times, null for what is unknown, and floats in full."""
    if rows.empty:
        return []
    days, times = rows["date"].dt.strftime("%Y-%m-%d"), rows["published_at"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return rows.assign(date=days, published_at=times).astype(object).where(rows.notna(), None).to_dict("records")
