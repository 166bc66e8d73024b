"""The names of uploaded files, which become those of their assets. A browser tells no folder, so they may repeat."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

import streamlit as st

from regimecl.data.readers.files import SUFFIXES
from regimecl.errors import SettingsError

if TYPE_CHECKING:  # it is not public, so it may move
    from streamlit.runtime.uploaded_file_manager import UploadedFile

_UNUSABLE = set("./\\")
"""The reader takes a file's name up to the first dot, and after the last slash."""


def named_copies(files: Sequence[UploadedFile]) -> list[io.BytesIO]:
    """Each under the name that the visitor leaves or gives it."""
    own = [_split(file.name) for file in files]
    offered = _told_apart([stem for stem, _ in own])
    repeated = offered != [stem for stem, _ in own]
    with st.expander("Names", expanded=repeated):
        st.caption(
            "A file that does not name its assets is read under this name. Files of one name are joined as one "
            "history, so give different instruments different names."
        )
        with st.container(horizontal=True):
            names = [_name(number, file, name) for number, (file, name) in enumerate(zip(files, offered, strict=True))]
    copies = []
    for file, (stem, ending), name in zip(files, own, names, strict=True):
        if name != stem and _UNUSABLE & set(name):
            raise SettingsError(f"the name {name!r} has a dot or a slash; write it without, as in BRK-B or EURUSD")
        copies.append(io.BytesIO(file.getvalue()))
        copies[-1].name = name + ending
    return copies


def _name(number: int, file: UploadedFile, offered: str) -> str:
    with st.container(width=220, gap=None):
        name = st.text_input(f"Name of file {number + 1}", offered, key=f"name-{file.file_id}-{offered}")
        st.text(f"{file.name}, {file.size / 1000:,.1f} kB")
    return name.strip() or offered


def _split(name: str) -> tuple[str, str]:
    """`BRK.A` and `.csv.gz`."""
    stem = name
    while (ending := PurePath(stem).suffix).lower() in SUFFIXES:
        stem = stem.removesuffix(ending)
    return stem, name.removeprefix(stem)


def _told_apart(stems: list[str]) -> list[str]:
    """With a number after each that repeats."""
    counts, names = Counter(stems), list[str]()
    for stem in stems:
        numbered = (f"{stem.replace('.', '-')} {number}" for number in range(1, 2 * len(stems)))
        names.append(stem if counts[stem] == 1 else next(name for name in numbered if name not in (*stems, *names)))
    return names
