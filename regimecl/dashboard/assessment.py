"""A book valued on a folder's forecasts, and the trades and shocks that a page tries on it."""

from dataclasses import replace

import pandas as pd

from regimecl.portfolio.positions import read_positions
from regimecl.portfolio.risk.assessment import Assessment
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.valuation.trades import traded
from regimecl.views.blocks import Block, Headlines, notices
from regimecl.views.book.risk import limit_headlines, loss_headline
from regimecl.views.theme import VIOLET


class ValuedBook:
    """With no file of `positions`, those that the source's settings name."""

    def __init__(self, source: ForecastSource, positions: str | None, model: str, horizon: int) -> None:
        self._assessment = Assessment(source, positions, model, horizon)
        risk = self._assessment.risk(horizon)
        self.risk = replace(risk, horizons=self._assessment.by_horizon(Revaluation.positions, "position"))

    def after(self, trades: str | pd.DataFrame, words: str) -> list[Block]:
        """What some trades are worth, and the figures after them. `words` say which they are."""
        risk = self.risk
        settings = self._assessment.source.settings
        rows = read_positions(trades, settings.data, trades=True, columns=settings.portfolio.columns)
        if not rows.rows["amount"].any():
            return [notices([f"nothing is traded in {words}"])]
        added, remarks = traded(self._assessment.book, rows, risk.capital)
        after = risk.what_if(trades)
        rise = after["incremental_var_99"]
        span = f"{risk.horizon}-day"
        losses = {
            f"Net value of {words}": added.weight.sum(),
            f"{'Rise' if rise > 0 else 'Fall'} in the {span} VaR": abs(rise),
            f"{span} 99% VaR after that": after["var_99"],
            f"{span} 97.5% ES after that": after["es_975"],
        }
        limits = [{"name": name, **row} for name, row in after.get("limits", {}).items()]
        use = limit_headlines(risk, pd.DataFrame(limits, columns=risk.limits.columns), " after that")
        return [self._headlines(losses), Headlines(use), notices(remarks)]

    def shocked(self, shock: str) -> Headlines:
        losses = {}
        for case, follow in (("the other assets staying put", False), ("the others following as usual", True)):
            loss = self.risk.shock(shock, follow)["loss"]
            losses[f"{'Gain' if loss < 0 else 'Loss'} on {shock}, {case}"] = abs(loss)
        return self._headlines(losses)

    def _headlines(self, losses: dict[str, float]) -> Headlines:
        return Headlines([loss_headline(label, loss, self.risk, colour=VIOLET) for label, loss in losses.items()])
