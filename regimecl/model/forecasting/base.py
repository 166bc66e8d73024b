"""A base model: dated vintages of a net that was pretrained on a corpus, each with a memory of what it has seen."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from regimecl.continual.descent import one_thread
from regimecl.continual.network import Network
from regimecl.errors import SettingsError
from regimecl.io.atomic import PathLike
from regimecl.io.folders import FolderKind
from regimecl.model.forecasting.likelihood import VarianceLikelihood
from regimecl.model.forecasting.prediction import MOST_ROWS, padded_outputs
from regimecl.model.forecasting.saving import read_model, rebuilt, write_model
from regimecl.settings import DEFAULT_BASE, NO_BASE

BASE = FolderKind("base.json", 2)
SHIPPED = Path(__file__).with_name("default_base")

HORIZONS = (1, 10, 60, 250)
"""What a base forecasts. Other horizons are interpolated."""
CORRECTIONS = tuple(f"base {horizon}" for horizon in HORIZONS[:2])
"""The names under which a learner may read the base's log corrections to the baseline."""
DETECTED_CRISES = 4
"""A walk pins every named crisis of a base, and this many of the latest detected ones."""


@dataclass(frozen=True)
class Prototypes:
    """Cells of similar corpus rows. Only averages over many rows are kept, so that no series can be read back.

    Cells are stored in place of importances, because they serve a net of any shape.
    """

    inputs: np.ndarray
    """[cells, the base's inputs and then CORRECTIONS]."""
    targets: np.ndarray
    """[cells, groups, targets]: the means of a learner's targets, from their lowest quarter in a cell up."""


@dataclass(frozen=True)
class BaseCrisis:
    name: str
    start: np.datetime64
    end: np.datetime64
    named: bool
    prototypes: Prototypes


@dataclass(frozen=True)
class Vintage:
    day: np.datetime64
    """The first day that it serves. Every label behind it closed earlier."""
    weights: np.ndarray
    """[members, size], in half precision, as each saved model carries every vintage."""
    tails: np.ndarray
    """The distribution of its standardised errors, [HORIZONS, bins]."""
    ordinary: Prototypes
    """All that it learnt from, in small. A learner measures on these which of its weights matter to the base."""
    crises: list[BaseCrisis]
    """Those that have ended since the vintage before."""
    slopes: np.ndarray = field(default_factory=lambda: np.zeros((0, len(HORIZONS)), np.float32))
    """What each of the base's `series` adds to the log variance, [series, HORIZONS]."""


@dataclass(frozen=True, eq=False)
class Base:
    inputs: Sequence[str]
    hidden: Sequence[int]
    vintages: list[Vintage]
    series: Sequence[str] = ()
    """The inputs from implied volatilities and events whose meaning it knows."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @cached_property
    def network(self) -> Network:
        return base_network(len(self.inputs), self.hidden)

    @cached_property
    def days(self) -> np.ndarray:
        return np.array([vintage.day for vintage in self.vintages], "datetime64[D]")

    @cached_property
    def digest(self) -> str:
        """What tells one base from another."""
        learnt = b"".join(each.weights.tobytes() + each.slopes.tobytes() for each in self.vintages)
        return hashlib.sha256(learnt).hexdigest()[:12]

    def due(self, days: Any) -> Any:
        """How many vintages have come due by each day."""
        return np.searchsorted(self.days, days, side="right")

    def serving(self, day: np.datetime64) -> Vintage | None:
        return [None, *self.vintages][self.due(day)]

    def crises_by(self, day: np.datetime64) -> list[BaseCrisis]:
        """What a walk holds in memory on a day, oldest first."""
        ended = [crisis for vintage in self.vintages[: self.due(day)] for crisis in vintage.crises]
        latest = [crisis.name for crisis in ended if not crisis.named][-DETECTED_CRISES:]
        return [crisis for crisis in ended if crisis.named or crisis.name in latest]

    def corrections(self, inputs: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Each row's variance over the baseline's, [rows, HORIZONS], by the vintage of its day; 1 before any.

        The first columns of `inputs` are the base's.
        """
        corrections = np.ones((len(days), len(HORIZONS)))
        due = self.due(days)
        for number in np.unique(due[due > 0]):
            rows = due == number
            corrections[rows] = corrected(self.network, self.vintages[number - 1].weights, inputs[rows])
        return corrections

    def series_corrections(self, inputs: Mapping[str, np.ndarray], days: np.ndarray) -> np.ndarray:
        """What the series beside the prices multiply the variance by, [rows, HORIZONS]. A missing input counts as 0."""
        logs = np.zeros((len(days) if inputs else 1, len(HORIZONS)))
        due = self.due(days)
        for place, name in enumerate(self.series):
            if name in inputs:  # not a matrix product, whose last bits would depend on the number of rows
                slopes = np.array([np.zeros(len(HORIZONS)), *(each.slopes[place] for each in self.vintages)])
                logs += inputs[name][:, None] * slopes[due]
        return np.exp(logs)

    def starting_tails(self, horizons: Sequence[int], day: np.datetime64) -> np.ndarray | None:
        """Per horizon, the error distribution of the base's nearest one."""
        vintage = self.serving(day)
        nearest = np.abs(np.log(np.divide.outer(horizons, HORIZONS))).argmin(axis=1)
        return None if vintage is None else vintage.tails[nearest].astype(float)

    def save(self, folder: PathLike, **about: Any) -> None:
        """`about` goes into the manifest, for people to read."""
        write_model(folder, self, BASE, about)

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        return rebuilt(cls, read_model(folder, BASE))


def base_network(inputs: int, hidden: Sequence[int]) -> Network:
    return Network(inputs, tuple(hidden), len(HORIZONS), VarianceLikelihood())


@one_thread()
def corrected(network: Network, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """One vintage's variances over the baseline's, [rows, HORIZONS]."""
    members = torch.tensor(weights).float()
    chunks = torch.from_numpy(inputs).split(MOST_ROWS)
    means = [padded_outputs(network, members, chunk).exp().mean(dim=0) for chunk in chunks]
    return torch.cat(means, dim=1).T[: len(inputs)].numpy()


def open_base(setting: str) -> Base | None:
    """The base that the setting `base` names."""
    if setting == NO_BASE:
        return None
    if setting == DEFAULT_BASE:
        return _shipped()
    if not Path(setting, BASE.manifest).is_file():
        raise SettingsError(
            f"base: {setting} holds no {BASE.manifest}; give a folder that `regimecl pretrain` wrote, "
            f"`{DEFAULT_BASE}` or `{NO_BASE}`"
        )
    return Base.load(setting)


@cache
def _shipped() -> Base:
    return Base.load(SHIPPED)
