"""Where prices and forecasts come from: a run, a store, or a walk that is made when first needed."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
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
from regimecl.portfolio.risk.factors import Factors
from regimecl.portfolio.risk.saved import KeepsForecasts, SavedForecasts
from regimecl.portfolio.valuation.book import Book, read_book
from regimecl.progress import Progress, silent
from regimecl.settings import CHALLENGERS, Config, Settings, load_settings
from regimecl.wording import listed

_SESSIONS_A_MONTH = 21


class ForecastSource:
    """Challengers that were not saved are walked, and so is any model if nothing was saved."""

    def __init__(self, saved: SavedForecasts, settings: Settings, progress: Progress) -> None:
        prices = saved.prices[saved.prices["date"] <= pd.Timestamp(settings.until)] if settings.until else saved.prices
        if prices.empty:
            raise SettingsError(f"until: {settings.until} is before the first price; choose a later day")
        self.saved = saved
        self.settings = settings
        self.prices = prices
        self.progress = progress
        self.champion = [*saved.forecasts, *settings.methods][0]
        self.notices = price_notices(prices)
        self.panel = Panel.of(prices)
        self.last_day = np.datetime64(prices["date"].max(), "D")
        self._forecasts = dict(saved.forecasts)
        self._attribution = saved.attribution

    @classmethod
    def of(cls, source: Any, config: Config, progress: Progress | None, portfolio: Any, **flags: Any) -> Self:
        """From a Run or a Store, whose own settings lie under `config`, or else from anything that gives prices."""
        settings = load_settings(config, portfolio=portfolio, **flags)
        if isinstance(source, RunRecord | KeepsForecasts):
            saved = _of_run(source) if isinstance(source, RunRecord) else source.saved_forecasts()
            settings = load_settings(saved.settings.model_dump(), **settings.model_dump(exclude_unset=True))
        else:
            prices = as_prices(source, settings)
            saved = SavedForecasts(settings, prices, partial(read_covariates, settings, prices), {})
        return cls(saved, settings, progress or silent)

    @property
    def lead(self) -> str:
        return self.panel.lead(self.settings.lead)

    @cached_property
    def first_day(self) -> np.datetime64:
        """Where output begins: at `start`, but not inside the warm-up."""
        return output_start(self.settings, self.panel)[0]

    @cached_property
    def regimes(self) -> pd.DataFrame:
        return regime_table(find_regimes(self.panel, self.settings), self.panel, self.settings.lead)

    def covariates(self) -> pd.DataFrame:
        """Those that were saved, with any implied series that the settings add."""
        if self.settings.data.implied == self.saved.settings.data.implied:
            return self.saved.covariates()
        both = covariate_table([self.saved.covariates(), read_covariates(self.settings, self.prices)])
        return both.drop_duplicates(KEYS, keep="last")

    def book(self, weights: Weights | None, standing: bool = False) -> Book | None:
        """Raises if what is held on the last day has long had no price."""
        if book := read_book(weights, self.prices, self.settings, self.covariates, standing):
            book.quotes.require_current(book.on(self.last_day)[0].needed)
            self.notices += book.notices
        return book

    def forecasts(self, models: Sequence[str]) -> dict[str, pd.DataFrame]:
        """Each model's one-day forecasts."""
        self._walk(models)
        return {model: self._forecasts[model](1) for model in models}

    def factors(self, book: Book, model: str, horizon: int) -> Factors:
        """On the book's calendar. A model that has yet to be walked forecasts `horizon` too."""
        if not isinstance(horizon, int | np.integer) or horizon < 1:
            raise SettingsError(f"horizon: {horizon!r} is no number of sessions; give one such as 1 or 10")
        horizons = self.settings.risk.horizons
        if not self.saved.forecasts:
            self.settings = load_settings(self.settings, risk={"horizons": [*horizons, horizon]})
        self._walk([model])

        def forecasts(days: int) -> pd.DataFrame:
            if (rows := self._forecasts[model](days)).empty:
                known = listed((str(each) for each in horizons if len(self._forecasts[model](each))), None)
                raise SettingsError(
                    f"horizon: there are no saved forecasts of {days} days; choose from {known}, or give the prices "
                    "themselves"
                )
            if rows["vol"].isna().all():
                raise DataError(f"{model} gives no vol, which a book's risk is built on; choose another `model`")
            return rows

        stand_in = min(horizons, key=lambda each: abs(each - _SESSIONS_A_MONTH))
        factors = Factors(book, self.panel, forecasts, self.settings, stand_in)
        factors.stale = self._stale(factors.days)
        return factors

    def retraining(self, model: str, horizon: int, since: np.datetime64) -> dict[str, float]:
        """By asset, the log change that an update after `since` made to its latest volatility."""
        changes = self._attribution
        updates = self.saved.updates
        if changes is not None and len(changes) and changes["date"].max() == self.last_day:
            rows = changes[(changes["model"] == model) & (changes["horizon"] == horizon) & (changes["date"] > since)]
            return rows.set_index("asset")["retraining"].to_dict()
        if model not in CHALLENGERS and updates is not None and updates["date"].between(since + 1, self.last_day).any():
            self.notices.append("the net was retrained, but its old weights were not kept; that counts as volatilities")
        return {}

    def _stale(self, days: np.ndarray) -> dict[str, int]:
        """The stale assets, each with the number of `days` that it has missed.

        One is stale if its own market has traded since its last price, if it has missed more weekdays than one
        holiday explains, or if the store says so.
        """
        last = self.prices.drop_duplicates("asset", keep="last").set_index("asset")
        weekdays = days[np.is_busday(days)]
        missed = pd.Series(len(weekdays) - np.searchsorted(weekdays, last["date"], side="right"), last.index)
        stale = (missed > 1) | (last["date"] < last.groupby("market")["date"].transform("max"))
        if len(self.saved.prices) == len(self.prices):
            stale |= last.index.isin(self.saved.stale)
        return missed[stale].to_dict()

    def _walk(self, models: Sequence[str]) -> None:
        lacking = [model for model in models if model not in self._forecasts]
        if methods := [model for model in lacking if model not in CHALLENGERS]:
            if self.saved.forecasts:
                hint = suggestion(methods[0], list(dict.fromkeys([*self.saved.forecasts, *CHALLENGERS])))
                raise SettingsError(f"there are no saved forecasts of {methods[0]!r}; {hint}")
            from regimecl.model.forecasting.walk import Walk

            walk = Walk(load_settings(self.settings, methods=methods), self.prices)
            self._forecasts |= _by_model(walk.run(self.progress).forecasts, methods)
            self._attribution = walk.changes()
        if challengers := [model for model in lacking if model in CHALLENGERS]:
            from regimecl.evaluation.challengers.forecasts import walk_challengers

            settings = load_settings(self.settings, challengers=challengers)
            covariates = read_covariates(settings, self.prices)
            for name, rival in walk_challengers(self.panel, settings, self.progress, covariates).items():
                self._forecasts |= _by_model(rival.forecasts, [name])
                self.notices += rival.notices


def _of_run(run: RunRecord) -> SavedForecasts:
    lead = run.lead if run.prices["asset"].eq(run.lead).any() else run.shown_asset  # as in a run of one asset
    settings = load_settings(run.settings, lead=lead)
    models = [run.champion, *run.forecasts["model"].unique()]
    forecasts = _by_model(run.forecasts, models)
    return SavedForecasts(settings, run.prices, lambda: run.covariates, forecasts, run.attribution, run.updates)


def _by_model(forecasts: pd.DataFrame, models: Sequence[str]) -> dict[str, Callable[[int], pd.DataFrame]]:
    def rows(model: str, horizon: int) -> pd.DataFrame:
        return forecasts[(forecasts["horizon"] == horizon) & (forecasts["model"] == model)]

    return {model: partial(rows, model) for model in models}
