"""A book's figures as plain tables, which a store publishes, a run keeps and every page draws."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.display import Displayed
from regimecl.io.dtypes import TEXT
from regimecl.wording import listed

STRESSES = ["es_975", "worst_day", "max_drawdown"]
GREEKS = ["delta", "gamma", "vega", "theta"]
RECORD = {"date": "datetime64[us]", "realised_on": "datetime64[us]", "desk": TEXT, "currency": TEXT}
RECORD |= dict.fromkeys(("capital", "var_99", "var_975", "gain"), float)
"""A published one-day VaR and the gain that followed, as shares of the capital. The whole book has no desk."""
DOUBTS = {
    "suspect": "rests on a price that may be a split, a bad print or frozen",
    "stale": "is out of date",
}

_PREFIX = "portfolio_"
_TABLES = {
    "components": ["asset", "weight", "es_975", "share", "var_99"],
    "positions": ["asset", "weight"],
    "desks": ["desk"],
    "horizons": ["horizon", "of", "name"],
    "stressed": ["crisis", *STRESSES, "proxied"],
    "questions": ["question", "loss"],
    "data": ["asset", "proxy", "exposure", "var_99", *DOUBTS],
    "limits": ["name", "var_limit", "var_99", "use", "exceeded"],
    "greeks": ["desk", "asset", *GREEKS],
    "options": ["desk", "asset", "contract", "value", *GREEKS],
    "history": [],
    "scores": [],
}
"""The fields that are tables, each with the columns that it has even when it is empty."""
_EMPTY = {name: pd.DataFrame(columns=columns) for name, columns in _TABLES.items()}
COUNTS = ["days", "exceptions_99", "exceptions_975", "within_limits", "zone", "published", "missed"]
_GROUPS = {
    "stressed_es": {key: f"stressed_{key}" for key in ("es_975", "start", "end", "proxied")},
    "change": {key: key for key in ("since", "previous_var_99", "previous_capital")},
    "exceptions": {key: f"exceptions_{key.removeprefix('exceptions_')}" for key in COUNTS},
    "backtest_exceptions": {key: f"backtest_{key}" for key in COUNTS},
}
"""The fields that are mappings, with each key's column in the table `portfolio_risk`."""


def as_record(given: Any = None) -> pd.DataFrame:
    """The columns of RECORD, and from them `var_99_amount` and `pnl` in money, and whether there was a `breach`."""
    rows = pd.DataFrame(given).reindex(columns=list(RECORD)).astype(RECORD).reset_index(drop=True)
    money = {"var_99_amount": rows["var_99"] * rows["capital"], "pnl": rows["gain"] * rows["capital"]}
    return rows.assign(**money, breach=(-rows["gain"] > rows["var_99"]) & (rows["var_99"] > 0))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BookFigures(Displayed):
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
    exceptions: dict[str, Any] | None
    """The whole book's one-day breaches in up to 250 `days`, and its traffic light. A store's own book counts those of
    the VaRs that were `published`, and each session that it `missed`. Any other has its `backtest_exceptions` here."""
    backtest_exceptions: dict[str, Any] | None
    """The same count in a backtest of the positions as they are given now."""
    change: dict[str, Any] | None
    """`previous_var_99`, the day it is `since`, and the `parts` that lead from it to `var_99`: `positions`,
    `volatilities` (with a weekend that lies ahead), `retraining`, `tail_scaling` (the assets' own tails) and
    `correlation`, and with options `time_decay` and `implied_volatility`. All are money over today's capital.
    For its own book a store starts from the VaR that it published, and `revisions` is what revised prices or
    settings made of that."""
    stressed: pd.DataFrame
    """A row per named crisis that has ended, with the losses that today's weights would have made in it: `es_975`
    and `worst_day` over the horizon, and `max_drawdown`. `proxied` is the share of the book that rests on a proxy."""
    stressed_es: dict[str, Any] | None
    """`es_975`, `start` and `end` of the worst twelve months for these positions."""
    data: pd.DataFrame
    """A row per risk factor: the span of its prices, any `proxy` that stands in before them, and whether its forecast
    is `suspect` or `stale`. `exposure` is the share of gross value that depends on it, and `var_99` their part."""
    history: pd.DataFrame
    """The backtest, a row per model and date. `simple_return` is what followed, and so look-ahead."""
    scores: pd.DataFrame
    """Breaches, their tests and FZ0 over that history, a row per model. The verdict goes by `coverage_p`, which over
    one day is Kupiec's exact p; `kupiec_99_p` is the asymptotic one. `fz0_difference` is from GJR-FHS on the book's
    own returns, so under 0 is better, and `movement` is the VaR's mean daily change."""
    notices: list[str]
    horizons: pd.DataFrame = field(default_factory=_EMPTY["horizons"].copy)
    """Of a store's book: the figures at each horizon, `of` the book, each desk and each component."""
    questions: pd.DataFrame = field(default_factory=_EMPTY["questions"].copy)
    """The `loss` that answers each `question` of a what-if or a shock."""
    limits: pd.DataFrame = field(default_factory=_EMPTY["limits"].copy)
    """A row per `name` of `portfolio.limits`: the `var_limit` and the one-day `var_99` in money, the second over the
    first as its `use`, and whether it is `exceeded`."""
    greeks: pd.DataFrame = field(default_factory=_EMPTY["greeks"].copy)
    """In money, by underlying, for the whole book (with no `desk`) and each desk. `delta` is the exposure, with the
    linear positions', and `gamma` its change for a rise of 1%. `vega` is per point of volatility, `theta` per day."""
    options: pd.DataFrame = field(default_factory=_EMPTY["options"].copy)
    """A row per option: its terms, `implied_vol`, `vol_source` and `price`, and its `value` and Greeks in money."""
    record: pd.DataFrame = field(default_factory=as_record)
    """Of a store's own book: each published one-day VaR, beside the P&L that followed on that day's positions."""
    _verdict: str

    def __repr__(self) -> str:
        figures = ", ".join(f"{name} {value:.2%}" for name, value in self.figures.items())
        span = f", {self.horizon} days" if self.horizon > 1 else ""
        marks = "".join(f", {each}" for each in self.doubts())
        return f"<{type(self).__name__} as of {self.as_of:%Y-%m-%d}{span}{marks}: {figures}>"

    def verdict(self) -> str:
        """Whether the backtest passes coverage, and how it compares with GARCH on the portfolio's own returns."""
        return self._verdict

    def amount(self, loss: float) -> str:
        """A fraction of capital in words: as money, if the capital is known."""
        return (
            f"{self.reporting_currency or ''} {loss * self.capital:z,.0f}".strip() if self.capital else f"{loss:z.2%}"
        )

    def doubts(self) -> dict[str, pd.DataFrame]:
        """Under `suspect` and `stale`, if any are: those risk factors, each with its `exposure` and `var_99`."""
        data = self.data.set_index("asset")
        return {
            name: data.loc[marked, ["exposure", "var_99"]] for name in DOUBTS if (marked := data[name].eq(True)).any()
        }

    def marked(self, stale: Collection[str] = ()) -> Self:
        """With these assets stale too, and with notices of what rests on each doubt."""
        book = replace(self, data=self.data.assign(stale=self.data["stale"].eq(True) | self.data["asset"].isin(stale)))
        notices = [
            notice for notice in self.notices if not notice.startswith(tuple(f"the book is {d}" for d in DOUBTS))
        ]
        for name, rows in book.doubts().items():
            exposure = min(rows["exposure"].sum(), 1)
            part = rows["var_99"].sum() / (self.figures["var_99"] or 1)
            sizes = f"; {exposure:.1%} of its gross value and {part:z.1%} of its VaR rest on that" if exposure else ""
            notices.insert(0, f"the book is {name}, as the forecast of {listed(rows.index, 12)} {DOUBTS[name]}{sizes}")
        return replace(book, notices=notices)

    def one_day_checks(self) -> pd.DataFrame:
        """By `date`: `var_99`, the `simple_return` that followed, and the day it was `realised_on`.

        They are the record's, and the backtest's on a day with no published book.
        """
        own = self.history[self.history["model"] == self.model].set_index("date")[["var_99", "simple_return"]]
        own["realised_on"] = own.index.to_series().shift(-1)
        record = self.record[self.record["desk"].isna()].set_index("date").rename(columns={"gain": "simple_return"})
        return record[own.columns].combine_first(own).dropna().reset_index()

    def to_dict(self) -> dict[str, Any]:
        """All but the history, as plain JSON values. `currency` has the losses in money, if the capital is known."""
        proxies = self.data.set_index("asset")["proxy"]
        doubts = self.doubts()
        values = {
            "as_of": f"{self.as_of:%Y-%m-%d}",
            "model": self.model,
            "horizon": self.horizon,
            **{name: name in doubts for name in DOUBTS},
            **self._losses(1.0),
            "weights": self.positions.groupby("asset", sort=False)["weight"].sum().to_dict(),
            "capital": self.capital,
            "reporting_currency": self.reporting_currency,
            "currency": self._losses(self.capital) if self.capital else None,
            "limits": self.limits.set_index("name").to_dict("index"),
            "greeks": self.greeks.to_dict("records"),
            "exceptions": self.exceptions,
            "backtest_exceptions": self.backtest_exceptions,
            "proxies": proxies[proxies != ""].to_dict(),
            "scores": self.scores.set_index("model").to_dict("index"),
            "verdict": self._verdict,
            "notices": self.notices,
        }
        return json.loads(json.dumps(values), parse_constant=lambda _: None)  # JSON has no NaN

    def extras(self) -> dict[str, pd.DataFrame]:
        """The tables that a run's report draws: `run.extras |= risk.extras()`."""
        about = {"as_of": self.as_of, "model": self.model, "horizon": self.horizon, "capital": self.capital or np.nan}
        about |= {"currency": self.reporting_currency or "", **self.figures}
        about |= {name: name in self.doubts() for name in DOUBTS}
        for name, columns in _GROUPS.items():
            about |= {column: group[key] for key, column in columns.items() if (group := getattr(self, name))}
        parts = self.change["parts"] if self.change else {}
        tables = {
            "risk": pd.DataFrame([about | {"verdict": self._verdict, "notices": "\n".join(self.notices)}]),
            "change": pd.DataFrame({"cause": pd.array(list(parts), TEXT), "var_99": list(parts.values())}),
            **{name: getattr(self, name) for name in _TABLES},
            "components": self.components.reset_index(),
            "desks": self.desks.reset_index(),
        }
        return {_PREFIX + name: table for name, table in tables.items()}

    @staticmethod
    def from_extras(extras: Mapping[str, pd.DataFrame]) -> "BookFigures | None":
        """The inverse of `extras`, or None if they hold no book. A table that is not given is empty."""
        if _PREFIX + "risk" not in extras:
            return None
        about = extras[_PREFIX + "risk"].dropna(axis=1).to_dict("records")[0]
        fields: dict[str, Any] = {}
        for name, columns in _TABLES.items():
            table = extras.get(_PREFIX + name, pd.DataFrame())
            fields[name] = table.reindex(columns=table.columns.union(columns, sort=False))
        for name, keys in _GROUPS.items():
            group = {key: about.get(column) for key, column in keys.items()}
            fields[name] = group if about.keys() & keys.values() else None
        if fields["change"] and (parts := extras.get(_PREFIX + "change")) is not None:
            fields["change"]["parts"] = dict(zip(parts["cause"], parts["var_99"], strict=True))
        return BookFigures(
            as_of=pd.Timestamp(about["as_of"]),
            model=about["model"],
            horizon=about.get("horizon", 1),
            capital=about.get("capital"),
            reporting_currency=about.get("currency") or None,
            figures={str(key): value for key, value in about.items() if str(key).startswith(("vol", "var_", "es_"))},
            notices=about["notices"].splitlines(),
            _verdict=about["verdict"],
            **fields
            | {"components": fields["components"].set_index("asset"), "desks": fields["desks"].set_index("desk")},
        )

    def _losses(self, unit: float) -> dict[str, Any]:
        by_horizon = self.horizons[self.horizons["of"] == "book"].set_index("horizon").filter(list(self.figures))
        losses = self.figures | {
            "components": self.components["es_975"].to_dict(),
            "var_components": self.components["var_99"].to_dict(),
            "stressed": self.stressed.set_index("crisis")[[*STRESSES, "proxied"]].to_dict("index"),
            "stressed_es": self.stressed_es,
            "change": self.change,
            "desks": self.desks.to_dict("index"),
            "horizons": by_horizon.to_dict("index"),
            "doubts": {name: rows.to_dict("index") for name, rows in self.doubts().items()},
        }
        return times(losses, unit)


def times(value: Any, unit: float, key: str = "") -> Any:
    """Nested figures, with each loss multiplied by `unit`."""
    if key in ("moves", "proxied", "exposure", "previous_capital", "limits"):
        return value
    if isinstance(value, dict):
        return {name: times(each, unit, name) for name, each in value.items()}
    return value * unit if isinstance(value, float) else value
