"""A book's risk after the last close, with the scenarios that further questions are answered from."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.display import backend
from regimecl.io.atomic import PathLike
from regimecl.io.dtypes import TEXT
from regimecl.io.tables import WORKBOOK, write_table, write_workbook
from regimecl.portfolio.positions import Weights, read_positions
from regimecl.portfolio.risk.figures import BookFigures, times
from regimecl.portfolio.risk.limits import WHOLE, joint_figures, limit_use
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.shocks import Shocks, shocked
from regimecl.portfolio.valuation.book import Book
from regimecl.portfolio.valuation.trades import traded
from regimecl.wording import listed


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PortfolioRisk(BookFigures):
    """Losses of simple return over `horizon` of the book's sessions, as positive fractions of capital."""

    _today: Revaluation
    _one_day: Revaluation
    _book: Book
    _answers: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(("what_if", "shock")))
    """To the `what_if` and `shock` of the call."""

    def what_if(self, trades: Weights) -> dict[str, Any]:
        """The figures after some trades, on the same scenarios and the same capital.

        Args:
            trades: What is added to the book, written as positions are. An asset that the book holds keeps its
                desk, currency, type and multiplier unless the trades give others. If it is held in several ways, the
                trade's `desk` or `type` says which.

        Returns:
            `vol` and each VaR and ES as fractions of capital, and `incremental_var_99`, the rise in the 99% VaR.
            If there are `limits`, that key has each one's row after the trades, by its name.
        """
        factors = self._today.factors
        books = [self._today]
        one_day = [self._one_day]
        limits = self.limits.set_index("name")["var_limit"].to_dict()
        settings = factors.settings
        positions = read_positions(trades, settings.data, trades=True, columns=settings.portfolio.columns)
        notices = positions.notices
        if positions.rows["amount"].any():
            added, notices = traded(self._book, positions, self.capital)
            books.append(self._today.holding(added))
            books[-1].require_forecasts()
            one_day.append(books[-1] if self._one_day is self._today else self._one_day.holding(added))
            if doubted := [name for name in added.needed if name in factors.stale or factors[name].is_suspect]:
                notices.append(f"the trades rest on a suspect or stale forecast of {listed(doubted, 12)}")
            if limits.keys() - {WHOLE} and not added.layout.lines["desk"].isin(self._book.desks).all():
                notices.append("a trade names none of the desks, so no desk's limit counts it; add a column desk")
        answer: dict[str, Any] = joint_figures(books) if books[1:] else dict(self.figures)
        answer["incremental_var_99"] = answer["var_99"] - self.figures["var_99"]
        if limits:
            answer["limits"] = limit_use(limits, one_day, self.capital).set_index("name").to_dict("index")
        for notice in notices:
            logging.getLogger(__name__).warning(notice)
        return answer

    def shock(self, shocks: Shocks, follow: bool = False) -> dict[str, Any]:
        """What the book would lose if some assets moved at once.

        Args:
            shocks: A text such as `"SPY -10%, yields +50 bp"`, or a mapping from names to simple returns, or for a
                level to changes in its own unit. `"vol +15"` adds 15 points to the volatility of every option, and
                `"SPY vol +15"` to those on SPY. In a mapping that is 15 or 0.15. A name is an asset, a class of
                `asset_classes`, `yields` for every level that is held by DV01, or a cross as `components` shows it.
                A rate also moves its crosses.
            follow: Whether the other assets move as they usually do in a week with these. Otherwise they stay put.

        Returns:
            The `loss` and its `parts` by asset, as fractions of capital, and the `moves` of the assets.
        """
        return shocked(self._today, self._book, shocks, follow)

    def covariance(self) -> pd.DataFrame:
        """The covariance over the horizon, from the assets' own volatilities and today's correlation.

        Returns:
            A row and a column per asset and exchange rate. It is of log returns in each asset's own currency, or
            of a level's changes in its own unit, and is not annualised.
        """
        scenarios = self._today.scenarios
        held = self._today.exposures
        moves = (scenarios.shocks * scenarios.vol[:, None])[held.needs]
        names = held.needed.rename("asset")
        return pd.DataFrame(np.cov(moves, bias=True, fweights=np.bincount(scenarios.picks)), names, names)

    def scenario_pnl(self) -> pd.DataFrame:
        """The gains that VaR and ES are read from.

        Returns:
            A row per equally likely scenario, by the past day that ends it, and a column for each row of `components`.
            A recent day recurs. The gains are fractions of capital, and a row's sum is the book's.
        """
        return self._today.scenario_pnl()

    def save(self, path: PathLike) -> None:
        """Write a file, whole or not at all.

        Args:
            path: A name in `.xlsx` gets a workbook of every table, the covariance and the scenarios. One in `.html`
                gets the report for a validator, and one in `.csv` or `.parquet` the history.
        """
        ending = Path(path).suffix.lower()
        if ending == WORKBOOK:
            write_workbook(self._sheets(), path)
        elif ending in (".html", ".htm"):
            backend().write_report(self, path)
        else:
            write_table(self.history, path)

    def _sheets(self) -> dict[str, pd.DataFrame]:
        tables = self.extras() | {"record": self.record}
        sheets = {name.removeprefix("portfolio_"): table for name, table in tables.items() if len(table)}
        figures = sheets["risk"].iloc[0].drop("notices").rename_axis("figure").reset_index(name="value")
        matrices = {"covariance": self.covariance(), "scenario_pnl": self.scenario_pnl()}
        sheets |= {"risk": figures, "notices": pd.DataFrame({"notice": self.notices})}
        return sheets | {name: table.reset_index(allow_duplicates=True) for name, table in matrices.items()}

    def _losses(self, unit: float) -> dict[str, Any]:
        return super()._losses(unit) | times(self._answers, unit)

    def _answering(self, trades: Weights | None, shock: Shocks | None) -> Self:
        answers = dict(self._answers)
        losses = {}
        if trades is not None:
            answers["what_if"] = after = self.what_if(trades)
            losses = {"99% VaR after the trades": after["var_99"], "its rise": after["incremental_var_99"]}
            losses["97.5% ES after them"] = after["es_975"]
            for name, row in after.get("limits", {}).items():
                verdict = f"{'EXCEEDS' if row['exceeded'] else 'keeps'} its limit, at {row['use']:.0%}"
                losses[f"one-day VaR of {name}, which then {verdict}"] = row["var_99"] / self.capital
        if shock is not None:
            alone = self.shock(shock)
            followed = self.shock(shock, follow=True)
            answers["shock"] = {"text": str(shock), "alone": alone, "followed": followed}
            losses |= {f"{shock}, alone": alone["loss"], f"{shock}, others following": followed["loss"]}
        questions = pd.DataFrame(losses.items(), columns=["question", "loss"]).astype({"question": TEXT, "loss": float})
        return replace(self, _answers=answers, questions=questions)
