"""Users' own models, as tables or as objects: checked, and laid out like any other model's forecasts."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.data.readers.files import SUFFIXES
from regimecl.data.readers.forecasts import Table, name_of, read_forecasts
from regimecl.data.series import clean_name
from regimecl.errors import DataError, SettingsError, blaming
from regimecl.evaluation.challengers.dating import dated_rows, shift_notice
from regimecl.evaluation.challengers.forecasts import Challenge
from regimecl.evaluation.challengers.protocol import Challenger, day_by_day
from regimecl.evaluation.challengers.shifts import find_shift
from regimecl.evaluation.challengers.units import check_figures, in_money, over_capital, usual_sizes
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import KEYS, Figures, ModelOutput, forecast_table
from regimecl.progress import Progress, silent
from regimecl.schema import comma_separated
from regimecl.settings import CHALLENGERS, GARCH, Settings

HouseModel: TypeAlias = Table | Challenger
Challengers: TypeAlias = HouseModel | Sequence[HouseModel] | None
"""Names of built-in challengers, tables of forecasts and objects. A string may list names and files with commas."""
TABLES = str, os.PathLike, pd.DataFrame


def split_challengers(given: Challengers) -> tuple[list[str] | None, list[HouseModel]]:
    """The names that go into the settings, and the user's own models.

    Ratios need a model that gives every figure, so gjr-fhs joins a list that has no built-in one.
    """
    if given is None:
        return None, []
    if isinstance(given, str) and not os.path.isfile(given):  # noqa: PTH113, as Path raises for a name that is too long
        given = comma_separated(given)
    names: list[str] = []
    own: list[HouseModel] = []
    for each in given if isinstance(given, Iterable) and not isinstance(given, str | pd.DataFrame) else [given]:
        if isinstance(each, str) and (each in (*CHALLENGERS, "none") or not _is_file(each)):
            names.append(each)
        elif isinstance(each, (*TABLES, Challenger)) and not isinstance(each, type):
            own.append(each)
        else:
            raise SettingsError(
                f"challengers: {each!r} is no challenger; give a built-in name, a file or frame of forecasts, or an "
                "object (not its class) with a `name` and a method forecast(asset, past, horizons)"
            )
    return names if set(names) - {"none"} or not own else [GARCH], own


def _is_file(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES or os.path.isfile(name)  # noqa: PTH113


class HouseModels:
    """Turns one user's model after another into outputs. One whose name is `reserved` becomes `NAME (yours)`."""

    def __init__(self, panel: Panel, settings: Settings, reserved: Collection[str] = ()) -> None:
        self._panel = panel
        self.settings = settings
        self._reserved = {*CHALLENGERS, *reserved}
        self._names: set[str] = set()
        self._figures = ["vol", *settings.risk.both_tails]

    def outputs(self, given: HouseModel, progress: Progress = silent) -> list[ModelOutput]:
        """One for each model of a table, at all of its horizons, or one for an object."""
        if not isinstance(given, TABLES):
            with blaming(given.name):
                return [self._of_object(self._named(given.name), given, progress)]
        with blaming(name_of(given)):
            table = read_forecasts(given, self._figures, self.settings.data)
        outputs = []
        for name, rows in table.groupby("model", sort=False) if "model" in table else [(name_of(given), table)]:
            with blaming(name):
                outputs.append(self._of_rows(self._named(name), rows.dropna(axis="columns", how="all")))
        return outputs

    @cached_property
    def _usual(self) -> np.ndarray:
        return usual_sizes(self._panel)

    def _of_rows(self, name: str, table: pd.DataFrame) -> ModelOutput:
        table, notices = dated_rows(name, table, self._panel, self.settings)
        columns = list(table.filter(self._figures))
        capital = self.settings.data.capital
        usual = self._usual[table["row"]] * np.sqrt(table["horizon"])
        if capital and in_money(table[columns[0]], usual, capital):
            table[columns] = table[columns].apply(over_capital, capital=capital)
            notices.append(f"{name}'s figures were read as money, on a capital of {capital:,.10g}")
        given = self._given(table)
        daily = table[table["horizon"] == 1]
        for column in columns:
            check_figures(table, column, usual)
        shifts = (
            find_shift(daily[column].to_numpy(), daily["row"].to_numpy(), self._panel, self._usual)
            for column in given[1]
        )
        if shift := next(filter(None, shifts), None):
            notices.insert(0, shift_notice(name, shift, self.settings.validation.dated))
        pit = np.full(len(table), np.nan)
        return ModelOutput({name: "challenger"}, table[[*KEYS, *columns]], pit, notices, {name: given})

    def _of_object(self, name: str, challenger: Challenger, progress: Progress) -> ModelOutput:
        panel = self._panel
        settings = self.settings
        rows = np.flatnonzero(panel.has_min_history)
        forecasts = day_by_day(challenger, panel, settings.risk, partial(progress, name))
        table = forecast_table(name, panel, rows, settings.risk.horizons, forecasts)
        self._given(table)  # a refusal comes before the tails
        usual = np.outer(self._usual[rows], np.sqrt(settings.risk.horizons)).ravel()
        for column in table.filter(self._figures):
            check_figures(table, column, usual)
        challenge = Challenge(settings, panel.warmup_end(settings.lead, settings.warmup_years))
        output = challenge.output(name, screen(panel), rows, forecasts, Tails(settings))
        progress(name, 1.0)
        return replace(output, partial={name: self._given(output.forecasts.assign(pit=output.pit))})

    def _given(self, forecasts: pd.DataFrame) -> Figures:
        given = {
            horizon: list(rows.filter([*self._figures, "pit"]).dropna(axis="columns", how="all"))
            for horizon, rows in forecasts.groupby("horizon")
        }
        if {"vol", "var_99", "var_975"}.isdisjoint(given.get(1, ())):
            raise DataError(
                "there is no one-day vol, var_99 or var_975 on any day, and the tests rest on those; add one, and to "
                "test es_975, give var_975 beside it"
            )
        return given

    def _named(self, name: str) -> str:
        name = clean_name(name) or "house"
        if name in self._reserved:
            name += " (yours)"
        if name in self._names:
            raise SettingsError(
                f"two of your models are called {name!r}; tell them apart by a column model, or by name"
            )
        self._names.add(name)
        return name
