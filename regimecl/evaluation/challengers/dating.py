"""The close at which each row of somebody's table was made, and what to say when its dates seem to be off."""

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.errors import DataError, suggestion
from regimecl.evaluation.challengers.shifts import Shift
from regimecl.settings import Settings
from regimecl.wording import counted, listed

_DATED = "--dated {} (setting validation.dated)"
_MEANING = "A row's date must be the close at which it was made, so that it forecasts the sessions after that day"


def dated_rows(name: str, table: pd.DataFrame, panel: Panel, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """The rows that were made at a close of the panel, in order and with its date and `row`; and notices of others."""
    assets, days = _assets(table, panel), table["date"].to_numpy().astype("datetime64[D]")
    first, last = (panel.days.take(panel.offsets[assets + end] - end, mode="clip") for end in (0, 1))
    rows, inside = panel.find(assets, days), (days >= first) & (days <= last)
    _refuse_moved_calendar(assets[inside], days[inside], panel)
    if settings.validation.dated == "applies":
        # The first day after the prices is the session that their last close forecasts.
        after = np.where((days > last) & (days <= last + LONGEST_HOLIDAY_DAYS), days, np.datetime64("NaT"))
        tomorrow = after == pd.Series(after).groupby(assets).transform("min").to_numpy()
        rows = np.where(tomorrow, panel.offsets[assets + 1], rows) - 1
        rows[rows < panel.offsets[assets]] = -1
    if (rows < 0).all():
        raise DataError(
            f"its dates run from {days.min()} to {days.max()}, and none is a day of the returns, which run from "
            f"{first.min()} to {last.max()}; give the prices that it forecast"
        )
    asked = ~(days > np.datetime64(settings.until or "NaT")) & ~(days < np.datetime64(settings.start or "NaT"))
    notices = []
    if (lost := asked & (rows < 0)).any():
        where = listed(np.take(panel.assets, np.unique(assets[lost])))
        notices.append(
            f"left out of {name}: {counted(lost.sum(), 'row')} of {where}, the first dated {days[lost].min()}, "
            "as the day on which each was made has no return in the prices"
        )
    table = table.assign(model=name, asset=np.take(panel.assets, assets), date=panel.days[rows], row=rows)
    return table[rows >= 0].astype({"date": "datetime64[us]"}).sort_values(["row", "horizon"]), notices


def shift_notice(name: str, shift: Shift, dated: str | None) -> str:
    """Refuse a shift, unless the user has said what the dates mean and that is not what made a look-ahead."""
    ahead, sessions = shift.sessions > 0, counted(abs(shift.sessions), "session")
    finding = (
        f"forecasts{f' of {shift.asset}' if shift.asset else ''} rise and fall with the return {sessions} "
        f"{'after' if ahead else 'before'} the close at which they count as made"
    )
    if dated == "made" or (dated and not ahead):
        upshot = "which is look-ahead, so take no score of it for skill" if ahead else "so they seem to be stale"
        return f"{name}'s {finding}, {upshot}"
    if dated:
        fix = "leave out --dated (setting validation.dated), as each row knows the return of its own date"
    elif ahead:
        fix = f"move each date {sessions} later, or find the leak; {_DATED.format('made')} scores it as it is"
    else:
        applies = f"if a date is the day that the row applies to, give {_DATED.format('applies')}"
        fix = f"{applies}; if the model does lag, --dated made scores it as it is"
    off = "a day" if abs(shift.sessions) == 1 else sessions
    raise DataError(f"it seems to be {off} off: its {finding}{', which is look-ahead' * ahead}. {_MEANING}; {fix}")


def _assets(table: pd.DataFrame, panel: Panel) -> np.ndarray:
    """Per row, the index of its asset."""
    if "asset" not in table:
        if len(panel.assets) > 1:
            raise DataError(f"it has no column asset, and the prices hold {listed(panel.assets)}; add one")
        return np.zeros(len(table), int)
    assets = pd.Index(panel.assets).get_indexer(table["asset"])
    if unknown := list(table["asset"][assets < 0].unique()):
        by_letters = {name.casefold(): name for name in panel.assets}
        hint = suggestion(by_letters.get(unknown[0].casefold(), unknown[0]), panel.assets)
        raise DataError(
            f"it names {listed(map(repr, unknown))}, but there are no such prices; add them or correct the name: {hint}"
        )
    return assets


def _refuse_moved_calendar(assets: np.ndarray, days: np.ndarray, panel: Panel) -> None:
    """Rows on Sundays and none on Fridays, or the reverse, as a time zone or adding a day leaves them."""
    missed = {shift: (panel.find(assets, days + shift) < 0).sum() for shift in (-1, 0, 1)}
    best = min(missed, key=missed.__getitem__)
    if missed[0] > max(len(days) / 10, 3) and missed[best] < missed[0] / 5:
        raise DataError(
            f"it seems to be a day off: {missed[0]:,} of its {len(days):,} dates are no sessions, and would be if they "
            f"were a calendar day {'later' if best > 0 else 'earlier'}. {_MEANING}; correct them, or their time zone"
        )
