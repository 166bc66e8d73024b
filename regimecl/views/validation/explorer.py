"""The report's section that shows any model on any asset.

It holds the dashboard's figures once, and the few numbers that differ for each pair, which explorer.js puts in.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.series import levels_in
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.scoring import Scored
from regimecl.views.blocks import Block, ReportSection, Subject, Table, scope_of
from regimecl.views.charts.theme import style_of
from regimecl.views.html.markup import BLOCKS, cells, macros
from regimecl.views.html.page import Page
from regimecl.views.validation.asset import (
    WINDOW,
    asset_answer,
    asset_tables,
    asset_terms,
    distribution_charts,
    rises,
)

_HTML = macros("explorer.html")


def add_explorer(page: Page, run: Run) -> None:
    rows, keys = run.summary(by_asset=True).reset_index(), ["asset", "model"]
    rows = rows.iloc[np.argsort(pd.Index(run.assets).get_indexer(rows["asset"]), kind="stable")]
    answers = [asset_answer(run, row) for row in rows.to_dict("records")]
    tables = asset_tables(run, rows, keys, Subject(scope_of(run.assets)))
    pairs = list(zip(rows["asset"], rows["model"], strict=True))
    histogram = run.pit_histogram()
    counts = histogram["count"].to_numpy()
    bars = histogram.groupby(keys).indices
    spans, breaches = _breaches(run)
    contents = [
        {"answer": answer, "pit": counts[bars[pair]].tolist(), "breaches": breaches.get(pair, [])}
        for pair, answer in zip(pairs, answers, strict=True)
    ]
    levels = levels_in(run.latest())
    for (asset, model), content in zip(pairs, contents, strict=True):
        if asset in levels:  # listed with the falls, but no part of their traffic light
            content["rises"] = _packed(_numbers(rises(run, model, asset)))
    lead = run.shown_asset
    charts = distribution_charts(run, run.champion, lead)
    blocks: list[Block] = [*charts.values(), *(replace(table, most_rows=0) for table in tables)]
    page.add(
        ReportSection("Each asset", answers[pairs.index((lead, run.champion))], blocks, asset_terms(run)),
        before=_HTML.controls(run.assets, lead, run.models, run.champion),
        after=_HTML.breaches(Table("Dated breaches", pd.DataFrame())),
    )
    explorer = {
        "places": [(run.assets.index(asset), run.models.index(model)) for asset, model in pairs],
        "pairs": contents,
        "rows": [[BLOCKS.row_of(row) for row in cells(table)] for table in tables],
        "charts": list(charts),
        "gives": [
            {"light": run.supplied.has(name, "var_99"), "pit": run.supplied.has(name, "pit")} for name in run.models
        ],
        "spans": [spans.get(asset) for asset in run.assets],
        "levels": np.isin(run.assets, list(levels)).tolist(),
        "colours": [style_of(model).colour for model in run.models],
    }
    page.attach("explorer.js", explorer=explorer)


def _breaches(run: Run) -> tuple[dict[str, list[int]], dict[Any, list[int]]]:
    """Each asset's first and last scored day, and the falls beyond the VaR of each asset and model."""
    breaches, sessions = run.breaches(), _scored_sessions(run)
    breaches = breaches[breaches["horizon"] == 1].sort_values("realised_on", kind="stable")
    numbers, packed = _numbers(breaches), {}
    for (asset, model), rows in breaches.groupby(["asset", "model"]).indices.items():
        calendar, dated = sessions[asset], numbers[rows, 0]
        leaving = np.searchsorted(calendar, dated) + WINDOW
        numbers[rows, 1] = np.where(leaving < len(calendar), calendar.take(leaving, mode="clip") - dated, 0)
        packed[asset, model] = _packed(numbers[rows])
    return {asset: each[[0, -1]].tolist() for asset, each in sessions.items() if len(each)}, packed


def _numbers(breaches: pd.DataFrame) -> np.ndarray:
    """Per breach: its day, the days until it leaves the light's window (0 for never), and its loss and VaR in bp."""
    figures = (np.column_stack([-breaches["realised_return"], breaches["var_99"]]) * 1e4).round()
    return np.column_stack([_day_numbers(breaches["realised_on"]), np.zeros(len(breaches)), figures]).astype("int64")


def _packed(numbers: np.ndarray) -> list[int]:
    """With each day counted from the one before, or from 1970."""
    return np.column_stack([np.diff(numbers[:, 0], prepend=0), numbers[:, 1:]]).ravel().tolist()


def _scored_sessions(run: Run) -> dict[str, np.ndarray]:
    """The days on which each asset's scored one-day forecasts closed."""
    summary = run.summary(by_asset=True).groupby("asset")[["days", "lacking_days"]].max()
    dates, sessions = _day_numbers(run.prices["date"]), {}
    for asset, rows in run.prices.groupby("asset").indices.items():
        if asset in summary.index:
            scored, lacking = summary.loc[asset]
            # In a backtest with no gap they are simply the last ones, which spares a pass over the forecasts.
            exact = _closing_days(run, asset) if lacking or not run.methods else None
            sessions[asset] = dates[rows[len(rows) - int(scored) :]] if exact is None else exact
    return sessions


def _closing_days(run: Run, asset: str) -> np.ndarray:
    return _day_numbers(Scored(run.for_asset(asset)).outcomes[1]["realised_on"])


def _day_numbers(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy().astype("datetime64[D]").astype("int64")
