"""GJR-FHS as a state that takes new rows, with the figures of `walk_challengers` on all history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.data.doubts import LastVols
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel, screen
from regimecl.data.panel import MIN_RETURNS, Panel
from regimecl.evaluation.challengers.built_in import Fitted, GjrFhs, Histories
from regimecl.evaluation.challengers.fits import Fit
from regimecl.evaluation.challengers.forecasts import with_tails
from regimecl.evaluation.challengers.returns import DOUBLINGS
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.settings import GARCH, Settings


@dataclass
class RunningGjr:
    tails: Tails
    fits: dict[str, Fit] = field(default_factory=dict)
    """Each asset's latest."""
    filters: FilterBank = field(default_factory=FilterBank)
    undoubted: LastVols = field(default_factory=dict)

    def advance(
        self, model: GjrFhs, panel: ScreenedPanel, new: np.ndarray, whole: Callable[[list[str]], Panel]
    ) -> ModelOutput:
        """The forecasts on the rows of `panel` that are `new`. Only an asset that is due for a fit is read `whole`."""
        due = np.unique(panel.asset_of[new & panel.seasoned & _opens_a_fit(model, panel)])
        names, horizons = [panel.assets[asset] for asset in due], model.settings.risk.horizons
        for name in names:
            self.filters.pop(name, None)
            self.undoubted.pop(name, None)
        going_on = Histories(panel.ending(new & ~np.isin(panel.asset_of, due)), self.filters)
        groups = [(going_on, [Fitted(history, [0], [self.fits[history.asset]]) for history in going_on])]
        if names:
            refitted = Histories(panel if new.all() else screen(whole(names)), self.filters)
            groups.append((refitted, model.fitted(refitted)))

        figures = {name: np.full((len(new), len(horizons)), np.nan) for name in ("mean", "vol")}
        for histories, fitted in (group for group in groups if group[1]):
            own = histories.panel
            rows = panel.find(pd.Index(panel.assets).get_indexer(own.assets)[own.asset_of], own.days)[own.seasoned]
            for name, values in model.of_fits(histories, fitted, horizons, self.undoubted).items():
                figures[name][rows[rows >= 0]] = values[rows >= 0]
        fitted = [own for _, group in groups for own in group]
        self.fits |= {own.history.asset: own.fits[-1] for own in fitted}

        # A late bar of an earlier month would turn the tails' clock back.
        in_time = True if self.tails.month is None else panel.days >= np.datetime64(self.tails.month, "M")
        rows = np.flatnonzero(new & panel.seasoned & in_time)
        figures = {name: values[rows] for name, values in figures.items()}
        rows, figures = with_tails(figures, rows, panel, self.tails, model.first_day) if len(rows) else (rows, figures)
        pit = figures.pop("pit", np.empty(0)).ravel()
        notices = model.faults([own[:2] for own in fitted], [own.fits for own in fitted])
        return ModelOutput({GARCH: "challenger"}, published_table(GARCH, panel, rows, horizons, figures), pit, notices)

    def to_plain(self) -> dict[str, Any]:
        states = {"tails": self.tails.to_plain(), "filters": self.filters.to_plain()}
        return states | {"fits": self.fits, "undoubted": self.undoubted}

    @classmethod
    def from_plain(cls, settings: Settings, plain: dict[str, Any]) -> Self:
        tails = Tails(settings)
        tails.restore(plain["tails"])
        return cls(tails, plain["fits"], FilterBank.from_plain(plain["filters"]), plain["undoubted"])


def _opens_a_fit(model: GjrFhs, panel: Panel) -> np.ndarray:
    """Per row, whether a fit may begin to serve there, by the rules of `AssetReturns.refits`."""
    periods = panel.days.astype("datetime64[M]" if model.settings.garch.refit == "monthly" else "datetime64[Y]")
    before, age = np.roll(panel.days, 1), panel.age
    return (periods > before) | (before < model.first_day) | (age == MIN_RETURNS) | np.isin(age - 1, DOUBLINGS)
