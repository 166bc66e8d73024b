"""The latest forecasts: their table, and each asset's last year and the sessions ahead."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from regimecl.data.series import levels_in
from regimecl.errors import SettingsError, suggestion
from regimecl.settings import GARCH
from regimecl.views.blocks import Chart, ReportSection, Subject, Table
from regimecl.views.charts.theme import BLUE, GREY, RED, faded, line_of, plain, styled
from regimecl.views.charts.timeline import days, values
from regimecl.wording import day

if TYPE_CHECKING:  # it imports torch, which no view may
    from regimecl.model.forecasting.outlook import Outlook

MOST_CHARTS = 50
_LEFT_OUT = ("var_975", "var_975_up", "es_975_up")
_HEADINGS = {"horizon": "Days", "vol": "Vol", "annual_vol": "Yearly vol", "var_99_up": "99% VaR, short"}
_HEADINGS |= {"garch_annual_vol": "GARCH yearly vol", "garch_vol": "GARCH vol", "garch_var_99": "GARCH 99% VaR"}


def forecast_tables(rows: pd.DataFrame, unit: str = "VaR and ES are losses of log return") -> Iterator[Table]:
    """A row per asset and horizon, with GJR-FHS's figures beside the net's. Levels get a table of their own."""
    losses = [name for name in rows if name.startswith(("var_", "es_")) and name not in _LEFT_OUT]
    keys, is_garch = ["asset", "horizon"], rows["model"] == GARCH
    vols = rows.columns.intersection(["vol", "annual_vol"])
    garch = rows[is_garch].set_index(keys)[[vols[-1], "var_99"]].add_prefix("garch_")
    own, figures = rows[~is_garch].join(garch, keys), [*vols, *losses, *garch]
    shown = own[[*keys, *figures]].dropna(axis=1, how="all")
    if own["date"].nunique() > 1:
        shown.insert(1, "date", own["date"])
    if (marks := own.filter(["stale", "late", "suspect"]).fillna(False).astype(bool)).any(axis=None):
        shown["note"] = marks.apply(lambda row: ", ".join(row.index[row]), axis=1)
    title, level = f"Forecast as of {own['date'].max():%Y-%m-%d}", own["asset"].isin(levels_in(rows))
    shares = dict.fromkeys(figures, ".2%") | dict.fromkeys(["annual_vol", "garch_annual_vol"], ".1%")
    yield Table(title, shown[~level], shares, unit, headings=_HEADINGS)
    yield Table(title, shown[level], dict.fromkeys(figures, ".3g"), "Levels are in their own unit", headings=_HEADINGS)


def outlook_tables(outlook: "Outlook") -> Iterator[Table]:
    rows = outlook.rows
    shares = {name: _of_value(rows, name) for name in rows if name.startswith(("var_", "es_"))}
    return forecast_tables(rows.assign(**shares), "VaR and ES are shares of the asset's value")


def regime_line(outlook: "Outlook") -> str:
    return f"The regime of {outlook.lead} is {outlook.rows['regime'].iloc[0]}."


def outlook_section(outlook: "Outlook") -> ReportSection:
    assets = outlook.rows["asset"].unique()
    charts = [outlook_chart(outlook, asset) for asset in assets[:MOST_CHARTS]]
    cut = f" The first {MOST_CHARTS} of {len(assets):,} assets are drawn." * (len(assets) > MOST_CHARTS)
    return ReportSection("Forecast", regime_line(outlook) + cut, [*outlook_tables(outlook), *charts])


def outlook_chart(outlook: "Outlook", asset: str) -> Chart:
    rows, recent = (table[table["asset"] == asset] for table in (outlook.rows, outlook.recent))
    if rows.empty:
        raise SettingsError(f"there is no forecast of {asset!r}; {suggestion(asset, outlook.rows['asset'].unique())}")
    level = bool(levels_in(rows))
    figure = styled(y="Change and 99% VaR" if level else "Log return and 99% VaR", y_format="" if level else ".0%")
    _draw_past(figure, recent)
    for model, own in rows.groupby("model", sort=False):
        ahead = {"x": own["horizon"], "y": values(own["annual_vol"]), "xaxis": "x2", "yaxis": "y2"}
        figure.add_scatter(**ahead, mode="lines+markers", line=line_of(model), name=plain(model))
    x, y = figure.layout.xaxis.to_plotly_json(), figure.layout.yaxis.to_plotly_json()
    figure.update_layout(xaxis_domain=(0, 0.68), xaxis2=x, yaxis2=y)
    figure.layout.xaxis2.update(domain=(0.74, 1), anchor="y2", title_text="Sessions ahead", zeroline=False)
    figure.layout.yaxis2.update(anchor="x2", side="right", rangemode="tozero", title_text="Yearly volatility")
    title = f"The year to {day(rows['date'].max())}, and the sessions ahead"
    return Chart(title, figure, "Each VaR was forecast at the close before.", subject=Subject(asset))


def _draw_past(figure: go.Figure, recent: pd.DataFrame) -> None:
    dates, moves = days(recent["date"]), values(recent["return"])
    fall, rise = -values(recent["var_99"].shift()), values(recent["var_99_up"].shift())
    edge = {"x": dates, "mode": "lines", "line": {"color": BLUE, "width": 1}, "name": "99% VaR", "legendgroup": "var"}
    figure.add_scatter(y=rise, showlegend=False, **edge)
    figure.add_scatter(y=fall, fill="tonexty", fillcolor=faded(BLUE, 0.1), **edge)
    figure.add_bar(x=dates, y=moves, marker={"color": GREY, "line_width": 0}, name="day's move")
    breached = (moves < fall) | (moves > rise)
    figure.add_scatter(x=dates[breached], y=moves[breached], mode="markers", marker_color=RED, name="breach")


def _of_value(rows: pd.DataFrame, column: str) -> pd.Series:
    """A loss of log return as a share of the asset's value. That of a level stays as it is."""
    sign, losses = 1 if column.endswith("_up") else -1, rows[column]
    is_level = rows["asset"].isin(levels_in(rows))
    return losses.where(is_level, sign * np.expm1(sign * losses.mask(is_level)))
