"""How commands print a book's risk."""

from collections.abc import Mapping

import pandas as pd

from regimecl.cli.output import print_table, stdout
from regimecl.portfolio.basel import exceptions_sentence

MOST_ROWS = 40
_LOSSES = ("vol", "var_99", "var_975", "es_975", "worst_day", "max_drawdown", "loss", "of capital")
_FORMATS = dict.fromkeys(_LOSSES, ".2%") | dict.fromkeys(("weight", "share", "proxied"), ".1%")
_FORMATS |= {"breach rate": ".2%", "difference": "+.3f", "days": ",d"}

Tables = Mapping[str, pd.DataFrame]


def print_risk(tables: Tables) -> None:
    """From the tables of `PortfolioRisk.extras()`."""
    about = tables["portfolio_risk"].iloc[0]
    span = "one day" if about["horizon"] == 1 else f"{about['horizon']} days"
    names = [name for name in about.index if name == "vol" or name.startswith(("var_", "es_"))]
    figures = pd.DataFrame({span: names, "of capital": about[names].to_numpy(float)})
    _print(figures, about, "of capital", f"As of {about['as_of']:%Y-%m-%d}, by {about['model']}")
    _print(tables["portfolio_questions"], about, "loss", "What if")
    if "since" in about:
        title = f"Why the 99% VaR moved from {about['previous_var_99']:.2%} on {about['since']}"
        print_table(tables["portfolio_change"], {"var_99": "+.3%"}, title)
    desks = tables["portfolio_desks"].rename(columns={"exceptions_99": "over 99%", "exceptions_975": "over 97.5%"})
    _print(desks.filter(["desk", "var_99", "es_975", "days", "over 99%", "over 97.5%"]), about, "var_99", "By desk")
    components = tables["portfolio_components"].sort_values("es_975", ascending=False, key=abs)
    some = f", the largest {MOST_ROWS} of {len(components):,}" * (len(components) > MOST_ROWS)
    largest = components[:MOST_ROWS].sort_values("es_975", ascending=False)
    _print(largest, about, "es_975", f"Where the ES comes from{some}")
    stressed = tables["portfolio_stressed"].drop(columns=["start", "end", "days"])
    _print(stressed, about, "es_975", "These weights in the named crises")
    scores = tables["portfolio_scores"].rename(
        columns={"breach_rate_99": "breach rate", "fz0_difference": "difference"}
    )
    _print(scores[["model", "days", "breach rate", "fz0", "difference"]], about, None, "Walked forward")
    if "stressed_start" in about:
        stdout.print(
            f"Its worst twelve months were {about['stressed_start']} to {about['stressed_end']}, with an ES of "
            f"{about['stressed_es_975']:.2%}."
        )
    if about["exceptions_days"]:
        stdout.print(exceptions_sentence(about))


def print_published(tables: Tables) -> None:
    """A store's book and its desks at each horizon. Release 1 published one day of the whole book."""
    about = tables["portfolio_risk"].iloc[0]
    rows = tables.get("portfolio_horizons", tables["portfolio_risk"].assign(horizon=1, of="book", name=""))
    rows = rows[rows["of"] != "component"].assign(name=lambda shown: shown["name"].mask(shown["of"] == "book", "book"))
    title = f"The portfolio as of {about['as_of']:%Y-%m-%d}"
    _print(rows[["name", "horizon", "vol", "var_99", "es_975"]], about, "var_99", title)


def _print(frame: pd.DataFrame, about: pd.Series, loss: str | None, title: str) -> None:
    """With the column `loss` in money too, right beside it."""
    money = f"in {about.get('currency') or 'currency'}"
    if loss and pd.notna(about["capital"]):
        frame = frame.copy()
        money = money if loss in ("loss", "of capital") else f"{loss} {money}"
        frame.insert(list(frame).index(loss) + 1, money, frame[loss] * about["capital"])
    if len(frame):
        print_table(frame, _FORMATS | {money: ",.0f"}, title)
