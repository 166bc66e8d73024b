"""The latest forecasts: their table, why they moved, and each asset's last year and the sessions ahead."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.data.series import levels_in
from regimecl.errors import SettingsError, suggestion
from regimecl.settings import GARCH
from regimecl.views.blocks import ReportSection, Subject, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.charts.units import OF_LEVELS, unit_of
from regimecl.views.theme import BLUE, GREY, RED, faded, style_of
from regimecl.wording import day

if TYPE_CHECKING:  # it imports torch, which no view may
    from regimecl.model.forecasting.outlook import Outlook

MOST_CHARTS = 50
_LEFT_OUT = ("var_975", "var_975_up", "es_975_up")
_HEADINGS = {
    "horizon": "Days",
    "vol": "Vol",
    "annual_vol": "Yearly vol",
    "var_99_up": "99% VaR, short",
    "garch_annual_vol": "GARCH yearly vol",
    "garch_vol": "GARCH vol",
    "garch_var_99": "GARCH 99% VaR",
}


def forecast_tables(rows: pd.DataFrame, unit: str = "VaR and ES are losses of log return") -> tuple[Table, Table]:
    """A row per asset and horizon, with GJR-FHS's figures beside the net's. Levels get a table of their own."""
    losses = rows.filter(regex="^(var|es)_").columns.difference(_LEFT_OUT, sort=False)
    keys = ["asset", "horizon"]
    vols = rows.columns.intersection(["vol", "annual_vol"])
    garch = where(rows, model=GARCH).set_index(keys)[[vols[-1], "var_99"]].add_prefix("garch_")
    own = rows[rows["model"] != GARCH].join(garch, keys)
    shown = own[[*keys, *vols, *losses, *garch]].dropna(axis=1, how="all")
    if own["date"].nunique() > 1:
        shown.insert(1, "date", own["date"])
    if (marks := own.filter(["stale", "late", "suspect"]).fillna(False).astype(bool)).any(axis=None):
        shown["note"] = marks.apply(lambda row: ", ".join(row.index[row]), axis=1)
    title = f"Forecast as of {own['date'].max():%Y-%m-%d}"
    level = own["asset"].isin(levels_in(rows))
    return (
        Table(title, shown[~level], unit, _HEADINGS, ".2%", {"annual_vol": ".1%", "garch_annual_vol": ".1%"}),
        Table(title, shown[level], "Levels are in their own unit", _HEADINGS, OF_LEVELS.figure),
    )


def changes_table(changes: pd.DataFrame) -> Table:
    """Of `Store.changes()`."""
    rows = where(changes, horizon=1).drop(columns=["model", "date", "horizon", "since", "previous_var_99", "var_99"])
    return Table("Why the one-day 99% VaR moved, in log points", rows, "", {"implied": "Implied"}, "+.1%")


def outlook_section(outlook: "Outlook", drawn: bool = False) -> ReportSection:
    """A loss of log return is shown as a share of the asset's value. That of a level stays as it is."""
    rows = outlook.rows.copy()
    charts = []
    prices = ~rows["asset"].isin(levels_in(rows))
    assets = rows["asset"].unique()
    for name in rows.filter(regex="^(var|es)_"):
        sign = 1 if name.endswith("_up") else -1
        rows.loc[prices, name] = sign * np.expm1(sign * rows[name][prices])
    answer = f"The regime of {outlook.lead} is {rows['regime'].iloc[0]}."
    if drawn:
        charts = [outlook_chart(outlook, asset) for asset in assets[:MOST_CHARTS]]
        if len(assets) > MOST_CHARTS:
            answer += f" The first {MOST_CHARTS} of {len(assets):,} assets are drawn."
    tables = forecast_tables(rows, "VaR and ES are shares of the asset's value")
    return ReportSection("Forecast", answer, [*tables, *charts])


def outlook_chart(outlook: "Outlook", asset: str) -> Chart:
    rows = where(outlook.rows, asset=asset)
    past = where(outlook.recent, asset=asset).set_index("date")
    if rows.empty:
        raise SettingsError(f"there is no forecast of {asset!r}; {suggestion(asset, outlook.rows['asset'].unique())}")
    title = f"The year to {day(rows['date'].max())}, and the sessions ahead"
    unit = unit_of(rows)
    label = f"{unit.move.capitalize()} and 99% VaR"
    chart = Chart(title, "Each VaR was forecast at the close before.", label, unit.figure, subject=Subject(asset))
    moves = past["return"]
    fall = -past["var_99"].shift()
    rise = past["var_99_up"].shift()
    chart.line(rise, "99% VaR", BLUE, 1, legendgroup="var", showlegend=False)
    chart.line(fall, "99% VaR", BLUE, 1, legendgroup="var", fill="tonexty", fillcolor=faded(BLUE, 0.1))
    chart.bars(moves, "day's move", GREY, marker_line_width=0)
    chart.dots(moves[(moves < fall) | (moves > rise)], "breach", RED, 6)
    for model, vols in rows.set_index("horizon").groupby("model", sort=False)["annual_vol"]:
        chart.line(vols, model, style_of(model), 1.6, mode="lines+markers", xaxis="x2", yaxis="y2")
    chart.axis("xaxis2", "Sessions ahead", domain=(0.74, 1), anchor="y2", zeroline=False)
    chart.axis("yaxis2", "Yearly volatility", unit.figure, anchor="x2", side="right", rangemode="tozero")
    return chart.set_layout(xaxis_domain=(0, 0.68), margin_r=72, margin_b=58)
