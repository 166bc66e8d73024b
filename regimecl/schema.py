"""What all groups of settings have in common."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from regimecl.errors import suggestion


class Section(BaseModel):
    """An immutable table of the settings file. The docstring under a field is its documentation."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True)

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
