"""A portfolio's risk over the next session, where it comes from, and how such forecasts have fared."""

import json
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.market.panel import MIN_RETURNS
from regimecl.portfolio.aligned import AlignedReturns
from regimecl.portfolio.coverage import OWN_GARCH, coverage_verdict, own_garch, scorecard
from regimecl.portfolio.simulation import FEWEST_SCENARIOS, HistoricalScenarios, Simulation, sessions_of
from regimecl.portfolio.source import ForecastSource
from regimecl.portfolio.stress import FIGURES, stressed
from regimecl.portfolio.weights import Weights
from regimecl.progress import Progress
from regimecl.regimes.crises import named_crises
from regimecl.settings import Config
from regimecl.settings.dates import DateLike

ENOUGH_SCENARIOS = 500


@dataclass(frozen=True, repr=False)
class PortfolioRisk:
    """Losses of simple return over one session, as positive fractions of capital."""

    as_of: pd.Timestamp
    model: str
    capital: float | None
    figures: dict[str, float]
    """`vol`, which is not annualised, and each VaR and ES, under the names that forecasts have."""
    components: pd.DataFrame
    """By asset: `weight`, its part of `es_975`, and that as a `share`. The parts sum to the whole."""
    stressed: pd.DataFrame
    """A row per named crisis that has ended, with the losses that today's weights would have made in it."""
    history: pd.DataFrame
    """The walk forward, a row per model and date. `simple_return` is the next day's, and so look-ahead."""
    scores: pd.DataFrame
    """Breaches, their tests and FZ0 over that history, a row per model."""
    notices: list[str]
    _verdict: str

    def verdict(self) -> str:
        """Whether that history passes coverage, and how it compares with GARCH on the portfolio's own returns."""
        return self._verdict

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.2%}" for name, value in self.figures.items())
        return f"<PortfolioRisk as of {self.as_of:%Y-%m-%d}: {figures}>"

    def to_dict(self) -> dict[str, Any]:
        """All but the history, as plain JSON values. `currency` repeats the losses times the capital, if known."""
        stress = self.stressed.set_index("crisis")
        components = self.components["es_975"]

        def losses(unit: float) -> dict[str, Any]:
            return {name: value * unit for name, value in self.figures.items()} | {
                "components": (components * unit).to_dict(),
                "stressed": _plain((stress[FIGURES] * unit).to_dict("index")),
            }

        return {
            "as_of": f"{self.as_of:%Y-%m-%d}",
            "model": self.model,
            **losses(1.0),
            "weights": self.components["weight"].to_dict(),
            "capital": self.capital,
            "currency": losses(self.capital) if self.capital else None,
            "scores": _plain(self.scores.set_index("model").to_dict("index")),
            "verdict": self._verdict,
            "notices": self.notices,
        }

    def extras(self) -> dict[str, pd.DataFrame]:
        """The tables that a run's report draws: `run.extras |= risk.extras()`."""
        about = {"as_of": self.as_of, "model": self.model, "capital": self.capital or np.nan, **self.figures}
        return {
            "portfolio_risk": pd.DataFrame([about | {"verdict": self._verdict, "notices": "\n".join(self.notices)}]),
            "portfolio_components": self.components.reset_index(),
            "portfolio_stressed": self.stressed,
            "portfolio_history": self.history,
            "portfolio_scores": self.scores,
        }


def portfolio_risk(
    source: Any = None,
    weights: Weights | None = None,
    *,
    capital: float | None = None,
    model: str | None = None,
    start: DateLike = None,
    until: DateLike = None,
    lead: str | None = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> PortfolioRisk:
    """Volatility, VaR, ES, component ES and stressed ES of a portfolio, after the last close.

    `source` is prices (the sample by default), a Run or a Store. `weights` is a file, a mapping, a Series or a
    DataFrame; by default that of the settings. `model` gives each asset's volatility, by default the champion.
    `start` only chooses where the history and its tests begin.
    """
    portfolio = {"capital": capital}
    opened = ForecastSource.of(source, config, progress, portfolio, start=start, until=until, lead=lead, seed=seed)
    holdings = opened.holdings(weights)
    if holdings is None:
        raise SettingsError("no weights were given; name a file of asset,weight with --weights or portfolio.weights")
    model, first_day = model or opened.champion, opened.first_day
    aligned = AlignedReturns.of(opened.prices, holdings.assets)
    daily = holdings.daily(aligned.days)
    daily[-1] = today = holdings.daily(np.array([opened.last_day]))[0]
    if not today.any():
        raise DataError(
            f"the portfolio holds nothing on {opened.last_day}, so it has no risk; stop earlier with `until`"
        )

    simulation = Simulation(aligned, opened.forecasts([model])[model], opened.settings)
    scenarios = _latest_scenarios(simulation, today, opened)
    walked = simulation.walk(daily)
    latest = walked.iloc[-1]
    figures = {name: float(latest[name]) for name in ("vol", *opened.settings.risk.columns)}
    parts = scenarios.components(0.975) * latest["width"]
    components = pd.DataFrame(
        {"weight": today[scenarios.held], "es_975": parts, "share": parts / (figures["es_975"] or np.nan)},
        index=pd.Index(np.array(aligned.assets)[scenarios.held], name="asset"),
    )
    ended = [crisis for crisis in named_crises(opened.settings) if crisis.known <= opened.last_day]
    stress, gaps = stressed(aligned, today, ended)
    history, remarks = _history(model, walked, aligned, daily, opened)
    history = history[history["date"] >= first_day].reset_index(drop=True)
    scores = scorecard(history)
    notices = [*_cautions(aligned, scenarios, opened.last_day), *gaps, *opened.notices, *remarks]
    for notice in notices:
        logging.getLogger(__name__).warning(notice)
    return PortfolioRisk(
        as_of=pd.Timestamp(opened.last_day),
        model=model,
        capital=holdings.capital_on(opened.last_day),
        figures=figures,
        components=components,
        stressed=stress,
        history=history,
        scores=scores,
        _verdict=coverage_verdict(scores, opened.settings.validation.significance),
        notices=notices,
    )


def _latest_scenarios(simulation: Simulation, weights: np.ndarray, source: ForecastSource) -> HistoricalScenarios:
    aligned = simulation.aligned
    if scenarios := simulation.scenarios(len(aligned.days) - 1, weights):
        return scenarios
    names, held = np.array(aligned.assets), weights != 0
    if len(lacking := names[held & np.isnan(simulation.vol[-1])]):
        raise DataError(
            f"there is no forecast of {', '.join(lacking)} for {source.last_day}; "
            f"an asset needs {MIN_RETURNS} returns, and a run must reach that day"
        )
    youngest = names[held][aligned.panel.listed[held].argmax()]
    raise DataError(
        f"the assets share fewer than {FEWEST_SCENARIOS} usable sessions, and the youngest is {youngest}; "
        "give more history, or hold a proxy in its place"
    )


def _history(
    model: str, walked: pd.DataFrame, aligned: AlignedReturns, weights: np.ndarray, source: ForecastSource
) -> tuple[pd.DataFrame, list[str]]:
    """The model's walk, then the rival's on the same days, each forecast dated on the day before its outcome."""
    own = walked.drop(columns="width").assign(date=aligned.days.astype("datetime64[us]"), model=model)
    own = own.loc[own["vol"].notna(), ["model", "date", *own.columns[:-2]]]
    sessions = np.flatnonzero(sessions_of(aligned, np.roll(weights, 1, axis=0)))
    returns = (aligned.returns[sessions] * weights[sessions - 1]).sum(axis=1)
    if not returns.any():
        return own, []
    forecasts, notices = own_garch(aligned.days[sessions], returns, source.settings)
    standing = forecasts.reindex(np.searchsorted(sessions, own.index, side="right") - 1).set_axis(own.index)
    rival = own.assign(model=OWN_GARCH, **standing).dropna(subset="vol")
    return pd.concat([own, rival]), notices


def _cautions(aligned: AlignedReturns, scenarios: HistoricalScenarios, last_day: np.datetime64) -> list[str]:
    notices, latest = [], aligned.panel.days[aligned.rows[-1]]
    if shut := [aligned.assets[column] for column in scenarios.held if latest[column] < last_day]:
        notices.append(f"{', '.join(shut)} had no price on {last_day}, which was taken for a holiday")
    if len(scenarios.gains) < ENOUGH_SCENARIOS:
        notices.append(f"the assets share only {len(scenarios.gains)} usable sessions, so the tail figures are rough")
    if scenarios.stand_in_share:
        notices.append(
            f"{scenarios.stand_in_share:.1%} of the scenarios rest on EWMA volatilities, as the model has no forecast "
            "of those days (its warm-up, or before a run's start); VaR and ES depend on that share"
        )
    return notices


def _plain(values: dict[Any, Any]) -> dict[str, Any]:
    """With None for NaN, which JSON lacks."""
    return json.loads(json.dumps(values), parse_constant=lambda _: None)
