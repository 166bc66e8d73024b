"""The one way in which walks become a run, for a backtest and a federation alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regimecl.backtesting.record import Role, RunFields
from regimecl.challengers.forecasts import walk_challengers
from regimecl.forecasting.walk import Walk, WalkResult
from regimecl.market.panel import Panel
from regimecl.progress import Progress
from regimecl.settings import Settings


@dataclass(frozen=True)
class ModelOutput:
    """What some models forecast on one panel, from the run's first day on."""

    roles: dict[str, Role]
    forecasts: pd.DataFrame
    pit: np.ndarray
    notices: Sequence[str] = ()


def method_output(walked: WalkResult) -> ModelOutput:
    return ModelOutput(dict.fromkeys(walked.state.learners, "method"), walked.forecasts, walked.pit)


def challenger_outputs(
    panel: Panel, settings: Settings, start: np.datetime64, progress: Progress | None = None
) -> list[ModelOutput]:
    outputs = []
    for name, rival in walk_challengers(panel, settings, progress=progress).items():
        shown = (rival.forecasts["date"] >= start).to_numpy()
        outputs.append(ModelOutput({name: "challenger"}, rival.forecasts[shown], rival.pit[shown], rival.notices))
    return outputs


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
