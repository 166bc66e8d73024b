"""What a backtest leaves: every model's forecasts, the prices behind them, and the walk's own tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.selection import where
from regimecl.data.series import levels_in, with_levels
from regimecl.errors import DataError
from regimecl.evaluation.backtesting.supplied import Supplied
from regimecl.evaluation.backtesting.tables import COLUMNS, typed
from regimecl.model.tails.table import KEYS, Figures, ModelOutput, Role
from regimecl.settings import CHALLENGERS, GARCH, Settings
from regimecl.settings.forecast import headline_horizon

JOINT = "joint"

Reader = Callable[..., pd.DataFrame]
"""Reads a table that is still on disk: all of it, or the rows whose columns equal the keywords."""
RunFields = dict[str, Any]
"""The arguments of a run."""


def roles_by_name(models: Sequence[str]) -> dict[str, Role]:
    return {name: "challenger" if name in CHALLENGERS else "method" for name in models}


def joined_outputs(outputs: Sequence[ModelOutput], settings: Settings) -> RunFields:
    """The fields that hold the outputs' models and forecasts, in their order."""
    forecasts = pd.concat([output.forecasts for output in outputs], ignore_index=True)
    usual = [*KEYS, "mean", "vol", *settings.risk.both_tails]
    forecasts = forecasts.reindex(columns=list(dict.fromkeys([*usual, *forecasts, "suspect"])))
    return {
        "roles": {model: role for output in outputs for model, role in output.roles.items()},
        "partial": {model: figures for output in outputs for model, figures in output.partial.items()},
        "forecasts": forecasts.assign(suspect=forecasts["suspect"].eq(True)),  # a user's own table has no such mark
        "pit": np.concatenate([output.pit for output in outputs]),
    }


class RunRecord:
    """A run's data, without its tests.

    The three large tables may still be on disk. They are then read when needed, one asset at a time if that will do.
    `assets` and `horizons` are those of `forecasts`, and giving them spares a pass over it. The `small` tables are
    those of `tables.COLUMNS`.
    """

    regimes: pd.DataFrame
    crises: pd.DataFrame
    retention: pd.DataFrame
    crisis_losses: pd.DataFrame
    updates: pd.DataFrame
    memory: pd.DataFrame
    base_memory: pd.DataFrame
    attribution: pd.DataFrame
    covariates: pd.DataFrame

    def __init__(
        self,
        *,
        settings: Settings,
        champion: str,
        prices: pd.DataFrame | Reader,
        forecasts: pd.DataFrame | Reader,
        lead: str | None = None,
        base_digest: str | None = None,
        roles: Mapping[str, Role] | None = None,
        partial: Mapping[str, Figures] | None = None,
        assets: Sequence[str] | None = None,
        horizons: Sequence[int] | None = None,
        pit: np.ndarray | Reader | float = np.nan,
        notices: Sequence[str] = (),
        extras: Mapping[str, pd.DataFrame] | None = None,
        **small: pd.DataFrame,
    ) -> None:
        if isinstance(forecasts, pd.DataFrame):
            if forecasts.empty:
                raise DataError("the run holds no forecast; choose a start before the last day of the prices")
            forecasts = with_levels(forecasts, levels_in(prices))
            pit = forecasts[["asset"]].assign(pit=pit)
        lazy = {"prices": prices, "forecasts": forecasts, "_pit": pit, "assets": assets, "horizons": horizons}
        self._on_disk = {name: table for name, table in lazy.items() if callable(table)}
        vars(self).update((name, value) for name, value in lazy.items() if value is not None and not callable(value))
        self.settings = settings
        self.champion = champion
        self.lead = lead or self.prices["asset"].iloc[0]
        self.base_digest = base_digest
        self.roles = dict(roles or roles_by_name(self.forecasts["model"].unique()))
        self.walk_notices = list(notices)
        self.extras = dict(extras or {})
        for name in COLUMNS | small:
            setattr(self, name, typed(name, small.get(name)))
        self.named_crises = list(self.crises.loc[self.crises["named"], "name"])
        self.rivals = [*(name for name in self.models if name not in (*self.methods, *self.ablations, champion)), JOINT]
        """What a desk would run instead: the challengers, its other models, and the net trained on all history."""
        self.supplied = Supplied(self.horizons, dict(partial or {}))

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return self._on_disk["forecasts"]()

    @cached_property
    def prices(self) -> pd.DataFrame:
        return self._on_disk["prices"]()

    @cached_property
    def _pit(self) -> pd.DataFrame:
        """The `asset` and `pit` of each row of `forecasts`."""
        return self._on_disk["_pit"]()

    @property
    def pit(self) -> np.ndarray:
        return self._pit["pit"].to_numpy()

    @property
    def models(self) -> list[str]:
        """The methods, then the challengers."""
        return list(self.roles)

    @cached_property
    def assets(self) -> list[str]:
        return list(self.forecasts["asset"].unique())

    @cached_property
    def horizons(self) -> list[int]:
        """In rising order."""
        return sorted(map(int, self.forecasts["horizon"].unique()))

    @property
    def headline_horizon(self) -> int:
        """The multi-day horizon that the verdict and the charts lead with: ten days, or else the nearest to that."""
        return headline_horizon(self.horizons)

    @property
    def methods(self) -> list[str]:
        return self._with_role("method")

    @property
    def challengers(self) -> list[str]:
        return self._with_role("challenger")

    @property
    def ablations(self) -> list[str]:
        """The champion walked again without one kind of series each, under names such as `without implied`."""
        return self._with_role("ablation")

    @property
    def shown_asset(self) -> str:
        """The lead, unless it has no forecasts, as when a user's table leaves it out."""
        return self.lead if self.lead in self.assets else self.assets[0]

    @property
    def reference(self) -> str | None:
        """The model that ratios refer to: gjr-fhs, or failing that the first challenger."""
        return GARCH if GARCH in self.challengers else next(iter(self.challengers), None)

    def _rows(self, table: str, **equal_to: str | int) -> pd.DataFrame:
        if table not in vars(self):
            return self._on_disk[table](**equal_to)
        return where(getattr(self, table), **equal_to)

    def _with_role(self, wanted: Role) -> list[str]:
        return [model for model, role in self.roles.items() if role == wanted]
