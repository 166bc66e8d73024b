"""The most one-day 99% VaR that the book and each desk may have, and how much of that they use."""

from collections.abc import Mapping

import pandas as pd

from regimecl.errors import SettingsError, suggestion
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.measures import tail_losses
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.valuation.exposures import Exposures

WHOLE = "book"


def check_limits(limits: Mapping[str, float], desks: list[str], capital: float | None) -> None:
    if unknown := [name for name in limits if name not in (WHOLE, *desks)]:
        raise SettingsError(
            f"portfolio.limits: the positions have no desk {unknown[0]!r}; {suggestion(unknown[0], [WHOLE, *desks])}"
        )
    if limits and not capital:
        raise SettingsError("portfolio.limits: a limit is money, and the book has only weights; give --capital")


def limit_use(
    limits: Mapping[str, float], one_day: Revaluation, capital: float | None, trades: Exposures | None = None
) -> pd.DataFrame:
    """A row per limit, in money, with any `trades` added to their desks. A desk that holds nothing uses none."""
    books, risk = [one_day, *([one_day.holding(trades)] if trades else [])], one_day.settings.risk
    gains = pd.concat(pd.DataFrame(book.by_desk[0], book.exposures.layout.lines["desk"].unique()) for book in books)
    tails = [
        tail_losses((gains if name == WHOLE else gains[gains.index == name]).to_numpy().sum(axis=0), risk)
        for name in limits
    ]
    table = pd.DataFrame(limits.items(), columns=["name", "var_limit"]).astype({"name": TEXT, "var_limit": float})
    table["var_99"] = pd.DataFrame(tails, columns=risk.columns, dtype=float)["var_99"] * (capital or 1)
    return table.assign(use=table["var_99"] / table["var_limit"], exceeded=table["var_99"] > table["var_limit"])
