"""The append-only list of regimes: later prices add entries and never change one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel, screen
from regimecl.data.panel import Panel
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError
from regimecl.model.regimes.jump import jumps
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike
from regimecl.settings.regimes import STATES, RegimeSettings

_LONG_AGO = -700_000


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

    Example:
        >>> rcl.detect_regimes(lead="SP500", until="2008")["state"].iloc[-1]
        'crisis'
    """
    settings = load_settings(config, lead=lead, until=until)
    panel = Panel.of(as_prices(prices, settings))
    return regime_table(find_regimes(panel, settings), panel, settings.lead)


def find_regimes(panel: Panel, settings: Settings) -> list[Regime]:
    """The lead asset's regimes, from all its history. Prices cut at any day give those detected by then."""
    index = panel.lead_index(settings.lead)
    lead = panel.ending(panel.asset_of == index)
    if not len(lead.days):
        raise DataError(f"too little history: {panel.assets[index]} has a single price; give more, or another lead")
    return opening_regimes(screen(lead), index, settings.regimes, FilterBank())


def opening_regimes(panel: ScreenedPanel, lead: int, rules: RegimeSettings, bank: FilterBank) -> list[Regime]:
    """The regimes that open on the `lead`'s rows, which follow those that the `bank` has seen."""
    if not len(days := panel.days[own := panel.rows(lead)]):
        return []
    filters = next(filters for asset, _, filters in panel.filtered(bank) if asset == lead)
    before = filters.delayed("regime day", days.astype(int), _LONG_AGO).astype("datetime64[D]")
    if rules.dated:  # of entries that fall on one session, the last counts
        rows = {
            int(np.searchsorted(days, np.datetime64(each.start))): each.state
            for each in rules.dated
            if each.start > before[0]
        }
        openings = ({} if filters.age else {0: "normal"}) | rows
    elif rules.detector == "yearly":
        openings = dict.fromkeys(np.flatnonzero(days.astype("datetime64[Y]") > before).tolist(), "normal")
    else:
        openings = {row: STATES[state] for row, state in jumps(panel.guarded[own], rules, filters)}
    return [Regime(state, start=days[row], detected=days[row]) for row, state in openings.items() if row < len(days)]


def regime_before(regimes: Sequence[Regime], days: np.ndarray) -> np.ndarray:
    """The place of the regime known before each day, as the lead may close later that day than another market."""
    return np.searchsorted(np.array([regime.detected for regime in regimes[1:]], days.dtype), days)


def regime_table(regimes: Sequence[Regime], panel: Panel, lead: str | None) -> pd.DataFrame:
    """The regimes with the last session of each, where that is among the panel's days of the `lead`."""
    days = np.append(np.datetime64("NaT", "D"), panel.days[panel.rows(panel.lead_index(lead))])
    starts = np.array([regime.start for regime in regimes], "datetime64[D]")
    ends = np.append(days[np.searchsorted(days[1:], starts[1:])], days[0])
    dates = {"start": starts, "end": ends, "detected": [regime.detected for regime in regimes]}
    columns = {name: np.array(values, "datetime64[us]") for name, values in dates.items()}
    return pd.DataFrame({"state": [regime.state for regime in regimes], **columns})
