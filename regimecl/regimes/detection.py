"""The append-only list of regimes: later prices add entries and never change one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.market.panel import Panel
from regimecl.readers.sources import as_prices
from regimecl.regimes.jump import jumps
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike
from regimecl.settings.regimes import STATES, DatedRegime


@dataclass(frozen=True)
class Regime:
    """A stretch of the lead asset's sessions, which ends where the next regime starts."""

    state: str
    start: np.datetime64
    detected: np.datetime64
    """The session on whose close it became known. Using it any earlier is look-ahead."""


def detect_regimes(
    prices: Any = None, *, lead: str | None = None, until: DateLike = None, config: Config = None
) -> pd.DataFrame:
    """A row per regime of the lead asset: `state` (calm, normal or crisis), `start`, `end` and `detected`.

    Args:
        prices: Anything that `read_prices` takes or gives; the sample by default.
        lead: The asset that regimes are read from; by default the first of the oldest.
        until: The last day that is read, inclusive.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.

    Returns:
        The regimes in order. `end` is inclusive, and NaT for the open one. A regime is known from the close of
        `detected`, and later prices never change it.
    """
    settings = load_settings(config, lead=lead, until=until)
    panel = Panel.of(as_prices(prices, settings))
    return regime_table(find_regimes(panel, settings), panel, settings.lead)


def find_regimes(panel: Panel, settings: Settings) -> list[Regime]:
    """The lead asset's regimes that open on the panel's rows. Prices cut at any day give those detected by then."""
    lead = panel.lead_index(settings.lead)
    sessions = panel.widest.days[panel.widest.rows(lead)]
    if not len(sessions):
        raise DataError(f"too little history: {panel.assets[lead]} has a single price; give more, or another lead")
    days, returns = panel.days[panel.rows(lead)], panel.returns[panel.rows(lead)]
    before = len(sessions) - len(days)
    if settings.regimes.dated:
        openings = {row - before: state for row, state in _dated_openings(sessions, settings.regimes.dated).items()}
    elif settings.regimes.detector == "yearly":
        _, firsts = np.unique(sessions.astype("datetime64[Y]"), return_index=True)
        openings = dict.fromkeys((firsts - before).tolist(), "normal")
    else:
        openings = {row: STATES[state] for row, state in jumps(returns, settings.regimes, panel.past("regimes", lead))}
    return [Regime(state, start=days[row], detected=days[row]) for row, state in openings.items() if row >= 0]


def regime_table(regimes: Sequence[Regime], panel: Panel, lead: str | None) -> pd.DataFrame:
    """The regimes with the last session of each, on the calendar of the asset that the `lead` setting names."""
    days = panel.days[panel.rows(panel.lead_index(lead))]
    starts = np.array([regime.start for regime in regimes], "datetime64[D]")
    ends = np.append(days[np.searchsorted(days, starts[1:]) - 1], np.datetime64("NaT", "D"))
    dates = {"start": starts, "end": ends, "detected": [regime.detected for regime in regimes]}
    columns = {name: np.array(values, "datetime64[us]") for name, values in dates.items()}
    return pd.DataFrame({"state": [regime.state for regime in regimes], **columns})


def _dated_openings(days: np.ndarray, entries: Sequence[DatedRegime]) -> dict[int, str]:
    """The state that opens on each row. Of entries that fall on one session, the last counts."""
    rows = np.searchsorted(days, np.array([entry.start for entry in entries], "datetime64[D]")).tolist()
    return {0: "normal"} | {row: entry.state for row, entry in zip(rows, entries, strict=True) if row < len(days)}
