"""What a visitor has chosen. It holds from page to page, and the address bar keeps it for a reload or a bookmark."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from regimecl.dashboard.results import Results
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.glossary import called
from regimecl.views.validation.scores import long_loss, losses_of
from regimecl.wording import counted, file_name, loss_name

Made = TypeVar("Made")


class Choices:
    """The controls of a run's pages. Unless they are `shown`, each gives its default, as when pages are built ahead."""

    def __init__(self, results: Results, shown: bool = True) -> None:
        self._results = results
        self.shown = shown

    @property
    def run(self) -> Run:
        """Read only when a choice needs it, since a store that has published nothing has none."""
        return self._results.run

    def one(self, label: str, options: Sequence, default: Any = None, text: Callable = str, width: int = 190) -> Any:
        """A choice that these `options` lack gives way to the default, and returns where it is offered again."""
        value = default if default in options else options[0]
        if not self.shown:
            return value
        value = next(iter(_among(label, options)), value)
        return st.selectbox(label, options, format_func=text, width=width, **control(label, value))

    def methods(self) -> tuple[str, ...]:
        if not self.shown or len(methods := self.run.methods) < 2:
            return ()
        kept = control("Methods", _among("Methods", methods))
        usual = "Protected and unprotected"
        return tuple(st.multiselect("Methods", methods, format_func=self._called, placeholder=usual, width=480, **kept))

    def switch(self, label: str) -> bool:
        return self.shown and st.toggle(label, **control(label, bool(_among(label, [True]))))

    def asset(self) -> str:
        return self.one("Asset", self.run.assets, self.run.shown_asset)

    def model(self, label: str = "Model", among: Sequence[str] = (), default: str | None = None) -> str:
        return self.one(label, among or self.run.models, default or self.run.champion, self._called, 270)

    def _called(self, model: str) -> str:
        return called(model, self.run.settings)

    def horizon(self) -> int:
        return self.one("Horizon", self.run.horizons, text=partial(counted, noun="day"), width=130)

    def comparison(self) -> tuple[str, str]:
        """A loss, and the model that it is set against."""
        run = self.run
        loss = self.one("Loss", losses_of(run) or [long_loss(run)], long_loss(run), loss_name)
        return loss, self.model("Against", default=run.reference or run.models[-1])


def chosen() -> dict[str, list[str]]:
    """As text, by the name that each has in the address."""
    return st.session_state.setdefault("chosen", {name: st.query_params.get_all(name) for name in st.query_params})


def control(label: str, value: object) -> dict[str, Any]:
    """The arguments of a widget that is to show `value`, and whose changes are kept."""
    key = f"choice-{file_name(label)}"

    def keep() -> None:
        new = st.session_state[key]
        chosen()[file_name(label)] = list(map(str, new if isinstance(new, list) else [new]))

    # On every run: a widget of another page is a new one under the same key, and would start from its first option.
    st.session_state[key] = value
    return {"key": key, "on_change": keep}


def remembered(name: str, key: object, make: Callable[[], Made]) -> Made:
    """What `make` gave this visitor, made again only once `key` has changed."""
    if name not in st.session_state or st.session_state[name][0] != key:
        st.session_state[name] = key, make()
    return st.session_state[name][1]


def _among(label: str, options: Sequence) -> list:
    by_text = {str(option): option for option in options}
    return [by_text[text] for text in chosen().get(file_name(label), []) if text in by_text]
