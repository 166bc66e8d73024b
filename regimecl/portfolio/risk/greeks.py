"""A book's options and their Greeks as tables, in money."""

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.figures import GREEKS
from regimecl.portfolio.valuation import pricing
from regimecl.portfolio.valuation.exposures import Exposures


def option_tables(exposures: Exposures, capital: float | None, day: np.datetime64) -> dict[str, pd.DataFrame]:
    """`options` and `greeks`, as `BookFigures` has them, if it holds any."""
    held = exposures.options
    lines = exposures.layout.lines
    if not (capital and len(held)):
        return {}
    units = held["units"] * capital
    spot = held["spot"]
    scales = {"delta": spot, "gamma": spot**2 / 100, "vega": 0.01, "theta": 1 / pricing.YEAR}
    options = lines.loc[held["line"], ["desk", "asset"]].reset_index(drop=True)
    options = options.assign(
        contract=held["contract"],
        expiry=(day + held["days"].astype(int)).astype("datetime64[us]"),
        value=units * held["price"],
        **{name: units * scales[name] * each for name, each in pricing.greeks(held).items()},
    ).assign(**pd.DataFrame(held).astype({"contract": TEXT, "vol_source": TEXT}))
    options["line"] = np.cumsum(exposures.held)[held["line"]] - 1  # its place among the published positions
    linear = lines.assign(asset=lines["factor"], delta=exposures.sensitivity * capital)
    parts = pd.concat([options, linear[linear["asset"].isin(options["asset"]) & exposures.held]])
    whole, by_desk = (parts.groupby(keys)[GREEKS].sum().reset_index() for keys in (["asset"], ["desk", "asset"]))
    greeks = pd.concat([whole, by_desk], ignore_index=True) if exposures.layout.desks else whole
    return {"options": options, "greeks": greeks.reindex(columns=by_desk.columns).astype({"desk": TEXT})}
