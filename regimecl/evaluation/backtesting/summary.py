"""The validation pack's tables, joined into a row per model, per model and asset, or per model and period."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from regimecl.evaluation.backtesting.forgetting import forgetting_table
from regimecl.evaluation.backtesting.periods import loss_horizons, relative_column
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.io.dtypes import TEXT

Tables = dict[str, pd.DataFrame]

_LOSSES = r"^(qlike_\d+d|pinball|fz0|stormy_qlike)$"
_LOSSES_AND_RATIOS = "^(qlike|pinball|fz0|stormy)"


@dataclass
class Summary:
    """See `Run.summary` for the columns."""

    run: RunRecord
    tables: Tables
    against: str | None
    """The model that ratios refer to."""

    @cached_property
    def by_asset(self) -> pd.DataFrame:
        keys = ["model", "asset"]
        scores = self._widened(self._scores.set_index(keys)).rename(columns={"days_1d": "days"})
        tests = _with_relative(self.tables["tests"], self.against).set_index(keys)
        table = scores.drop(columns="breach_rate_99").join(tests)
        return table.reindex(pd.MultiIndex.from_product(map(table.index.unique, keys)))

    @cached_property
    def by_model(self) -> pd.DataFrame:
        run = self.run
        tables = self.tables
        tests = _counted_only(self.by_asset.droplevel("asset").rename(columns={"days": "days_1d"}))
        p = tests.filter(regex="^(?!dm_).*_p$").rename(columns=lambda name: name.removesuffix("_p") + "_pass")
        behaviour = {"movement": "mean", "peak_to_trough": "median"}  # one asset that was pegged would decide a mean
        duels = tables["comparisons"]
        duels = duels[(duels["kind"] == "all") & (duels["against"] == self.against)].set_index("model")
        parts = [
            _mean_by_days(tests, "^breach_rate_(?!99$)|_share$"),
            (p >= run.settings.validation.significance).astype(float).where(p.notna()).groupby("model").mean(),
            tests.groupby("model").agg(behaviour | {"stormy_qlike": "mean", "stormy_qlike_ratio": "mean"}),
            self.typical_asset("all"),
            tables["pooled"].set_index("model"),
            *(
                duels.loc[duels["loss"] == loss, ["statistic", "p"]].set_axis([f"dm_{loss}", f"dm_{loss}_p"], axis=1)
                for loss in loss_horizons(run.horizons)
            ),
            tables["confidence_set"].set_index("model"),
            forgetting_table(run).drop(columns="past_regimes"),
        ]
        return self._widened(self.by_period.set_index("model")).join(parts)

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """A row per period and model. Each asset counts by its days, and a ratio is the mean of the assets' ratios.

        An asset that is not `counted` is left out of the losses, and stays in the breach rate.
        """
        keys = ["kind", "period", "model"]
        scores = _counted_only(self._scores)
        scores = scores.assign(scored=scores["days_1d"] > 0).set_index(keys)
        table = scores.groupby(keys, sort=False).agg(
            assets=("scored", "sum"),
            days=("days_1d", "max"),
            in_sample_days=("in_sample_days", "max"),
            forecasts=("days_1d", "sum"),
        )
        table = table.join(_mean_by_days(scores, f"{_LOSSES_AND_RATIOS}|^breach_rate")).reset_index()
        return table.assign(against=self.against).astype({"against": TEXT})

    def typical_asset(self, kind: str) -> pd.DataFrame:
        """By model, in one period: the median asset's relative losses, and on how many assets each is lower."""
        scores = _counted_only(self._scores[self._scores["kind"] == kind]).set_index("model")
        columns = {}
        for loss in loss_horizons(self.run.horizons):
            relative = scores[relative_column(loss)].dropna()
            columns[f"{loss}_median"] = relative.groupby("model").median()
            columns[f"{loss}_won"] = (relative < (loss != "fz0")).groupby("model").sum()
        compared = scores.filter(regex="_(ratio|difference)$").groupby("model").count().max(axis=1)
        return pd.DataFrame(columns | {"assets_compared": compared})

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return _with_relative(self.tables["scores"], self.against)

    def _widened(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The rows of the whole run, with the losses in each named crisis that it covers as further columns."""
        table = scores[scores["kind"] == "all"].drop(columns=["kind", "period"])
        for name in self.run.named_crises:
            if len(inside := scores[(scores["kind"] == "crisis") & (scores["period"] == name)]):
                table = table.join(inside.filter(regex=_LOSSES_AND_RATIOS).add_suffix(f"_in_{name}"))
        return table


def failed_assets(tests: pd.DataFrame, model: str | None) -> list[str]:
    return list(tests.loc[(tests["model"] == model) & tests["fault"].notna(), "asset"])


def _with_relative(scores: pd.DataFrame, against: str | None) -> pd.DataFrame:
    """With each loss relative to that of the model `against`, on the same asset and in the same period."""
    rival = scores.filter(["kind", "period", "asset"]).merge(scores[scores["model"] == against], "left")
    relative = {
        relative_column(loss): (own.sub if loss == "fz0" else own.div)(rival[loss].to_numpy())
        for loss, own in scores.filter(regex=_LOSSES).items()
    }
    return pd.concat([scores, pd.DataFrame(relative)], axis=1)


def _counted_only(scores: pd.DataFrame) -> pd.DataFrame:
    """With no losses for the assets on which the reference fails."""
    scores = scores.copy()
    scores.loc[~scores["counted"], scores.filter(regex=_LOSSES_AND_RATIOS).columns] = None
    return scores


def _mean_by_days(rows: pd.DataFrame, columns: str) -> pd.DataFrame:
    """By index, the mean of each column that matches, in which a row weighs as its days at that column's horizon."""
    figures = rows.filter(regex=columns)
    keys = rows.index.names
    weights = figures.notna() * rows["days" + figures.columns.str.extract(r"(_\d+d)")[0].fillna("_1d")].to_numpy()
    return (figures * weights).groupby(keys).sum() / weights.groupby(keys).sum()
