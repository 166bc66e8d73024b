"""From the tables that a user wrote to a checked section."""

import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from regimecl.errors import SettingsError
from regimecl.schema import Section

SectionT = TypeVar("SectionT", bound=Section)

_MOST_FAULTS = 20
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200


def validated(section: type[SectionT], values: Mapping[str, Any]) -> SectionT:
    """Build a section, or raise a SettingsError that names each wrong key."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:_MOST_FAULTS]:
            place = ".".join(str(key) for key in fault["loc"]) or "settings"
            ours = fault["type"] == "value_error"
            cause = fault["ctx"]["error"] if ours else f"{fault['msg']}, not {_BRIEF.repr(fault['input'])}"
            faults.append(f"{place}: {cause}")
        raise SettingsError("\n".join(faults)) from None


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` applied table by table, leaving out changes that are None.

    A table of weights or of limits replaces the old one whole, so that an asset or a desk can leave it.
    """
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and key not in ("weights", "limits"):
            before = result.get(key)
            result[key] = merged(before if isinstance(before, Mapping) else {}, value)
        elif value is not None:
            result[key] = value
    return result
