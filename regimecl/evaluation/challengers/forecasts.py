"""The built-in challengers' forecasts, on the same days and in the same table as the net's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.covariates import covariate_table
from regimecl.data.doubts import LastVols, bounded
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel, screen
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers import ewma, gjr_fit, har
from regimecl.evaluation.challengers.returns import Forecasts, histories_of, joined, rounded
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.parallel import as_completed
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Settings
from regimecl.wording import listed

PARALLEL_FROM = 3000
"""The number of fits from which starting local workers pays."""

Fits = dict[str, list[gjr_fit.Fit]]
"""By asset, the GARCH fits that were made. They change the time taken, and never a figure."""


def walk_challengers(
    panel: Panel,
    settings: Settings,
    progress: Progress = silent,
    covariates: pd.DataFrame | None = None,
) -> dict[str, ModelOutput]:
    """Each of `settings.challengers`, from the end of the warm-up. A forecast uses no price after its own day.

    `har` also reads the `covariates`.
    """
    if not settings.challengers:
        return {}
    first_day = panel.warmup_end(settings.lead, settings.warmup_years)
    challenge = Challenge(settings, first_day, {}, progress, covariates)
    screened = panel if isinstance(panel, ScreenedPanel) else screen(panel)
    outputs = {}
    for name in settings.challengers:
        progress(name, 0.0)
        forecasts = challenge.forecasts(name, screened, FilterBank(), {})
        outputs[name] = challenge.output(
            name, screened, np.flatnonzero(panel.has_min_history), forecasts, Tails(settings)
        )
        progress(name, 1.0)
    return outputs


@dataclass
class Challenge:
    """The terms on which challengers forecast."""

    settings: Settings
    first_day: np.datetime64
    """The end of the warm-up, when the first fit is made."""
    fits: Fits = field(default_factory=dict)
    progress: Progress = silent
    covariates: pd.DataFrame | None = None

    @property
    def monthly(self) -> bool:
        """Whether GARCH is refitted each month. Otherwise that happens each January, as it does for HAR."""
        return self.settings.garch.refit == "monthly"

    def forecasts(self, name: str, panel: ScreenedPanel, bank: FilterBank, undoubted: LastVols) -> Forecasts:
        """A built-in challenger's, on the rows that can be forecast. `bank` and `undoubted` carry its state."""
        risk = self.settings.risk
        histories = list(histories_of(panel, self.first_day, name == GARCH and self.monthly, bank))
        if name == GARCH:
            due = {own.asset: (own, self.fits.get(own.asset, [])) for own in histories if not own.filters.age}
            count = sum(len(own.fits) - len(made) for own, made in due.values())
            self.fits.update(zip(due, self._spread(name, gjr_fit.fits_of, list(due.values()), count), strict=True))
            parts = [gjr_fit.forecasts(own, self.fits[own.asset], risk.horizons) for own in histories]
        elif name == "har":
            jobs = har.jobs_of(histories, panel, covariate_table() if self.covariates is None else self.covariates)
            count = sum(len(own.fits) for own in histories)
            parts = self._spread(name, partial(har.forecasts, self.settings), list(jobs), count)
        elif name == "ewma":
            parts = [{"vol": ewma.volatilities(own.returns, risk.horizons, own.filters)} for own in histories]
        else:
            from regimecl.evaluation.challengers import historical  # slow to import, and no night needs it

            parts = [historical.forecasts(risk, *rounded(own.rows, panel.capped, panel.returns)) for own in histories]
        figures = picked(joined(parts), np.hstack([panel.has_min_history[own.rows] for own in histories]))
        if name != "historical":  # it gives its own tails, which the net's bounds would not reach
            figures["vol"] = bounded(
                figures["vol"], risk.horizons, panel, np.flatnonzero(panel.has_min_history), undoubted
            )
        return figures

    def output(
        self, name: str, panel: ScreenedPanel, rows: np.ndarray, figures: Forecasts, tails: Tails
    ) -> ModelOutput:
        """From the end of the warm-up. A model of volatility alone gets `tails` as the net does, but not a base's."""
        notices = list(self._notices(name, panel, rows, figures.pop("fault"))) if "fault" in figures else []
        if len(rows) and figures.keys() <= {"mean", "vol"}:
            rows, figures = self._with_tails(panel, rows, figures, tails)
        shown = panel.days[rows] >= self.first_day
        figures = picked(figures, shown)
        pit = figures.pop("pit", None)
        table = published_table(name, panel, rows[shown], self.settings.risk.horizons, figures)
        return ModelOutput(
            {name: "challenger"}, table, np.full(len(table), np.nan) if pit is None else pit.ravel(), notices
        )

    def _spread(self, name: str, work: Callable[[Any], Any], jobs: list[Any], fits: int) -> list[Any]:
        """Each job's result. The jobs go to the cluster, or to local cores if they hold enough `fits`."""
        results = {}
        for place, result in as_completed(work, jobs, self.settings.scheduler, in_process=fits < PARALLEL_FROM):
            results[place] = result
            self.progress(name, len(results) / len(jobs))
        return [results[place] for place in sorted(results)]

    def _notices(self, name: str, panel: Panel, rows: np.ndarray, faults: np.ndarray) -> Iterator[str]:
        """A line per kind of fault, with the assets and the forecasts that it touched."""
        shown = panel.days[rows] >= max(self.first_day, np.datetime64(self.settings.start or self.first_day))
        for fault in filter(None, pd.unique(faults[shown])):
            touched = rows[shown & (faults == fault)]
            days = panel.days[touched]
            assets = panel.assets_on(touched)
            yield f"{name} on {listed(assets)}, between {days.min()} and {days.max()}: {fault}"

    def _with_tails(
        self, panel: ScreenedPanel, rows: np.ndarray, figures: Forecasts, tails: Tails
    ) -> tuple[np.ndarray, Forecasts]:
        """The rows that get tails, and their figures. Without a `mean`, a return of zero is expected."""
        given = figures["vol"] > 0
        # The tails take whole rows. Each horizon has its own, so a stand-in for one that is never given is harmless.
        horizons = given.any(axis=0)
        whole = given[:, horizons].all(axis=1)
        mean = np.nan_to_num(figures.get("mean", 0.0 * given))
        vol = np.where(horizons, figures["vol"], 1.0)
        risk = tails.walk(panel, rows[whole], mean[whole], vol[whole], self.first_day)
        figures = picked({"mean": mean, "vol": vol}, rows.searchsorted(risk.rows)) | risk.figures | {"pit": risk.pit}
        for values in figures.values():
            values[:, ~horizons] = np.nan
        return risk.rows, figures


def picked(figures: Forecasts, closes: np.ndarray) -> Forecasts:
    return {column: values[closes] for column, values in figures.items()}
