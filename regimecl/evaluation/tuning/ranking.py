"""From the trials' scores to a choice."""

from collections.abc import Sequence

import pandas as pd

from regimecl.evaluation.tuning.candidates import BASELINE, Candidate
from regimecl.evaluation.tuning.trials import MEASURES


def scored(trials: pd.DataFrame, retention_weight: float) -> pd.DataFrame:
    """`trials` with each loss as a ratio to fine-tuning's, and the score that blends the two. Lower is better."""
    baseline = trials[trials["candidate"] == BASELINE]
    forecast, past = (trials[loss] / baseline[loss].mean() for loss in ("forecast_loss", "past_loss"))
    score = forecast if past.isna().all() else (1 - retention_weight) * forecast + retention_weight * past
    return trials.assign(forecast_ratio=forecast, past_ratio=past, score=score)


def ranked(trials: pd.DataFrame, candidates: Sequence[Candidate]) -> pd.DataFrame:
    """A row per candidate, averaged over its seeds. The first is the best; a tie goes to the current settings."""
    by_candidate = trials.groupby("candidate", sort=False)
    figures = ["score", "forecast_ratio", "past_ratio", *MEASURES]
    means = by_candidate[figures].agg(lambda seeds: seeds.mean(skipna=False))
    means.insert(1, "score_error", by_candidate["score"].sem())
    table = pd.DataFrame([{"candidate": each.name, "method": each.method, "role": each.role} for each in candidates])
    table = table.join(means, on="candidate").sort_values("score", kind="stable")
    table = table.sort_values("role", key=lambda roles: roles == "reference", kind="stable", ignore_index=True)
    return table.assign(best=table.index == 0)


def verdict(trials: pd.DataFrame, table: pd.DataFrame, candidates: Sequence[Candidate]) -> list[str]:
    """What won, whether by more than the seeds' noise, and what to be wary of."""
    best, current = table.iloc[0], candidates[0]
    if best["role"] == "current":
        lines = [f"The current settings of {current.method} score best: {current.name}."]
    else:
        scores = trials.pivot(index="seed", columns="candidate", values="score")
        gains = (scores[current.name] - scores[best["candidate"]]) / scores[current.name].mean()
        seeds = "with one seed" if len(gains) == 1 else f"and ahead on {(gains > 0).sum()} of {len(gains)} seeds"
        lines = [
            f"Best for {current.method}: {best['candidate']}, which scores {gains.mean():.2%} below the current "
            f"settings, {seeds}."
        ]
    for reference in table[(table["role"] == "reference") & (table["score"] < best["score"])].itertuples():
        lines.append(
            f"The reference {reference.candidate} scores {1 - reference.score / best['score']:.2%} lower still."
        )
    if table["past_loss"].isna().all():
        lines.append("No regime had closed by then, so the score is the loss of the forecasts alone.")
    if edges := _at_an_edge(next(each for each in candidates if each.name == best["candidate"]), candidates):
        lines.append(f"At the edge of the grid, so a better value may lie beyond it: {', '.join(edges)}.")
    return lines


def _at_an_edge(best: Candidate, candidates: Sequence[Candidate]) -> list[str]:
    edges = []
    for key, value in best.values.items():
        tried = {each.values[key] for each in candidates if each.values}
        numeric = all(type(each) in (int, float) for each in tried)
        if numeric and len(tried) > 2 and value and value in (min(tried), max(tried)):
            edges.append(key)
    return edges
