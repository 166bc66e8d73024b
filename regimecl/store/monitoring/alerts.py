"""The user's command for nights that need a person."""

import json
import logging
import subprocess
from typing import Any

from regimecl.errors import SettingsError
from regimecl.settings import Config, as_mapping, load_settings

log = logging.getLogger(__name__)

_KEYS = ("alert_command", "alert_timeout_seconds")


def alert(config: Config, details: dict[str, Any]) -> bool:
    """Run the command, if there is one. Gives False if that failed, which is also logged."""
    try:  # from these two keys alone, so that a fault elsewhere in the settings is alerted too
        table = as_mapping(config).get("store", {})
        settings = load_settings(store={key: table[key] for key in _KEYS if key in table}).store
    except (SettingsError, TypeError):
        return False
    if not settings.alert_command:
        return True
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
        log.warning(
            f"the alert ({', '.join(details['alerts'])}) was not delivered by {settings.alert_command[0]}: {cause}; "
            "check store.alert_command"
        )
        return False
    return True
