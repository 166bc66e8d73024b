"""The validation pack's tables, joined into a row per model and asset or a row per model."""

from collections.abc import Mapping, Sequence

import pandas as pd

from regimecl.backtesting.periods import over_assets, relative_column, with_relative_losses

Tables = Mapping[str, pd.DataFrame]


def summary_by_asset(
    tables: Tables, losses: dict[str, int], reference: str | None, crises: Sequence[str]
) -> pd.DataFrame:
    scores = with_relative_losses(_headline_scores(tables, crises), losses, reference).set_index(["model", "asset"])
    scores = scores.rename(columns={"days_1d": "days"}).drop(columns="breach_rate_99")
    table = _widened(scores, losses, crises).join(_tests(tables, reference).set_index(["model", "asset"]))
    return table.reindex(pd.MultiIndex.from_product([table.index.unique(level) for level in table.index.names]))


def summary_by_model(
    tables: Tables, losses: dict[str, int], reference: str | None, crises: Sequence[str], significance: float
) -> pd.DataFrame:
    scores = _headline_scores(tables, crises)
    table = _widened(over_assets(scores, losses, reference).set_index("model"), losses, crises)
    tests = _tests(tables, reference).merge(scores[scores["kind"] == "all"].filter(regex="^(model|asset|days_.*)$"))
    by_model = tests["model"]
    more = {"assets": (tests["days_1d"] > 0).groupby(by_model).sum()}

    for column in tests.columns:
        if column.startswith("breach_rate_") or column.endswith("_share"):
            days = tests[f"days_{column.split('_')[-1]}" if column.endswith("d") else "days_1d"]
            weight = days.where(tests[column].notna(), 0)
            more[column] = (tests[column] * weight).groupby(by_model).sum() / weight.groupby(by_model).sum()
        elif column in ("movement", "stormy_qlike", "stormy_qlike_ratio"):
            more[column] = tests[column].groupby(by_model).mean()
        elif column == "peak_to_trough":  # one asset that was pegged for a while would decide a mean
            more[column] = tests[column].groupby(by_model).median()
        elif column.endswith("_p") and not column.startswith("dm_"):
            passed = (tests[column] >= significance).astype(float).where(tests[column].notna())
            more[f"{column}ass"] = passed.groupby(by_model).mean()

    comparisons = tables["comparisons"]
    comparisons = comparisons[(comparisons["kind"] == "all") & (comparisons["against"] == reference)]
    for loss in losses:
        rows = comparisons[comparisons["loss"] == loss].set_index("model")
        more[f"dm_{loss}"], more[f"dm_{loss}_p"] = rows["statistic"], rows["p"]
    return pd.DataFrame(dict(table.items()) | more, index=table.index).join(tables["confidence_set"].set_index("model"))


def _tests(tables: Tables, reference: str | None) -> pd.DataFrame:
    """With the stormy days' loss over the reference's, unless the run was saved before there was one."""
    tests = tables["tests"]
    if "stormy_qlike" not in tests:
        return tests
    rival = tests[tests["model"] == reference].set_index("asset")["stormy_qlike"]
    return tests.assign(stormy_qlike_ratio=tests["stormy_qlike"] / tests["asset"].map(rival))


def _headline_scores(tables: Tables, crises: Sequence[str]) -> pd.DataFrame:
    scores = tables["scores"]
    return scores[(scores["kind"] == "all") | ((scores["kind"] == "crisis") & scores["period"].isin(crises))]


def _widened(scores: pd.DataFrame, losses: dict[str, int], crises: Sequence[str]) -> pd.DataFrame:
    """The rows of the whole run, with the losses in each crisis that it covers as further columns."""
    columns = [*losses, *map(relative_column, losses)]
    table = scores[scores["kind"] == "all"].drop(columns=["kind", "period"])
    for name in crises:
        inside = scores[(scores["kind"] == "crisis") & (scores["period"] == name)]
        if len(inside):
            table = table.join(inside[columns].add_suffix(f"_in_{name}"))
    return table
