"""A run from somebody's table of forecasts. No net is walked, so nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import MIN_RETURNS, Panel
from regimecl.data.readers.forecasts import Table
from regimecl.data.readers.notices import price_notices
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.backtesting.record import JOINT, RunFields, joined_outputs
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.evaluation.challengers.house import HouseModel, HouseModels
from regimecl.model.regimes.crises import crisis_table
from regimecl.model.regimes.detection import find_regimes, regime_table
from regimecl.model.tails.table import ModelOutput
from regimecl.progress import Progress
from regimecl.settings import GARCH, Settings, load_settings

_NO_RIVAL = "give earlier prices, or --challengers none to score the table by itself"


def run_validation(
    forecasts: Table, prices: Any, rivals: Sequence[HouseModel], settings: Settings, progress: Progress
) -> RunFields:
    """The table's first model is the champion. The challengers are shown on the assets and dates that it spans."""
    if "challengers" not in settings.model_fields_set:
        settings = load_settings(settings, challengers=[GARCH])
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    regimes = find_regimes(panel, settings)
    house = HouseModels(panel, settings, reserved=[JOINT])
    tested = [replace(each, roles=dict.fromkeys(each.roles, "external")) for each in house.outputs(forecasts)]
    champion, figures = next(iter(tested[0].partial.items()))
    house.settings = settings = load_settings(settings, risk={"horizons": list(figures)})
    if settings.challengers and not panel.seasoned.any():
        raise DataError(f"too little history: a challenger needs {MIN_RETURNS} returns; {_NO_RIVAL}")

    own = tested[0].since(np.datetime64(settings.start)) if settings.start else tested[0]
    if own.forecasts.empty:
        raise SettingsError(f"start: {settings.start} is after the last forecast of {champion}; choose an earlier day")
    spans = own.forecasts.groupby("asset")["date"].agg(["min", "max"])
    from_first = load_settings(settings, start=spans["min"].min().date())  # so that no earlier fit is remarked on
    built_in = list(walk_challengers(panel, from_first, progress=progress).values())
    others = [output for rival in rivals for output in house.outputs(rival, progress)]
    outputs = [_within(each, spans).at(settings.risk.horizons) for each in (*tested, *built_in, *others)]
    notices = [notice for output in outputs[: len(tested)] for notice in output.notices]
    if built_in and _begins_later(built_in[0], spans):
        notices.append(f"{champion} begins before a challenger has the history to forecast; {_NO_RIVAL}")
    notices += [*price_notices(prices), *(notice for output in outputs[len(tested) :] for notice in output.notices)]
    return joined_outputs(outputs, settings) | {
        "settings": settings,
        "champion": champion,
        "lead": panel.assets[panel.lead_index(settings.lead)],
        "prices": prices,
        "regimes": regime_table(regimes, panel, settings.lead),
        "crises": crisis_table(regimes, settings, panel, pinned={}),
        "notices": notices,
    }


def _begins_later(output: ModelOutput, spans: pd.DataFrame) -> bool:
    return not (output.forecasts.groupby("asset")["date"].min().reindex(spans.index) <= spans["min"]).all()


def _within(output: ModelOutput, spans: pd.DataFrame) -> ModelOutput:
    dates, bounds = output.forecasts["date"].to_numpy(), spans.reindex(output.forecasts["asset"])
    return output.where((dates >= bounds["min"].to_numpy()) & (dates <= bounds["max"].to_numpy()))
