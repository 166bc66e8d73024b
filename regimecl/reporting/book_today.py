"""A book in the morning: what the first page says of it, and what casts doubt on its figures."""

from dataclasses import replace

import pandas as pd

from regimecl.reporting.blocks import Headline, Headlines, Notes, ReportSection
from regimecl.reporting.book import Extras, loss_headline
from regimecl.reporting.breaches import Checks, breach_column
from regimecl.reporting.freshness import Freshness
from regimecl.reporting.theme import GREY, RED, ZONES
from regimecl.wording import day, listed

_BOOK = "the book"


def with_book(
    today: ReportSection, extras: Extras, checks: Checks, freshness: Freshness, before: pd.Timestamp | None
) -> ReportSection:
    """Under the assets' headlines, whose `checks` these are.

    The book's breaches are new since it was published `before`, as a night that left it out has shown none.
    """
    about = extras["portfolio_risk"].iloc[0]
    own = _checks(extras, checks.as_of, before or checks.previous)
    doubted, ((words,), (tint,)) = _is_doubted(extras, freshness, checks.as_of), breach_column(own, [_BOOK])
    colour = tint or (GREY if doubted else ZONES["green"])
    items = [
        loss_headline("The book's 1-day 99% VaR", about["var_99"], about, about.get("previous_var_99")),
        loss_headline("The book's 1-day 97.5% ES", about["es_975"], about),
        Headline(f"The book's breaches {own.period}", words[0].upper() + words[1:], "", colour),
    ]
    if pd.notna(zone := about.get("exceptions_zone")):
        detail = f"{about['exceptions_99']} in its last {about['exceptions_days']} sessions"
        items.append(Headline("The book's traffic light", zone.title(), detail, ZONES[zone]))
    days = listed(map(day, sorted(own.new["realised_on"])), None)
    blocks = list(today.blocks)
    place = 1 + max(place for place, block in enumerate(blocks) if isinstance(block, Headlines))
    blocks[place:place] = Notes(_behind(about, checks.as_of), RED), Headlines(items, doubted)
    return replace(today, answer=today.answer + f" The book breached its VaR on {days}." * bool(days), blocks=blocks)


def with_doubts(risk: ReportSection, extras: Extras, freshness: Freshness, as_of: pd.Timestamp) -> ReportSection:
    """A book's own section under whatever casts doubt on it, and then with its headlines hatched."""
    warnings = freshness.warnings_for(extras["portfolio_components"]["asset"])
    warnings = replace(warnings, lines=[*warnings.lines, *_behind(extras["portfolio_risk"].iloc[0], as_of)])
    doubted = _is_doubted(extras, freshness, as_of)
    blocks = [replace(block, stale=doubted) if isinstance(block, Headlines) else block for block in risk.blocks]
    return replace(risk, blocks=[warnings, *blocks])


def _is_doubted(extras: Extras, freshness: Freshness, as_of: pd.Timestamp) -> bool:
    held, about = extras["portfolio_components"]["asset"], extras["portfolio_risk"].iloc[0]
    return bool(freshness.stale or freshness.undone or about["as_of"] < as_of or held.isin(freshness.doubts).any())


def _behind(about: pd.Series, as_of: pd.Timestamp) -> list[str]:
    line = f"The book's figures are of {day(about['as_of'])}, and the forecasts run to {day(as_of)}."
    return [line] * (about["as_of"] < as_of)


def _checks(extras: Extras, as_of: pd.Timestamp, previous: pd.Timestamp | None) -> Checks:
    """Against the VaR that was published, and on the days of a catch-up against that of the book's backtest."""
    history = extras["portfolio_history"]
    history = history[history["model"] == extras["portfolio_risk"]["model"].iloc[0]].set_index("date")
    rows = history[["var_99", "simple_return"]].rename(columns={"simple_return": "realised_return"})
    if (published := extras.get("portfolio_outcomes")) is not None:
        rows.update(published[published["desk"].isna()].set_index("date").rename(columns={"gain": "realised_return"}))
    rows = rows.assign(asset=_BOOK, realised_on=rows.index.to_series().shift(-1)).dropna().reset_index()
    new = rows["realised_on"] > (previous or as_of - pd.Timedelta(days=1))
    return Checks(rows.assign(new=new), as_of, previous)
