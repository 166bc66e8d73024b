"""Reading a settings file, whose size and depth are checked before they can cost anything."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regimecl.errors import SettingsError

MOST_BYTES = 4_000_000
MOST_DEPTH = 32
MOST_DIGITS = 300

# The parser takes time and memory by the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MOST_DEPTH}}}""")
_TOO_DEEP = f"tables and lists are nested more than {MOST_DEPTH} deep; no setting needs that, so flatten them"
_TOO_LONG = f"a number has more than {MOST_DIGITS} digits; correct it"


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as stream:
            contents = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}") from None
    file = f"the settings file {path}"
    if len(contents) > MOST_BYTES:
        raise SettingsError(f"{file} has more than {MOST_BYTES:,} bytes; check the path, and give weights as a CSV")
    try:
        text = re.sub(r"\r\n?", "\n", contents.decode("utf-8-sig"))
        if _DEEP_KEY.search(text):
            raise SettingsError(f"{file}: {_TOO_DEEP}")
        tables = tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise SettingsError(f"{file} is not valid TOML: {error}; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; in a path, write / for each \\" if "\\" in text else ""
        raise SettingsError(f"{file} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise SettingsError(f"{file}: {_TOO_DEEP}") from None
    except ValueError:  # Python's own limit on digits
        raise SettingsError(f"{file}: {_TOO_LONG}") from None
    check_shape(tables, file)
    return tables


def check_shape(tables: Mapping[str, Any], origin: str) -> None:
    """Refuse what could not even be merged, or shown in a message."""
    level: list[Any] = [tables]
    for _ in range(MOST_DEPTH):
        distinct = {id(each): each for each in level if isinstance(each, Mapping | list | tuple)}.values()
        level = [inner for each in distinct for inner in (each.values() if isinstance(each, Mapping) else each)]
        if not level:
            return
        if any(isinstance(each, int) and abs(each) >= 10**MOST_DIGITS for each in level):
            raise SettingsError(f"{origin}: {_TOO_LONG}")
    raise SettingsError(f"{origin}: {_TOO_DEEP}")
