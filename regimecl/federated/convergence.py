"""How many rounds each strategy needs to reach a target loss, at few and at many local epochs."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.federated.client import ClientData
from regimecl.federated.fit import MODELS, FederatedFit
from regimecl.progress import Progress
from regimecl.settings.federated import FederatedSettings

ALL = "(all)"
"""The mean over desks. No desk can have this name."""


@one_thread()
def convergence_tables(
    like: Learner, records: Mapping[str, ClientData], settings: FederatedSettings, progress: Progress
) -> dict[str, pd.DataFrame]:
    """`federation_curves` and `federation_rounds`. The loss is the one that is trained, on the rows trained on."""
    study = settings.convergence
    rows = []
    equal = {desk: replace(own, history=own.history.thinned(study.rows)) for desk, own in records.items()}
    for epochs in sorted(set(study.epochs)):
        rules = settings.model_copy(update={"local_steps": math.ceil(epochs * study.rows / like.batch)})
        fit = FederatedFit(like, equal, rules, logging.getLogger(__name__).info, MODELS[1:])
        for number in range(study.rounds + 1):
            if number:
                fit.play_round(number)
            for (model, desk), server in fit.servers.items():
                loss = server.net.losses(*for_each(server.weights, equal[desk].history)).mean()
                rows.append((epochs, number, model, desk, float(loss)))
            progress(f"counting rounds of {epochs} epochs", number / study.rounds)
    curves = pd.DataFrame(rows, columns=["epochs", "round", "model", "desk", "loss"])
    mean = curves.assign(desk=ALL).groupby(list(curves)[:-1], sort=False, as_index=False).mean()
    curves = with_progress(pd.concat([mean, curves], ignore_index=True))
    rounds = pd.concat([rounds_to(target, curves) for target in sorted(set(study.targets))], ignore_index=True)
    return {"federation_curves": curves, "federation_rounds": rounds}


def with_progress(curves: pd.DataFrame) -> pd.DataFrame:
    """Adds `progress`: 0 at the untrained net's loss on a desk, and 1 at the lowest that `pooled` reaches there."""
    loss = curves["loss"]
    desk = curves["desk"]
    untrained = loss.groupby(desk).transform("first")
    best = loss.where(curves["model"] == "pooled").groupby(desk).transform("min")
    return curves.assign(progress=(untrained - loss) / (untrained - best).where(best < untrained))


def rounds_to(target: float, curves: pd.DataFrame) -> pd.DataFrame:
    """The first round whose progress reaches `target`, or NaN, beside the progress of the last round tried."""
    reached = curves.assign(rounds=curves["round"].where(curves["progress"] >= target))
    table = reached.groupby(["desk", "epochs", "model"], sort=False, as_index=False).agg(
        rounds=("rounds", "min"), tried=("round", "max"), progress=("progress", "last")
    )
    return table.assign(target=target)
