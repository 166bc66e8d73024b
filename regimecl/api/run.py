"""The public `Run`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from regimecl.api.display import Displayed
from regimecl.evaluation.backtesting.results import RunResults
from regimecl.evaluation.backtesting.run_folder import REPORT, RUN, read_run, write_run
from regimecl.io.atomic import PathLike
from regimecl.wording import counted

if TYPE_CHECKING:
    import plotly.graph_objects as go

    from regimecl.views.blocks import ReportSection


class Run(RunResults, Displayed):
    """Every model's walk-forward forecasts, and what the validation tests make of them.

    The tests run when first asked for, once, on the days and assets that all models cover.

    Attributes:
        forecasts: A row per model, asset, date and horizon, as `Forecaster.forecast` gives them. It holds no outcome.
        regimes: As `detect_regimes` gives them.
        crises: Each named or detected crisis, with the day on which it was `pinned`.
        updates: A row per method and update: its `reason`, the `gate`'s decision, the fraction that was `kept`, the
            `worst_crisis` with its held-out loss over that at pinning, and whether `surprise-ewc` was `surprised`.
        memory: Your own days that each method holds at the end. `base_memory` counts the rows from the base.
        extras: The tables of portfolio, scenario, tuning and federated results, by name.
    """

    def __repr__(self) -> str:
        return f"<Run of {', '.join(self.models)} on {counted(len(self.assets), 'asset')}>"

    def plot(
        self, chart: str | None = None, *, model: str | None = None, asset: str | None = None, horizon: int = 1
    ) -> "go.Figure":
        """One of the dashboard's charts of this run.

        Args:
            chart: Its name, as docs/extending.md lists them; by default `var`, the returns against the 99% VaR.
            model: The champion by default. Charts that compare models show them all.
            asset: The lead asset by default.
            horizon: In sessions.

        Returns:
            A Plotly figure, which is yours to change.
        """
        from regimecl.views.notebook import figure_named
        from regimecl.views.report import charted_sections

        return figure_named(chart, charted_sections(self, self._model(model), self._asset(asset), horizon))

    def _sections(self) -> Iterator["ReportSection"]:
        from regimecl.views.extras import extra_sections
        from regimecl.views.validation import verdict_section

        yield verdict_section(self)
        yield from extra_sections("federation", self.extras)[:1]

    def save(self, folder: PathLike) -> None:
        """Write the run folder with its report.html, whole or not at all. It may replace an earlier run only.

        Args:
            folder: A new or empty folder, or an earlier run's. It gets the prices, so mind their licence in sharing it.
        """
        from regimecl.views.report import write_report  # Plotly is slow to import, and loading a run needs none

        with RUN.replacing(folder) as draft:
            write_run(self, self._validation, draft)
            write_report(self, draft / REPORT)


def load_run(folder: PathLike) -> Run:
    """Open a folder that `Run.save` wrote. Raises DataError if it is missing, damaged or of a newer format.

    Args:
        folder: The run folder, of this release or an earlier one.

    Returns:
        The `Run`, with the test results that were saved.
    """
    return Run(**read_run(Path(folder)))
