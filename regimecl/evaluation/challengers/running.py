"""GJR-FHS as a state that takes new rows, with the figures of `walk_challengers` on all history."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.data.doubts import LastVols
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel, screen
from regimecl.data.panel import MIN_RETURNS, Panel
from regimecl.evaluation.challengers.forecasts import Challenge, Fits, picked
from regimecl.evaluation.challengers.returns import Forecasts, joined, refit_rows
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import ModelOutput
from regimecl.settings import GARCH, Settings

ASSETS_AT_ONCE = 1000
"""No more whole histories are in memory together."""


@dataclass
class RunningGjr:
    tails: Tails
    fits: Fits = field(default_factory=dict)
    """Only each asset's latest."""
    filters: FilterBank = field(default_factory=FilterBank)
    undoubted: LastVols = field(default_factory=dict)

    def advance(
        self, challenge: Challenge, panel: ScreenedPanel, new: np.ndarray, whole: Callable[[list[str]], Panel]
    ) -> ModelOutput:
        """The forecasts on the rows of `panel` that are `new`. Only an asset that is due for a fit is read `whole`."""
        first_fit = (np.roll(panel.days, 1) < challenge.first_day) | (panel.age == MIN_RETURNS)
        wanted = new & panel.has_min_history
        due = wanted & (first_fit | refit_rows(panel, challenge.monthly))
        names = panel.assets_on(due)
        for name in names:
            self.filters.pop(name, None)
            self.undoubted.pop(name, None)

        def forecast(terms: Challenge, part: ScreenedPanel) -> list[Forecasts]:
            assets = pd.Index(panel.assets).get_indexer(part.assets)
            rows = panel.find(assets[part.asset_of], part.days)[part.has_min_history]
            if not len(rows):
                return []
            return [picked(terms.forecasts(GARCH, part, self.filters, self.undoubted) | {"row": rows}, rows >= 0)]

        parts = forecast(
            replace(challenge, fits=self.fits), panel.ending(new & ~np.isin(panel.asset_of, panel.asset_of[due]))
        )
        if names and new.all():
            parts += forecast(challenge, panel)
        else:
            for start in range(0, len(names), ASSETS_AT_ONCE):
                parts += forecast(challenge, screen(whole(names[start : start + ASSETS_AT_ONCE])))
        self.fits |= {name: challenge.fits[name][-1:] for name in names}

        if self.tails.month is not None:  # a late bar of an earlier month would turn the tails' clock back
            wanted &= panel.days >= np.datetime64(self.tails.month, "M")
        figures = joined(parts or [{"row": np.empty(0, int)}])
        rows, places, _ = np.intersect1d(figures.pop("row"), np.flatnonzero(wanted), return_indices=True)
        return challenge.output(GARCH, panel, rows, picked(figures, places), self.tails)

    def to_plain(self) -> dict[str, Any]:
        states = {"tails": self.tails.to_plain(), "filters": self.filters.to_plain()}
        return states | {"fits": self.fits, "undoubted": self.undoubted}

    @classmethod
    def from_plain(cls, settings: Settings, plain: dict[str, Any]) -> Self:
        tails = Tails(settings)
        tails.restore(plain["tails"])
        return cls(tails, plain["fits"], FilterBank.from_plain(plain["filters"]), plain["undoubted"])
