"""What a challenger is, and the walk that hands one the past, a day at a time."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from regimecl.data.panel import Panel
from regimecl.errors import SettingsError, suggestion
from regimecl.evaluation.challengers.returns import Forecasts
from regimecl.evaluation.challengers.unfolding import Unfolding
from regimecl.settings.forecast import RiskSettings

PAST_COLUMNS = pd.Index(["return", "high", "low"])


@runtime_checkable
class Challenger(Protocol):
    """A model to measure the net against: any object with a `name` and this `forecast`.

    Each asset gets a deep copy of its own, which is called at each close in turn, and so may keep a fit between days.
    It is compared on the losses that it has figures for, and a day that it skips is left out for every model.

    Example:
        >>> class Monthly:
        ...     name = "monthly"
        ...
        ...     def forecast(self, asset, past, horizons):
        ...         return {"vol": [past["return"].tail(21).std() * days**0.5 for days in horizons]}
        >>> rcl.backtest(rcl.sample_prices().query("asset == 'KO'"), challengers=[Monthly()], until="1991").challengers
        ['gjr-fhs', 'monthly']
    """

    name: str

    def forecast(self, asset: str, past: pd.DataFrame, horizons: tuple[int, ...]) -> Mapping[str, ArrayLike] | None:
        """One asset's risk, as known at the close of the last day of `past`.

        Args:
            asset: The asset's name.
            past: A row per session so far, at least 60, on a date index. `return` is the daily log return, or a
                level's change. `high` and `low` are the logs of the day's high and low over its close, or NaN.
                Under pandas 2 it is read-only.
            horizons: The numbers of sessions ahead to forecast, starting with 1.

        Returns:
            Any of `vol`, `var_99`, `var_975`, `es_975` and `mean`, each with a value per horizon, or a single one for
            one day. They are in the unit of `return`, over the whole horizon, and VaR and ES are positive losses.
            A challenger that gives `vol` and no VaR or ES gets the net's tails. None is no forecast on this day.
        """


def day_by_day(challenger: Challenger, panel: Panel, risk: RiskSettings, report: Callable[[float], None]) -> Forecasts:
    """All assets advance together, so that even state which the copies share holds no later day."""
    rows = np.flatnonzero(panel.has_min_history)
    allowed = ("mean", "vol", *risk.both_tails)
    bars = np.column_stack([panel.returns, panel.high, panel.low])
    ages = panel.age
    pasts = [Unfolding(panel.days[span], bars[span], PAST_COLUMNS) for span in panel.spans()]
    copies: dict[int, Challenger] = defaultdict(lambda: copy.deepcopy(challenger))
    answers: Forecasts = defaultdict(lambda: np.full((len(ages), len(risk.horizons)), np.nan))
    for done, row in enumerate(rows[np.argsort(panel.days[rows], kind="stable")]):
        place = panel.asset_of[row]
        try:
            answer = copies[place].forecast(panel.assets[place], pasts[place].first(ages[row]), risk.horizons)
            for column, figures in _checked(answer, allowed, risk.horizons):
                answers[column][row, : len(figures)] = np.where(np.isinf(figures), np.nan, figures)
        except Exception as error:
            where = f"it failed on {panel.assets[place]} at the close of {panel.days[row]}"
            raise SettingsError(f"{where}: {cause_of(error)}") from error
        if done % 1000 == 0:
            report(done / len(rows))
    return {column: own[rows] for column, own in answers.items() if np.isfinite(own).any()}


def cause_of(error: Exception) -> str:
    """For a message about users' code."""
    return str(error) if isinstance(error, SettingsError) else f"{type(error).__name__}: {error}"


def _checked(answer: Any, allowed: Sequence[str], horizons: Sequence[int]) -> Iterator[tuple[str, np.ndarray]]:
    if not isinstance(answer, Mapping | None):
        raise SettingsError(f"forecast returned a {type(answer).__name__}; return a mapping such as {{'vol': 0.01}}")
    for column, given in (answer or {}).items():
        if column not in allowed:
            raise SettingsError(f"forecast returned {column!r}, which is no figure; {suggestion(str(column), allowed)}")
        if len(values := np.asarray(given, float).ravel()) not in (1, len(horizons)):
            raise SettingsError(
                f"forecast returned {len(values)} values of {column}; give one for each of the horizons {horizons}"
            )
        yield column, values
