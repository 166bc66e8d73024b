"""Which figures each model of a run gives, and so which losses and tests it can take. A user's may give only some."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from regimecl.evaluation.backtesting.periods import loss_horizons
from regimecl.model.tails.table import Figures
from regimecl.settings.forecast import headline_horizon
from regimecl.wording import listed

_LOSS_NEEDS = {"pinball": ("var_99",), "fz0": ("var_975", "es_975")}
_TESTS = {
    "vol": "QLIKE",
    "var_99": "the tests of 99% VaR",
    "var_975": "the tests of 97.5% VaR",
    "es_975": "the ES tests with FZ0",
    "pit": "PIT",
}
"""By the figure that they need. Beyond one day, only the first two are run."""


@dataclass(frozen=True)
class Supplied:
    horizons: list[int]
    partial: Mapping[str, Figures]
    """The figures of the users' models and of the ablations. Every other model gives all of them."""

    def has(self, model: str | None, *columns: str, horizon: int = 1) -> bool:
        figures = self.partial.get(model) if model else None
        return figures is None or set(columns) <= set(figures.get(horizon, ()))

    def losses(self, *models: str | None) -> list[str]:
        """Those on which all of `models` are scored."""
        return [
            loss
            for loss, horizon in loss_horizons(self.horizons).items()
            if all(self.has(model, *_LOSS_NEEDS.get(loss, ("vol",)), horizon=horizon) for model in models)
        ]

    def headline_loss(self, model: str) -> str:
        """The loss that tables and charts lead with: the long QLIKE, or else the first that `model` is scored on."""
        long = f"qlike_{headline_horizon(self.horizons)}d"
        own = self.losses(model)
        return long if long in own or not own else own[0]

    def headline_figure(self, model: str, horizon: int = 1) -> str:
        """The figure that charts draw: the 99% VaR, or else the nearest that `model` gives."""
        return next((name for name in ("var_99", "var_975", "vol") if self.has(model, name, horizon=horizon)), "var_99")

    def notices(self, models: Iterable[str]) -> Iterator[str]:
        """For each of `models` that lacks a figure, the tests that are left out."""
        for model, horizon in product(models, self.horizons):
            needs = _TESTS if horizon == 1 else ("vol", "var_99")
            if lacking := [need for need in needs if not self.has(model, need, horizon=horizon)]:
                gives = listed(lacking, None, "or").replace("pit", "whole distribution")
                tests = listed((_TESTS[need] for need in lacking), None)
                yield f"{model} gives no {horizon}-day {gives}, so its results at that horizon leave out {tests}"
