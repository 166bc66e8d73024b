"""Where prices and forecasts come from: a run, a store, or a walk that is made when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.data.covariates import KEYS, covariate_table
from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.notices import price_notices
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError, SettingsError, suggestion
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.model.regimes.detection import find_regimes, regime_table
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.risk.factors import READ, Factors
from regimecl.portfolio.risk.saved import KeepsForecasts, SavedForecasts
from regimecl.portfolio.valuation.book import Book, read_book
from regimecl.portfolio.valuation.periods import Periods
from regimecl.portfolio.valuation.weights import Holdings
from regimecl.progress import Progress, silent
from regimecl.settings import CHALLENGERS, Config, Settings, load_settings
from regimecl.wording import listed

_SESSIONS_A_MONTH = 21


@dataclass
class ForecastSource:
    settings: Settings
    prices: pd.DataFrame
    champion: str
    saved: SavedForecasts | None = None
    """Challengers that it lacks are walked; a method that it lacks is an error."""
    progress: Progress = silent
    notices: list[str] = field(default_factory=list)
    _walked: dict[str, pd.DataFrame] = field(default_factory=dict)
    _changes: pd.DataFrame | None = None

    @classmethod
    def of(cls, source: Any, config: Config, progress: Progress | None, portfolio: Any, **flags: Any) -> Self:
        """From a Run or a Store, whose own settings lie under `config`, or else from anything that gives prices."""
        given, progress = load_settings(config, portfolio=portfolio, **flags), progress or silent
        if not isinstance(source, RunRecord | KeepsForecasts):
            prices = as_prices(source, given)
            return cls(given, prices, given.methods[0], progress=progress, notices=price_notices(prices))
        saved = _of_run(source) if isinstance(source, RunRecord) else source.saved_forecasts()
        own, prices = saved.settings, saved.prices
        settings = load_settings(own.model_dump(), **given.model_dump(exclude_unset=True))
        if settings.until:
            prices = prices[prices["date"] <= pd.Timestamp(settings.until)]
        if prices.empty:
            raise SettingsError(f"until: {settings.until} is before the first price; choose a later day")
        return cls(settings, prices, saved.models[0], saved, progress, price_notices(prices))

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

    def covariates(self) -> pd.DataFrame:
        """Those that were saved, with any implied series that the settings add."""
        if self.saved is None:
            return read_covariates(self.settings, self.prices)
        if self.settings.data.implied == self.saved.settings.data.implied:
            return self.saved.covariates()
        both = covariate_table([self.saved.covariates(), read_covariates(self.settings, self.prices)])
        return both.drop_duplicates(KEYS, keep="last")

    def book(self, weights: Weights | None, standing: bool = False) -> Book | None:
        """Raises if what is held on the last day has long had no price."""
        if book := read_book(weights, self.prices, self.settings, self.covariates, standing):
            book.quotes.require_current(book.on(self.last_day)[0].needed)
        return book

    def holdings(self, weights: Weights | None) -> Holdings | None:
        """`book` as plain weights."""
        if (book := self.book(weights)) is None:
            return None
        self.notices += book.notices
        return Holdings.of(book)

    def forecasts(self, models: Sequence[str]) -> dict[str, pd.DataFrame]:
        """Each model's one-day forecasts."""
        self._walk(models)
        return {model: self._rows(model, 1) for model in models}

    def factors(self, book: Book, model: str, horizon: int) -> Factors:
        """On the book's calendar. A model that has yet to be walked forecasts `horizon` too."""
        if not isinstance(horizon, int | np.integer) or horizon < 1:
            raise SettingsError(f"horizon: {horizon!r} is no number of sessions; give one such as 1 or 10")
        stand_in = min(self.settings.risk.horizons, key=lambda each: abs(each - _SESSIONS_A_MONTH))
        if self.saved is None:
            self.settings = load_settings(self.settings, risk={"horizons": [*self.settings.risk.horizons, horizon]})
        self._walk([model])

        def forecasts(days: int) -> pd.DataFrame:
            if (rows := self._rows(model, days)).empty:
                known = [str(each) for each in self.settings.risk.horizons if len(self._rows(model, each))]
                choices = f"choose from {listed(known, None)}, or give the prices themselves"
                raise SettingsError(f"horizon: there are no saved forecasts of {days} days; {choices}")
            if rows["vol"].isna().all():
                raise DataError(f"{model} gives no vol, which a book's risk is built on; choose another `model`")
            return rows

        periods = Periods.of(book)
        return Factors(self.panel, forecasts, periods, book.proxies, book.quotes, self._stale(periods.days), stand_in)

    def retraining(self, model: str, horizon: int, since: np.datetime64) -> dict[str, float]:
        """By asset, the log change that an update after `since` made to its latest volatility."""
        if model in CHALLENGERS:
            return {}
        changes, updates = (self.saved.attribution, self.saved.updates) if self.saved else (self._changes, None)
        if changes is not None and len(changes) and changes["date"].max() == self.last_day:
            rows = changes[(changes["model"] == model) & (changes["horizon"] == horizon) & (changes["date"] > since)]
            return dict(zip(rows["asset"], rows["retraining"], strict=True))
        if updates is not None and updates["date"].between(since + 1, self.last_day).any():
            self.notices.append("the net was retrained, but its old weights were not kept; that counts as volatilities")
        return {}

    def _stale(self, days: np.ndarray) -> dict[str, int]:
        """The stale assets, each with the number of `days` that it has missed.

        One is stale if its own market has traded since its last price, if it has missed more weekdays than one
        holiday explains, or if the store says so.
        """
        last = self.prices.drop_duplicates("asset", keep="last").set_index("asset")
        weekdays, dates = days[np.is_busday(days)], last["date"].to_numpy().astype("datetime64[D]")
        missed = pd.Series(len(weekdays) - np.searchsorted(weekdays, dates, side="right"), last.index)
        stale = (missed > 1) | (last["date"] < last.groupby("market")["date"].transform("max"))
        if self.saved and len(self.saved.prices) == len(self.prices):
            stale |= last.index.isin(self.saved.stale)
        return dict(zip(last.index[stale], missed[stale], strict=True))

    def _rows(self, model: str, horizon: int) -> pd.DataFrame:
        if self.saved and model not in self._walked:
            return self.saved.forecasts(model, horizon)
        return _reader(self._walked[model])(model, horizon)

    def _walk(self, models: Sequence[str]) -> None:
        """Those that were not saved."""
        held = self.saved.models if self.saved else []
        methods = [model for model in models if model not in held and model not in CHALLENGERS]
        challengers = [model for model in models if model not in held and model in CHALLENGERS]
        if methods and held:
            choices = list(dict.fromkeys([*held, *CHALLENGERS]))
            raise SettingsError(f"there are no saved forecasts of {methods[0]!r}; {suggestion(methods[0], choices)}")
        if methods:
            from regimecl.model.forecasting.walk import Walk

            walk = Walk(load_settings(self.settings, methods=methods), self.prices)
            self._walked |= dict.fromkeys(methods, walk.run(self.progress).forecasts)
            self._changes = walk.changes()
        if challengers:
            from regimecl.evaluation.challengers.forecasts import walk_challengers

            settings = load_settings(self.settings, challengers=challengers)
            covariates = read_covariates(settings, self.prices)
            for name, rival in walk_challengers(self.panel, settings, None, self.progress, covariates).items():
                self._walked[name] = rival.forecasts
                self.notices += rival.notices


def _of_run(run: RunRecord) -> SavedForecasts:
    lead = run.lead if run.prices["asset"].eq(run.lead).any() else run.shown_asset  # as in a run of one asset
    settings, models = load_settings(run.settings, lead=lead), [run.champion, *run.forecasts["model"].unique()]
    saved = SavedForecasts(settings, run.prices, models, _reader(run.forecasts), run.attribution, run.updates)
    return saved._replace(covariates=lambda: run.covariates)


def _reader(forecasts: pd.DataFrame) -> Callable[[str, int], pd.DataFrame]:
    columns = forecasts.columns.intersection(READ)
    return lambda model, horizon: forecasts.loc[
        (forecasts["horizon"] == horizon) & (forecasts["model"] == model), columns
    ]
