"""The public `Run`."""

from pathlib import Path

from regimecl.backtesting.results import RunResults
from regimecl.backtesting.run_folder import REPORT, RUN, read_run, write_run
from regimecl.io.atomic import PathLike


class Run(RunResults):
    """Every model's walk-forward forecasts, and what the validation tests make of them.

    The tests run when first asked for, once, on the days and assets that all models cover. docs/validation.md
    describes each table's columns.
    """

    def __repr__(self) -> str:
        return f"<Run of {', '.join(self.models)} on {len(self.assets)} assets>"

    def save(self, folder: PathLike) -> None:
        """Write the run folder with its report.html, whole or not at all. It may replace an earlier run only."""
        from regimecl.reporting.report import write_report  # Plotly is slow to import, and loading a run needs none

        with RUN.replacing(folder) as draft:
            write_run(self, self._validation, draft)
            write_report(self, draft / REPORT)


def load_run(folder: PathLike) -> Run:
    """Open a folder that `Run.save` wrote. Raises DataError if it is missing, damaged or of a newer format."""
    return Run(**read_run(Path(folder)))
