"""What drawn paths do to a portfolio."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT
from regimecl.portfolio.valuation.exposures import Exposures


def path_losses(
    sources: Mapping[str, np.ndarray], assets: Sequence[str], book: Exposures | None, days: float = 0
) -> pd.DataFrame:
    """Each path's loss as a fraction of capital, for positions that are held unchanged for its calendar `days`."""
    if book is None:
        return pd.DataFrame({"source": pd.array([], TEXT), "path": np.empty(0, int), "loss": np.empty(0)})
    columns = pd.Index(assets).get_indexer(book.layout.factors)  # one that is no longer held may be absent
    losses = {
        source: pd.Series(-book.gains(paths.sum(axis=1).T[columns], days=days).sum(axis=0))
        for source, paths in sources.items()
    }
    return pd.concat(losses, names=["source", "path"]).reset_index(name="loss")


def risk_table(losses: pd.DataFrame, capital: float | None) -> pd.DataFrame:
    """A row per source. With capital, each figure stands in currency too."""
    table = losses.groupby("source", sort=False)["loss"].agg(
        mean="mean",
        var_95=lambda loss: loss.quantile(0.95),
        var_99=lambda loss: loss.quantile(0.99),
        es_975=lambda loss: loss[loss >= loss.quantile(0.975)].mean(),
        worst="max",
    )
    return (table if capital is None else table.join((table * capital).add_suffix("_amount"))).reset_index()
