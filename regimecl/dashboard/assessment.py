"""A book valued on a folder's forecasts, and the trades and shocks that a page tries on it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from regimecl.dashboard.jobs import Upload
from regimecl.dashboard.options import reworded
from regimecl.errors import RegimeclError
from regimecl.portfolio.positions import read_positions
from regimecl.portfolio.risk.assessment import Assessment
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.valuation.trades import traded
from regimecl.views.blocks import Block, Headlines, notices
from regimecl.views.book.risk import limit_headlines, loss_headline
from regimecl.views.charts.theme import VIOLET

READING = ("date_order", "decimal", "encoding", "sheet")
"""The reading options that the page offers."""


class ValuedBook:
    """With no `positions`, those that the source's settings name."""

    def __init__(self, source: ForecastSource, positions: Upload | None, model: str, horizon: int) -> None:
        with _on_disk(positions) as (file, named):
            self._assessment = Assessment(source, file, model, horizon)
            risk = self._assessment.risk(horizon)
        horizons = self._assessment.by_horizon(Revaluation.positions, "position")
        self.risk = replace(risk, horizons=horizons, notices=list(map(named, risk.notices)))

    def after(self, trades: Upload | pd.DataFrame, words: str) -> list[Block]:
        """What some trades are worth, and the figures after them. `words` say which they are."""
        risk, settings = self.risk, self._assessment.source.settings
        with _on_disk(trades) as (given, named):
            rows = read_positions(given, settings.data, trades=True, columns=settings.portfolio.columns)
            if not rows.rows["amount"].any():
                return [notices([f"nothing is traded in {words}"])]
            (added, remarks), after = traded(self._assessment.book, rows, risk.capital), risk.what_if(given)
        rise, span = after["incremental_var_99"], f"{risk.horizon}-day"
        losses = {
            f"Net value of {words}": added.weight.sum(),
            f"{'Rise' if rise > 0 else 'Fall'} in the {span} VaR": abs(rise),
            f"{span} 99% VaR after that": after["var_99"],
            f"{span} 97.5% ES after that": after["es_975"],
        }
        limits = [{"name": name, **row} for name, row in after.get("limits", {}).items()]
        use = limit_headlines(risk, pd.DataFrame(limits, columns=risk.limits.columns), " after that")
        return [self._headlines(losses), use, notices(map(named, remarks))]

    def shocked(self, shock: str) -> Headlines:
        cases = {"the other assets staying put": False, "the others following as usual": True}
        losses = {case: self.risk.shock(shock, follow)["loss"] for case, follow in cases.items()}
        return self._headlines(
            {f"{'Gain' if loss < 0 else 'Loss'} on {shock}, {case}": abs(loss) for case, loss in losses.items()}
        )

    def _headlines(self, losses: dict[str, float]) -> Headlines:
        return Headlines([loss_headline(label, loss, self.risk, VIOLET) for label, loss in losses.items()])


@contextmanager
def _on_disk(table: Upload | pd.DataFrame | None) -> Iterator[tuple[Any, Callable[[object], str]]]:
    """The table as the reader of positions takes it, and what puts a message in the page's words.

    An upload's own name never reaches the path, and takes the path's place in messages.
    """
    with tempfile.TemporaryDirectory(prefix="regimecl-") as folder:
        path = Path(folder, "upload")

        def named(message: object) -> str:
            return reworded(message, READING).replace(str(path), table.name if isinstance(table, Upload) else "")

        if isinstance(table, Upload):
            path.write_bytes(table.contents)
        try:
            yield path if isinstance(table, Upload) else table, named
        except RegimeclError as error:
            raise type(error)(named(error)) from None
