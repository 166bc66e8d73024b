"""The most one-day 99% VaR that the book and each desk may have, and how much of that they use."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.errors import SettingsError, suggestion
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.measures import risk_figures
from regimecl.portfolio.risk.revaluation import Revaluation

WHOLE = "book"


def check_limits(limits: Mapping[str, float], names: list[str], capital: float | None) -> None:
    if unknown := [name for name in limits if name not in names]:
        raise SettingsError(
            f"portfolio.limits: the positions have no desk {unknown[0]!r}; {suggestion(unknown[0], names)}"
        )
    if limits and not capital:
        raise SettingsError("portfolio.limits: a limit is money, and the book has only weights; give --capital")


def joint_figures(books: list[Revaluation], name: str = WHOLE) -> dict[str, float]:
    """Of some books together, on the same scenarios, or of one desk in them. A desk that holds nothing has no risk."""
    gains = np.zeros_like(books[0].gains[:, 0])
    for book in books:
        if name in (names := [WHOLE, *book.layout.desks]):
            gains += book.gains[:, names.index(name)]
    return {figure: float(value) for figure, value in risk_figures(gains, books[0].risk).items()}


def limit_use(limits: Mapping[str, float], one_day: list[Revaluation], capital: float | None) -> pd.DataFrame:
    """A row per limit, in money."""
    rows = [(name, most, joint_figures(one_day, name)["var_99"] * (capital or 1)) for name, most in limits.items()]
    columns = {"name": TEXT, "var_limit": float, "var_99": float}
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    return table.assign(use=table["var_99"] / table["var_limit"], exceeded=table["var_99"] > table["var_limit"])
