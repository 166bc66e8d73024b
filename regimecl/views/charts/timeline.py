"""What figures over time share: their dates, and the shading of regimes, crises and in-sample days."""

import datetime as dt

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from regimecl.views.charts.theme import GREY, RED, STATES, VIOLET, faded, plain

Span = tuple[pd.Timestamp, pd.Timestamp]

_SHADES = {"calm": 0.16, "normal": 0.08, "crisis": 0.22}


def days(dates: pd.Series | pd.Index) -> np.ndarray:
    """As ISO text, which no browser shifts by its time zone."""
    return np.datetime_as_string(np.asarray(dates, "datetime64[D]"))


def values(numbers: pd.Series | pd.DataFrame) -> np.ndarray:
    """In single precision, which halves what a page carries."""
    return numbers.to_numpy("float32", na_value=np.nan)


def span_of(dates: pd.Series | pd.Index) -> Span:
    return dates.min(), dates.max()


def shade_regimes(figure: go.Figure, regimes: pd.DataFrame, span: Span) -> None:
    """Each regime reaches to the start of the next, so that no weekend is left white."""
    ends = regimes["start"].shift(-1).fillna(span[1]).clip(upper=span[1])
    shown = regimes.assign(start=regimes["start"].clip(lower=span[0]), end=ends).query("start < end")
    shades = {state: faded(colour, _SHADES[state]) for state, colour in STATES.items()}
    figure.layout.shapes += tuple(_band(row.start, row.end, shades[row.state]) for row in shown.itertuples())
    for state in (state for state in STATES if state in set(shown["state"])):
        marker = {"symbol": "square", "size": 13, "color": faded(STATES[state], 2 * _SHADES[state])}
        figure.add_scatter(x=[None], y=[None], mode="markers", marker=marker, name=state)


def name_crises(figure: go.Figure, crises: pd.DataFrame, span: Span) -> None:
    """A bar along the top for each named crisis, with its name before it."""
    named = crises[crises["named"] & (crises["end"] >= span[0]) & (crises["start"] <= span[1])]
    for place, crisis in enumerate(named.sort_values("start").itertuples()):
        start, end = max(crisis.start, span[0]), min(crisis.end, span[1])
        early = start - span[0] < (span[1] - span[0]) / 6
        figure.layout.shapes += (_band(start, end, RED) | {"y0": 0.985, "layer": "above"},)
        figure.add_annotation(
            text=plain(crisis.name),
            x=end if early else start,
            xanchor="left" if early else "right",
            y=1,
            yref="paper",
            yanchor="top",
            yshift=2 - 15 * (place % 2) * (len(named) > 2),
            showarrow=False,
            font_size=12,
        )


def mark_in_sample(figure: go.Figure, tuned_until: dt.date | None, span: Span) -> None:
    """Mark the days that the settings were tuned on."""
    if tuned_until is None or not span[0] <= pd.Timestamp(tuned_until):
        return
    end = min(pd.Timestamp(tuned_until), span[1])
    figure.layout.shapes += (
        _band(span[0], end, faded(VIOLET, 0.1)),
        _band(end, end, GREY) | {"type": "line", "line": {"color": VIOLET, "width": 1.2, "dash": "dash"}},
    )
    figure.add_annotation(
        text="in-sample", x=span[0], xanchor="left", y=0, yref="paper", yanchor="bottom", showarrow=False
    )


def _band(start: pd.Timestamp, end: pd.Timestamp, colour: str) -> dict[str, object]:
    place = {"x0": f"{start:%Y-%m-%d}", "x1": f"{end:%Y-%m-%d}", "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", "fillcolor": colour, "line": {"width": 0}, "layer": "below", **place}
