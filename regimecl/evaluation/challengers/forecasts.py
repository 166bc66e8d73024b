"""The challengers' forecasts, on the same days and in the same table as the net's."""

import numpy as np
import pandas as pd

from regimecl.data.jumps import ScreenedPanel, screen
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers.built_in import BUILT_IN, Histories
from regimecl.evaluation.challengers.fits import FitCache
from regimecl.evaluation.challengers.protocol import Forecasts
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.progress import Progress, silent
from regimecl.settings import Settings


def walk_challengers(
    panel: Panel,
    settings: Settings,
    fits: FitCache | None = None,
    progress: Progress = silent,
    covariates: pd.DataFrame | None = None,
) -> dict[str, ModelOutput]:
    """Each of `settings.challengers`, from the end of the warm-up. A forecast uses no price after its own day.

    `fits` is a cache of plain JSON data that is read and added to; it changes the time taken and never a figure.
    `har` also reads the `covariates`.
    """
    if not settings.challengers:
        return {}
    first_day = panel.warmup_end(settings.lead, settings.warmup_years)
    screened, walked = panel if isinstance(panel, ScreenedPanel) else screen(panel), {}
    for name in settings.challengers:
        progress(name, 0.0)
        challenger = BUILT_IN[name](settings, first_day, {} if fits is None else fits, progress, covariates=covariates)
        forecasts = challenger.every_day(Histories(screened), settings.risk.horizons)
        walked[name] = output_of(name, forecasts, screened, settings, challenger.notices)
        progress(name, 1.0)
    return walked


def output_of(
    name: str, forecasts: Forecasts, panel: ScreenedPanel, settings: Settings, notices: list[str]
) -> ModelOutput:
    """From the end of the warm-up. A model of volatility alone gets tails as the net does, but not a base's."""
    rows, first_day = np.flatnonzero(panel.seasoned), panel.warmup_end(settings.lead, settings.warmup_years)
    if forecasts.keys() <= {"mean", "vol"}:
        rows, figures = with_tails(forecasts, rows, panel, Tails(settings), first_day)
    else:
        shown = panel.days[rows] >= first_day
        rows, figures = rows[shown], {column: values[shown] for column, values in forecasts.items()}
    pit = figures.pop("pit").ravel() if "pit" in figures else np.full(len(rows) * len(settings.risk.horizons), np.nan)
    return ModelOutput(
        {name: "challenger"}, published_table(name, panel, rows, settings.risk.horizons, figures), pit, notices
    )


def with_tails(
    forecasts: Forecasts, rows: np.ndarray, panel: ScreenedPanel, tails: Tails, first_day: np.datetime64
) -> tuple[np.ndarray, Forecasts]:
    """The rows that are shown, and their figures. Without a `mean`, a return of zero is expected."""
    given = forecasts["vol"] > 0
    # The tails take whole rows. Each horizon has its own, so a stand-in for one that is never given is harmless.
    horizons = given.any(axis=0)
    whole = given[:, horizons].all(axis=1)
    vol = np.where(horizons, forecasts["vol"][whole], 1.0)
    mean = np.nan_to_num(forecasts["mean"][whole]) if "mean" in forecasts else np.zeros_like(vol)
    risk = tails.walk(panel, rows[whole], mean, vol, first_day)
    shown = np.searchsorted(rows[whole], risk.rows)
    figures = {"mean": mean[shown], "vol": vol[shown], **risk.figures, "pit": risk.pit}
    for values in figures.values():
        values[:, ~horizons] = np.nan
    return risk.rows, figures
