"""The names of uploaded files, which become those of their assets. A browser tells no folder, so they may repeat."""

import io
import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import streamlit as st

from regimecl.data.readers.files import SUFFIXES
from regimecl.errors import SettingsError

_ENDINGS = re.compile(f"({'|'.join(map(re.escape, SUFFIXES))})+$", re.IGNORECASE)


def named_copies(files: Sequence[Any]) -> list[io.BytesIO]:
    """Each under the name that the visitor leaves or gives it."""
    stems = [_ENDINGS.sub("", file.name) for file in files]
    copies = []
    with st.expander("Names", expanded=len(set(stems)) < len(stems)):
        st.caption(
            "A file that does not name its assets is read under this name. Files of one name are joined as one "
            "history, so give different instruments different names."
        )
        row = st.container(horizontal=True)
    for number, (file, stem, offered) in enumerate(zip(files, stems, _told_apart(stems), strict=True), 1):
        with row.container(width=220, gap=None):
            name = st.text_input(f"Name of file {number}", offered, key=f"{file.file_id}-{offered}").strip() or offered
            st.text(f"{file.name}, {file.size / 1000:,.1f} kB")
        if name != stem and re.search(r"[./\\]", name):  # the reader takes a name after the last slash, up to a dot
            raise SettingsError(f"the name {name!r} has a dot or a slash; write it without, as in BRK-B or EURUSD")
        copies.append(io.BytesIO(file.getvalue()))
        copies[-1].name = name + file.name.removeprefix(stem)
    return copies


def _told_apart(stems: list[str]) -> list[str]:
    """With a number after each that repeats."""
    names: list[str] = []
    for stem in stems:
        numbered = (f"{stem.replace('.', '-')} {number}" for number in count(1))
        names.append(stem if stems.count(stem) == 1 else next(name for name in numbered if name not in stems + names))
    return names
