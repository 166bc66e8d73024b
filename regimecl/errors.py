"""Every failure that a user can mend. Each message names the cause and the fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class RegimeclError(Exception):
    """Base of all errors that regimecl raises on purpose."""

    exit_code = 1


class SettingsError(RegimeclError):
    """A wrong call or setting."""

    exit_code = 2


class DataError(RegimeclError):
    """Prices that cannot be trusted, or a damaged store, model or run."""

    exit_code = 3


class SourceError(RegimeclError):
    """A source that is unreachable or throttled."""

    exit_code = 5


class StoreBusyError(RegimeclError):
    """Another job holds the store."""

    exit_code = 6


@contextmanager
def blaming(subject: object) -> Iterator[None]:
    """Begin the message of any such error with what it is about, such as a file."""
    try:
        yield
    except RegimeclError as error:
        raise type(error)(f"{subject}: {error}") from None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, or else all of them."""
    known = list(choices)
    nearest = get_close_matches(word, known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
