"""Mean losses over stretches of days, and how they compare between two models.

A forecast belongs to the period in which it was made.
"""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.errors import SettingsError
from regimecl.io.dtypes import TEXT
from regimecl.settings import Settings

KEYS = ["kind", "period", "model"]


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


def period_bounds(regimes: pd.DataFrame, crises: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Columns kind, period, start and end, inclusive: the whole run, each regime and crisis, and the untuned days."""
    first, last = pd.Timestamp("0001-01-01"), pd.Timestamp("9999-12-31")
    rows = [("all", "all", first, last)]
    rows += [("regime", str(number), row.start, row.end) for number, row in enumerate(regimes.itertuples())]
    rows += [("crisis", row.name, row.start, row.end) for row in crises.itertuples()]
    if settings.tuned_until:
        rows.append(("untuned", "after tuning", pd.Timestamp(settings.tuned_until) + pd.DateOffset(days=1), last))
    table = pd.DataFrame(rows, columns=["kind", "period", "start", "end"])
    return table.astype({"start": "datetime64[us]", "end": "datetime64[us]"}).fillna({"end": last})


def with_relative_losses(scores: pd.DataFrame, losses: dict[str, int], against: str | None) -> pd.DataFrame:
    """`scores`, a row per period, model and asset, with each loss relative to that of the model `against`."""
    place = ["kind", "period", "asset"]
    rival = scores[place].merge(scores[scores["model"] == against], how="left", on=place).set_axis(scores.index)
    relative = {loss: scores[loss] - rival[loss] if loss == "fz0" else scores[loss] / rival[loss] for loss in losses}
    return scores.assign(**{relative_column(loss): values for loss, values in relative.items()})


def counted_only(scores: pd.DataFrame, losses: Iterable[str]) -> pd.DataFrame:
    """With no losses for the assets on which the reference fails."""
    return scores.assign(**{loss: scores[loss].where(scores["counted"]) for loss in losses})


def over_assets(scores: pd.DataFrame, losses: dict[str, int], against: str | None) -> pd.DataFrame:
    """A row per period and model. Each asset counts by its days, and a ratio is the mean of the assets' ratios.

    An asset that is not `counted` is left out of the losses, and stays in the breach rate.
    """
    scores = with_relative_losses(counted_only(scores, losses), losses, against)
    horizon_of = losses | {relative_column(loss): horizon for loss, horizon in losses.items()} | {"breach_rate_99": 1}
    groups = scores.groupby(KEYS, sort=False)
    table = groups.agg(assets=("asset", "size"), days=("days_1d", "max"), in_sample_days=("in_sample_days", "max"))
    table["forecasts"] = groups["days_1d"].sum()
    group_of = groups.ngroup()
    for column, horizon in horizon_of.items():
        weight = scores[f"days_{horizon}d"].where(scores[column].notna(), 0)
        table[column] = ((scores[column] * weight).groupby(group_of).sum() / weight.groupby(group_of).sum()).to_numpy()
    return table.reset_index().assign(against=pd.array([against] * len(table), dtype=TEXT))
