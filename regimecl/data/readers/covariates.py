"""The series that the settings and the prices bring, as one table."""

import pandas as pd

from regimecl.data.covariates import OUTSIDE, covariate_table
from regimecl.data.readers import sources
from regimecl.errors import DataError
from regimecl.settings import Settings


def read_covariates(settings: Settings, prices: pd.DataFrame) -> pd.DataFrame:
    """The table that `data.covariates` describes, for the assets of `prices`."""
    parts = []
    for name, rules in settings.outside.items():
        series = sources.read_series(rules.source, settings)
        if rules.log and (series <= 0).any():
            raise DataError(f"outside.{name} is not positive on {series.index[series <= 0][0]:%F}; set log = false")
        days = {"date": series.index, "known": series.index + pd.Timedelta(days=rules.lag_days)}
        parts.append(pd.DataFrame({"name": OUTSIDE + name, **days, "value": series.to_numpy(float)}))
    return covariate_table(parts)
