"""What a visitor has chosen. It holds from page to page, and the address bar keeps it for a reload or a bookmark."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from regimecl.wording import file_name

Option = TypeVar("Option")


def chosen() -> dict[str, list[str]]:
    """As text, by the name that each has in the address."""
    if "chosen" not in st.session_state:
        st.session_state["chosen"] = {name: st.query_params.get_all(name) for name in st.query_params}
    return st.session_state["chosen"]


def query() -> str:
    return f"?{urlencode(chosen(), doseq=True, safe='/')}".removesuffix("?")


def one_of(
    label: str,
    options: Sequence[Option],
    default: Option | None = None,
    format_func: Callable[[Any], str] = str,
    width: int = 190,
) -> Option:
    """A choice that these `options` lack gives way to the default, and returns where it is offered again."""
    value = next(iter(_among(label, options)), default if default in options else options[0])
    return st.selectbox(label, options, format_func=format_func, width=width, **control(label, value))


def some_of(label: str, options: Sequence[str], placeholder: str) -> list[str]:
    return st.multiselect(label, options, placeholder=placeholder, width=400, **control(label, _among(label, options)))


def switch(label: str) -> bool:
    return st.toggle(label, **control(label, bool(_among(label, [True]))))


def control(label: str, value: object) -> dict[str, Any]:
    """The arguments of a widget that is to show `value`, and whose changes are kept."""
    name = file_name(label)
    key = f"choice-{name}"

    def keep() -> None:
        new = st.session_state[key]
        chosen()[name] = [str(each) for each in (new if isinstance(new, list) else [new]) if each is not None]

    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": keep}


def _among(label: str, options: Sequence[Option]) -> list[Option]:
    by_text = {str(option): option for option in options}
    return [by_text[text] for text in chosen().get(file_name(label), []) if text in by_text]
