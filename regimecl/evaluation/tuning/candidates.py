"""The settings that a sweep compares."""

from itertools import product
from math import prod
from typing import Any, NamedTuple

from regimecl.continual.spec import LearningSettings, MethodSpec
from regimecl.errors import SettingsError, blaming
from regimecl.schema import dotted, nested
from regimecl.settings import Settings
from regimecl.settings.section import merged, validated
from regimecl.settings.sizes import check_size, check_training

STRENGTH_FACTORS = (0.1, 0.3, 1, 3, 10)
MEMORY_FACTORS = (0.25, 1, 4)
RATE_FACTORS = (0.3, 1, 3)
BASELINE = "finetune"
REFERENCES = (BASELINE, "joint")


class Candidate(NamedTuple):
    name: str
    method: str
    role: str
    """`current` for the settings as they stand, `swept`, or `reference` for one that is shown but never chosen."""
    values: dict[str, Any]
    """Of the swept settings, by dotted key."""
    learning: LearningSettings


def candidates_of(settings: Settings) -> list[Candidate]:
    """The champion as it stands, then every other point of the grid, then the references."""
    method, current = settings.method_of(settings.champion)
    spec = MethodSpec.of(method, current)
    tables = _tables(spec)
    grid = settings.tune.grid or _default_grid(tables, _flat(current))
    for key in grid:
        if key.rpartition(".")[0] not in tables:
            raise SettingsError(
                f"tune.grid: cannot sweep {key} for {spec.name}; choose a setting from the tables {', '.join(tables)}"
            )
    trials = prod(map(len, grid.values())) * settings.tune.seeds
    check_size("a sweep's candidates * seeds", trials, 100_000, "tune.seeds, or the number of values in tune.grid")
    check_training(settings.network, settings.training, min(trials, settings.tune.stack), "tune.stack")
    points = [current]
    for values in product(*grid.values()):
        changes = nested(dict(zip(grid, values, strict=True)))
        with blaming("tune.grid"):
            points.append(validated(LearningSettings, merged(current.model_dump(), changes)))
    candidates: list[Candidate] = []
    for learning in dict.fromkeys(points):
        chosen = {key: _flat(learning)[key] for key in grid}
        name = ", ".join(f"{key}={value}" for key, value in chosen.items())
        candidates.append(Candidate(name, method, "swept" if candidates else "current", chosen, learning))
    return candidates + [Candidate(name, name, "reference", {}, current) for name in REFERENCES]


def _flat(learning: LearningSettings) -> dict[str, Any]:
    return dict(dotted(learning.model_dump()))


def _tables(spec: MethodSpec) -> list[str]:
    """The tables of the settings file that this method reads."""
    memory = ["memory", "gate"] if any(part.needs_memory for part in spec.parts) else []
    own = [part.table() for part in spec.parts]
    return [name for name in [*own, *memory, "optimiser"] if name in LearningSettings.model_fields]


def _default_grid(tables: list[str], current: dict[str, Any]) -> dict[str, Any]:
    factors: dict[str, Any] = {key: STRENGTH_FACTORS for name in tables if (key := f"{name}.strength") in current}
    if "memory" in tables:
        factors["memory.size"] = MEMORY_FACTORS
    grid = {}
    for key, around in (factors or {"optimiser.rate": RATE_FACTORS}).items():
        centre = current[key] or _flat(LearningSettings())[key]
        grid[key] = [
            round(centre * each) if isinstance(centre, int) else float(f"{centre * each:.12g}") for each in around
        ]
    return grid
