"""Days like today: the nearest past regimes and remembered crisis days, and what followed them."""

import pandas as pd

from regimecl.data.panel import Panel
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import MONTH, QUARTER
from regimecl.views.blocks import Block, Chart, Notes, ReportSection, Subject, Table
from regimecl.views.charts.theme import BLUE, SERIES, faded, solid, styled
from regimecl.views.charts.units import Unit, unit_of
from regimecl.views.glossary import explained
from regimecl.wording import counted, day

TITLE = "Days like today"
_FAR = 1
"""In standard deviations. A day that is further off is hardly like today."""
_CAUTION = (
    "This is a description, and not a forecast. Days that look alike have been followed by very different months, and "
    "a crisis is barely predictable, so no probability of one is given."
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
    table, asset = run.days_like_today(), run.shown_asset
    today, regimes, remembered = (table[table["kind"] == kind] for kind in ("today", "regime", "remembered"))
    if regimes.empty:
        return ReportSection(TITLE, f"The prices of {asset} hold no earlier regime to compare today with.")
    prices, nearest = run._rows("prices", asset=asset), regimes.iloc[0]
    unit = unit_of(prices)
    low, high = (f"{move:+{unit.figure}}" for move in regimes["next_return"].agg(["min", "max"]))
    answer = (
        f"For {asset}, the past day most like {day(today['date'].iloc[0])} is {day(nearest['date'])}, in a "
        f"{nearest['state']} regime{', though no day is close' * bool(nearest['distance'] > _FAR)}. In the month after "
        f"the nearest {counted(len(regimes), 'day')}, its move was between {low} and {high}."
    )
    distance = f"Distance is in standard deviations over the next four columns; over {_FAR} is far."
    tables = {
        "The nearest day of each of the nearest regimes": pd.concat([today, regimes]).drop(columns="crisis"),
        "The nearest day of each crisis in memory": remembered.drop(columns="state"),
    }
    blocks: list[Block] = [Notes([_CAUTION]), _paths(prices, pd.concat([today, regimes])["date"], unit, asset)]
    for title, rows in tables.items():
        formats = dict.fromkeys(_FIGURES, unit.figure) | {"distance": ".2f"}
        note = f"{distance} “Then” is the {MONTH} sessions that followed."
        blocks.append(Table(title, rows.drop(columns="kind"), formats, note, headings=_FIGURES, subject=Subject(asset)))
    return ReportSection(TITLE, answer, blocks, explained("regime", "pinned"))


def _paths(prices: pd.DataFrame, dates: pd.Series, unit: Unit, asset: str) -> Chart:
    panel = Panel.of(prices)
    path = pd.Series(panel.returns).cumsum()
    figure = styled(
        "Sessions from that day", unit.move.capitalize(), y_format=unit.tick, height=400, hovermode="x unified"
    )
    for place, date in enumerate(dates):
        middle = panel.days.searchsorted(date.to_datetime64())
        around = path.loc[middle - QUARTER : middle + MONTH] - path[middle]
        line = solid(faded(SERIES[place], 0.8), 1.4) if place else solid(BLUE, 3.2)
        figure.add_scatter(x=around.index - middle, y=around, name=day(date) if place else "today", line=line)
    note = "Each path is measured from its own day. Right of zero is what followed, which today's line has yet to show."
    figure.update_yaxes(hoverformat=unit.figure)
    return Chart(
        "The quarter before, and the month after", figure, note, name="days-like-today", subject=Subject(asset)
    )
