"""The report's section that shows any model on any asset.

It holds the dashboard's figures once, and the few numbers that differ for each pair, which explorer.js puts in.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.data.series import levels_in
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.io.spreadsheet import escaped
from regimecl.views.blocks import Captioned, ReportSection, Table, scope_of
from regimecl.views.theme import style_of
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
    summary = run.summary(by_asset=True).reset_index()
    lead = run.shown_asset
    pairs = _pairs(run, summary)
    tables = asset_tables(run, summary, scope_of(run.assets))
    contents = [[pairs[asset, model] for model in run.models] for asset in run.assets]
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
    return ReportSection("Each asset", pairs[lead, run.champion]["answer"], blocks, asset_terms(run))


def _pairs(run: Run, summary: pd.DataFrame) -> dict[tuple[str, str], dict]:
    """What the script needs of each asset and model."""
    breaches = where(run.breaches(), horizon=1)
    histogram = run.pit_histogram()
    falls, bars = (table.groupby(["asset", "model"]).indices for table in (breaches, histogram))
    numbers = _numbers(breaches)
    counts = histogram["count"].to_numpy()
    calendars = _scored_sessions(run, summary)
    levels = levels_in(run.latest())
    pairs = {}
    for row in summary.to_dict("records"):
        pair = asset, model = row["asset"], row["model"]
        own = numbers[falls.get(pair, [])]
        sessions = calendars[asset]
        own[:, 1] = np.append(sessions, _NEVER).take(sessions.searchsorted(own[:, 0]) + WINDOW, mode="clip")
        if asset in levels:  # its rises are listed with its falls, but are no part of their traffic light
            own = np.vstack([own, _numbers(rises(run.outcomes(model, asset)))])
        pairs[pair] = {
            "answer": asset_answer(run, row),
            "names": [escaped(asset), escaped(model)],
            "gives": {name: run.supplied.has(model, name) for name in ("var_99", "pit")},
            "colour": style_of(model).colour,
            "level": asset in levels,
            "span": [*sessions[:1], *sessions[-1:]],
            "counts": counts[bars.get(pair, [])],
            "breaches": sorted(own.tolist(), reverse=True),
        }
    return pairs


def _numbers(breaches: pd.DataFrame) -> np.ndarray:
    """Per breach: its day, the day on which it leaves the light (at once, here), and its return and VaR in bp."""
    days = _day_numbers(breaches["realised_on"])
    return np.column_stack([days, days, breaches[["realised_return", "var_99"]] * 1e4]).round().astype(int)


def _scored_sessions(run: Run, summary: pd.DataFrame) -> dict[str, np.ndarray]:
    """By asset, the days on which its scored one-day forecasts closed."""
    dates = _day_numbers(run.prices["date"])
    rows = run.prices.groupby("asset").indices
    sessions = {}
    model = max(run.models, key=lambda name: run.supplied.has(name, "var_99"))
    for asset, scored, lacking in summary.groupby("asset")[["days", "lacking_days"]].max().itertuples():
        if run.methods and not lacking:  # they are simply the last, which spares a pass over the forecasts
            sessions[asset] = dates[rows[asset][len(rows[asset]) - int(scored) :]]
        else:
            sessions[asset] = _day_numbers(run.traffic_light(model, asset)["date"])
    return sessions


def _day_numbers(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(int)
