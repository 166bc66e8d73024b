"""A book's risk: its limits, what it could lose, why that moved, and what a validator needs to know of it."""

import pandas as pd

from regimecl.data.selection import where
from regimecl.portfolio.risk.figures import BookFigures
from regimecl.portfolio.risk.limits import WHOLE
from regimecl.views.blocks import Block, Headline, Headlines, Notes, ReportSection, Subject, Table, notices
from regimecl.views.book import tables
from regimecl.views.charts.chart import Chart, ranking, sum_of_parts
from regimecl.views.glossary import explained
from regimecl.views.theme import BLUE, GREEN, GREY, RED, YELLOW, faded, style_of
from regimecl.wording import day, listed

MOST_BARS = 25
MOST_LIMITS = 6
MOST_UNDERLYINGS = 1000
_NEAR_LIMIT = 0.9

_METHOD = [
    "Each past period, with all assets together, is a scenario. In it, each asset's return is divided by the "
    "volatility that had been forecast for it, and then given the volatility and both tails that are forecast today.",
    "A horizon of several days uses that many real days in a row and the model's own forecast of them. Nothing is "
    "scaled by the square root of time.",
    "Today's correlation comes from taking recent periods more often, and from each asset's beta to the lead asset.",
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
    return [_risk_section(book), _evidence(book)] if len(book.data) else [_risk_section(book)]


def loss_headline(label: str, loss: float, book: BookFigures, more: str = "", colour: str | None = None) -> Headline:
    """In money, if the capital is known."""
    share = f"{loss:z.2%} of {book.capital:,.0f}" if book.capital else "of capital"
    return Headline(label, book.amount(loss), share, more, colour=colour)


def limit_headlines(book: BookFigures, limits: pd.DataFrame, when: str = "") -> list[Headline]:
    """The most used of rows like those of `book.limits`."""
    return [
        Headline(
            f"Limit of {_holder(row.name)}{when}",
            f"{row.use:.0%} used",
            f"{book.reporting_currency or ''} {row.var_99:,.0f} of {row.var_limit:,.0f} in one-day VaR".strip(),
            f"{abs(row.var_limit - row.var_99):,.0f} {'over' if row.exceeded else 'to spare'}",
            colour=RED if row.exceeded else YELLOW if row.use >= _NEAR_LIMIT else GREEN,
        )
        for row in limits.sort_values("use", ascending=False)[:MOST_LIMITS].itertuples()
    ]


def limit_finding(book: BookFigures) -> str:
    """A sentence to append, if the book has limits."""
    if exceeded := listed(map(_holder, where(book.limits, exceeded=True)["name"])):
        return f" The VaR limit of {exceeded} is exceeded."
    return "" if book.limits.empty else " No limit is exceeded."


def outcomes(book: BookFigures) -> pd.DataFrame:
    """Each one-day VaR and the P&L that followed, in that day's money or as shares of capital, and their `basis`."""
    published = book.record[book.record["desk"].isna()].set_index("date")["capital"]
    rows = book.one_day_checks().set_index("date").rename(columns={"simple_return": "pnl"})
    if book.capital:
        rows[["pnl", "var_99"]] = rows[["pnl", "var_99"]].mul(
            published.reindex(rows.index).fillna(book.capital), axis=0
        )
    rows["basis"] = pd.Series("as published", published.index).reindex(rows.index, fill_value="backtest")
    return rows[["realised_on", "pnl", "var_99", "basis"]]


def breach_table(book: BookFigures, rows: pd.DataFrame, title: str) -> Table:
    """Of rows of `outcomes`."""
    words, spec = tables.unit(book)
    note = f"{words}. On a day with no published VaR, the backtest of today's positions stands in."
    return Table(title, rows.query("-pnl > var_99 > 0")[::-1], note, {"realised_on": "Day", "pnl": "P&L"}, spec)


def _risk_section(book: BookFigures) -> ReportSection:
    """Its first two blocks are its headlines."""
    span = "one-day" if book.horizon == 1 else f"{book.horizon}-day"
    var = book.figures["var_99"]
    losses = {
        "99% VaR": var,
        "97.5% ES": book.figures["es_975"],
        f"{span.capitalize()} volatility": book.figures["vol"],
    }
    losses |= book.stressed.set_index("crisis")["es_975"].dropna().add_prefix("ES in ").to_dict()
    if year := book.stressed_es:
        losses[f"ES in its worst year, from {day(pd.Timestamp(year['start']))}"] = year["es_975"]
    blocks = (
        Headlines(limit_headlines(book, book.limits)),
        Headlines([loss_headline(label, loss, book) for label, loss in losses.items()], bool(book.doubts())),
        tables.questions(book),
        Notes([book.verdict(), *tables.exception_sentences(book)]),
        notices(book.notices),
        *(_record(book) if len(book.record) and book.horizon == 1 else ()),
        *((tables.desks_by_horizon(book), tables.positions_by_horizon(book)) if len(book.horizons) else ()),
        _change(change) if (change := tables.change(book)) else None,
        _contributions(tables.components(book, MOST_BARS)),
        tables.limits(book),
        tables.desks(book),
        tables.greeks(book, MOST_UNDERLYINGS),
        tables.options(book),
        _backtest(book, span),
        tables.scores(book),
        tables.stressed(book),
        tables.positions(book),
    )
    money = f"{book.amount(var)}, or " if book.capital else ""
    answer = f"As of {day(book.as_of)}, its {span} 99% VaR is {money}{var:.2%} of capital.{limit_finding(book)}"
    answer += "".join(f" It rests on a {mark} forecast." for mark in book.doubts())
    return ReportSection("What could the portfolio lose?", answer, blocks, explained("VaR", "ES", "FZ0") | _CAUSES)


def _evidence(book: BookFigures) -> ReportSection:
    note = "A proxy stands in before an asset's first price. Repairs to the prices are among the notices above."
    blocks = (
        Table("Data and proxies", book.data, note),
        Table("Method", pd.DataFrame({"How the figures are made": _METHOD})),
        Table("Caveats", pd.DataFrame({"What they leave out": _LEFT_OUT})),
    )
    proxied = book.data["proxy"].ne("").sum()
    answer = f"They rest on the prices of {len(book.data):,} risk factors, of which {proxied or 'none'} needed a proxy."
    return ReportSection("What do the portfolio's figures rest on?", answer, blocks)


def _holder(name: str) -> str:
    return "the book" if name == WHOLE else name


def _record(book: BookFigures) -> tuple[Block, ...]:
    every = outcomes(book)
    rows = where(every, basis="as published").set_index("realised_on")
    note = "Each day's P&L on the positions that its VaR was published for. An orange bar is a breach."
    chart = Chart("The published record: P&L against VaR", note, *tables.unit(book), name="record", least_places=3)
    chart.bars(
        rows["pnl"],
        "P&L",
        (-rows["pnl"] > rows["var_99"]).map({True: RED, False: GREY}),
        width=min(0.8, len(rows) / 20),
    )
    chart.line(-rows["var_99"], "99% VaR, as published", BLUE, 2)
    breaches = breach_table(book, every[every["realised_on"] >= rows.index.min()], "Breaches since the record began")
    return chart.set_layout(xaxis_type="category", xaxis_nticks=6), breaches, tables.record(book)


def _change(table: Table) -> Chart:
    parts = table.frame.set_index("cause").iloc[:, -1]
    note = f"{table.note} The causes are under “In plain words”."
    chart = Chart(table.title, note, x=table.heading_of(parts.name), name="change", half=True, subject=table.subject)
    return sum_of_parts(chart, parts, table.formats[parts.name])


def _contributions(table: Table) -> Chart:
    parts = table.frame.set_index("asset")["es_975"]
    label = "Part of the 97.5% ES"
    chart = Chart(table.title, table.note, x=label, x_format=".2%", name="components", half=True, subject=table.subject)
    chart.height = max(chart.height, 20 * len(parts))
    return ranking(chart, parts, "", BLUE).set_layout(margin_t=8)


def _backtest(book: BookFigures, span: str) -> Chart:
    label = f"The {span} loss that followed, of capital"
    subject = Subject(None, book.model, book.horizon)
    chart = Chart("Backtest: losses against the 99% VaR", "", label, ".2%", name="var", subject=subject)
    history = book.history.set_index("date")
    for name, var in history.groupby("model", sort=False)["var_99"]:
        chart.line(var, name, style_of(name if name == book.model else "gjr-fhs"), 1.1)
    own = where(history, model=book.model)
    losses = -own["simple_return"]
    chart.dots(losses[losses > 0], "loss", faded(GREY, 0.5), 3)
    chart.dots(losses[losses > own["var_99"]], "breach", RED, 7)
    return chart
