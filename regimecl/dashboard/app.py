"""One visit to the dashboard: the choice of folder, the menu, and the chosen page."""

from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from itertools import count
from pathlib import Path
from urllib.parse import urlencode

import streamlit as st

from regimecl.dashboard import choices
from regimecl.dashboard.drawing import HTML, Slot, problem
from regimecl.dashboard.pages import PAGES, draw_page, titles_of
from regimecl.dashboard.results import state_of
from regimecl.dashboard.upload import OPENING, upload
from regimecl.dashboard.upload import TITLE as UPLOAD
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import RegimeclError
from regimecl.version import __version__
from regimecl.views.blocks import ReportSection
from regimecl.views.theme import BLUE
from regimecl.wording import file_name

_REFRESH_SECONDS = 15
_LONGEST_PATH = 26


def show(workspace: Workspace) -> None:
    st.set_page_config("regimecl", layout="wide", menu_items={"About": f"regimecl {__version__}"})
    st.set_option("client.disableDataExport", True)  # a grid's own download lacks the guard against formulas
    st.logo(str(HTML.logo(BLUE)))
    st.html(HTML.style((files("regimecl.dashboard") / "style.css").read_text(encoding="utf-8")))
    name = _chosen_folder(list(workspace.folders()))
    drawn = _state(workspace, name)
    titles = [*_titles(workspace, name), UPLOAD]
    pages = [
        st.Page(partial(_page, workspace, name, title), title=title, url_path=file_name(title)) for title in titles
    ]
    page = st.navigation(pages, position="top")
    if st.session_state.pop(OPENING, False):
        st.switch_page(pages[0])
    with st.container(key="unseen"):
        query = urlencode(choices.chosen(), doseq=True, safe="/")
        st.html(HTML.script(query and f"?{query}", page.title), unsafe_allow_javascript=True)
        _refresh_on_change(workspace, name, drawn, count())
    if cut_off := workspace.backtests.cut_off():
        problem("An upload was cut off when the dashboard stopped. Upload it again.", "\n".join(cut_off))
        st.button("Dismiss", on_click=workspace.backtests.forget_cut_off)
    page.run()


def _chosen_folder(names: list[str]) -> str | None:
    """Once shown, a folder stays the choice even if it goes, so that no other's figures pass for its own."""
    name = next(iter(choices.chosen().get("folder") or names), None)
    if name is None:
        return None
    choices.chosen()["folder"] = [name]
    options = names if name in names else [*names, name]
    width = min(max(250, 60 + 8 * max(len(Path(each).name) for each in options)), 560)
    with st.container(key="folder-choice", horizontal=True, horizontal_alignment="right"):
        shown = choices.control("Folder", name)
        return st.selectbox("Folder", options, format_func=_label, label_visibility="collapsed", width=width, **shown)


def _label(name: str) -> str:
    """A long path has the folder's own name first, since its end is cut off."""
    return name if len(name) <= _LONGEST_PATH else f"{Path(name).name}, in {Path(name).parent}"


def _titles(workspace: Workspace, name: str | None) -> list[str]:
    try:
        return titles_of(workspace.open(name)) if name else ["Start"]
    except RegimeclError:  # whichever page was open, or was bookmarked, says so
        return list(PAGES)


def _page(workspace: Workspace, name: str | None, title: str) -> None:
    try:
        if title == UPLOAD:
            upload(workspace)
        elif name:
            draw_page(workspace.open(name), title)
        else:
            _nothing_yet()
    except RegimeclError as error:
        Slot().draw(ReportSection("Nothing to show", "Mend the folder or choose another, then reload."))
        problem("This folder cannot be read.", error)


def _nothing_yet() -> None:
    Slot().draw(ReportSection("No results yet", "There is no run in runs/demo, and no other folder was named."))
    st.markdown("Make the demo's run with this command, then reload. Or upload prices under *New backtest*.")
    st.code("regimecl demo", language=None)
    st.markdown("To open run folders and stores of your own, name them:")
    st.code("regimecl dashboard DIR...", language=None)


@st.fragment(run_every=_REFRESH_SECONDS)
def _refresh_on_change(workspace: Workspace, name: str | None, drawn: object, calls: Iterator[int]) -> None:
    """Its first call is part of the page's own run, which has just looked."""
    if next(calls) and _state(workspace, name) != drawn:
        st.rerun()


def _state(workspace: Workspace, name: str | None) -> object:
    folder = workspace.folders().get(name or "")
    return folder and state_of(folder)
