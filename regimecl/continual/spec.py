"""From a method's name, such as `si+agem`, to its parts and their settings."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import permutations
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from regimecl.continual import methods
from regimecl.continual.part import Part
from regimecl.continual.settings import CommonSettings
from regimecl.errors import SettingsError, suggestion


@cache
def known_parts() -> dict[str, type[Part]]:
    """Every named part that a file of `methods/` defines."""
    modules = (import_module(f"{methods.__name__}.{found.name}") for found in pkgutil.iter_modules(methods.__path__))
    classes = (value for module in modules for value in vars(module).values() if isinstance(value, type))
    return {part.name: part for part in classes if issubclass(part, Part) and "name" in vars(part)}


def _with_the_parts_tables() -> type[CommonSettings]:
    defaults = {part.table(): part.settings for part in known_parts().values() if part.settings is not None}
    tables: dict[str, Any] = {name: (type(default), default) for name, default in defaults.items()}
    return create_model("LearningSettings", __base__=CommonSettings, __module__=__name__, **tables)


if TYPE_CHECKING:
    LearningSettings = CommonSettings
else:
    LearningSettings = _with_the_parts_tables()
    """All that may differ between two methods that walk together."""


@dataclass(frozen=True)
class MethodSpec:
    name: str
    parts: tuple[type[Part], ...]
    settings: LearningSettings

    @classmethod
    def of(cls, method: str, settings: LearningSettings, name: str | None = None) -> "MethodSpec":
        known = known_parts()
        words = [word.strip() for word in method.split("+")]
        for word in words:
            if word not in known:
                raise SettingsError(f"unknown method {word!r}; {suggestion(word, sorted(known))}")
        for one, other in permutations(words, 2):
            clashes = {one: "a part counts once"} | known[one].clashes
            if reason := clashes.get(other) or clashes.get("*"):
                raise SettingsError(f"method {method!r}: {one} cannot join {other}, as {reason}")
        return cls(name or method, tuple(known[word] for word in sorted(words)), settings)

    def has(self, part: str) -> bool:
        return any(each.name == part for each in self.parts)
