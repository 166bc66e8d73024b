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
from regimecl.market.panel import Panel
from regimecl.portfolio.book import Book, read_book
from regimecl.portfolio.factors import Factors
from regimecl.portfolio.periods import Periods
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.published import PublishedBook, PublishedForecasts
from regimecl.portfolio.weights import Holdings
from regimecl.progress import Progress, silent
from regimecl.readers.notices import price_notices
from regimecl.readers.sources import as_prices
from regimecl.regimes.detection import find_regimes, regime_table
from regimecl.settings import CHALLENGERS, GARCH, Config, Settings, load_settings
from regimecl.wording import listed


@dataclass
class ForecastSource:
    settings: Settings
    prices: pd.DataFrame
    champion: str
    saved: RunRecord | PublishedForecasts | None = None
    """Challengers that it lacks are walked; a method that it lacks is an error."""
    progress: Progress = silent
    notices: list[str] = field(default_factory=list)
    _changes: pd.DataFrame | None = None

    @classmethod
    def of(cls, source: Any, config: Config, progress: Progress | None, portfolio: Any, **flags: Any) -> Self:
        """From a Run or a Store, whose own settings lie under `config`, or else from anything that gives prices."""
        given, progress = load_settings(config, portfolio=portfolio, **flags), progress or silent
        if isinstance(source, RunRecord):
            own, prices, champion = load_settings(source.settings, lead=source.lead), source.prices, source.champion
        elif isinstance(source, PublishedForecasts):
            own, prices = source.settings, source.quotes()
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
        return cls(settings, prices, champion, source, progress, price_notices(prices))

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

    def book(self, weights: Weights | None) -> Book | None:
        """Raises if what is held on the last day lacks its prices."""
        if book := read_book(weights, self.prices, self.settings):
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
        tables = self._tables(models)
        return {model: _rows(tables[model], model, [1]) for model in models}

    def factors(self, book: Book, model: str, horizon: int) -> Factors:
        """On the book's calendar. A model that has yet to be walked forecasts `horizon` too."""
        if not isinstance(horizon, int | np.integer) or horizon < 1:
            raise SettingsError(f"horizon: {horizon!r} is no number of sessions; give one such as 1 or 10")
        if self.saved is None:
            self.settings = load_settings(self.settings, risk={"horizons": [*self.settings.risk.horizons, horizon]})
        horizons = self.settings.risk.horizons
        if isinstance(self.saved, PublishedForecasts) and model in (self.champion, GARCH):
            vols = self.saved._volatilities(model)
        else:
            vols = _rows(self._tables([model], horizons)[model], model, horizons)
        if horizon not in (known := sorted(vols["horizon"].unique())):
            choices = f"choose from {listed(map(str, known), None)}, or give the prices themselves"
            raise SettingsError(f"horizon: there are no saved forecasts of {horizon} days; {choices}")
        if vols["vol"].isna().all():
            raise DataError(f"{model} gives no vol, which a book's risk is built on; choose another `model`")
        return Factors(self.panel, vols, Periods.of(book), book.proxies)

    def retraining(self, model: str, horizon: int, since: np.datetime64) -> dict[str, float]:
        """By asset, the log change that an update after `since` made to its latest volatility."""
        if model in CHALLENGERS:
            return {}
        saved = self.saved
        changes = (
            saved.attribution if isinstance(saved, RunRecord) else saved._attribution() if saved else self._changes
        )
        if changes is not None and len(changes) and changes["date"].max() == self.last_day:
            rows = changes[(changes["model"] == model) & (changes["horizon"] == horizon) & (changes["date"] > since)]
            return dict(zip(rows["asset"], rows["retraining"], strict=True))
        updates = saved.updates if isinstance(saved, RunRecord) else saved.updates() if saved else None
        if updates is not None and updates["date"].between(since + 1, self.last_day).any():
            self.notices.append("the net was retrained, but its old weights were not kept; that counts as volatilities")
        return {}

    def published_book(self, day: np.datetime64) -> PublishedBook | None:
        return self.saved._book_on(day) if isinstance(self.saved, PublishedForecasts) else None

    def _tables(self, models: Sequence[str], horizons: Sequence[int] = (1,)) -> dict[str, pd.DataFrame]:
        saved = None
        if self.saved is not None:
            only = 1 if len(horizons) == 1 else None
            saved = self.saved.forecasts if isinstance(self.saved, RunRecord) else self.saved.ledger(horizon=only)
        held = [] if saved is None else list(saved["model"].unique())
        methods = [model for model in models if model not in held and model not in CHALLENGERS]
        challengers = [model for model in models if model not in held and model in CHALLENGERS]
        tables = dict.fromkeys(held, saved)
        if methods and held:
            choices = list(dict.fromkeys([*held, *CHALLENGERS]))
            raise SettingsError(f"there are no saved forecasts of {methods[0]!r}; {suggestion(methods[0], choices)}")
        if methods:
            from regimecl.forecasting.walk import Walk

            walk = Walk(load_settings(self.settings, methods=methods), self.panel)
            tables |= dict.fromkeys(methods, walk.run(self.progress).forecasts)
            self._changes = walk.changes()
        if challengers:
            from regimecl.challengers.forecasts import walk_challengers

            settings = load_settings(self.settings, challengers=challengers)
            for name, rival in walk_challengers(self.panel, settings, progress=self.progress).items():
                tables[name] = rival.forecasts
                self.notices += rival.notices
        return tables


def _rows(forecasts: pd.DataFrame, model: str, horizons: Sequence[int]) -> pd.DataFrame:
    wanted = forecasts["horizon"].isin(horizons) & (forecasts["model"] == model)
    return forecasts.loc[wanted, ["asset", "date", "horizon", "vol", "var_99", "es_975"]]
