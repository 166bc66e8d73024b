"""One visit to the dashboard: the choice of folder, the menu, and the chosen page."""

import datetime as dt
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import streamlit as st

from regimecl.dashboard.drawing import HTML, Slot, problem
from regimecl.dashboard.pages import pages_of
from regimecl.dashboard.results import stamp_of
from regimecl.dashboard.upload import OPEN_NEXT, upload
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import RegimeclError
from regimecl.reporting.blocks import ReportSection
from regimecl.reporting.theme import BLUE
from regimecl.version import __version__
from regimecl.wording import file_name

_REFRESH_SECONDS = 30


def show(workspace: Workspace) -> None:
    st.set_page_config("regimecl", layout="wide", menu_items={"About": f"regimecl {__version__}"})
    st.logo(str(HTML.logo(BLUE)))
    st.html(HTML.style((files("regimecl.dashboard") / "style.css").read_text(encoding="utf-8")))
    folders, requested = workspace.folders(), st.session_state.pop(OPEN_NEXT, None)
    if requested in folders:
        st.session_state["folder"] = requested
    name = _chosen_folder(list(folders)) if folders else None
    views = _views(workspace, name) | {"New backtest": partial(upload, workspace)}
    pages = [st.Page(_guarded(view), title=title, url_path=file_name(title)) for title, view in views.items()]
    page = st.navigation(pages, position="top")
    if requested:
        st.switch_page(pages[0])
    if name:
        _refresh_on_change(folders[name], _state_of(folders[name]))
    page.run()


def _chosen_folder(names: list[str]) -> str:
    with st.container(key="folder-choice", horizontal=True, horizontal_alignment="right"):
        return st.selectbox("Folder", names, key="folder", bind="query-params", label_visibility="collapsed", width=250)


def _views(workspace: Workspace, name: str | None) -> dict[str, Callable[[], None]]:
    if name is None:
        return {"Start": _nothing_yet}
    try:
        return pages_of(workspace.open(name))
    except RegimeclError as error:
        return {"Today": partial(_unreadable, error)}


def _guarded(view: Callable[[], None]) -> Callable[[], None]:
    def page() -> None:
        try:
            view()
        except RegimeclError as error:
            _unreadable(error)

    return page


def _unreadable(error: RegimeclError) -> None:
    Slot().draw(ReportSection("Nothing to show", "Mend the folder or choose another, then reload."))
    problem("This folder cannot be read.", error)


def _nothing_yet() -> None:
    Slot().draw(ReportSection("No results yet", "There is no run in runs/demo, and no other folder was named."))
    st.markdown("Make the demo's run with this command, then reload. Or upload prices under *New backtest*.")
    st.code("regimecl demo", language=None)
    st.markdown("To open run folders and stores of your own, name them:")
    st.code("regimecl dashboard DIR...", language=None)


def _state_of(folder: Path) -> object:
    """The hour counts too, since figures go stale by the clock."""
    return stamp_of(folder), f"{dt.datetime.now():%F %H}"


@st.fragment(run_every=_REFRESH_SECONDS)
def _refresh_on_change(folder: Path, drawn: object) -> None:
    if _state_of(folder) != drawn:
        st.rerun()
