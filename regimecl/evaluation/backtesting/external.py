"""A run from somebody's table of forecasts. No net is walked, so nothing here imports torch."""

from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.forecasts import Table
from regimecl.data.readers.notices import price_notices
from regimecl.data.readers.sources import as_prices
from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.record import JOINT, joined_outputs
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.evaluation.challengers.house import TABLES, Challengers, HouseModels, split_challengers
from regimecl.model.regimes.crises import crisis_table
from regimecl.model.regimes.detection import find_regimes, regime_table
from regimecl.model.tails.table import ModelOutput
from regimecl.progress import Progress, silent
from regimecl.settings import GARCH, Config, load_settings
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

    Example:
        >>> prices = rcl.sample_prices().query("asset == 'KO' and date < '1993'")
        >>> vol = prices["close"].pct_change().ewm(20).std()
        >>> ours = prices[["date", "asset"]].assign(model="ours", var_99=2.33 * vol)
        >>> rcl.validate(ours.dropna(), prices, start="1991").models
        ['ours', 'gjr-fhs']
    """
    if not isinstance(forecasts, TABLES):
        raise SettingsError(f"forecasts must be a file or a DataFrame, not a {type(forecasts).__name__}")
    names, rivals = split_challengers(challengers)
    flags = {"start": start, "until": until, "lead": lead, "seed": seed, "validation": {"dated": dated}}
    settings = load_settings(config, challengers=names, **flags)
    progress = progress or silent
    if "challengers" not in settings.model_fields_set:
        settings = load_settings(settings, challengers=[GARCH])
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    regimes = find_regimes(panel, settings)
    house = HouseModels(panel, settings, reserved=[JOINT])
    tested = [replace(each, roles=dict.fromkeys(each.roles, "external")) for each in house.outputs(forecasts)]
    champion, figures = next(iter(tested[0].partial.items()))
    house.settings = settings = load_settings(settings, risk={"horizons": list(figures)})

    own = tested[0].forecasts
    spans = own[~(own["date"] < pd.Timestamp(settings.start))].groupby("asset")["date"].agg(["min", "max"])
    if spans.empty:
        raise SettingsError(f"start: {settings.start} is after the last forecast of {champion}; choose an earlier day")
    from_first = load_settings(settings, start=spans["min"].min().date())  # so that no earlier fit is remarked on
    outputs = [
        *tested,
        *walk_challengers(panel, from_first, progress, read_covariates(settings, prices)).values(),
    ]
    outputs += [output for rival in rivals for output in house.outputs(rival, progress)]
    return Run(
        **joined_outputs([_within(each, spans).at(settings.risk.horizons) for each in outputs], settings),
        settings=settings,
        champion=champion,
        lead=panel.lead(settings.lead),
        prices=prices,
        regimes=regime_table(regimes, panel, settings.lead),
        crises=crisis_table(regimes, settings, panel, pinned={}),
        notices=[*(notice for output in outputs for notice in output.notices), *price_notices(prices)],
    )


def _within(output: ModelOutput, spans: pd.DataFrame) -> ModelOutput:
    rows = output.forecasts.join(spans, "asset")
    return output.where(rows["date"].between(rows["min"], rows["max"]).to_numpy())
