"""What a store published of its book, for the morning's first page."""

from dataclasses import replace

import pandas as pd

from regimecl.reporting.blocks import Block, Headline, Headlines, Notes
from regimecl.reporting.book import Extras, loss_headline
from regimecl.reporting.breaches import Checks, breach_column
from regimecl.reporting.freshness import Freshness
from regimecl.reporting.theme import GREY, RED, ZONES
from regimecl.wording import day, listed

_BOOK = "the book"


def book_today(extras: Extras, checks: Checks, freshness: Freshness) -> list[Block]:
    """`checks` are the assets', which say since when breaches are new."""
    if "portfolio_risk" not in extras:
        return []
    about = extras["portfolio_risk"].iloc[0]
    own, (_, doubted) = _checks(extras, checks), book_warnings(extras, freshness, checks.as_of)
    (words,), (tint,) = breach_column(own, [_BOOK])
    colour = tint or (GREY if doubted else ZONES["green"])
    items = [
        loss_headline("The book's 1-day 99% VaR", about["var_99"], about, about.get("previous_var_99")),
        loss_headline("The book's 1-day 97.5% ES", about["es_975"], about),
        Headline(f"The book's breaches {own.period}", words.capitalize() if words.islower() else words, "", colour),
    ]
    if pd.notna(zone := about.get("exceptions_zone")):
        detail = f"{about['exceptions_99']} in its last {about['exceptions_days']} sessions"
        items.append(Headline("The book's traffic light", zone.title(), detail, ZONES[zone]))
    days = listed(map(day, sorted(own.new["realised_on"])), None)
    lines = [f"The book breached its 1-day 99% VaR on {days}."] * bool(days)
    lines += _behind(about, checks.as_of)
    return [Notes(lines, RED), Headlines(items, doubted)]


def book_warnings(extras: Extras, freshness: Freshness, as_of: pd.Timestamp) -> tuple[Notes, bool]:
    """What casts doubt on a book's figures, and whether there is enough of that to hatch them."""
    held, behind = extras["portfolio_components"]["asset"], _behind(extras["portfolio_risk"].iloc[0], as_of)
    warnings = freshness.warnings_for(held)
    doubted = freshness.stale or freshness.undone or bool(behind) or held.isin(freshness.doubts).any()
    return replace(warnings, lines=[*warnings.lines, *behind]), doubted


def _behind(about: pd.Series, as_of: pd.Timestamp) -> list[str]:
    line = f"The book's figures are of {day(about['as_of'])}, and the forecasts run to {day(as_of)}."
    return [line] * (about["as_of"] < as_of)


def _checks(extras: Extras, assets: Checks) -> Checks:
    """Against the VaR that was published, and on the days of a catch-up against that of the book's backtest."""
    history = extras["portfolio_history"]
    history = history[history["model"] == extras["portfolio_risk"]["model"].iloc[0]].set_index("date")
    rows = history[["var_99", "simple_return"]].rename(columns={"simple_return": "realised_return"})
    if (published := extras.get("portfolio_outcomes")) is not None:
        rows.update(published[published["desk"].isna()].set_index("date").rename(columns={"gain": "realised_return"}))
    rows = rows.assign(asset=_BOOK, realised_on=rows.index.to_series().shift(-1)).dropna().reset_index()
    new = rows["realised_on"] > (assets.previous or assets.as_of - pd.Timedelta(days=1))
    return Checks(rows.assign(new=new), assets.as_of, assets.previous)
