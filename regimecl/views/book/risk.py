"""A book's risk: what it could lose, why that moved, and what a validator needs to know of it."""

import pandas as pd
import plotly.graph_objects as go

from regimecl.portfolio.risk.figures import BookFigures
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table, notices
from regimecl.views.book import tables as tables
from regimecl.views.charts import theme, timeline
from regimecl.views.charts.parts import parts_figure
from regimecl.views.glossary import explained
from regimecl.wording import day

MOST_BARS = 25

_METHOD = [
    "Each past period, with all assets together, is a scenario. In it, each asset's return is divided by the "
    "volatility that had been forecast for it, and then given the volatility and both tails that are forecast today.",
    "A horizon of several days uses that many real days in a row and the model's own forecast of them. Nothing is "
    "scaled by the square root of time.",
    "Recent periods are taken more often, which gives today's correlation. The positions are only revalued.",
    "Periods run from one of the book's sessions to the next, so a weekend's P&L falls in Monday's.",
    "The backtest holds the stated weights, and uses only what was known on each day. Its P&L is hypothetical.",
    "Stresses revalue today's positions on past days as they were, without any rescaling.",
]
_LIMITS = [
    "Bonds' convexity and carry, fees and intraday trades are left out, and so are changes in the options' skew.",
    "A proxy is a regression and not history. For a single asset its crisis volatility can be off by half.",
    "A one-day figure books each market at its own close, so it understates how far distant markets move together.",
    "A stressed ES rests on the worst few days of its period. Ten years hold only about 250 separate ten-day periods.",
    "There are no liquidity horizons, non-modellable risk factors or P&L attribution, so this is no capital figure.",
]


def book_sections(book: BookFigures) -> list[ReportSection]:
    return [_risk_section(book), *([_evidence(book)] if len(book.data) else [])]


def loss_headline(label: str, loss: float, book: BookFigures, before: float | None = None) -> Headline:
    details = [f"{book.amount(loss)} of {book.capital:,.0f}" if book.capital else "of capital"]
    if before is not None:
        details.append(f"{'up' if loss > before else 'down'} {book.amount(abs(loss - before))} on the day")
    return Headline(label, f"{loss:z.2%}", "\n".join(details))


def _risk_section(book: BookFigures) -> ReportSection:
    span, subject = "one-day" if book.horizon == 1 else f"{book.horizon}-day", Subject(None, book.model, book.horizon)
    labels = {"vol": f"{span.capitalize()} volatility", "var_99": "99% VaR", "es_975": "97.5% ES"}
    losses = {label: book.figures[name] for name, label in labels.items()}
    losses |= {f"ES in {crisis}": es for crisis, es in book.stressed.set_index("crisis")["es_975"].dropna().items()}
    if year := book.stressed_es:
        losses[f"ES in its worst year, from {day(pd.Timestamp(year['start']))}"] = year["es_975"]
    history = _breaches(book.history, book.model, span)
    blocks: list[Block] = [
        Headlines([loss_headline(label, loss, book) for label, loss in losses.items()], bool(book.doubts())),
        Notes([book.verdict(), *tables.exception_sentences(book)]),
        notices(book.notices),
        tables.limits(book),
        tables.questions(book),
        *([tables.desks_by_horizon(book), tables.positions_by_horizon(book)] if len(book.horizons) else []),
        *([_change(tables.change(book))] if book.change else []),
        _contributions(tables.components(book, MOST_BARS), half=bool(book.change)),
        tables.desks(book),
        tables.greeks(book),
        tables.options(book),
        tables.record(book),
        Chart("Backtest: losses against the 99% VaR", history, name="var", subject=subject),
        tables.scores(book),
        tables.stressed(book),
        tables.positions(book),
    ]
    var = book.figures["var_99"]
    money = f"{book.amount(var)}, or " if book.capital else ""
    answer = f"As of {day(book.as_of)}, its {span} 99% VaR is {money}{var:.2%} of capital."
    answer += "".join(f" It rests on a {mark} forecast." for mark in book.doubts())
    return ReportSection("What could the portfolio lose?", answer, blocks, explained("VaR", "ES", "FZ0"))


def _evidence(book: BookFigures) -> ReportSection:
    blocks: list[Block] = [
        tables.data(book),
        Table("Method", pd.DataFrame({"How the figures are made": _METHOD})),
        Table("Caveats", pd.DataFrame({"What they leave out": _LIMITS})),
    ]
    count, proxied = len(book.data), book.data["proxy"].ne("").sum()
    answer = f"They rest on the prices of {count:,} risk factors, with a proxy for the past of {proxied or 'none'}."
    return ReportSection("What do the portfolio's figures rest on?", answer, blocks)


def _change(table: Table) -> Chart:
    label = table.frame.columns[-1]
    figure = parts_figure(table.frame.set_index("cause")[label], table.heading_of(label), table.formats[label])
    return Chart(table.title, figure, table.note, half=True, name="change", subject=table.subject)


def _contributions(table: Table, half: bool) -> Chart:
    bars = theme.styled(y="Part of the 97.5% ES", y_format=".2%").update_xaxes(type="category")
    bars.add_bar(x=list(map(theme.plain, table.frame["asset"])), y=timeline.values(table.frame["es_975"]), name="ES")
    return Chart(table.title, bars, table.note, half, name="components", subject=table.subject)


def _breaches(history: pd.DataFrame, model: str, span: str) -> go.Figure:
    figure = theme.styled(y=f"The {span} loss that followed, of capital", y_format=".2~%")
    own = history[history["model"] == model]
    lost, breached = own[own["simple_return"] < 0], own[own["simple_return"] < -own["var_99"]]
    dots = {"loss": (lost, theme.faded(theme.GREY, 0.5), 3), "breach": (breached, theme.RED, 7)}
    for name, rows in history.groupby("model", sort=False):
        line = theme.line_of(model, 1.2) if name == model else theme.line_of("gjr-fhs", 0.9) | {"dash": "dot"}
        days, var = timeline.days(rows["date"]), timeline.values(rows["var_99"])
        figure.add_scatter(x=days, y=var, name=theme.plain(name), line=line)
    for name, (rows, colour, size) in dots.items():
        days, losses = timeline.days(rows["date"]), timeline.values(-rows["simple_return"])
        figure.add_scatter(x=days, y=losses, mode="markers", name=name, marker={"color": colour, "size": size})
    return figure
