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
    # The arguments may hold a token, so no message names more than the program.
    try:
        text = json.dumps(details).encode() + b"\n"
        seconds = settings.alert_timeout_seconds
        code = subprocess.run(settings.alert_command, input=text, stdout=subprocess.DEVNULL, timeout=seconds).returncode
        cause = code and f"it exited with {code}"
    except subprocess.TimeoutExpired:
        cause = "it took too long"
    except (OSError, ValueError) as error:
        cause = str(error)
    if cause:
        log.warning(
            f"the alert ({', '.join(details['alerts'])}) was not delivered by {settings.alert_command[0]}: {cause}; "
            "check store.alert_command"
        )
    return not cause
