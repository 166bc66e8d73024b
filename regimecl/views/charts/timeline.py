"""Figures over time: their lines and dots, and the shading of regimes, crises and in-sample days."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from regimecl.views.charts.theme import RED, STATES, VIOLET, faded, plain, styled

_SHADES = {"calm": 0.16, "normal": 0.08, "crisis": 0.22}


def days(dates: pd.Series | pd.Index) -> np.ndarray:
    """As ISO text, which no browser shifts by its time zone."""
    return np.datetime_as_string(np.asarray(dates, "datetime64[D]"))


def values(numbers: pd.Series | pd.DataFrame) -> np.ndarray:
    """In single precision, which halves what a page carries."""
    return numbers.to_numpy("float32", na_value=np.nan)


def over_time(y: str = "", tick: str = "", hover: str = "", height: int = 360, **layout: Any) -> go.Figure:
    """A figure with dates across and a legend. `tick` and `hover` format the axis and a value under the pointer."""
    layout.setdefault("showlegend", True)
    layout.update(yaxis_hoverformat=hover, xaxis_hoverformat="%d %b %Y")
    return styled(y=y, y_format=tick, height=height, hovermode="x unified", **layout)


def add_line(figure: go.Figure, by_date: pd.Series, name: str, line: dict[str, Any], **more: Any) -> None:
    """A series without any value is left out."""
    if by_date.notna().any():
        figure.add_scatter(x=days(by_date.index), y=values(by_date), name=plain(name), mode="lines", line=line, **more)


def add_dots(figure: go.Figure, by_date: pd.Series, name: str, colour: str, size: int, symbol: str = "circle") -> None:
    marker = {"color": colour, "size": size, "symbol": symbol}
    figure.add_scatter(x=days(by_date.index), y=values(by_date), name=plain(name), mode="markers", marker=marker)


def shade_regimes(figure: go.Figure, regimes: pd.DataFrame, dates: pd.Index) -> None:
    """Each regime reaches to the start of the next, so that no weekend is left white."""
    ends = regimes["start"].shift(-1).fillna(dates.max()).clip(upper=dates.max())
    shown = regimes.assign(start=regimes["start"].clip(lower=dates.min()), end=ends).query("start < end")
    shades = {state: faded(colour, _SHADES[state]) for state, colour in STATES.items()}
    figure.layout.shapes += tuple(_band(row.start, row.end, shades[row.state]) for row in shown.itertuples())
    for state in (state for state in STATES if state in set(shown["state"])):
        marker = {"symbol": "square", "size": 13, "color": faded(STATES[state], 2 * _SHADES[state])}
        figure.add_scatter(x=[None], y=[None], mode="markers", marker=marker, name=state)


def name_crises(figure: go.Figure, crises: pd.DataFrame, dates: pd.Index) -> None:
    """A bar along the top for each named crisis, with its name beside it."""
    first, last = dates.min(), dates.max()
    named = crises[crises["named"] & (crises["end"] >= first) & (crises["start"] <= last)]
    for place, crisis in enumerate(named.sort_values("start").itertuples()):
        start, end = max(crisis.start, first), min(crisis.end, last)
        x, side = (end, "left") if start - first < (last - first) / 6 else (start, "right")
        figure.layout.shapes += (_band(start, end, RED) | {"y0": 0.985, "layer": "above"},)
        _label(figure, crisis.name, x=x, xanchor=side, y=1, yshift=2 - 15 * (place % 2) * (len(named) > 2))


def mark_in_sample(figure: go.Figure, tuned_until: dt.date | None, dates: pd.Index) -> None:
    """Shade the days that the settings were tuned on."""
    if tuned_until and dates.min() <= pd.Timestamp(tuned_until):
        figure.layout.shapes += (_band(dates.min(), min(pd.Timestamp(tuned_until), dates.max()), faded(VIOLET, 0.12)),)
        _label(figure, "in-sample", x=dates.min(), xanchor="left", y=0)


def _band(start: pd.Timestamp, end: pd.Timestamp, colour: str) -> dict[str, object]:
    place = {"x0": f"{start:%Y-%m-%d}", "x1": f"{end:%Y-%m-%d}", "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", "fillcolor": colour, "line": {"width": 0}, "layer": "below", **place}


def _label(figure: go.Figure, text: str, **place: Any) -> None:
    figure.add_annotation(text=plain(text), yref="paper", showarrow=False, font_size=12, **place)
