"""Days like today: the nearest past regimes and remembered crisis days, and what followed them."""

import pandas as pd

from regimecl.data.panel import Panel
from regimecl.data.selection import where
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import MONTH, QUARTER
from regimecl.views.blocks import Notes, ReportSection, Subject, Table
from regimecl.views.charts.chart import Chart
from regimecl.views.charts.units import unit_of
from regimecl.views.glossary import explained
from regimecl.views.theme import SERIES
from regimecl.wording import counted, day

TITLE = "Days like today"
_FAR = 1
"""In standard deviations. A day that is further off is hardly like today."""
_CAUTION = (
    "This is a description, and not a forecast. Days that look alike have been followed by very different months, and "
    "a crisis is barely predictable, so no probability of one is given."
)
_NOTE = (
    f"Distance is in standard deviations over the next four columns; over {_FAR} is far. "
    f"“Then” is the {MONTH} sessions that followed."
)
_FIGURES = {
    "vol_week": "Daily volatility, last week",
    "vol_quarter": "Last quarter",
    "return_month": "Move, last month",
    "drawdown": "Below the year's high",
    "next_vol": "Then: daily volatility",
    "next_return": "Then: move",
    "next_worst_day": "Then: worst day",
}


def similar_section(run: Run) -> ReportSection:
    table = run.days_like_today()
    asset = run.shown_asset
    regimes = where(table, kind="regime")
    if regimes.empty:
        return ReportSection(TITLE, f"The prices of {asset} hold no earlier regime to compare today with.")
    prices = run._rows("prices", asset=asset)
    nearest = regimes.iloc[0]
    spec = unit_of(prices).figure
    moves = regimes["next_return"]
    answer = (
        f"For {asset}, the past day most like {day(table['date'].iloc[0])} is {day(nearest['date'])}, in a "
        f"{nearest['state']} regime{', though no day is close' if nearest['distance'] > _FAR else ''}. In the month "
        f"after the nearest {counted(len(regimes), 'day')}, its move was between {moves.min():+{spec}} and "
        f"{moves.max():+{spec}}."
    )
    title = "The nearest day of each of the nearest regimes, and of each crisis in memory"
    days = Table(title, table, _NOTE, _FIGURES, spec, {"distance": ".2f"}, subject=Subject(asset))
    paths = _paths(prices, table.query("kind != 'remembered'")["date"], asset)
    return ReportSection(TITLE, answer, [Notes([_CAUTION]), paths, days], explained("regime", "pinned"))


def _paths(prices: pd.DataFrame, dates: pd.Series, asset: str) -> Chart:
    panel = Panel.of(prices)
    unit = unit_of(prices)
    chart = Chart(
        "The quarter before, and the month after",
        "Each path is measured from its own day. Right of zero is what followed, which today's line has yet to show.",
        unit.move.capitalize(),
        unit.figure,
        "Sessions from that day",
        name="days-like-today",
        height=420,
        subject=Subject(asset),
    )
    for place, date in enumerate(dates):
        path = pd.Series(panel.returns).cumsum()
        path.index -= panel.days.searchsorted(date.to_datetime64())
        chart.line(
            path.loc[-QUARTER:MONTH] - path[0], day(date) if place else "today", SERIES[place], 1.4 if place else 3.2
        )
    return chart.set_layout(hovermode="x unified")
