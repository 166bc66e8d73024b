"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a stage's name and the fraction of it that is done."""


def silent(stage: str, fraction: float) -> None:
    """The `Progress` that shows nothing."""
