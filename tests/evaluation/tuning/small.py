"""A sweep that takes a second: two assets, four years, and few steps."""

from functools import cache

from regimecl import tune
from regimecl.settings.section import merged
from tests.markets import closes

UNTIL = "2009-06-30"
CONFIG = {
    "methods": ["si+agem"],
    "warmup_years": 2,
    "si": {"strength": 1.0},
    "network": {"members": 1},
    "training": {"warmup_steps": 30, "steps": 3, "batch": 64},
    "tune": {"grid": {"si": {"strength": [0.01, 100.0]}}, "seeds": 2, "retention_weight": 0.25, "stack": 10},
}


def prices(until="2010"):
    return closes(("SP500", "JPM"), "2006", until)


def small_sweep(changes=None, given=None, **options):
    given = prices() if given is None else given
    return tune(given, config=merged(CONFIG, changes or {}), **{"until": UNTIL} | options)


@cache
def reference_sweep():
    return small_sweep()
