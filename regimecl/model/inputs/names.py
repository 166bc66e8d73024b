"""Which inputs a model reads, in the order of its weights.

A name keeps its meaning for good, as saved weights depend on it. To change an input, add one under a new name.
"""

from regimecl.settings import Settings

MARKET = "market "
"""Before the name of an asset's own input, it names that input's mean over all assets."""
PEER = "peer "
"""Before the name of an input that sets an asset beside the others."""
OUTSIDE_HALF_LIVES = (1, 5, 30, 500)

UNAIDED_INPUTS = (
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
"""What a net without a base reads."""

BASE_INPUTS = (
    *UNAIDED_INPUTS[:39],
    *("level 60", "level 250", "level 1500", "youth", "night 20", "night 250"),
    *(f"geometric {life}" for life in (3, 12, 60, 250)),
    *("deviation 160", "deviation 500", "calm 3", "calm 10", "calm 40", "bipower 2", "bipower 10"),
    *("size", "return before", "true range 0", "true range 2", "true range 8"),
    *(f"log range {life}" for life in (2, 8, 40, 400)),
    *("gap 0", "gap 5", "gap 100", "weak close 0", "weak close 3", "has ranges"),
    *(f"{cycle} {day}" for cycle in ("weekday", "year day") for day in ("tomorrow", "today")),
    *("year day ahead", "year day behind"),
    *(
        f"{echo} echo {days}"
        for echo in ("year", "quarter")
        for days in ("tomorrow", "today", "week", "ahead", "behind")
    ),
    *("jumps 0", "jumps 2", "jumps 8", "echo trust", "jump rate", "results behind"),
    *(PEER + name for name in ("variance 3", "variance 63", "trend 0", "trend 2", "trend 20", "drawdown 20")),
    *(PEER + name for name in ("level 250", "surprise 0", "surprise 3", "correlation 15", "correlation 120")),
    *(PEER + name for name in ("variance ratio 2", "variance ratio 10", "breadth", "same day")),
)
"""What a new base reads."""

ADAPTING_INPUTS = (
    *("one", "base 1", "base 10"),
    *(f"variance {life}" for life in (3, 21, 250)),
    *("trend 0", "trend 2", "trend 6", "trend 20", "trend 80", "downside 20", "drawdown 20", "drawdown 250"),
    *("level 250", "level 1500", "calm 3", "calm 10", "calm 40", "size", "true range 0", "log range 8", "leverage"),
    *("weekday tomorrow", "year day ahead", "jumps 2"),
    *(f"{echo} echo {days}" for echo in ("year", "quarter") for days in ("tomorrow", "ahead", "behind")),
    *(PEER + name for name in ("variance 3", "variance 63", "trend 2", "drawdown 20", "level 250", "surprise 3")),
    *(PEER + name for name in ("correlation 120", "variance ratio 2")),
)
"""What a new net reads on top of a base: that base's corrections, and the inputs that markets differ most in."""


def default_inputs(settings: Settings, on_base: bool) -> list[str]:
    return [*(ADAPTING_INPUTS if on_base else UNAIDED_INPUTS), *_outside_inputs(settings)]


def origin_of(name: str) -> str:
    """What an input tells of: the `market`, a `season` such as a weekday or results day, or the asset's `own` moves."""
    if name.startswith((MARKET, PEER, "outside.")):
        return "market"
    return "season" if name.startswith(("year", "quarter", "weekday", "results")) else "own"


def outside_name(series: str, half_life: int) -> str:
    return f"outside.{series} {half_life}"


def _outside_inputs(settings: Settings) -> list[str]:
    return [outside_name(series, life) for series in settings.outside for life in OUTSIDE_HALF_LIVES]
