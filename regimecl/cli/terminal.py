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


def as_shown(text: str) -> str:
    """`text` with the escapes that standard output would give it, so that a table can count their width."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return (
        text if text.isascii() else "".join(each if each.encode(encoding, "ignore") else _escape(each) for each in text)
    )


def _stand_in(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff" and error.encoding == sys.getfilesystemencoding():
        return bytes([ord(character) - 0xDC00]), error.start + 1  # a byte of a path goes out as it came in
    return _escape(character), error.start + 1


def _escape(character: str) -> str:
    return _IN_ASCII.get(character) or ascii(character)[1:-1]
