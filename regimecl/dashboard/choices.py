"""What a visitor has chosen. It holds from page to page, and the address bar keeps it for a reload or a bookmark."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from regimecl.evaluation.backtesting.run import Run
from regimecl.views.glossary import called
from regimecl.wording import counted, file_name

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


def asset_of(run: Run) -> str:
    return one_of("Asset", run.assets, run.shown_asset)


def model_of(run: Run, models: Sequence[str] = (), label: str = "Model", default: str | None = None) -> str:
    return one_of(label, models or run.models, default or run.champion, partial(called, settings=run.settings), 270)


def horizon_of(run: Run) -> int:
    return one_of("Horizon", run.horizons, format_func=partial(counted, noun="day"), width=130)


def models_of(run: Run, models: Sequence[str], label: str, placeholder: str) -> tuple[str, ...]:
    shown: dict[str, Any] = {
        "format_func": partial(called, settings=run.settings),
        "placeholder": placeholder,
        "width": 480,
    }
    return tuple(st.multiselect(label, models, **shown, **control(label, _among(label, models))))


def switch(label: str) -> bool:
    return st.toggle(label, **control(label, bool(_among(label, [True]))))


def control(label: str, value: object) -> dict[str, Any]:
    """The arguments of a widget that is to show `value`, and whose changes are kept."""
    name = file_name(label)
    key = f"choice-{name}"

    def keep() -> None:
        new = st.session_state[key]
        chosen()[name] = [str(each) for each in (new if isinstance(new, list) else [new]) if each is not None]

    # On every run: a widget of another page is a new one under the same key, and would start from its first option.
    st.session_state[key] = value
    return {"key": key, "on_change": keep}


def _among(label: str, options: Sequence[Option]) -> list[Option]:
    by_text = {str(option): option for option in options}
    return [by_text[text] for text in chosen().get(file_name(label), []) if text in by_text]
