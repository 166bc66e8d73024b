"""The user's command for nights that need a person."""

import json
import logging
import subprocess
from typing import Any

import pandas as pd

from regimecl.settings.store import StoreSettings

log = logging.getLogger(__name__)


def alert(settings: StoreSettings, details: dict[str, Any]) -> None:
    """Run the command, if there is one. Its own failure is a notice, and never changes the night's result."""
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
