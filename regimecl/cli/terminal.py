"""Text as this system's console can show it."""

import codecs
import io
import sys

_LENIENT = "regimecl"
_IN_ASCII = {"\N{PLUS-MINUS SIGN}": "+/-", "\N{EN DASH}": "-", "\N{HORIZONTAL ELLIPSIS}": "..."}


def never_fail_to_encode() -> None:
    """From now on, a character that standard output or error lacks is written as an escape such as \\u65e5."""
    codecs.register_error(_LENIENT, _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_LENIENT)


def _stand_in(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff" and error.encoding == sys.getfilesystemencoding():
        return bytes([ord(character) - 0xDC00]), error.start + 1  # a byte of a path goes out as it came in
    return _IN_ASCII.get(character) or ascii(character)[1:-1], error.start + 1
