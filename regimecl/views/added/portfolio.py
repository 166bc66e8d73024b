"""A book, a backtest of strategies and an allocation, from the tables that a run keeps of them."""

import pandas as pd

from regimecl.data.selection import where
from regimecl.data.sessions import yearly_sessions
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.added.pages import Tables
from regimecl.views.blocks import Block, Notes, ReportSection, Table, notices
from regimecl.views.book.risk import book_sections
from regimecl.views.charts.chart import Chart
from regimecl.views.glossary import explained
from regimecl.views.theme import GREY, SERIES, Style, faded

_PLAIN = ("buy-and-hold", "dated-weights", "equal-weight")
_BRIEF = ["return", "total_return", "sharpe", "sharpe_error", "max_drawdown", "es_975", "turnover", "vol_miss"]
_NET = "Yearly, and net of costs; ± gives a 95% interval."


def sections(tables: Tables) -> list[ReportSection]:
    views = {"strategy": _strategies, "allocation": _allocation}
    risk = book_sections(book) if (book := BookFigures.from_extras(tables)) else []
    return risk + [view(tables) for name, view in views.items() if name in tables]


def _strategies(tables: Tables) -> ReportSection:
    chart = Chart("Exposure", "", "Gross exposure, of capital", ".0%")
    exposure = _lines(chart, _wide(tables["strategy_daily"], "exposure"))
    return _section("Do the forecasts help to size a position?", tables, "strategy", exposure)


def _allocation(tables: Tables) -> ReportSection:
    weights = tables["allocation_weights"]
    latest = where(weights, date=weights["date"].max()).sort_values("weight", ascending=False)
    held = Table(f"Weights of {latest['date'].max():%Y-%m-%d}", latest[["asset", "weight"]])
    return _section("Does remembering crises help to allocate?", tables, "allocation", _areas(weights), held)


def _section(title: str, tables: Tables, name: str, *own: Block) -> ReportSection:
    about = tables[name].iloc[0]
    returns = _wide(tables[f"{name}_daily"], "return")
    answer, *findings = about["verdict"].replace(". It ", ".\nIt ", 1).splitlines()
    wealth = (1 + returns).cumprod()
    falls = wealth / wealth.cummax().clip(lower=1) - 1
    growth = _lines(Chart("Growth, net of costs", "", "Value of 1 invested", ".3g", name="growth"), wealth)
    deepest = falls.groupby(falls.index.to_period("W")).transform("min")
    summary = tables[f"{name}_summary"]
    year = yearly_sessions(returns.index.to_numpy())[-1]
    blocks = (
        Notes(findings),
        notices(about["notices"].splitlines()),
        growth.set_layout(yaxis_type="log"),
        _lines(Chart("Drawdown", "The lowest of each week.", "Below the last high", ".1%"), deepest),
        *own,
        Table(f"From {returns.index[0]:%Y-%m-%d} to {returns.index[-1]:%Y-%m-%d}", _brief(summary), _NET),
        Table("By the state known before each day", _brief(tables[f"{name}_by_state"], "state"), _NET),
        _periods("In the named crises", tables[f"{name}_by_crisis"], year, "crisis"),
        _periods("By regime", tables[f"{name}_by_regime"], year, "start", "state"),
        Table("Every figure, over all days", summary, folded=True),
    )
    return ReportSection(title, answer, blocks, explained("ES"))


def _brief(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return rows.assign(sharpe_error=rows["sharpe_high"] - rows["sharpe"]).filter([*keys, "strategy", *_BRIEF])


def _periods(title: str, rows: pd.DataFrame, year: float, *keys: str) -> Table:
    """With what was really gained or lost, as a few weeks' loss reads several times worse at a yearly rate."""
    rows = rows.assign(total_return=(1 + rows["return"]) ** (rows["days"] / year) - 1).drop(columns="return")
    note = "The return is not annualised. The Sharpe ratio and turnover are yearly."
    return Table(title, _brief(rows, *keys), note, folded=len(keys) > 1)


def _areas(weights: pd.DataFrame) -> Chart:
    wide = weights.pivot(index="date", columns="asset", values="weight")
    wide = wide.groupby(wide.index.to_period("M")).tail(1)
    wide = wide[wide.mean().sort_values(ascending=False).index]
    if len(wide.columns) > len(SERIES):
        rest = wide.columns[len(SERIES) - 1 :]
        wide = wide.drop(columns=rest).assign(**{f"{len(rest)} others": wide[rest].sum(axis=1)})
    chart = Chart("The learner's weights", "The last decision of each month.", "Weight", ".1%", name="weights")
    for (name, share), colour in zip(wide.items(), SERIES, strict=False):
        chart.line(share, name, colour, 0, stackgroup="all", fillcolor=faded(colour, 0.75))
    return chart.set_layout(yaxis_range=[0, 1])


def _lines(chart: Chart, wide: pd.DataFrame) -> Chart:
    """Draw a line per strategy, with a point a week, as decades of daily points would only weigh the page down."""
    for place, (strategy, weekly) in enumerate(wide.groupby(wide.index.to_period("W")).tail(1).items()):
        colour = GREY if strategy in _PLAIN else SERIES[place % len(SERIES)]
        chart.line(weekly, strategy, Style(colour, "dot" if strategy.endswith((":gjr-fhs", "finetune")) else "solid"))
    return chart


def _wide(daily: pd.DataFrame, column: str) -> pd.DataFrame:
    return daily.pivot(index="date", columns="strategy", values=column)[daily["strategy"].unique()]
