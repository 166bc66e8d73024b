"""Users' own models, as tables or as objects: checked, and laid out like any other model's forecasts."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.data.readers.files import SUFFIXES
from regimecl.data.readers.forecasts import Table, name_of, read_forecasts
from regimecl.data.series import clean_name
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.challengers.dating import dated_rows, shift_notices
from regimecl.evaluation.challengers.forecasts import Challenge
from regimecl.evaluation.challengers.protocol import Challenger, day_by_day
from regimecl.evaluation.challengers.shifts import find_shift
from regimecl.evaluation.challengers.units import check_figures, multiple_of_usual, usual_sizes
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import KEYS, Figures, ModelOutput
from regimecl.progress import Progress, silent
from regimecl.settings import CHALLENGERS, GARCH, Settings
from regimecl.settings.data import option

HouseModel: TypeAlias = Table | Challenger
Challengers: TypeAlias = HouseModel | Sequence[HouseModel] | None
"""Names of built-in challengers, tables of forecasts and objects. A string may list names and files with commas."""


def split_challengers(given: Challengers) -> tuple[list[str] | None, list[HouseModel]]:
    """The names that go into the settings, and the user's own models.

    Ratios need a model that gives every figure, so gjr-fhs joins a list that has no built-in one.
    """
    if given is None:
        return None, []
    if isinstance(given, str) and not os.path.isfile(given):  # noqa: PTH113, as Path raises for a name that is too long
        given = [name.strip() for name in given.split(",")]
    names: list[str] = []
    own: list[HouseModel] = []
    for each in given if isinstance(given, Iterable) and not isinstance(given, str | pd.DataFrame) else [given]:
        if isinstance(each, str) and (each in (*CHALLENGERS, "none") or not _is_file(each)):
            names.append(each)
        elif isinstance(each, str | os.PathLike | pd.DataFrame) or _is_challenger(each):
            own.append(each)
        else:
            found = f"the class {each.__name__} itself" if isinstance(each, type) else f"a {type(each).__name__}"
            raise SettingsError(
                f"challengers: {found} is no challenger; give a built-in name, a file or frame of forecasts, or an "
                "object with a `name` and a method forecast(asset, past, horizons)"
            )
    return names if set(names) - {"none"} or not own else [GARCH], own


def _is_file(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES or os.path.isfile(name)  # noqa: PTH113


def _is_challenger(given: Any) -> bool:
    return isinstance(given, Challenger) and not isinstance(given, type) and isinstance(given.name, str)


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from None


class HouseModels:
    """Turns one user's model after another into outputs. One whose name is `reserved` becomes `NAME (yours)`."""

    def __init__(self, panel: Panel, settings: Settings, reserved: Collection[str] = ()) -> None:
        self._panel, self.settings = panel, settings
        self._reserved, self._names = {*CHALLENGERS, *reserved}, set[str]()
        self._figures = ["vol", *settings.risk.both_tails]

    def outputs(self, given: HouseModel, progress: Progress = silent) -> list[ModelOutput]:
        """One for each model of a table, at all of its horizons, or one for an object."""
        if not isinstance(given, str | os.PathLike | pd.DataFrame):
            with _blaming(given.name):
                return [self._of_object(given, progress)]
        with _blaming("the forecasts" if isinstance(given, pd.DataFrame) else os.fspath(given)):
            return list(self._of_table(given))

    @cached_property
    def _usual(self) -> np.ndarray:
        return usual_sizes(self._panel)

    def _of_table(self, given: Table) -> Iterator[ModelOutput]:
        table = read_forecasts(given, self._figures, self.settings.data)
        models = table.groupby("model", sort=False) if "model" in table else [(name_of(given), table)]
        for name, rows in models:
            with _blaming(name) if len(models) > 1 else nullcontext():
                output = self._of_rows(self._named(name), rows.dropna(axis="columns", how="all"))
            yield output

    def _of_rows(self, name: str, table: pd.DataFrame) -> ModelOutput:
        panel, columns = self._panel, [column for column in self._figures if column in table]
        table, notices = dated_rows(name, table, panel, self.settings)
        table = table.sort_values(["row", "horizon"])
        rows, horizons = table["row"].to_numpy(), table["horizon"].to_numpy()
        usual, figures = self._usual[rows] * np.sqrt(horizons), {column: table[column].to_numpy() for column in columns}
        if self._in_money(figures[columns[0]], columns[0], usual):
            figures = {column: self._over_capital(values, column) for column, values in figures.items()}
            notices.append(f"{name}'s figures were read as money, on a capital of {self.settings.data.capital:,.10g}")
        keys = [name, np.take(panel.assets, panel.asset_of[rows]), panel.days[rows].astype("datetime64[us]"), horizons]
        forecasts = pd.DataFrame(dict(zip(KEYS, keys, strict=True)) | figures)
        given = self._given(forecasts)
        for column, values in figures.items():
            check_figures(values, column, usual, lambda place: f"in row {table.index[place]}")
        daily = horizons == 1
        shifts = (find_shift(figures[column][daily], rows[daily], panel, self._usual) for column in given[1])
        notices = [*shift_notices(name, next(filter(None, shifts), None), self.settings.validation.dated), *notices]
        return ModelOutput({name: "challenger"}, forecasts, np.full(len(rows), np.nan), notices, {name: given})

    def _of_object(self, challenger: Challenger, progress: Progress) -> ModelOutput:
        panel, risk, name = self._panel, self.settings.risk, self._named(challenger.name)
        forecasts = day_by_day(challenger, panel, risk, partial(progress, name))
        rows = np.flatnonzero(panel.seasoned).repeat(len(risk.horizons))
        usual = (self._usual[panel.seasoned, None] * np.sqrt(risk.horizons)).ravel()

        def where(place: int) -> str:
            return f"for {panel.assets[panel.asset_of[rows[place]]]} on {panel.days[rows[place]]}"

        forecasts = {column: np.where(np.isinf(values), np.nan, values) for column, values in forecasts.items()}
        forecasts = {column: values for column, values in forecasts.items() if not np.isnan(values).all()}
        if forecasts.keys() <= {"mean"}:
            raise DataError(f"it gave no forecast on any day; return any of {', '.join(self._figures)}")
        for column in (column for column in forecasts if column != "mean"):
            check_figures(forecasts[column].ravel(), column, usual, where)
        challenge = Challenge(self.settings, panel.warmup_end(self.settings.lead, self.settings.warmup_years))
        output = challenge.output(name, screen(panel), np.flatnonzero(panel.seasoned), forecasts, Tails(self.settings))
        given = self._given(output.forecasts)
        given[1] += ["pit"] * bool(np.isfinite(output.pit).any())
        progress(name, 1.0)
        return replace(output, partial={name: given})

    def _given(self, forecasts: pd.DataFrame) -> Figures:
        counts = forecasts.groupby("horizon")[[column for column in self._figures if column in forecasts]].count()
        given = {int(horizon): list(row.index[row > 0]) for horizon, row in counts.iterrows() if row.any()}
        if {"vol", "var_99", "var_975"}.isdisjoint(given.get(1, ())):
            raise DataError(
                "there is no one-day vol, var_99 or var_975, which the tests rest on; add one, and to test es_975, "
                "give var_975 beside it"
            )
        return given

    def _named(self, name: str) -> str:
        name = clean_name(name) or "house"
        name += " (yours)" * (name in self._reserved)
        if name in self._names:
            raise SettingsError(
                f"two of your models are called {name!r}; tell them apart by a column model, or by name"
            )
        self._names.add(name)
        return name

    def _in_money(self, values: np.ndarray, column: str, usual: np.ndarray) -> bool:
        """Whether there is a capital, and the figures are nearer to money on it than to fractions."""
        capital, multiple = self.settings.data.capital, multiple_of_usual(values, column, usual)
        return capital is not None and abs(np.log(multiple / capital)) < abs(np.log(multiple))

    def _over_capital(self, values: np.ndarray, column: str) -> np.ndarray:
        """As a loss in logs, like the returns, so that a day is a breach exactly if its loss in money was one."""
        shares = values / self.settings.data.capital
        if (shares >= 1).any():
            raise DataError(f"{column} reaches the whole capital; give a larger {option('capital')}")
        return shares if column == "vol" else -np.log1p(-shares)
