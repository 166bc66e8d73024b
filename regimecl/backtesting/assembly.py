"""The one way in which walks become a run, for a backtest and a federation alike."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from regimecl.backtesting.record import RunFields
from regimecl.forecasting.walk import Walk, WalkResult
from regimecl.settings import Settings
from regimecl.tails.table import ModelOutput


def walk_tables(walk: Walk, walked: WalkResult) -> dict[str, pd.DataFrame]:
    """A finished walk's regimes and crises, and what its methods did and hold."""
    tables = {"regimes": walk.regime_table(), "crises": walk.crisis_table()}
    return tables | {"updates": walked.updates, "memory": walked.state.exemplars()}


def assemble(
    outputs: Sequence[ModelOutput],
    tables: Mapping[str, pd.DataFrame],
    *,
    settings: Settings,
    champion: str,
    lead: str,
    prices: pd.DataFrame,
    notices: Sequence[str],
) -> RunFields:
    """The outputs' forecasts, in their order, beside the `tables` of the walk that the run's regimes come from."""
    return {
        "settings": settings,
        "champion": champion,
        "lead": lead,
        "prices": prices,
        "roles": {model: role for output in outputs for model, role in output.roles.items()},
        "forecasts": pd.concat([output.forecasts for output in outputs], ignore_index=True),
        "pit": np.concatenate([output.pit for output in outputs]),
        "notices": [*notices, *(notice for output in outputs for notice in output.notices)],
        **tables,
    }
