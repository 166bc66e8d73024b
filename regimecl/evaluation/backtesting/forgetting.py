"""How much each method forgot, from its loss on past regimes and crises as it went on learning.

All of it is hindsight: later weights on earlier days, which were mostly trained on. It measures memory, not skill.
Changes are relative, so that a crisis with large losses does not drown the other regimes.
"""

import pandas as pd

from regimecl.evaluation.backtesting.record import RunRecord

UNTRAINED = -1
"""The `after` of the weights before any training."""


def forgetting_table(run: RunRecord) -> pd.DataFrame:
    """A row per method that has any retention rows or crisis losses. See `Run.forgetting`."""
    measures = by_regime(run.retention)
    crisis_losses = run.crisis_losses
    in_crisis = run.regimes["state"].reindex(measures.index, level="regime") == "crisis"
    measures.insert(1, "crisis_forgetting", measures["average_forgetting"].where(in_crisis))
    models = pd.Index(pd.concat([run.retention["model"], crisis_losses["model"]])).unique()
    table = measures.groupby("model").mean().reindex(models)
    table["past_regimes"] = measures["average_forgetting"].groupby("model").count().reindex(models, fill_value=0)
    for crisis, rows in crisis_losses[crisis_losses["trained"]].groupby("crisis", sort=False):
        losses = rows.sort_values("date", kind="stable").groupby("model")["loss"]
        table[f"forgetting_of_{crisis}"] = (losses.last() / losses.first() - 1).where(losses.size() > 1)
    return table


def by_regime(retention: pd.DataFrame) -> pd.DataFrame:
    """By model and regime, the terms whose means are the measures of forgetting and transfer."""
    keys = ["model", "regime"]
    rows = retention.dropna(subset="loss").sort_values("after")
    learnt = rows["after"] >= rows["regime"]
    untrained = rows["after"] == UNTRAINED
    since, earlier, before, at_first = (
        rows[chosen].groupby(keys)["loss"]
        for chosen in (learnt, learnt & rows.duplicated(keys, keep="last"), ~learnt & ~untrained, untrained)
    )
    return pd.DataFrame(
        {
            "average_forgetting": since.last() / earlier.min() - 1,
            "backward_transfer": 1 - since.last() / earlier.first(),
            "forward_transfer": 1 - before.last() / at_first.last(),
        }
    )
