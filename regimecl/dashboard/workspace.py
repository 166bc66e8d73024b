"""The folders that a dashboard may read. They are fixed when it starts: a page chooses among them by name."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from regimecl.dashboard.jobs import Backtests
from regimecl.dashboard.results import Results, holds_results, stamp_of
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.run_folder import DEMO_FOLDER
from regimecl.io.atomic import PathLike
from regimecl.settings import Config, load_settings

UPLOADS = Path("runs/uploads")
_MOST_OPEN = 4


class Workspace:
    """Shared by every visitor. `config` holds the settings of uploads, and `uploads` receives their runs."""

    def __init__(
        self, folders: Sequence[PathLike] = (), uploads: PathLike | None = None, config: Config = None
    ) -> None:
        self._given = [Path(folder) for folder in folders]
        self.settings = load_settings(config)
        self.backtests = Backtests(Path(uploads or UPLOADS))
        self.opened: dict[str, Results] = {}
        """The last few that were shown, the latest last."""
        self._lock = threading.Lock()

    def folders(self) -> dict[str, Path]:
        """By name. A folder that only holds results stands for those, and one that is missing stays, to be reported."""
        given = self._given or ([DEMO_FOLDER] if holds_results(DEMO_FOLDER) else [])
        found = [inner for folder in given for inner in _results_in(folder) or [folder]]
        return {str(folder): folder for folder in (*found, *_results_in(self.backtests.folder))}

    def open(self, name: str) -> Results:
        """Read again if it has changed."""
        if (folder := self.folders().get(name)) is None:
            raise DataError(f"{name} has gone, or is not among the folders that this dashboard was given")
        with self._lock:
            results = self.opened.pop(name, None)
            if results is None or results.stamp != stamp_of(folder):
                results = Results(folder, folder.parent == self.backtests.folder, results.verdict if results else None)
            self.opened = dict([*self.opened.items(), (name, results)][-_MOST_OPEN:])
        return results


def _results_in(folder: Path) -> list[Path]:
    if not holds_results(folder):
        with suppress(OSError, ValueError):
            inner = (entry for entry in folder.iterdir() if not entry.name.startswith(".") and not entry.is_symlink())
            return sorted(filter(holds_results, inner))
    return []
