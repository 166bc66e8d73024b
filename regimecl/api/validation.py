"""The public `validate`, apart from the backtests because it needs no torch."""

import os
from typing import Any, Literal

import pandas as pd

from regimecl.api.run import Run
from regimecl.data.readers.forecasts import Table
from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.external import run_validation
from regimecl.evaluation.challengers.house import Challengers, split_challengers
from regimecl.progress import Progress, silent
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike


def validate(
    forecasts: Table,
    prices: Any = None,
    *,
    dated: Literal["made", "applies"] | None = None,
    challengers: Challengers = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> Run:
    """Put anyone's forecasts through the validation tests, beside GJR-FHS. A row is dated by the close it was made at.

    Args:
        forecasts: A file or frame with `date`, `asset` and any of `vol`, `var_99`, `var_975` and `es_975`; `model` and
            `horizon` (in sessions, 1 by default) are optional. Figures are fractions over the horizon, and VaR and ES
            are positive losses. With the setting `data.capital`, as for P&L, they may be money. The first model is the
            champion.
        prices: Anything that `read_prices` takes or gives; the sample by default.
        dated: `applies` if a row's date is the first session that it forecasts. `made` insists on the default.
        challengers: As in `backtest`; `gjr-fhs` by default.
        start: Forecasts that were made before this day are left out.
        until: The last day that is read, inclusive.
        lead: The asset that regimes are read from; by default the first of the oldest.
        seed: Determines every random choice.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.

    Returns:
        A `Run`. Its forecasts are of log returns over each horizon, as fractions, and VaR and ES are positive losses. A
        test that needs a missing column is NaN in its tables, and its notices name it.

    Raises:
        DataError: If the table has the wrong sign or unit, or is a day off.
    """
    if not isinstance(forecasts, str | os.PathLike | pd.DataFrame):
        raise SettingsError(f"forecasts must be a file or a DataFrame, not a {type(forecasts).__name__}")
    names, rivals = split_challengers(challengers)
    flags = {"start": start, "until": until, "lead": lead, "seed": seed, "validation": {"dated": dated}}
    settings = load_settings(config, challengers=names, **flags)
    return Run(**run_validation(forecasts, prices, rivals, settings, progress or silent))
