"""A book's risk after the last close."""

import json
import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from regimecl.io.dtypes import TEXT
from regimecl.portfolio.book import Book
from regimecl.portfolio.outlook import Outlook
from regimecl.portfolio.positions import Weights, read_positions
from regimecl.portfolio.shocks import Shocks, shocked
from regimecl.portfolio.stress import FIGURES
from regimecl.portfolio.trades import traded


@dataclass(frozen=True, repr=False, eq=False)
class PortfolioRisk:
    """Losses of simple return over `horizon` of the book's sessions, as positive fractions of capital."""

    as_of: pd.Timestamp
    model: str
    horizon: int
    capital: float | None
    reporting_currency: str | None
    figures: dict[str, float]
    """`vol`, which is not annualised, and each VaR and ES, under the names that forecasts have."""
    components: pd.DataFrame
    """By asset and exchange rate: `weight`, its parts of `es_975` and `var_99`, and the first as a `share`."""
    positions: pd.DataFrame
    """A row per desk and asset, with its parts, and `incremental_var_99`: what closing it would take off the VaR."""
    desks: pd.DataFrame
    """By desk, its own figures and its exceptions. It is empty unless the positions name desks."""
    exceptions: dict[str, Any]
    """The whole book's one-day breaches in its last 250 sessions, and its traffic light. `published` counts the days
    that are a store's real record; the others are a backtest."""
    change: dict[str, Any] | None
    """`previous_var_99`, the day it is `since`, and the `parts` that lead from it to `var_99`: `positions`,
    `volatilities` (with a weekend that lies ahead), `retraining`, `correlation` (with the newest scenario) and
    `tail_scaling`. For its own book a store starts from the VaR that it published, and `revisions` is what revised
    prices made of that.

    Undated positions are backtested at today's weights, so their past breaches are counted anew each day. If the
    weights have drifted, `previous_var_99` can thus be a `tails.breach_step` away from that day's own call."""
    stressed: pd.DataFrame
    """A row per named crisis that has ended, with the losses that today's weights would have made in it: `es_975`
    and `worst_day` over the horizon, and `max_drawdown`. `proxied` is the share of the book that rests on a proxy."""
    stressed_es: dict[str, Any] | None
    """`es_975`, `start` and `end` of the worst twelve months for these positions."""
    data: pd.DataFrame
    """A row per risk factor: the span of its prices, and any `proxy` that stands in before them."""
    history: pd.DataFrame
    """The walk forward, a row per model and date. `simple_return` is what followed, and so look-ahead."""
    scores: pd.DataFrame
    """Breaches, their tests and FZ0 over that history, a row per model. The verdict goes by `coverage_p`, which over
    one day is Kupiec's exact p; `kupiec_99_p` is the asymptotic one. `fz0_difference` is from GJR-FHS on the book's
    own returns, so under 0 is better, and `movement` is the VaR's mean daily change."""
    notices: list[str]
    _verdict: str
    _outlook: Outlook
    _book: Book
    _outcomes: pd.DataFrame
    """What followed each VaR that a store published in the last year."""
    _asked: dict[str, Any] = field(default_factory=dict)
    """The answers to the `what_if` and `shock` of the call."""

    def verdict(self) -> str:
        """Whether that history passes coverage, and how it compares with GARCH on the portfolio's own returns."""
        return self._verdict

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.2%}" for name, value in self.figures.items())
        return f"<PortfolioRisk as of {self.as_of:%Y-%m-%d}{f', {self.horizon} days' * (self.horizon > 1)}: {figures}>"

    def what_if(self, trades: Weights) -> dict[str, float]:
        """The figures after some trades, on the same scenarios and the same capital.

        Args:
            trades: What is added to the book, written as positions are. An asset that the book holds keeps its
                currency, type and multiplier unless the trades give others. If it is held in several ways, the
                trade's `desk` or `type` says which.

        Returns:
            `vol` and each VaR and ES as fractions of capital, and `incremental_var_99`, the rise in the 99% VaR.
        """
        settings = self._outlook.settings
        positions = read_positions(trades, settings.data, trades=True, columns=settings.portfolio.columns)
        after, notices = self.figures, positions.notices
        if positions.rows["amount"].any():
            added, notices = traded(self._book, positions, self.capital)
            after = self._outlook.figures(added)
        for notice in notices:
            logging.getLogger(__name__).warning(notice)
        return after | {"incremental_var_99": after["var_99"] - self.figures["var_99"]}

    def shock(self, shocks: Shocks, follow: bool = False) -> dict[str, Any]:
        """What the book would lose if some assets moved at once.

        Args:
            shocks: A text such as `"SPY -10%, yields +50 bp"`, or a mapping from names to simple returns, or for a
                level to changes in its own unit. A name is an asset, a class of `asset_classes`, `yields` for every
                level that is held by DV01, or a cross as `components` shows it. A rate also moves its crosses.
            follow: Whether the other assets move as they usually do in a week with these. Otherwise they stay put.

        Returns:
            The `loss` and its `parts` by asset, as fractions of capital, and the `moves` of the assets.
        """
        return shocked(self._outlook, self._book, shocks, follow)

    def covariance(self) -> pd.DataFrame:
        """The covariance of the scenarios over the horizon.

        Returns:
            A row and a column per asset and exchange rate. It is of simple returns in each asset's own currency, or
            of a level's changes in its own unit, and is not annualised.
        """
        return self._outlook.covariance()

    def scenario_pnl(self) -> pd.DataFrame:
        """The gains that VaR and ES are read from.

        Returns:
            A row per scenario, by the past day that ends it, and a column for each row of `components`. The gains are
            fractions of capital, and a row's sum is the book's.
        """
        return self._outlook.scenario_pnl()

    def to_dict(self) -> dict[str, Any]:
        """All but the history, as plain JSON values. `currency` repeats the losses times the capital, if known."""
        return _plain(
            {
                "as_of": f"{self.as_of:%Y-%m-%d}",
                "model": self.model,
                "horizon": self.horizon,
                **self._losses(1.0),
                "weights": self._outlook.weights().to_dict(),
                "capital": self.capital,
                "reporting_currency": self.reporting_currency,
                "currency": self._losses(self.capital) | self._change_in_money() if self.capital else None,
                "exceptions": self.exceptions,
                "proxies": self.data.set_index("asset")["proxy"].loc[lambda named: named != ""].to_dict(),
                "scores": self.scores.set_index("model").to_dict("index"),
                "verdict": self._verdict,
                "notices": self.notices,
            }
        )

    def extras(self) -> dict[str, pd.DataFrame]:
        """The tables that a run's report draws: `run.extras |= risk.extras()`."""
        about = {"as_of": self.as_of, "model": self.model, "horizon": self.horizon, "capital": self.capital or np.nan}
        about |= {"currency": self.reporting_currency or "", **self.figures, "width": self._outlook.width}
        about |= {f"stressed_{key}": value for key, value in (self.stressed_es or {}).items()}
        about |= {key: value for key, value in (self.change or {}).items() if key != "parts"}
        about |= {key if key.startswith("exceptions") else f"exceptions_{key}": n for key, n in self.exceptions.items()}
        parts = self.change["parts"] if self.change else {}
        return {
            "portfolio_risk": pd.DataFrame([about | {"verdict": self._verdict, "notices": "\n".join(self.notices)}]),
            "portfolio_components": self.components.reset_index(),
            "portfolio_positions": self.positions,
            "portfolio_desks": self.desks.reset_index(),
            "portfolio_change": pd.DataFrame({"cause": pd.array(list(parts), TEXT), "var_99": list(parts.values())}),
            "portfolio_stressed": self.stressed,
            "portfolio_questions": self._questions(),
            "portfolio_data": self.data,
            "portfolio_history": self.history,
            "portfolio_scores": self.scores,
        } | ({"portfolio_outcomes": self._outcomes} if len(self._outcomes) else {})

    def _losses(self, unit: float) -> dict[str, Any]:
        def times(value: Any, key: str = "") -> Any:
            if isinstance(value, dict):
                return value if key == "moves" else {name: times(each, name) for name, each in value.items()}
            return value * unit if isinstance(value, float) and key != "proxied" else value

        tables = {
            "stressed": self.stressed.set_index("crisis")[[*FIGURES, "proxied"]].to_dict("index"),
            "stressed_es": self.stressed_es,
            "change": self.change,
            "desks": self.desks.to_dict("index"),
        }
        parts = {"components": self.components["es_975"], "var_components": self.components["var_99"]}
        return (
            times(self.figures | {"what_if": None, "shock": None} | self._asked)
            | {name: (column * unit).to_dict() for name, column in parts.items()}
            | {name: times(table) for name, table in tables.items()}
        )

    def _change_in_money(self) -> dict[str, Any]:
        """The last session's VaR was a fraction of that day's capital, and a change of capital is one of positions."""
        if not self.change or not self.capital:
            return {}
        capital = self.change["previous_capital"] or self.capital
        previous = self.change["previous_var_99"] * capital
        parts = {cause: part * self.capital for cause, part in self.change["parts"].items()}
        parts["positions"] += self.change["previous_var_99"] * self.capital - previous
        return {"change": self.change | {"previous_var_99": previous, "parts": parts}}

    def _questions(self) -> pd.DataFrame:
        labels = {
            "var_99": "99% VaR after the trades",
            "incremental_var_99": "its rise",
            "es_975": "97.5% ES after them",
        }
        rows = [(label, after[name]) for name, label in labels.items() if (after := self._asked.get("what_if"))]
        if shock := self._asked.get("shock"):
            rows += [(f"{shock['text']}, alone", shock["alone"]["loss"])]
            rows += [(f"{shock['text']}, others following", shock["followed"]["loss"])]
        return pd.DataFrame(rows, columns=["question", "loss"]).astype({"question": TEXT, "loss": float})


def _plain(values: dict[Any, Any]) -> dict[str, Any]:
    """With None for NaN, which JSON lacks."""
    return json.loads(json.dumps(values), parse_constant=lambda _: None)
