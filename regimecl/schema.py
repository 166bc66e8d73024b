"""What all groups of settings have in common."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from regimecl.errors import suggestion

Steps = Annotated[int, Field(ge=1, le=100_000)]
"""Of a training that recurs."""
FirstSteps = Annotated[int, Field(ge=1, le=1_000_000)]
Batch = Annotated[int, Field(ge=1, le=1_000_000)]
Members = Annotated[int, Field(ge=1, le=1000)]
Units = Annotated[int, Field(ge=1, le=10_000)]
Layers = Annotated[tuple[Units, ...], Field(max_length=100)]

LARGEST_INTEGER = 2**63 - 1
_ROOM_FOR_SUMS = AfterValidator(lambda size: min(size, 10**18))
Cap = Annotated[int, Field(ge=1, le=LARGEST_INTEGER), _ROOM_FOR_SUMS]
"""A size that the data bound anyway, so that a huge one costs nothing and means no limit."""
CapOrZero = Annotated[int, Field(ge=0, le=LARGEST_INTEGER), _ROOM_FOR_SUMS]


def one_or_more(given: Any) -> Any:
    """A lone value as a list of one."""
    return given if isinstance(given, list | tuple) else [given]


def comma_separated(given: Any) -> Any:
    """A text as the list of its names."""
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


Names = Annotated[
    tuple[str, ...],
    BeforeValidator(comma_separated),
    AfterValidator(lambda names: tuple(name for name in dict.fromkeys(names) if name != "none")),
]
"""A list, or a text with commas. Each counts once, and `none` stands for no name."""


def must(hold: Callable[[Any], object], fault: str) -> AfterValidator:
    """Refuses a value of which something does not `hold`. The value takes the place of `{}` in the `fault`."""

    def checked(value: Any) -> Any:
        if not hold(value):
            raise ValueError(fault.format(repr(value)))
        return value

    return AfterValidator(checked)


class Section(BaseModel):
    """An immutable table of the settings file. The docstring under a field is its documentation."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}; {suggestion(str(key), cls.model_fields)}")
        return given

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """With other values for the keys that were not given. They still count as not given."""
        changed = self.model_copy()
        for key, value in defaults.items():
            if isinstance(value, Mapping):
                vars(changed)[key] = getattr(self, key).with_defaults(value)
            elif key not in self.model_fields_set:
                vars(changed)[key] = value
        return changed


def dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested tables, under keys such as `si.strength`."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `dotted`."""
    tables: dict[str, Any] = {}
    for key, value in values.items():
        *path, last = key.split(".")
        reduce(lambda table, name: table.setdefault(name, {}), path, tables)[last] = value
    return tables
