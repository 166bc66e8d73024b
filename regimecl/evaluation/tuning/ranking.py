"""From the trials' scores to a choice."""

from collections.abc import Iterator

import pandas as pd

from regimecl.evaluation.tuning.candidates import BASELINE, Candidate
from regimecl.evaluation.tuning.trials import MEASURES
from regimecl.wording import counted


def scored(trials: pd.DataFrame, retention_weight: float) -> pd.DataFrame:
    """`trials` with each loss as a ratio to fine-tuning's, and the score that blends the two. Lower is better."""
    baseline = trials[trials["candidate"] == BASELINE]
    forecast, past = (trials[loss] / baseline[loss].mean() for loss in ("forecast_loss", "past_loss"))
    score = forecast if past.isna().all() else (1 - retention_weight) * forecast + retention_weight * past
    return trials.assign(forecast_ratio=forecast, past_ratio=past, score=score)


def ranked(trials: pd.DataFrame, candidates: list[Candidate]) -> pd.DataFrame:
    """A row per candidate, averaged over its seeds and indexed by its place.

    The first is the best; a tie goes to the current settings.
    """
    by_candidate = trials.groupby("candidate", sort=False)
    means = by_candidate[["score", "forecast_ratio", "past_ratio", *MEASURES]].agg(pd.Series.mean, skipna=False)
    means.insert(1, "score_error", by_candidate["score"].sem())
    table = pd.DataFrame([each[:3] for each in candidates], columns=["candidate", "method", "role"])
    table = table.join(means, on="candidate").sort_values("score", kind="stable")
    table = table.sort_values("role", key=lambda roles: roles == "reference", kind="stable")
    return table.assign(best=table.index == table.index[0])


def verdict(trials: pd.DataFrame, table: pd.DataFrame, candidates: list[Candidate]) -> Iterator[str]:
    """What won, whether by more than the seeds' noise, and what to be wary of."""
    best = candidates[table.index[0]]
    current = candidates[0]
    lowest = table["score"].iloc[0]
    if best is current:
        yield f"The current settings of {best.method} score best: {best.name}."
    else:
        scores = trials.pivot(index="seed", columns="candidate", values="score")
        gains = (scores[current.name] - scores[best.name]) / scores[current.name].mean()
        yield (
            f"Best for {best.method}: {best.name}, which scores {gains.mean():.2%} below the current settings, and is "
            f"ahead on {(gains > 0).sum()} of {counted(len(gains), 'seed')}."
        )
    for reference in table[table["score"] < lowest].itertuples():
        yield f"The reference {reference.candidate} scores {1 - reference.score / lowest:.2%} lower still."
    if table["past_loss"].isna().all():
        yield "No regime had closed by then, so the score is the loss of the forecasts alone."
