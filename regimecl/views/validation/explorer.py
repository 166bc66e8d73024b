"""The report's section that shows any model on any asset.

It holds the dashboard's figures once, and the few numbers that differ for each pair, which explorer.js puts in.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.data.series import levels_in
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.io.spreadsheet import escaped
from regimecl.views.blocks import Captioned, ReportSection, Table, scope_of
from regimecl.views.charts.theme import style_of
from regimecl.views.selection import where
from regimecl.views.validation.asset import asset_answer, asset_tables, asset_terms, distribution_charts, rises

_NEVER = 10**6
"""A day, counted from 1970, that no chart reaches."""


@dataclass
class Chooser(Captioned):
    boxes: dict[str, tuple[list[str], str]]
    """By name, the options of each box and the one that it starts with."""
    contents: list[list[dict]]
    """By asset and model, in the order of the boxes."""


def explorer_section(run: Run) -> ReportSection:
    summary, lead = run.summary(by_asset=True).reset_index(), run.shown_asset
    contents = [_pairs(run, asset, *tables) for asset, *tables in _by_asset(run, summary)]
    tables = asset_tables(run, summary, scope_of(run.assets))
    for table in tables:
        table.most_rows = len(summary)
    blocks = (
        Chooser("", {"asset": (run.assets, lead), "model": (run.models, run.champion)}, contents),
        *distribution_charts(run, run.champion, lead),
        *tables,
        Table(
            "Dated breaches",
            pd.DataFrame({"Breached on": [""], "Return": 0.0, "99% VaR": 0.0}),  # the script fills it
            "Of the 1-day 99% VaR, the latest first. A level's are falls and rises, in its own unit.",
        ),
    )
    answer = contents[run.assets.index(lead)][run.models.index(run.champion)]["answer"]
    return ReportSection("Each asset", answer, blocks, asset_terms(run))


def _by_asset(run: Run, summary: pd.DataFrame) -> list[tuple]:
    """Each asset, with its rows of the tables that `_pairs` takes."""
    tables = summary, run.prices, run.latest(), run.pit_histogram(), where(run.breaches(), horizon=1)
    groups = [(table, table.groupby("asset").indices) for table in tables]
    return [(asset, *(table.take(rows.get(asset, [])) for table, rows in groups)) for asset in run.assets]


def _pairs(run: Run, asset: str, *tables: pd.DataFrame) -> list[dict]:
    """What the script needs of each model on one asset."""
    summary, prices, latest, histogram, breaches = tables
    sessions, level = _scored_sessions(run, asset, summary, prices), bool(levels_in(latest))
    falls, pairs = _numbers(breaches, sessions), []
    for row in summary.set_index("model").loc[run.models].reset_index().to_dict("records"):
        model = row["model"]
        own = falls[breaches["model"] == model].tolist()
        if level:  # its rises are listed with its falls, but are no part of their traffic light
            own += _numbers(rises(run.outcomes(model, asset)), None).tolist()
        pairs.append(
            {
                "answer": asset_answer(run, row),
                "names": [escaped(asset), escaped(model)],
                "gives": {name: run.supplied.has(model, name) for name in ("var_99", "pit")},
                "colour": style_of(model).colour,
                "level": level,
                "span": [*sessions[:1], *sessions[-1:]],
                "counts": histogram["count"].to_numpy()[histogram["model"] == model],
                "breaches": sorted(own, reverse=True),
            }
        )
    return pairs


def _numbers(breaches: pd.DataFrame, sessions: np.ndarray | None) -> np.ndarray:
    """Per breach: its day, the day on which it leaves the light's window, and its return and VaR in basis points."""
    days = leaves = _day_numbers(breaches["realised_on"])
    if sessions is not None:
        leaves = np.append(sessions, _NEVER).take(sessions.searchsorted(days) + WINDOW, mode="clip")
    return np.column_stack([days, leaves, breaches[["realised_return", "var_99"]] * 1e4]).round().astype(int)


def _scored_sessions(run: Run, asset: str, summary: pd.DataFrame, prices: pd.DataFrame) -> np.ndarray:
    """The days on which the asset's scored one-day forecasts closed."""
    if run.methods and not summary["lacking_days"].any():  # they are simply the last, which spares a pass
        return _day_numbers(prices["date"].tail(summary["days"].max()))
    model = max(run.models, key=lambda name: run.supplied.has(name, "var_99"))
    return _day_numbers(run.traffic_light(model, asset)["date"])


def _day_numbers(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(int)
