"""The settings that a sweep compares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from regimecl.continual.spec import LearningSettings, MethodSpec
from regimecl.errors import SettingsError
from regimecl.settings import Settings
from regimecl.settings.section import merged, validated
from regimecl.settings.sizes import TRIALS, check_training

STRENGTH_FACTORS, MEMORY_FACTORS, RATE_FACTORS = (0.1, 0.3, 1, 3, 10), (0.25, 1, 4), (0.3, 1, 3)
BASELINE = "finetune"
REFERENCES = (BASELINE, "joint")


@dataclass(frozen=True)
class Candidate:
    name: str
    role: str
    """`current` for the settings as they stand, `swept`, or `reference` for one that is shown but never chosen."""
    method: str
    values: dict[str, Any]
    """Of the swept settings, by dotted key."""
    learning: LearningSettings


def candidates_of(settings: Settings) -> list[Candidate]:
    """The champion as it stands, then every other point of the grid, then the references."""
    method, current = settings.method_of(settings.methods[0])
    spec = MethodSpec.of(method, current)
    grid = settings.tune.grid or _default_grid(spec)
    _check_keys(grid, spec)
    trials = prod(map(len, grid.values())) * settings.tune.seeds
    TRIALS.check(trials, "tune.seeds, or the number of values in tune.grid")
    check_training(settings.network, settings.training, min(trials, settings.tune.stack), "tune.stack")
    points = [current]
    for values in product(*grid.values()):
        changes = nested(zip(grid, values, strict=True))
        try:
            points.append(validated(LearningSettings, merged(current.model_dump(), changes)))
        except SettingsError as error:
            raise SettingsError(f"tune.grid: {error}") from None
    candidates: list[Candidate] = []
    for learning in dict.fromkeys(points):
        chosen = {key: _value(learning, key) for key in grid}
        name = ", ".join(f"{key}={value}" for key, value in chosen.items())
        candidates.append(Candidate(name, "swept" if candidates else "current", method, chosen, learning))
    return candidates + [Candidate(name, "reference", name, {}, current) for name in REFERENCES]


def nested(values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Pairs of a dotted key and its value, as the tables of a settings file."""
    tables: dict[str, Any] = {}
    for key, value in values:
        section, _, option = key.partition(".")
        tables.setdefault(section, {})[option] = value
    return tables


def _sections(spec: MethodSpec) -> list[str]:
    """The tables of the settings file that this method reads."""
    own = [part.table() for part in spec.parts]
    memory = ["memory"] if any(part.needs_memory for part in spec.parts) else []
    gate = ["gate"] if any(part.gated for part in spec.parts) else []
    return [name for name in (*own, *memory, *gate, "optimiser") if name in LearningSettings.model_fields]


def _value(learning: LearningSettings, key: str) -> Any:
    section, _, option = key.partition(".")
    return getattr(getattr(learning, section), option)


def _default_grid(spec: MethodSpec) -> dict[str, Sequence[Any]]:
    sections = _sections(spec)
    factors: dict[str, Sequence[float]] = {
        f"{name}.strength": STRENGTH_FACTORS for name in sections if hasattr(getattr(spec.settings, name), "strength")
    }
    if "memory" in sections:
        factors["memory.size"] = MEMORY_FACTORS
    grid: dict[str, Sequence[Any]] = {}
    for key, around in (factors or {"optimiser.rate": RATE_FACTORS}).items():
        centre = _value(spec.settings, key) or _value(LearningSettings(), key)
        grid[key] = [
            round(centre * each) if isinstance(centre, int) else float(f"{centre * each:.12g}") for each in around
        ]
    return grid


def _check_keys(grid: Mapping[str, Any], spec: MethodSpec) -> None:
    for key in grid:
        if key == "seed":
            raise SettingsError("tune.grid: seeds are averaged over, never chosen; set tune.seeds to their number")
        if key.partition(".")[0] not in _sections(spec) or "." not in key:
            raise SettingsError(
                f"tune.grid: cannot sweep {key} for {spec.name}; "
                f"choose a setting from the tables {', '.join(_sections(spec))}"
            )
