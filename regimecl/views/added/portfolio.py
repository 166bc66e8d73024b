"""Portfolio risk, strategy backtests and the allocator."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from regimecl.data.sessions import yearly_sessions
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.blocks import Block, Chart, Notes, ReportSection, Table, notices
from regimecl.views.book.risk import book_sections
from regimecl.views.charts import theme, timeline
from regimecl.views.glossary import explained
from regimecl.wording import heading

Extras = Mapping[str, pd.DataFrame]

MOST_AREAS = len(theme.SERIES) - 1
QUARTER = 63
_PLAIN = ("buy-and-hold", "dated-weights", "equal-weight")
_SHARPE = ("sharpe", "sharpe_low", "sharpe_high")
_FORMATS = (
    dict.fromkeys(("return", "total_return", "yearly_vol", "max_drawdown", "exposure", "monthly_vol_miss"), ".1%")
    | dict.fromkeys(("es_975", "cost", "beyond_limit"), ".2%")
    | dict.fromkeys(_SHARPE, ".2f")
    | dict.fromkeys(("sharpe_gap", "sharpe_gap_low", "sharpe_gap_high"), "+.2f")
    | {"turnover": ".1f", "vol_miss": "+.1%", "days": ",d"}
)
_BRIEF = ["strategy", "days", "return", "yearly_vol", *_SHARPE, "max_drawdown", "es_975", "turnover"]
_NET = "Return, volatility and turnover are yearly, and net of costs. Low and high bound a 95% interval."
_HEADINGS = {
    "return": "Yearly return",
    "total_return": "Return over its days",
    "yearly_vol": "Yearly volatility",
    "es_975": "97.5% ES",
    "max_drawdown": "Deepest fall",
    "sharpe_low": "Sharpe, low",
    "sharpe_high": "Sharpe, high",
    "sharpe_gap_low": "Gap, low",
    "sharpe_gap_high": "Gap, high",
    "vol_miss": "Miss from target",
    "monthly_vol_miss": "Monthly miss",
}


def sections(extras: Extras) -> list[ReportSection]:
    views = {"strategy": _strategies, "allocation": _allocation}
    risk = book_sections(book) if (book := BookFigures.from_extras(extras)) else []
    return risk + [view(extras) for name, view in views.items() if name in extras]


def _strategies(extras: Extras) -> ReportSection:
    about, daily = extras["strategy"].iloc[0], extras["strategy_daily"]
    returns = _wide(daily, "return")
    year = _year(returns)
    vol = _lines(returns.rolling(QUARTER).std() * year**0.5, "Volatility over a quarter, yearly", ".0%")
    vol.add_hline(y=about["target_vol"], line={"color": theme.GREY, "dash": "dash", "width": 1})
    brief = [*_BRIEF, "vol_miss"]
    blocks: list[Block] = [
        _wealth(returns),
        _drawdowns(returns),
        Chart("Volatility against the target", vol, "The dashed line is the target, which only vol-target aims at."),
        Chart("Exposure", _lines(_wide(daily, "exposure"), "Gross exposure, of capital", ".0%")),
        _table("Over all days", extras["strategy_summary"], _NET),
        _table("By the state known before each day", extras["strategy_by_state"][["state", *brief]], _NET),
        _stretches("In the named crises", extras["strategy_by_crisis"][["crisis", *brief]], year),
        _stretches("By regime", extras["strategy_by_regime"][["start", "state", *brief]], year, folded=True),
    ]
    return _section("Do the forecasts help to size a position?", about, blocks)


def _allocation(extras: Extras) -> ReportSection:
    about, returns = extras["allocation"].iloc[0], _wide(extras["allocation_daily"], "return")
    updates = extras["allocation_updates"]
    gate = updates.groupby(["strategy", "gate"], sort=False).size().rename("updates").reset_index()
    memory = extras["allocation_memory"]
    kinds = memory["crisis"].map(lambda name: "peak" if name.startswith("peak-") else "crisis" if name else "ordinary")
    held = memory.assign(kind=kinds).groupby(["asset_class", "kind"])["date"].nunique().rename("days").reset_index()
    blocks: list[Block] = [
        _wealth(returns),
        _drawdowns(returns),
        Chart(
            "The learner's weights",
            _areas(extras["allocation_weights"]),
            "The last decision of each month.",
            name="weights",
        ),
        _stretches("In the named crises", extras["allocation_by_crisis"][["crisis", *_BRIEF]], _year(returns)),
        _table("Over all days", extras["allocation_summary"], _NET),
        _table("By the state known before each day", extras["allocation_by_state"][["state", *_BRIEF]], _NET),
        _table("What the gate did", gate, note="None is an update with no crisis to guard.", half=True),
        _table("What the learner remembers", held, half=True),
    ]
    return _section("Does remembering crises help to allocate?", about, blocks, "the gate")


def _areas(weights: pd.DataFrame) -> go.Figure:
    wide = weights.pivot(index="date", columns="asset", values="weight")
    wide = wide.groupby(wide.index.to_period("M")).tail(1)
    ranked = wide.mean().sort_values(ascending=False).index
    shown = ranked if len(ranked) <= MOST_AREAS + 1 else ranked[:MOST_AREAS]
    areas = [(theme.plain(asset), wide[asset], colour) for asset, colour in zip(shown, theme.SERIES, strict=False)]
    if len(rest := ranked[len(shown) :]):
        areas.append((f"{len(rest)} others", wide[rest].sum(axis=1), theme.GREY))
    figure = theme.styled(y="Weight", y_format=".0%").update_yaxes(range=[0, 1])
    for name, share, colour in areas:
        look = {"line": {"width": 0, "color": colour}, "fillcolor": theme.faded(colour, 0.75), "mode": "lines"}
        figure.add_scatter(x=timeline.days(wide.index), y=timeline.values(share), name=name, stackgroup="all", **look)
    return figure


def _wealth(returns: pd.DataFrame) -> Chart:
    figure = _lines((1 + returns).cumprod(), "Value of 1 invested", ".3~g").update_yaxes(type="log")
    return Chart("Growth, net of costs", figure, name="growth")


def _drawdowns(returns: pd.DataFrame) -> Chart:
    wealth = (1 + returns).cumprod()
    falls = wealth / wealth.cummax().clip(lower=1) - 1
    deepest = falls.groupby(falls.index.to_period("W")).transform("min")
    return Chart("Drawdown", _lines(deepest, "Below the last high", ".0%"), "The lowest of each week.")


def _lines(wide: pd.DataFrame, label: str, spec: str) -> go.Figure:
    """A line per strategy, with a point a week, as decades of daily points would only weigh the page down."""
    weekly = wide.groupby(wide.index.to_period("W")).tail(1)
    figure, days = theme.styled(y=label, y_format=spec), timeline.days(weekly.index)
    for place, name in enumerate(weekly):
        colour = theme.GREY if name in _PLAIN else theme.SERIES[place % len(theme.SERIES)]
        line = {"color": colour, "width": 1.3, "dash": "dot" if name.endswith((":gjr-fhs", "finetune")) else "solid"}
        figure.add_scatter(x=days, y=timeline.values(weekly[name]), name=theme.plain(name), line=line, mode="lines")
    return figure


def _wide(daily: pd.DataFrame, column: str) -> pd.DataFrame:
    return daily.pivot(index="date", columns="strategy", values=column)[list(daily["strategy"].unique())]


def _section(title: str, about: pd.Series, blocks: list[Block], *words: str) -> ReportSection:
    answer, *findings = about["verdict"].replace(". It ", ".\nIt ", 1).splitlines()
    blocks = [Notes(findings), notices(about["notices"].splitlines()), *blocks]
    return ReportSection(title, answer, blocks, explained("ES", *words))


def _table(title: str, frame: pd.DataFrame, note: str = "", *, half: bool = False, folded: bool = False) -> Table:
    words = {name: _HEADINGS.get(name, heading(name)) for name in frame}
    formats = {words[name]: spec for name, spec in _FORMATS.items() if name in words}
    return Table(title, frame.rename(columns=words), formats, note, half=half, folded=folded)


def _stretches(title: str, frame: pd.DataFrame, year: int, folded: bool = False) -> Table:
    """With what was really gained or lost, as a few weeks' loss reads several times worse at a yearly rate."""
    total = (1 + frame["return"]) ** (frame["days"] / year) - 1
    frame = frame.assign(**{"return": total}).rename(columns={"return": "total_return"})
    note = "The return is not annualised. Volatility, Sharpe ratio and turnover are yearly."
    return _table(title, frame, note, folded=folded)


def _year(returns: pd.DataFrame) -> int:
    return int(yearly_sessions(returns.index.to_numpy())[-1])
