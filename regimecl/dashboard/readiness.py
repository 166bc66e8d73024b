"""Building pages before anyone asks for them, since testing a large ledger takes longer than a visitor should wait."""

import logging
import threading
import time
from contextlib import suppress

from regimecl.dashboard.pages import build_ahead
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import RegimeclError

_PAUSE_SECONDS = 10


def keep_ready(workspace: Workspace) -> None:
    """The first folder is built now. So is, in the background, any that has been shown, whenever it changes."""
    for name in list(workspace.folders())[:1]:
        _build(workspace, name)
    threading.Thread(target=_watch, args=(workspace,), daemon=True).start()


def catch_up(workspace: Workspace) -> None:
    for name in workspace.opened():
        _build(workspace, name)


def _watch(workspace: Workspace) -> None:
    while True:
        time.sleep(_PAUSE_SECONDS)
        try:
            catch_up(workspace)
        except Exception:
            logging.getLogger(__name__).exception("a folder's pages could not be built ahead")


def _build(workspace: Workspace, name: str) -> None:
    with suppress(RegimeclError):  # its page says why
        results = workspace.open(name)
        if not results.built_ahead:
            results.built_ahead = True
            build_ahead(results)
