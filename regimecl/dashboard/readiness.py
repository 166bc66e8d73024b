"""Building pages before anyone asks for them, since testing a large ledger takes longer than a visitor should wait."""

import logging
import threading
import time
from contextlib import suppress

from regimecl.dashboard.choices import Choices
from regimecl.dashboard.pages import PAGES, titles_of
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import RegimeclError

_PAUSE_SECONDS = 3


def keep_ready(workspace: Workspace) -> None:
    """The first folder is built now. So is, in the background, any that has been shown, whenever it changes."""
    for name in list(workspace.folders())[:1]:
        _build(workspace, name)
    threading.Thread(target=_watch, args=(workspace,), daemon=True).start()


def catch_up(workspace: Workspace) -> None:
    for name in list(workspace.opened):
        _build(workspace, name)


def _watch(workspace: Workspace) -> None:
    while True:
        time.sleep(_PAUSE_SECONDS)
        try:
            catch_up(workspace)
        except Exception:
            logging.getLogger(__name__).exception("a folder's pages could not be built ahead")


def _build(workspace: Workspace, name: str) -> None:
    """With the choices that they begin with: while a large store's tests run, and again once those are done."""
    with suppress(RegimeclError):  # its page says why
        if (results := workspace.open(name)).built_ahead:
            return
        results.built_ahead = True
        for _ in range(2):
            for page in filter(None, map(PAGES.get, titles_of(results))):
                for section in page(results, Choices(results, shown=False)):
                    for block in section.blocks:
                        getattr(block, "figure", None)  # a chart keeps it
            results.is_tested(None)  # only now, as the tests would hold up the morning's first page
