"""Which inputs a model reads, in the order of its weights.

A name keeps its meaning for good, as saved weights depend on it. To change an input, add one under a new name.
"""

from regimecl.settings import Settings

MARKET = "market "
"""Before the name of an asset's own input, it names that input's mean over all assets."""
OUTSIDE_HALF_LIVES = (1, 5, 30, 500)

RELEASE_1_INPUTS = (
    "one",
    *(f"variance {life}" for life in (1, 3, 8, 21, 63, 250, 1000)),
    *(f"deviation {life}" for life in (2, 6, 20, 80)),
    *(f"trend {life}" for life in (0, 2, 6, 20, 80)),
    *("downside 4", "downside 20", "drawdown 20", "drawdown 250"),
    *(f"range variance {life}" for life in (0, 2, 8, 30)),
    *(f"range {life}" for life in (1, 5, 20)),
    *("leverage", "leveraged trend 2", "leveraged trend 20"),
    *(f"{season} {days}" for season in ("yearly", "quarterly") for days in ("tomorrow", "week", "ahead", "behind")),
    *(MARKET + name for name in ("variance 3", "variance 63", "trend 2", "drawdown 20")),
)
"""What release 1's models read. They do not name their inputs, so this list must never change."""

DEFAULT_INPUTS = RELEASE_1_INPUTS
"""What a new model reads."""


def default_inputs(settings: Settings) -> list[str]:
    return [*DEFAULT_INPUTS, *_outside_inputs(settings)]


def release_1_inputs(settings: Settings) -> list[str]:
    return [*RELEASE_1_INPUTS, *_outside_inputs(settings)]


def outside_name(series: str, half_life: int) -> str:
    return f"outside.{series} {half_life}"


def _outside_inputs(settings: Settings) -> list[str]:
    return [outside_name(series, life) for series in settings.outside for life in OUTSIDE_HALF_LIVES]
