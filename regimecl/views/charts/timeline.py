"""A run's regimes, crises and in-sample days, marked on the dates that a chart already has."""

import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.views.charts.chart import Chart
from regimecl.views.theme import RED, STATES, VIOLET, faded

_SHADES = {"calm": 0.16, "normal": 0.08, "crisis": 0.22}


def shade_regimes(chart: Chart, run: Run) -> None:
    """Each regime reaches to the start of the next, so that no weekend is left white."""
    unnamed = set(STATES)
    for state, start, end in zip(
        run.regimes["state"], run.regimes["start"], run.regimes["start"].shift(-1), strict=True
    ):
        if _band(chart, start, end, faded(STATES[state], _SHADES[state]), name=state, showlegend=state in unnamed):
            unnamed.discard(state)


def name_crises(chart: Chart, run: Run) -> None:
    """A bar along the top for each named crisis, with its name below it."""
    named = run.crises[run.crises["named"]].sort_values("start")
    for place, crisis in enumerate(named.itertuples()):
        if start := _band(chart, crisis.start, crisis.end, RED, y0=0.985):
            side = "left" if start - min(chart.places) < 6 * (max(chart.places) - start) else "right"
            stagger = 15 * (place % 2)  # or two names meet on a phone
            chart.label(crisis.name, x=f"{start:%Y-%m-%d}", xanchor=side, yref="paper", y=0.98, yshift=-stagger)


def mark_in_sample(chart: Chart, run: Run) -> None:
    """Shade the days that the settings were tuned on."""
    until = run.settings.tuned_until
    if start := until and _band(chart, pd.Timestamp.min, pd.Timestamp(until), faded(VIOLET, 0.12)):
        chart.label("in-sample", x=f"{start:%Y-%m-%d}", xanchor="left", yref="paper", y=0)


def _band(chart: Chart, start: pd.Timestamp, end: pd.Timestamp, colour: str, **options: object) -> pd.Timestamp | None:
    """Shade as much of a span as the chart shows, and give the day where that begins. A missing end is open."""
    if not chart.places or (start := max(min(chart.places), start)) >= (end := min(max(chart.places), end)):
        return None
    chart.shape(
        x0=f"{start:%Y-%m-%d}", x1=f"{end:%Y-%m-%d}", yref="paper", y1=1, fillcolor=colour, **{"y0": 0} | options
    )
    return start
