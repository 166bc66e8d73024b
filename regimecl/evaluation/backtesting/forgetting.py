"""How much each method forgot, from its loss on past regimes and crises as it went on learning.

All of it is hindsight: later weights on earlier days, which were mostly trained on. It measures memory, not skill.
Changes are relative, so that a crisis with large losses does not drown the other regimes.
"""

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT

UNTRAINED = -1
"""The `after` of the weights before any training."""

MEASURES = ["average_forgetting", "crisis_forgetting", "backward_transfer", "forward_transfer"]


def loss_matrix(retention: pd.DataFrame, model: str) -> pd.DataFrame:
    """The loss on each regime (columns) of the weights after each regime (rows)."""
    return retention[retention["model"] == model].pivot(index="after", columns="regime", values="loss")


def forgetting_table(retention: pd.DataFrame, crisis_losses: pd.DataFrame, regimes: pd.DataFrame) -> pd.DataFrame:
    """A row per method that has any retention rows or crisis losses."""
    models = pd.Index([*retention["model"], *crisis_losses["model"]], dtype=TEXT, name="model").unique()
    crisis_regimes = np.flatnonzero(regimes["state"] == "crisis")
    rows = [_measures(loss_matrix(retention, model), crisis_regimes) for model in models]
    table = pd.DataFrame(rows, index=models, columns=[*MEASURES, "past_regimes"], dtype=float)

    ended = crisis_losses[crisis_losses["trained"]].sort_values("date", kind="stable")
    for crisis in crisis_losses["crisis"].unique():
        losses = ended[ended["crisis"] == crisis].groupby("model")["loss"]
        if len(losses):
            table[f"forgetting_of_{crisis}"] = (losses.last() / losses.first() - 1).where(losses.size() > 1)
    return table.astype({"past_regimes": "int64"})


def _measures(matrix: pd.DataFrame, crisis_regimes: np.ndarray) -> list[float]:
    """MEASURES, then the number of regimes that were learnt before the last one."""
    forgotten, backward, forward = {}, [], []
    for regime, column in matrix.items():
        losses = column.dropna()
        since, before = losses[losses.index >= regime], losses[(losses.index < regime) & (losses.index != UNTRAINED)]
        if len(since) > 1:
            forgotten[regime] = since.iloc[-1] / since.iloc[:-1].min() - 1
            backward.append(1 - since.iloc[-1] / since.iloc[0])
        if len(before) and UNTRAINED in losses.index:
            forward.append(1 - before.iloc[-1] / losses[UNTRAINED])
    of_crises = [value for regime, value in forgotten.items() if regime in crisis_regimes]
    groups = list(forgotten.values()), of_crises, backward, forward
    return [*(float(np.mean(values)) if values else np.nan for values in groups), len(forgotten)]
