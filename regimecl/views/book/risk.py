"""A book's risk: its limits, what it could lose, why that moved, and what a validator needs to know of it."""

from dataclasses import replace

import pandas as pd

from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.limits import WHOLE
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table, notices
from regimecl.views.book import tables
from regimecl.views.charts.parts import parts_figure
from regimecl.views.charts.theme import BLUE, GREY, RED, ZONES, faded, line_of, plain, solid, styled
from regimecl.views.charts.timeline import add_dots, add_line, days, over_time, values
from regimecl.views.glossary import explained
from regimecl.wording import day, listed

MOST_BARS, MOST_LIMITS = 25, 6
_NEAR_LIMIT = 0.9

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
_LEFT_OUT = [
    "Bonds' convexity and carry, fees and intraday trades are left out, and so are changes in the options' skew.",
    "A proxy is a regression and not history. For a single asset its crisis volatility can be off by half.",
    "A one-day figure books each market at its own close, so it understates how far distant markets move together.",
    "A stressed ES rests on the worst few days of its period. Ten years hold only about 250 separate ten-day periods.",
    "There are no liquidity horizons, non-modellable risk factors or P&L attribution, so this is no capital figure.",
]
_CAUSES = {
    "positions": "A cause of a change in VaR: trades, and the change in the value of what is held.",
    "volatilities": "A cause: the assets' own forecasts, with a weekend that lies ahead.",
    "retraining": "A cause: the net's weights were updated.",
    "the assets' tails": "A cause: each asset's VaR per unit of volatility.",
    "correlation": "A cause: how the assets have lately moved together.",
    "time decay": "A cause: the options are a day nearer to expiry.",
    "implied volatility": "A cause: the volatilities that the options are valued at.",
    "revisions": "A cause: prices or settings that changed after the last VaR was published.",
}


def book_sections(book: BookFigures) -> list[ReportSection]:
    return [_risk_section(book), *([_evidence(book)] if len(book.data) else [])]


def loss_headline(label: str, loss: float, book: BookFigures, colour: str | None = None, more: str = "") -> Headline:
    """In money, if the capital is known."""
    share = f"{loss:z.2%} of {book.capital:,.0f}" if book.capital else "of capital"
    return Headline(label, book.amount(loss), f"{share}\n{more}".strip(), colour)


def limit_headlines(book: BookFigures, limits: pd.DataFrame, when: str = "") -> Headlines:
    """The most used of rows like those of `book.limits`."""
    items, currency = [], book.reporting_currency or ""
    for row in limits.sort_values("use", ascending=False)[:MOST_LIMITS].itertuples():
        detail = f"{currency} {row.var_99:,.0f} of {row.var_limit:,.0f}".strip()
        detail += f"\n{abs(row.var_limit - row.var_99):,.0f} {'over' if row.exceeded else 'to spare'}"
        colour = RED if row.exceeded else ZONES["yellow" if row.use >= _NEAR_LIMIT else "green"]
        items.append(Headline(f"Limit of {_holder(row.name)}{when}", f"{row.use:.0%} used", detail, colour))
    return Headlines(items)


def limit_finding(book: BookFigures) -> str:
    """A sentence to append, if the book has limits."""
    exceeded = list(map(_holder, book.limits["name"][book.limits["exceeded"].eq(True)]))
    return (
        f" The VaR limit of {listed(exceeded)} is exceeded."
        if exceeded
        else " No limit is exceeded." * (len(book.limits) > 0)
    )


def outcomes(book: BookFigures) -> pd.DataFrame:
    """Each one-day VaR and the P&L that followed, in that day's money or as shares of capital, and their `basis`."""
    published = book.record[book.record["desk"].isna()].set_index("date")["capital"]
    rows = book.one_day_checks().set_index("date")
    capital = published.reindex(rows.index).fillna(book.capital) if book.capital else 1
    basis = pd.Series("as published", published.index).reindex(rows.index, fill_value="backtest")
    return rows[["realised_on"]].assign(
        pnl=rows["simple_return"] * capital, var_99=rows["var_99"] * capital, basis=basis
    )


def breach_table(book: BookFigures, rows: pd.DataFrame, title: str) -> Table:
    """Of rows of `outcomes`."""
    rows = rows[(-rows["pnl"] > rows["var_99"]) & (rows["var_99"] > 0)][::-1]
    formats = dict.fromkeys(("pnl", "var_99"), ",.0f" if book.capital else ".2%")
    note = f"{_unit(book)}. On a day with no published VaR, the backtest of today's positions stands in."
    return Table(title, rows, formats, note, headings={"realised_on": "Day", "pnl": "P&L"})


def _risk_section(book: BookFigures) -> ReportSection:
    span = "one-day" if book.horizon == 1 else f"{book.horizon}-day"
    labels = {"var_99": "99% VaR", "es_975": "97.5% ES", "vol": f"{span.capitalize()} volatility"}
    losses = {label: book.figures[name] for name, label in labels.items()}
    losses |= {f"ES in {crisis}": es for crisis, es in book.stressed.set_index("crisis")["es_975"].dropna().items()}
    if year := book.stressed_es:
        losses[f"ES in its worst year, from {day(pd.Timestamp(year['start']))}"] = year["es_975"]
    blocks: list[Block] = [
        limit_headlines(book, book.limits),
        Headlines([loss_headline(label, loss, book) for label, loss in losses.items()], bool(book.doubts())),
        tables.questions(book),
        Notes([book.verdict(), *tables.exception_sentences(book)]),
        notices(book.notices),
        *(_record(book) if len(book.record) and book.horizon == 1 else []),
        *([tables.desks_by_horizon(book), tables.positions_by_horizon(book)] if len(book.horizons) else []),
        *([_change(tables.change(book))] if book.change else []),
        _contributions(tables.components(book, MOST_BARS)),
        replace(tables.limits(book), folded=len(book.limits) <= MOST_LIMITS),
        tables.desks(book),
        tables.greeks(book),
        tables.options(book),
        _backtest(book, span),
        tables.scores(book),
        tables.stressed(book),
        tables.positions(book),
    ]
    var = book.figures["var_99"]
    money = f"{book.amount(var)}, or " if book.capital else ""
    answer = f"As of {day(book.as_of)}, its {span} 99% VaR is {money}{var:.2%} of capital.{limit_finding(book)}"
    answer += "".join(f" It rests on a {mark} forecast." for mark in book.doubts())
    return ReportSection("What could the portfolio lose?", answer, blocks, explained("VaR", "ES", "FZ0") | _CAUSES)


def _evidence(book: BookFigures) -> ReportSection:
    blocks: list[Block] = [
        tables.data(book),
        Table("Method", pd.DataFrame({"How the figures are made": _METHOD})),
        Table("Caveats", pd.DataFrame({"What they leave out": _LEFT_OUT})),
    ]
    count, proxied = len(book.data), book.data["proxy"].ne("").sum()
    answer = f"They rest on the prices of {count:,} risk factors, with a proxy for the past of {proxied or 'none'}."
    return ReportSection("What do the portfolio's figures rest on?", answer, blocks)


def _holder(name: str) -> str:
    return "the book" if name == WHOLE else name


def _unit(book: BookFigures) -> str:
    return f"In {book.reporting_currency or 'money'}" if book.capital else "Of capital"


def _record(book: BookFigures) -> list[Block]:
    every = outcomes(book)
    rows, spec = every[every["basis"] != "backtest"].set_index("realised_on"), ",.0f" if book.capital else ".2%"
    figure = over_time(_unit(book), spec, spec, xaxis_type="category", xaxis_nticks=6)
    colours = (-rows["pnl"] > rows["var_99"]).map({True: RED, False: faded(GREY, 0.7)})
    figure.add_bar(x=days(rows.index), y=rows["pnl"], name="P&L", marker_color=colours)
    add_line(figure, -rows["var_99"], "99% VaR, as published", solid(BLUE, 2))
    note = "Each day's P&L on the positions that its VaR was published for. An orange bar is a breach."
    chart = Chart("The published record: P&L against VaR", figure, note, name="record", sparse=len(rows) < 3)
    since = every[every["realised_on"] >= rows.index.min()]
    return [chart, breach_table(book, since, "Breaches since the record began"), tables.record(book)]


def _change(table: Table) -> Chart:
    label = table.frame.columns[-1]
    figure = parts_figure(table.frame.set_index("cause")[label], table.heading_of(label), table.formats[label])
    note = f"{table.note} The causes are explained under “In plain words”."
    return Chart(table.title, figure, note, half=True, name="change", subject=table.subject)


def _contributions(table: Table) -> Chart:
    rows, bars = table.frame, styled(y="Part of the 97.5% ES", y_format=".2%", xaxis_type="category")
    bars.add_bar(x=list(map(plain, rows["asset"])), y=values(rows["es_975"]), name="ES")
    return Chart(table.title, bars, table.note, True, "components", sparse=len(rows) < 2, subject=table.subject)


def _backtest(book: BookFigures, span: str) -> Chart:
    figure, history = (
        over_time(f"The {span} loss that followed, of capital", ".2~%", ".2%"),
        book.history.set_index("date"),
    )
    for name, rows in history.groupby("model", sort=False):
        add_line(figure, rows["var_99"], name, line_of(name, 1.2) if name == book.model else line_of("gjr-fhs", 0.9))
    own = history[history["model"] == book.model]
    losses = -own["simple_return"]
    add_dots(figure, losses[losses > 0], "loss", faded(GREY, 0.5), 3)
    add_dots(figure, losses[losses > own["var_99"]], "breach", RED, 7)
    subject = Subject(None, book.model, book.horizon)
    return Chart("Backtest: losses against the 99% VaR", figure, name="var", sparse=len(own) < 2, subject=subject)
