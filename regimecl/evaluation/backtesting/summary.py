"""The validation pack's tables, joined into a row per model and asset or a row per model."""

from collections.abc import Mapping, Sequence

import pandas as pd

from regimecl.evaluation.backtesting.periods import counted_only, over_assets, relative_column, with_relative_losses

Tables = Mapping[str, pd.DataFrame]


def summary_by_asset(
    tables: Tables, losses: dict[str, int], reference: str | None, crises: Sequence[str]
) -> pd.DataFrame:
    scores = with_relative_losses(_headline_scores(tables, crises), losses, reference).set_index(["model", "asset"])
    scores = scores.rename(columns={"days_1d": "days"}).drop(columns="breach_rate_99")
    table = _widened(scores, losses, crises).join(
        _with_stormy_ratio(tables["tests"], reference).set_index(["model", "asset"])
    )
    return table.reindex(pd.MultiIndex.from_product([table.index.unique(level) for level in table.index.names]))


def summary_by_model(
    tables: Tables, losses: dict[str, int], reference: str | None, crises: Sequence[str], significance: float
) -> pd.DataFrame:
    scores = _headline_scores(tables, crises)
    table = _widened(over_assets(scores, losses, reference).set_index("model"), losses, crises)
    whole = scores[scores["kind"] == "all"]
    tests = _with_stormy_ratio(tables["tests"], reference).merge(whole.filter(regex="^(model|asset|counted|days_.*)$"))
    tests = counted_only(tests, tests.filter(like="stormy_qlike"))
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

    more |= typical_asset(whole, losses, reference).items()
    more |= tables["pooled"].set_index("model").items()
    comparisons = tables["comparisons"]
    comparisons = comparisons[(comparisons["kind"] == "all") & (comparisons["against"] == reference)]
    for loss in losses:
        rows = comparisons[comparisons["loss"] == loss].set_index("model")
        more[f"dm_{loss}"], more[f"dm_{loss}_p"] = rows["statistic"], rows["p"]
    return pd.DataFrame(dict(table.items()) | more, index=table.index).join(tables["confidence_set"].set_index("model"))


def typical_asset(scores: pd.DataFrame, losses: dict[str, int], reference: str | None) -> pd.DataFrame:
    """By model, from one period's scores: the median asset's relative losses, and on how many assets each is lower."""
    scores = with_relative_losses(counted_only(scores, losses), losses, reference)
    by_model, columns = scores["model"], {}
    compared = scores[list(map(relative_column, losses))].groupby(by_model).count()
    for loss in losses:
        relative = scores[relative_column(loss)]
        left_out = (compared[relative_column(loss)] == 0) & compared.any(axis=1)
        columns[f"{loss}_median"] = relative.groupby(by_model).median()
        columns[f"{loss}_won"] = (relative < (loss != "fz0")).groupby(by_model).sum().mask(left_out)
    return pd.DataFrame(columns | {"assets_compared": compared.max(axis=1)})


def _with_stormy_ratio(tests: pd.DataFrame, reference: str | None) -> pd.DataFrame:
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
