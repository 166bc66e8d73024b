"""A daily series beside the prices, read on one asset's sessions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regimecl.data.covariates import STALE_DAYS
from regimecl.data.filters import FilterBank, Filters
from regimecl.model.inputs.bars import Columns
from regimecl.model.inputs.names import series_inputs

FADE = 0.8
"""What is left of a series' inputs after each session without a new value, so that the forecast does not jump."""


class AssetRows(NamedTuple):
    """One asset's new sessions, and what its prices alone say on each."""

    name: str
    bank: FilterBank
    filters: Filters
    days: np.ndarray
    returns: np.ndarray
    forecast: np.ndarray
    """The log of the mean forecast variance of the next ten sessions."""


Describe = Callable[[np.ndarray, AssetRows, np.ndarray, Filters], Columns]
"""Makes inputs from the new values, the asset's sessions that they came on, and filters that step once a value."""


def read_quotes(
    name: str, quotes: tuple[np.ndarray, np.ndarray], asset: AssetRows, describe: Describe, hold: int = 0
) -> Columns:
    """A series' inputs for each of the asset's sessions, or none if it has not begun. `quotes` are as in `Lookup`.

    Inputs are made only on sessions that bring a value, as an old one beside a new forecast would mislead. In between
    they are held for `hold` sessions, and then fade.
    """
    known, values = quotes
    days = asset.days
    filters = asset.filters
    if not len(known) and name not in filters.states:
        return {}
    count, last_quote, last_session = filters.states.get(name, (0, -np.inf, -np.inf))
    numbers = days.astype(int)
    ages = filters.ages(len(days))
    latest = np.searchsorted(known, days, side="right")
    quoted = np.maximum(np.append(-np.inf, known.astype(int))[latest], last_quote)
    is_new = (quoted > np.append(last_quote, quoted[:-1])) & (numbers - quoted <= STALE_DAYS)
    sessions = np.flatnonzero(is_new)
    if len(sessions):
        steps = asset.bank.of(f"{asset.name}\n{name}", int(count))
        made = describe(values[latest[sessions] - 1], asset, sessions, steps)
        columns = [made[each.removeprefix(f"{name} ")] for each in series_inputs(name)]
        held = filters.preceded(f"{name} inputs", np.array(columns), 1)
    elif count:
        held = filters.states[f"{name} inputs"]
    else:
        return {}
    brought = np.maximum.accumulate(np.where(is_new, ages, last_session))
    filters.states[name] = np.array([count + len(sessions), quoted[-1], brought[-1]])
    weight = FADE ** np.maximum(ages - brought - hold, 0)
    return dict(zip(series_inputs(name), held[:, is_new.cumsum()] * weight, strict=True))
