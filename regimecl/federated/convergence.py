"""How many rounds each strategy needs to reach a target loss, at few and at many local epochs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from regimecl.continual.descent import one_thread
from regimecl.continual.learner import Learner
from regimecl.continual.model import for_each
from regimecl.federated.client import ClientData
from regimecl.federated.fit import STRATEGIES, FederatedFit
from regimecl.progress import Progress
from regimecl.settings.federated import FederatedSettings

ALL = "(all)"
"""The mean over desks. No desk can have this name."""


def convergence_tables(
    like: Learner, records: Mapping[str, ClientData], settings: FederatedSettings, progress: Progress
) -> dict[str, pd.DataFrame]:
    """`federation_curves` and `federation_rounds`. The loss is the one that is trained, on the rows trained on."""
    study = settings.convergence
    if not study.rounds:
        return {}
    equal = {desk: replace(own, history=own.history.thinned(study.rows)) for desk, own in records.items()}
    rows: list[tuple[int, int, str, str, float]] = []
    done, epochs_tried = 0, sorted(set(study.epochs))
    for epochs in epochs_tried:
        steps = math.ceil(epochs * study.rows / like.batch)
        fit = FederatedFit(like, equal, settings.model_copy(update={"local_steps": steps}), (*STRATEGIES, "pooled"))
        for number in range(study.rounds + 1):
            if number:
                fit.play_round()
                done += epochs
                progress("counting rounds", done / (study.rounds * sum(epochs_tried)))
            rows += [(epochs, number, *each) for each in _losses(fit, equal)]
    curves = pd.DataFrame(rows, columns=["epochs", "round", "model", "desk", "loss"])
    mean = curves.groupby(["epochs", "round", "model"], sort=False, as_index=False)["loss"].mean()
    curves = with_progress(pd.concat([mean.assign(desk=ALL)[curves.columns], curves], ignore_index=True))
    rounds = pd.concat([rounds_to(target, curves) for target in sorted(set(study.targets))], ignore_index=True)
    return {"federation_curves": curves, "federation_rounds": rounds}


def with_progress(curves: pd.DataFrame) -> pd.DataFrame:
    """Adds `progress`: 0 at the untrained net's loss on a desk, and 1 at the lowest that `pooled` reaches there."""
    untrained = curves["desk"].map(curves[curves["round"] == 0].groupby("desk")["loss"].first())
    best = curves["desk"].map(curves[curves["model"] == "pooled"].groupby("desk")["loss"].min())
    return curves.assign(progress=(untrained - curves["loss"]) / (untrained - best).where(best < untrained))


def rounds_to(target: float, curves: pd.DataFrame) -> pd.DataFrame:
    """The first round whose progress reaches `target`, or NaN, beside the progress of the last round tried."""
    reached = curves.assign(rounds=curves["round"].where(curves["progress"] >= target, np.nan))
    table = reached.groupby(["desk", "epochs", "model"], sort=False, as_index=False).agg(
        rounds=("rounds", "min"), tried=("round", "max"), progress=("progress", "last")
    )
    return table.assign(target=target)


def _losses(fit: FederatedFit, records: Mapping[str, ClientData]) -> Iterator[tuple[str, str, float]]:
    with one_thread():
        for (model, desk), federation in fit.federations.items():
            server = federation.server
            losses = server.model.losses(*for_each(server.weights, records[desk].history))
            yield model, desk, float(losses.mean())
