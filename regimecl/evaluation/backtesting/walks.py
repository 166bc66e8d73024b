"""The methods' side of a backtest: their walk, hindsight on what they forgot, and the champion's ablations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regimecl.continual.flat_module import Factory
from regimecl.evaluation.backtesting.notices import doubt_notices, lead_notices
from regimecl.evaluation.backtesting.record import RunFields, joined_outputs
from regimecl.evaluation.backtesting.retention import Retention
from regimecl.evaluation.backtesting.summary import Tables
from regimecl.evaluation.backtesting.tables import memory_tables
from regimecl.model.forecasting.base import Base
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.model.forecasting.refusals import lock_notice, locked
from regimecl.model.forecasting.walk import Walk, WalkResult
from regimecl.model.inputs.names import kinds_of
from regimecl.model.regimes.crises import named_crises
from regimecl.model.tails.table import ModelOutput, published_table
from regimecl.progress import Progress, silent
from regimecl.settings import NO_BASE, Settings


@dataclass(frozen=True)
class Walks:
    """What every share of a backtest's methods walks on. No method's result depends on which others walk with it."""

    prices: pd.DataFrame
    covariates: pd.DataFrame
    base: Base | None
    network: Factory | None
    window: int | None
    first_day: np.datetime64
    champion: str

    def __call__(self, share: Settings, progress: Progress = silent) -> tuple[list[ModelOutput], Tables]:
        model_spec = ModelSpec.new(share, None if share.base == NO_BASE else self.base)
        model_spec = model_spec.with_network(self.network, self.window)
        walk = Walk(share, self.prices, covariates=self.covariates, model_spec=model_spec)
        hindsight = Retention(walk, progress).tables(named_crises(share))
        walked = walk.finish(self.first_day)
        doubts = [*doubt_notices(walk.panel, self.first_day), *lead_notices(share, walk.panel)]
        ablations = self._ablations(walk) if share.challengers and self.champion in share.methods else ()
        outputs = [ModelOutput(walked.roles, walked.forecasts, walked.pit, doubts), *ablations]
        return outputs, walk_tables(walk, walked) | hindsight

    def _ablations(self, walk: Walk) -> Iterator[ModelOutput]:
        """The champion's volatilities, had it learnt without each kind of series in turn."""
        for kind in kinds_of(self.covariates).unique():
            learning = walk.without(kind)
            name = f"without {kind}"
            for training in learning.trainings:
                learning.learn(training)
            rows, moments = learning.moments(self.champion)
            shown = walk.panel.days[rows] >= self.first_day
            horizons = walk.settings.risk.horizons
            table = published_table(name, walk.panel, rows[shown], horizons, moments.figures({}, shown))
            filled = {name: {horizon: ["vol"] for horizon in horizons}}
            yield ModelOutput({name: "ablation"}, table, np.full(len(table), np.nan), partial=filled)


def walk_tables(walk: Walk, walked: WalkResult) -> Tables:
    """A finished walk's regimes and crises, and what its methods did and hold."""
    tables = {"regimes": walk.regime_table(), "crises": walk.crisis_table()}
    return tables | memory_tables(walked.state.exemplars()) | {"updates": walked.updates, "attribution": walk.changes()}


def assemble(outputs: Sequence[ModelOutput], notices: Sequence[str], base: Base | None, **about: Any) -> RunFields:
    """The outputs' forecasts and notices in their order, with the run's other fields, which `about` gives."""
    by_model = about["updates"].groupby("model", sort=False)
    locks = [lock_notice(model, updates) for model, updates in by_model if locked(updates).any()]
    notices = [*notices, *locks, *(notice for output in outputs for notice in output.notices)]
    joined = joined_outputs(outputs, about["settings"])
    return about | joined | {"base_digest": base.digest if base else None, "notices": list(dict.fromkeys(notices))}
