"""A book's risk: what it could lose, why that moved, and what a validator needs to know of it.

Release 1 wrote fewer tables and columns, and its results are drawn from what they have.
"""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd
import plotly.graph_objects as go

from regimecl.io.atomic import PathLike
from regimecl.portfolio.basel import exceptions_sentence
from regimecl.reporting import theme, timeline
from regimecl.reporting.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table, notices
from regimecl.reporting.glossary import explained
from regimecl.reporting.page import write_page
from regimecl.reporting.parts import parts_figure
from regimecl.version import __version__
from regimecl.wording import P_VALUE, day, heading

Extras = Mapping[str, pd.DataFrame]

MOST_BARS = 25
CAUSES = {
    "positions": "positions",
    "volatilities": "volatilities",
    "retraining": "retraining",
    "correlation": "correlation",
    "tail_scaling": "scaling for breaches",
    "revisions": "revised prices",
}
_HEADINGS = {
    "vol": "Volatility",
    "var_99": "99% VaR",
    "var_975": "97.5% VaR",
    "es_975": "97.5% ES",
    "incremental_var_99": "Incremental VaR",
    "worst_day": "Worst loss",
    "max_drawdown": "Deepest fall",
    "exceptions_99": "Exceptions at 99%",
    "exceptions_975": "Exceptions at 97.5%",
    "within_limits": "Within Basel's limits",
    "breach_rate_99": "Breach rate",
    "coverage_p": "Coverage p",
    "kupiec_99_p": "Kupiec p",
    "independence_p": "Independence p",
    "movement": "Daily move of VaR",
    "fz0": "FZ0",
    "fz0_difference": "FZ0 difference",
    "fz0_p": "Its p",
}
_LOSSES = ("vol", "var_99", "var_975", "es_975", "incremental_var_99", "worst_day", "loss", "breach_rate_99")
_FORMATS = dict.fromkeys(_LOSSES, ".2%") | dict.fromkeys(("weight", "share", "max_drawdown", "movement"), ".1%")
_FORMATS |= {"proxied": ".0%", "explained": ".0%", "fz0_difference": "+.3f", "days": ",d"}
_FORMATS |= dict.fromkeys(("coverage_p", "kupiec_99_p", "independence_p", "fz0_p"), P_VALUE)

_METHOD = [
    "Each asset's past returns are divided by the volatility that the model had forecast for them, and multiplied by "
    "today's forecast. Each past period, with all assets together, is a scenario that the positions are revalued in.",
    "A horizon of several days uses that many real days in a row and the model's own forecast of them. Nothing is "
    "scaled by the square root of time.",
    "Scenarios are rescaled from the correlation of their time to today's. VaR and ES widen after each recent breach.",
    "Periods run from one of the book's sessions to the next, so a weekend's P&L falls in Monday's.",
    "The backtest holds the stated weights, and uses only what was known on each day. Its P&L is hypothetical.",
    "Stresses revalue today's positions on past days as they were, without any rescaling.",
]
_LIMITS = [
    "Positions are linear. Options, convexity, carry, fees and intraday trades are out of scope.",
    "A proxy is a regression and not history. For a single asset its crisis volatility can be off by half.",
    "A one-day figure books each market at its own close, so it understates how far distant markets move together.",
    "A stressed ES rests on the worst few days of its period. Ten years hold only about 250 separate ten-day periods.",
    "There are no liquidity horizons, non-modellable risk factors or P&L attribution, so this is no capital figure.",
]


def book_sections(extras: Extras) -> list[ReportSection]:
    return [risk_section(extras), *([_evidence(extras)] if "portfolio_data" in extras else [])]


def write_book_report(extras: Extras, path: PathLike) -> None:
    about = extras["portfolio_risk"].iloc[0]
    subtitle = f"By {about['model']}, with regimecl {__version__}"
    write_page(f"The book on {day(about['as_of'])}", book_sections(extras), path, subtitle)


def risk_section(extras: Extras) -> ReportSection:
    about = extras["portfolio_risk"].iloc[0]
    span = "one-day" if about.get("horizon", 1) == 1 else f"{about['horizon']}-day"

    def table(name: str, title: str, note: str = "", money: str = "es_975", folded: bool = False) -> Table:
        return _table(title, extras.get(f"portfolio_{name}", pd.DataFrame()), about, money, note, folded)

    labels = {"vol": f"{span.capitalize()} volatility", "var_99": "99% VaR", "es_975": "97.5% ES"}
    headlines = [loss_headline(label, about[name], about) for name, label in labels.items()]
    stress = extras["portfolio_stressed"].dropna(subset="es_975")
    headlines += [loss_headline(f"ES in {row.crisis}", row.es_975, about) for row in stress.itertuples()]
    if "stressed_start" in about:
        label = f"ES in its worst year, from {day(pd.Timestamp(about['stressed_start']))}"
        headlines.append(loss_headline(label, about["stressed_es_975"], about))
    blocks: list[Block] = [
        Headlines(headlines),
        Notes([about["verdict"], *_exceptions(about)]),
        notices(about["notices"].splitlines()),
        table("questions", "What if", money="loss"),
        *_horizons(extras, about),
        *_change(extras, about),
        _contributions(extras["portfolio_components"], half="since" in about),
        table(
            "desks", "By desk", "Each desk as a book of its own. Basel allows 12 and 30 exceptions a year.", "var_99"
        ),
        Chart("Losses against the 99% VaR", _breaches(extras["portfolio_history"], about["model"], span), name="var"),
        table("scores", "Walked forward", "FZ0 is compared on the days that both forecast, and lower is better.", ""),
        table("stressed", "Today's weights in each named crisis", "On its days as they were."),
        table("positions" if "portfolio_positions" in extras else "components", "Positions", folded=True),
    ]
    answer = f"As of {day(about['as_of'])}, its {span} 99% VaR is {about['var_99']:.2%} of capital."
    subject = Subject(model=about["model"], horizon=int(about.get("horizon", 1)))
    blocks = [
        replace(block, subject=subject) if isinstance(block, Chart | Table) and not any(block.subject) else block
        for block in blocks
    ]
    return ReportSection("What could the portfolio lose?", answer, blocks, explained("VaR", "ES", "FZ0"))


def _evidence(extras: Extras) -> ReportSection:
    about, data = extras["portfolio_risk"].iloc[0], extras["portfolio_data"]
    proxied = data["proxy"].ne("").sum()
    note = "A proxy stands in before an asset's first price. Repairs to the prices are among the notices above."
    blocks: list[Block] = [
        _table("Data and proxies", data, about, "", note),
        Table("Method", pd.DataFrame({"How the figures are made": _METHOD})),
        Table("Limits", pd.DataFrame({"What they leave out": _LIMITS})),
    ]
    answer = f"They rest on the prices of {len(data):,} risk factors, with a proxy for the past of {proxied or 'none'}."
    return ReportSection("What do the portfolio's figures rest on?", answer, blocks)


def loss_headline(label: str, loss: float, about: pd.Series, before: float | None = None) -> Headline:
    """`about` is the row of the table `portfolio_risk`."""
    capital, currency = about["capital"], about.get("currency", "")
    details = [f"{currency} {loss * capital:z,.0f} of {capital:,.0f}".strip() if pd.notna(capital) else "of capital"]
    details += [f"{100 * (loss - before):+z.2f} pt on the day"] if before is not None and pd.notna(before) else []
    return Headline(label, f"{loss:z.2%}", "\n".join(details))


def _exceptions(about: pd.Series) -> list[str]:
    return [exceptions_sentence(about)] if about.get("exceptions_days") else []


def _change(extras: Extras, about: pd.Series) -> list[Chart]:
    if "since" not in about:
        return []
    parts = extras["portfolio_change"].set_index("cause")["var_99"].rename(CAUSES)
    figure = parts_figure(parts, "Change in the 99% VaR, of capital", "+.2%")
    note = f"From {about['previous_var_99']:.2%} on {day(pd.Timestamp(about['since']))} to {about['var_99']:.2%}."
    return [Chart("Why the VaR moved", figure, note, half=True, name="change")]


def _contributions(components: pd.DataFrame, half: bool) -> Chart:
    largest = components.loc[components["es_975"].abs().nlargest(MOST_BARS).index].sort_values(
        "es_975", ascending=False
    )
    bars = theme.styled(y="Part of the 97.5% ES", y_format=".2%").update_xaxes(type="category")
    bars.add_bar(x=list(map(theme.plain, largest["asset"])), y=timeline.values(largest["es_975"]), name="ES")
    some = f" These are the {MOST_BARS} largest." if len(components) > MOST_BARS else ""
    note = f"The parts add up to the ES; one below zero is a hedge.{some}"
    return Chart("Where the ES comes from", bars, note, half, name="components")


def _horizons(extras: Extras, about: pd.Series) -> list[Table]:
    """VaR and ES at each horizon, side by side. A store keeps them by asset, and not by position."""
    if (rows := extras.get("portfolio_horizons")) is None:
        return []
    whole = rows[rows["of"].isin(["book", "desk"])]
    whole = whole.assign(Desk=whole["name"].mask(whole["of"] == "book", "The whole book"))
    parts = rows[~rows["of"].isin(["book", "desk"])].rename(columns={"name": "Asset", "desk": "Desk"})
    keys = ["Desk", "Asset"] if "Desk" in parts and parts["Desk"].ne("").any() else ["Asset"]
    return [
        _side_by_side("By desk, at each horizon", whole, ["Desk"], about, "Each desk is a book of its own."),
        _side_by_side("By position, at each horizon", parts, keys, about, "The parts add up; a hedge is below zero."),
    ]


def _side_by_side(title: str, rows: pd.DataFrame, keys: list[str], about: pd.Series, note: str) -> Table:
    """In money if the capital is known."""
    in_money, columns = pd.notna(about["capital"]), dict[str, pd.Series]()
    for horizon, own in rows.groupby("horizon"):
        figures = own.groupby(keys, sort=False)[["var_99", "es_975"]].sum() * (about["capital"] if in_money else 1)
        columns |= {f"{horizon}-day {_HEADINGS[name]}": figures[name] for name in figures}
    unit = f"In {about.get('currency') or 'currency'}" if in_money else "Of capital"
    frame, formats = pd.concat(columns, axis=1).reset_index(), dict.fromkeys(columns, ",.0f" if in_money else ".2%")
    return Table(title, frame, formats, f"{unit}. {note}", subject=Subject(model=about["model"]))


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


def _table(
    title: str, frame: pd.DataFrame, about: pd.Series, money: str, note: str = "", folded: bool = False
) -> Table:
    """With the column `money` in currency too, right beside it."""
    frame = frame.drop(columns=["as_of", "factor", "funded", "sensitivity"], errors="ignore")
    if "coverage_p" in frame:  # the verdict's own, which a run of release 1 lacks
        frame = frame.drop(columns="kupiec_99_p")
    words = {name: _HEADINGS.get(name, heading(name)) for name in frame}
    formats = {words[name]: spec for name, spec in _FORMATS.items() if name in words}
    if money in frame and pd.notna(about["capital"]):
        label = f"{words[money]} in {about.get('currency') or 'currency'}"
        frame.insert(list(frame).index(money) + 1, label, (frame[money] * about["capital"]).round().astype("Int64"))
    return Table(title, frame.rename(columns=words), formats, note, folded=folded)
