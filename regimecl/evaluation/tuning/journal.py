"""The scores of finished trials, kept in a sweep's folder so that it can resume."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from regimecl.continual.spec import LearningSettings
from regimecl.data.series import prices_hash
from regimecl.evaluation.tuning.trials import Course, Scores
from regimecl.io.atomic import PathLike
from regimecl.io.folders import FolderKind
from regimecl.settings import Settings

SWEEP = FolderKind("tune.json", 1)
_NO_BEARING = {
    *("methods", "variants", "challengers", "base", "until", "tuned_until", "scheduler", "data", "garch"),
    *("validation", "store", "portfolio", "scenarios", "federated", "tune", "pretrain"),
    *LearningSettings.model_fields,
}
"""Settings that a score does not depend on, or only through the prices and the trial's own settings."""


class Journal:
    """A trial is filed under a hash of all that its scores depend on, so a stale one is never taken for it."""

    def __init__(self, folder: PathLike | None, settings: Settings, course: Course) -> None:
        base = course.model_spec.base  # by its digest, as its folder may have been written again
        data = prices_hash(course.prices), course.covariates.to_csv(lineterminator="\n")
        self._shared = course.version, base and base.digest, data, settings.model_dump_json(exclude=_NO_BEARING)
        self._folder = folder
        self.scores = {} if folder is None else _read(folder)

    def key(self, variant: dict[str, Any]) -> str:
        return hashlib.sha256(json.dumps([self._shared, variant]).encode()).hexdigest()[:24]

    def record(self, scores: Mapping[str, Scores], write_more: Callable[[Path], None] | None = None) -> None:
        """Add scores, and whatever `write_more` puts in the folder that it is given: all or nothing."""
        self.scores |= scores
        if self._folder is None:
            return
        with SWEEP.replacing(self._folder) as draft:
            SWEEP.write_manifest(draft, {"scores": self.scores})
            if write_more:
                write_more(draft)


def _read(folder: PathLike) -> dict[str, Scores]:
    SWEEP.check_replaceable(folder)
    return SWEEP.read_manifest(folder).get("scores", {}) if Path(folder, SWEEP.manifest).exists() else {}
