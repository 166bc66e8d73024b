"""The names of the losses, and the day from which a run is scored."""

import logging

import numpy as np

from regimecl.data.panel import Panel
from regimecl.errors import SettingsError
from regimecl.settings import Settings


def loss_horizons(horizons: list[int]) -> dict[str, int]:
    """The name of each loss, and the horizon that it scores."""
    return {f"qlike_{horizon}d": horizon for horizon in horizons} | {"pinball": 1, "fz0": 1}


def relative_column(loss: str) -> str:
    """FZ0 can be negative, so it is compared by difference and the others by ratio."""
    return "fz0_difference" if loss == "fz0" else f"{loss}_ratio"


def output_start(settings: Settings, panel: Panel) -> tuple[np.datetime64, list[str]]:
    """The first day of a run's output, and a notice if that is not the day asked for."""
    warmup_end = panel.warmup_end(settings.lead, settings.warmup_years)
    start = warmup_end if settings.start is None else np.datetime64(settings.start)
    if start > panel.days.max():
        raise SettingsError(f"start: {start} is after the last price, of {panel.days.max()}; choose an earlier day")
    if start >= warmup_end:
        return start, []
    notice = f"the start, {start}, lies inside the warm-up, so forecasts begin at its end, {warmup_end}"
    logging.getLogger(__name__).warning(notice)
    return warmup_end, [notice]
