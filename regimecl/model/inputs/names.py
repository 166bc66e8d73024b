"""Which inputs a model reads, in the order of its weights.

A name keeps its meaning for good, as saved weights depend on it. To change an input, add one under a new name.
"""

import pandas as pd

from regimecl.data.covariates import EVENT, IMPLIED, OUTSIDE

MARKET = "market "
"""Before the name of an asset's own input, it names that input's mean over all assets."""
PEER = "peer "
"""Before the name of an input that sets an asset beside the others."""
STORM = "storm "
"""Before the name of an input, it names that input in storms."""
MARKET_IMPLIED = "market implied"
EVENTS = "events"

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
    *(STORM + name for name in ("one", "base 1", "base 10", "variance 3", "variance 21", "trend 2", "trend 20")),
    *(STORM + PEER + name for name in ("variance 3", "surprise 3")),
)
"""What a new net reads on top of a base: that base's corrections, and the inputs that markets differ most in."""


_IMPLIED = ("one", "gap 20", "gap 250", "move 1", "move 5", "move 20")
_SERIES_INPUTS = {
    IMPLIED: (*_IMPLIED, "premium"),
    MARKET_IMPLIED: _IMPLIED,
    EVENTS: (
        *("one", "tomorrow", "ahead", "today", "behind 2", "behind 8"),
        *("new tomorrow", "new ahead", "storm tomorrow", "storm ahead"),
        *("implied month", "implied behind 2", "implied behind 8"),
    ),
}
_OUTSIDE_INPUTS = ("one", "1", "5", "30", "500", "beyond 30", "beyond 500", "forecast 30", "forecast 500")


def series_inputs(*series: str) -> list[str]:
    """The inputs that `implied`, `market implied`, `events` or an `outside.NAME` gives. Each begins with `one`."""
    return [f"{name} {each}" for name in series for each in _SERIES_INPUTS.get(name, _OUTSIDE_INPUTS)]


KNOWN_SERIES_INPUTS = tuple(name for name in series_inputs(*_SERIES_INPUTS) if not name.endswith(" one"))
"""Those whose meaning a base can know."""


def series_in(covariates: pd.DataFrame) -> list[str]:
    """The series of a table, as `series_inputs` names them."""
    names = covariates["name"].mask((covariates["name"] == IMPLIED) & (covariates["asset"] == ""), MARKET_IMPLIED)
    return sorted({EVENTS if name.startswith(EVENT) else name for name in names.unique()})


def kinds_of(covariates: pd.DataFrame) -> pd.Series:
    """Per row of a table: `implied`, `events`, or the name of an outside series."""
    names = covariates["name"]
    return names.str.removeprefix(OUTSIDE).mask(names.str.startswith(EVENT), EVENTS)


ORIGINS = ("season", "market", "implied", "events", "series", "own")
_PREFIXES: dict[str | tuple[str, ...], str] = {
    (IMPLIED, MARKET_IMPLIED): "implied",
    EVENTS: "events",
    OUTSIDE: "series",
    (MARKET, PEER): "market",
    ("year", "quarter", "weekday", "results"): "season",
}


def origin_of(name: str) -> str:
    """Which of ORIGINS an input tells of."""
    name = name.removeprefix(STORM)
    return next((origin for prefixes, origin in _PREFIXES.items() if name.startswith(prefixes)), "own")


def from_series(name: str) -> bool:
    return origin_of(name) in ("implied", "events", "series")


def is_echo(name: str) -> bool:
    """Whether an input foresees results from the jumps of earlier quarters."""
    return "echo" in name or name.startswith(("yearly", "quarterly", "results"))
