"""A book's options and their Greeks as tables, in money."""

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.figures import GREEKS
from regimecl.portfolio.valuation.exposures import Exposures


def option_tables(exposures: Exposures, capital: float | None, day: np.datetime64) -> dict[str, pd.DataFrame]:
    """`options` and `greeks`, as `BookFigures` has them, if it holds any."""
    if not (capital and len(exposures.options)):
        return {}
    lines, held = exposures.layout.lines, pd.DataFrame(exposures.options).astype({"contract": TEXT, "vol_source": TEXT})
    options = (
        lines[["desk", "asset"]]
        .iloc[held["line"]]
        .reset_index(drop=True)
        .assign(
            contract=held["contract"],
            expiry=(day + exposures.options["days"].astype(int)).astype("datetime64[us]"),
            value=held["units"] * held["price"] * capital,
            **exposures.greeks() * capital,
        )
        .assign(**held)
        .assign(line=np.cumsum(exposures.held)[held["line"]] - 1)
    )
    linear = lines[["desk"]].assign(asset=lines["factor"], delta=exposures.sensitivity * capital)
    parts = pd.concat([options, linear[linear["asset"].isin(options["asset"]) & exposures.held]])
    tables = [parts.groupby(keys)[GREEKS].sum().reset_index() for keys in (["asset"], ["desk", "asset"])]
    greeks = pd.concat(tables[: 1 + bool(exposures.layout.desks)], ignore_index=True)
    return {"options": options, "greeks": greeks.reindex(columns=["desk", "asset", *GREEKS]).astype({"desk": TEXT})}
