"""The close at which each row of somebody's table was made, and what to say when its dates seem to be off."""

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.errors import DataError, suggestion
from regimecl.evaluation.challengers.shifts import Shift
from regimecl.settings import Settings
from regimecl.wording import counted, listed

_MEANING = "A row's date must be the close at which it was made, so that it forecasts the sessions after that day"


def dated_rows(name: str, table: pd.DataFrame, panel: Panel, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """The rows that were made at a close of the panel, in order and with its date and `row`; and notices of others."""
    assets = _assets(table, panel)
    days = table["date"].to_numpy("datetime64[D]")
    rows = panel.find(assets, days)
    if (rows < 0).all():
        raise DataError(
            f"its dates run from {days.min()} to {days.max()}, and none is a day of the returns; give the prices that "
            "it forecast"
        )
    _refuse_moved_calendar(assets, days, panel)
    if settings.validation.dated == "applies":
        rows = np.where(rows > panel.offsets[assets], rows - 1, -1)
    asked = ~(days > np.datetime64(settings.until or "NaT")) & ~(days < np.datetime64(settings.start or "NaT"))
    notices = []
    if (lost := asked & (rows < 0)).any():
        where = listed(np.take(panel.assets, np.unique(assets[lost])))
        notices.append(
            f"left out of {name}: {counted(lost.sum(), 'row')} of {where}, the first dated {days[lost].min()}, "
            "as the prices have no such sessions"
        )
    table = table.assign(model=name, asset=np.take(panel.assets, assets), date=panel.days[rows], row=rows)
    return table[rows >= 0].astype({"date": "datetime64[us]"}).sort_values(["row", "horizon"]), notices


def shift_notice(name: str, shift: Shift, dated: str | None) -> str:
    """Refuse a shift, unless the user has said what the dates mean and that is not what made a look-ahead."""
    ahead = shift.sessions > 0
    finding = (
        f"forecasts of {shift.assets} rise and fall with the return {counted(abs(shift.sessions), 'session')} "
        f"{'after' if ahead else 'before'} the close at which they count as made, "
        f"{'which is look-ahead' if ahead else 'so they seem to be stale'}"
    )
    if dated == "made" or (dated and not ahead):
        return f"{name}'s {finding}"
    raise DataError(
        f"it seems to be a day or two off: its {finding}. {_MEANING}. Correct the dates, or give --dated applies "
        "(setting validation.dated) only if a date is the day that the row applies to; --dated made scores it as it is"
    )


def _assets(table: pd.DataFrame, panel: Panel) -> np.ndarray:
    """Per row, the index of its asset."""
    if "asset" not in table:
        if len(panel.assets) > 1:
            raise DataError(f"it has no column asset, and the prices hold {listed(panel.assets)}; add one")
        return np.zeros(len(table), int)
    assets = pd.Index(panel.assets).get_indexer(table["asset"])
    if unknown := list(table["asset"][assets < 0].unique()):
        hint = suggestion(unknown[0], panel.assets)
        raise DataError(
            f"it names {listed(map(repr, unknown))}, but there are no such prices; add them or correct the name: {hint}"
        )
    return assets


def _refuse_moved_calendar(assets: np.ndarray, days: np.ndarray, panel: Panel) -> None:
    """Rows on Sundays and none on Fridays, or the reverse, as a time zone or adding a day leaves them."""
    earlier, found, later = ((panel.find(assets, days + shift) >= 0).sum() for shift in (-1, 0, 1))
    if max(earlier, later) > 1.1 * found + 3:
        raise DataError(
            f"it seems to be a day off: many more of its dates would be sessions if they were a calendar day "
            f"{'later' if later > earlier else 'earlier'}. {_MEANING}; correct them, or their time zone"
        )
