"""All settings, and how a file, a mapping and flags combine into them."""

import os
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from regimecl.continual.spec import LearningSettings, MethodSpec
from regimecl.errors import SettingsError, suggestion
from regimecl.schema import Names
from regimecl.settings.data import DataSettings
from regimecl.settings.dates import FirstDay, LastDay
from regimecl.settings.federated import FederatedSettings
from regimecl.settings.file import check_shape, read_toml
from regimecl.settings.forecast import NetworkSettings, OutsideSeries, RiskSettings, TailSettings, TrainingSettings
from regimecl.settings.portfolio import PortfolioSettings
from regimecl.settings.pretrain import PretrainSettings
from regimecl.settings.regimes import RegimeSettings
from regimecl.settings.scenarios import ScenarioSettings
from regimecl.settings.section import merged, validated
from regimecl.settings.sizes import check_nets, check_size, check_training
from regimecl.settings.store import StoreSettings
from regimecl.settings.tune import TuneSettings
from regimecl.settings.validation import GarchSettings, ValidationSettings

DEFAULT_METHOD = "si+agem+replay"
DEFAULT_BASE = "default"
NO_BASE = "none"
MOST_NAMES = 1000
GARCH = "gjr-fhs"
CHALLENGERS = (GARCH, "har", "ewma", "historical")
"""Those that the package can compute. To know what a model of a run is, ask the run."""

WITHOUT_BASE: dict[str, Any] = {
    "warmup_years": 4.0,
    "optimiser": {"rate": 0.001, "joint_rate": 0.005},
    "training": {"steps": 12, "prior_rows": 100.0, "window_days": 365},
    "memory": {"pinned_share": 0.35},
    "replay": {"share": 0.75},
    "risk": {"caution": 0.0, "steadiness": 0.0},
    "tails": {"pooling": 2000.0, "half_life_years": 15.0},
}
"""The defaults that differ when `base` is `none`, as a net that starts from nothing has more to learn."""


class Settings(LearningSettings):
    """The whole settings file."""

    methods: Names = Field((DEFAULT_METHOD,), min_length=1, max_length=MOST_NAMES)
    """What learns, as parts joined by `+` or as the name of a variant. The first is the champion."""
    challengers: Names = CHALLENGERS
    """What the methods are compared with; `none` for nothing."""
    variants: dict[str, dict[str, Any]] = Field({}, max_length=MOST_NAMES)
    """Methods under a name of their own: each table has a `method` and the learning settings that differ.
    With `base = "none"` there, it learns from scratch beside the others in a backtest."""
    base: str = Field(DEFAULT_BASE, min_length=1)
    """What the methods start from: `default` (the base in the package), `none`, or a folder that `pretrain` wrote."""
    lead: str | None = None
    """The asset that regimes and betas are read from; by default the first of those with the longest history."""
    warmup_years: float = Field(0.0, ge=0, le=100)
    """History before the first forecast, counted from the lead asset's first price. Without a base, at least 0.5."""
    start: FirstDay | None = None
    """First day of a backtest's output. It does not change what is learnt."""
    until: LastDay | None = None
    """Last day that is read, inclusive."""
    tuned_until: LastDay | None = None
    """Last day that these settings were tuned on; a backtest marks the days up to it as in-sample."""
    scheduler: str | None = None
    """Address of a Dask scheduler for sweeps and challenger fits; local cores by default."""
    outside: dict[str, OutsideSeries] = Field({}, max_length=MOST_NAMES)
    """Series that are inputs but are not forecast, by name."""
    asset_classes: dict[str, str] = {}
    """Each asset's class, for a partitioned memory; its market by default."""

    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    data: DataSettings = DataSettings()
    risk: RiskSettings = RiskSettings()
    tails: TailSettings = TailSettings()
    regimes: RegimeSettings = RegimeSettings()
    garch: GarchSettings = GarchSettings()
    validation: ValidationSettings = ValidationSettings()
    store: StoreSettings = StoreSettings()
    portfolio: PortfolioSettings = PortfolioSettings()
    scenarios: ScenarioSettings = ScenarioSettings()
    federated: FederatedSettings = FederatedSettings()
    tune: TuneSettings = TuneSettings()
    pretrain: PretrainSettings = PretrainSettings()

    @field_validator("base", mode="before")
    @classmethod
    def _name_or_folder(cls, base: Any) -> Any:
        if isinstance(base, str) and base.strip().lower() in (DEFAULT_BASE, NO_BASE, ""):
            return base.strip().lower()
        # Absolute, so that it means the same to a scheduler and a worker.
        return os.path.abspath(os.path.expanduser(base)) if isinstance(base, str | os.PathLike) else base  # noqa: PTH100, PTH111

    @field_validator("challengers")
    @classmethod
    def _known_challengers(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in CHALLENGERS:
                raise ValueError(f"unknown challenger {name!r}; {suggestion(name, CHALLENGERS)}")
        return names

    @model_validator(mode="after")
    def _sound_variants(self) -> Self:
        for name, variant in self.variants.items():
            if name in CHALLENGERS or not isinstance(variant.get("method"), str):
                raise ValueError(
                    f'variants.{name} needs a name that no challenger has, and a key such as method = "si"'
                )
            leads = name == self.champion and self.base != NO_BASE
            if "base" in variant and (variant["base"] != NO_BASE or leads):
                raise ValueError(f'variants.{name}.base can only be "none", and not for the first method; set `base`')
            self.method_of(name)
        return self

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        check_training(self.network, self.training, len(self.methods), "the number of methods")
        own = self.pretrain
        federated = self.federated
        study = federated.convergence
        check_nets(own.members, own.hidden, own.batch, own.steps, "the sizes in [pretrain]")
        studied = study.rounds * sum(set(study.epochs)) * study.rows // self.training.batch
        check_size(
            "federated rounds * steps of a round",
            max(federated.rounds * federated.local_steps, studied),
            10_000_000,
            "federated.rounds, federated.local_steps, or the sizes in [federated.convergence]",
        )
        return self

    @property
    def champion(self) -> str:
        return self.methods[0]

    @property
    def series_sources(self) -> list[str]:
        """Those of the implied volatilities, the events and the outside series."""
        return list(
            filter(None, [*self.data.implied, self.data.events, *(one.source for one in self.outside.values())])
        )

    def method_of(self, name: str) -> tuple[str, LearningSettings]:
        """The parts and the learning settings of a method or variant."""
        changes = dict(self.variants.get(name, {"method": name}))
        changes.pop("base", None)
        shared = self.model_dump(include=set(LearningSettings.model_fields))
        return changes.pop("method"), validated(LearningSettings, merged(shared, changes))

    def by_base(self) -> list["Settings"]:
        """These settings, and if some variants learn from scratch, theirs apart."""
        apart = [name for name in self.methods if "base" in self.variants.get(name, {})]
        if self.base == NO_BASE or not apart:
            return [self]
        others = tuple(name for name in self.methods if name not in apart)
        return [self.model_copy(update={"methods": others}), load_settings(self, base=NO_BASE, methods=apart)]

    def method_specs(self) -> list[MethodSpec]:
        """One for each of `methods`. Raises a SettingsError for a name that is no method."""
        return [MethodSpec.of(*self.method_of(name), name=name) for name in self.methods]


Config = Settings | Mapping[str, Any] | str | os.PathLike[str] | None
"""What a `config` argument takes: a TOML file's path, a mapping of the same shape, or nothing."""


def load_settings(config: Config = None, **overrides: Any) -> Settings:
    """Settings from `config` with `overrides` on top. An override of None counts as not given."""
    settings = validated(Settings, merged(as_mapping(config), overrides))
    if settings.base != NO_BASE:
        return settings
    settings = settings.with_defaults(WITHOUT_BASE)
    if settings.warmup_years < 0.5:
        raise SettingsError(f"warmup_years: without a base it must be at least 0.5, not {settings.warmup_years:g}")
    return settings


def as_mapping(config: Config) -> Mapping[str, Any]:
    """The tables of `config`, not yet checked."""
    if config is None:
        return {}
    if isinstance(config, Settings):
        return config.model_dump(exclude_unset=True)
    if isinstance(config, Mapping):
        check_shape(config, "the settings")
        return config
    return read_toml(config)
