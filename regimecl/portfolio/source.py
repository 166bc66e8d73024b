"""Where prices and forecasts come from: a run, a store, or a walk that is made when first needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.backtesting.periods import output_start
from regimecl.backtesting.record import RunRecord
from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.portfolio.published import PublishedForecasts
from regimecl.portfolio.weights import Holdings, Weights, read_weights
from regimecl.progress import Progress, silent
from regimecl.readers.notices import price_notices
from regimecl.readers.sources import as_prices
from regimecl.regimes.detection import find_regimes, regime_table
from regimecl.settings import CHALLENGERS, Config, Settings, load_settings


@dataclass
class ForecastSource:
    settings: Settings
    prices: pd.DataFrame
    champion: str
    saved: pd.DataFrame | None = None
    """The forecasts of a run or store. Challengers that it lacks are walked; a method that it lacks is an error."""
    progress: Progress = silent
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, source: Any, config: Config, progress: Progress | None, portfolio: Any, **flags: Any) -> Self:
        """From a Run or a Store, whose own settings lie under `config`, or else from anything that gives prices."""
        given, progress = load_settings(config, portfolio=portfolio, **flags), progress or silent
        if isinstance(source, RunRecord):
            own, prices, champion = load_settings(source.settings, lead=source.lead), source.prices, source.champion
            saved = source.forecasts
        elif isinstance(source, PublishedForecasts):
            own, prices, saved = source.settings, source.prices(), source.ledger(horizon=1)
            champion = own.methods[0]
        else:
            prices = as_prices(source, given)
            return cls(given, prices, given.methods[0], progress=progress, notices=price_notices(prices))
        underneath = own.model_dump(exclude={"portfolio": {"weights"}} if given.portfolio.weights else None)
        settings = load_settings(underneath, **given.model_dump(exclude_unset=True))
        if settings.until:
            prices = prices[prices["date"] <= pd.Timestamp(settings.until)]
        if prices.empty:
            raise SettingsError(f"until: {settings.until} is before the first price; choose a later day")
        return cls(settings, prices, champion, saved, progress)

    @cached_property
    def panel(self) -> Panel:
        return Panel.of(self.prices)

    @property
    def lead(self) -> str:
        return self.panel.assets[self.panel.lead_index(self.settings.lead)]

    @cached_property
    def last_day(self) -> np.datetime64:
        return np.datetime64(self.prices["date"].max(), "D")

    @cached_property
    def first_day(self) -> np.datetime64:
        """Where output begins: at `start`, but not inside the warm-up."""
        return output_start(self.settings, self.panel)[0]

    @cached_property
    def regimes(self) -> pd.DataFrame:
        return regime_table(find_regimes(self.panel, self.settings), self.panel, self.settings.lead)

    def holdings(self, weights: Weights | None) -> Holdings | None:
        """The given weights, or else those of the settings, up to the last day. Every asset has prices."""
        portfolio = self.settings.portfolio
        given = portfolio.weights if weights is None else weights
        if given is None:
            return None
        holdings = read_weights(given, portfolio.capital, self.settings.data).until(self.last_day)
        if not holdings.assets:
            raise DataError(f"the weights hold nothing up to {self.last_day}; give later prices or earlier weights")
        holdings.require(self.panel.assets)
        self._require_current(list(holdings.on(self.last_day).index))
        return holdings

    def forecasts(self, models: Sequence[str]) -> dict[str, pd.DataFrame]:
        """Each model's one-day forecasts."""
        held = [] if self.saved is None else list(self.saved["model"].unique())
        methods = [model for model in models if model not in held and model not in CHALLENGERS]
        challengers = [model for model in models if model not in held and model in CHALLENGERS]
        tables = dict.fromkeys(held, self.saved)
        if methods and held:
            choices = list(dict.fromkeys([*held, *CHALLENGERS]))
            raise SettingsError(f"there are no saved forecasts of {methods[0]!r}; {suggestion(methods[0], choices)}")
        if methods:
            from regimecl.forecasting.walk import Walk

            walk = Walk(load_settings(self.settings, methods=methods), self.panel)
            tables |= dict.fromkeys(methods, walk.run(self.progress).forecasts)
        if challengers:
            from regimecl.challengers.forecasts import walk_challengers

            settings = load_settings(self.settings, challengers=challengers)
            for name, rival in walk_challengers(self.panel, settings, progress=self.progress).items():
                tables[name] = rival.forecasts
                self.notices += rival.notices
        return {model: _one_day(tables[model], model) for model in models}

    def _require_current(self, assets: Sequence[str]) -> None:
        """A price is missing if its own market has traded since, or if no holiday lasts that long."""
        last = self.prices.groupby("asset", sort=False).agg(day=("date", "max"), market=("market", "first"))
        behind = last["day"] < last.groupby("market")["day"].transform("max")
        behind |= (pd.Timestamp(self.last_day) - last["day"]).dt.days > LONGEST_HOLIDAY_DAYS
        if missing := [f"{asset} (last on {last['day'][asset]:%Y-%m-%d})" for asset in assets if behind[asset]]:
            raise DataError(
                f"prices up to {self.last_day} are missing for {', '.join(missing)}; "
                "add them, take the asset out of the weights, or stop earlier with `until`"
            )


def _one_day(forecasts: pd.DataFrame, model: str) -> pd.DataFrame:
    wanted = (forecasts["horizon"] == 1) & (forecasts["model"] == model)
    return forecasts.loc[wanted, ["asset", "date", "vol", "var_99"]]
