"""Scores each new version on every pinned crisis and closed regime, to show what the model in production forgets.

The rows of each are kept when it is pinned or closes. So a loss moves only with the weights, whichever assets join
later and whatever is revised.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import safetensors.numpy
import torch

from regimecl.backtesting.retention import CRISIS_ROWS, REGIME_ROWS, ensemble_losses
from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.forecasting.inheritance import PREFIX
from regimecl.forecasting.walk import Walk
from regimecl.store.database import Database
from regimecl.store.versions import Served, learner_of


@dataclass
class Hindsight:
    db: Database
    walk: Walk
    served: Sequence[Served]
    """The learner before the walk, if there was one, and after each of its trainings."""

    def record(self) -> None:
        with one_thread():
            for name in dict.fromkeys(name for each in self.served for name in each.crises):
                self._record_crisis(name)
            for regime in range(self.served[-1].open_regime):
                self._record_regime(regime)

    def _record_crisis(self, name: str) -> None:
        """Its loss at pinning is that of the weights that the pinning found, as at the gate."""
        first = next(place for place, each in enumerate(self.served) if name in each.crises)
        pinner, scored = self.served[first], [each for each in self.served if name in each.crises]
        crisis, inherited = name.removeprefix(PREFIX), name.startswith(PREFIX)
        query = "SELECT source, at_pinning FROM crisis_losses WHERE crisis = ? AND (source = 'base') = ? LIMIT 1"
        known = self.db.run(query, crisis, inherited)
        source, at_pinning = known[0] if known else ("base" if inherited else "prices", None)
        make_rows = partial(self._crisis_rows, name, pinner.day)
        if not known and pinner.reason is None and (held := self._held_out(pinner.crises.index(name))):
            source, make_rows, at_pinning = "gate", lambda: held[0], held[1]
        elif not known and pinner.reason in ("month", "regime"):
            scored.insert(0, self.served[first - 1])
        if rows := make_rows() if inherited else self._kept(f"crisis {name}", make_rows):
            losses = self._losses(scored, rows, as_the_gate=source == "gate")
            at_pinning = losses["loss"][0] if not known and pinner.reason else at_pinning
            self.db.append("crisis_losses", losses.assign(crisis=crisis, source=source, at_pinning=at_pinning))

    def _record_regime(self, regime: int) -> None:
        """As in learning, an example belongs to the regime in which its label closes."""
        examples, regimes = self.walk.examples, self.walk.state.cursor.regimes
        span = slice(*(examples.known_before(each.start) for each in regimes[regime : regime + 2]))
        if rows := self._kept(f"regime {regime}", lambda: examples.samples[span].thinned(REGIME_ROWS)):
            last = [each for each in self.served if each.open_regime == regime][-1:]
            losses = self._losses([*last, *(each for each in self.served if each.open_regime > regime)], rows)
            self.db.append("regime_losses", losses.assign(regime=regime, closed=losses.index < len(last)))

    def _crisis_rows(self, name: str, pinned: np.datetime64) -> Samples:
        if (inheritance := self.walk.inheritance) and name.startswith(PREFIX):
            held = {PREFIX + each.name: each for vintage in inheritance.base.vintages for each in vintage.crises}
            return inheritance.of_crisis(held[name])
        examples, crisis = self.walk.examples, self.db.frame("SELECT * FROM crises WHERE name = ?", name)
        inside = (examples.days >= crisis["start"].to_numpy()[0]) & (examples.days <= crisis["end"].to_numpy()[0])
        return examples.samples[inside & (examples.closes < pinned)].thinned(CRISIS_ROWS)

    def _held_out(self, number: int) -> tuple[Samples, float] | None:
        """The gate's rows of a crisis, and their loss at pinning. Release 1 kept no other record of that."""
        gate = learner_of(self.walk.state).gate
        own = gate.crisis == number
        return (gate.samples[own], 1 / float(gate.share[own].sum())) if own.any() else None

    def _kept(self, name: str, make: Callable[[], Samples]) -> Samples:
        for contents in self.db.frame("SELECT * FROM test_rows WHERE name = ?", name)["safetensors"]:
            return Samples(**{key: torch.tensor(each) for key, each in safetensors.numpy.load(contents).items()})
        rows = make()
        columns = {key: np.ascontiguousarray(each.numpy()) for key, each in rows.columns().items()}
        self.db.insert("test_rows", name=name, safetensors=safetensors.numpy.save(columns))
        return rows

    def _losses(self, served: Sequence[Served], rows: Samples, as_the_gate: bool = False) -> pd.DataFrame:
        (network,), weights = self.walk.state.networks.values(), {each.version: each.weights for each in served}
        if as_the_gate:
            losses = torch.stack([network.errors_on(each, rows).mean() for each in weights.values()])
        else:
            losses = ensemble_losses(network, torch.stack(list(weights.values())), rows)
        return pd.DataFrame({"version": list(weights), "loss": losses.double().numpy()})
