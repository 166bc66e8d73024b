"""Scores each new version on every pinned crisis and closed regime, to show what the model in production forgets.

The rows of each are kept when it is pinned or closes. So a loss moves only with the weights, whichever assets join
later and whatever is revised.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
        """`name` is the learner's, which marks a crisis of the base."""
        holders, crisis = [each for each in self.served if name in each.crises], name.removeprefix(PREFIX)
        query = "SELECT source, at_pinning FROM crisis_losses WHERE crisis = ? AND (source = 'base') = ? LIMIT 1"
        if known := self.db.run(query, crisis, name != crisis):
            source, at_pinning = known[0]
            losses = self._losses(holders, self._crisis_rows(name, holders[0].day), source)
        else:
            source, at_pinning, losses = self._newly_pinned(name, holders)
        self.db.append("crisis_losses", losses.assign(crisis=crisis, source=source, at_pinning=at_pinning))

    def _newly_pinned(self, name: str, holders: list[Served]) -> tuple[str, float | None, pd.DataFrame]:
        """Its source, its loss at pinning and the losses since. As at the gate, the weights that it found count."""
        first, gate = holders[0], learner_of(self.walk.state).gate
        held_out = gate.crisis == first.crises.index(name)
        if first.reason is None and held_out.any():  # release 1 pinned it, and kept no record but the gate's
            rows = self._kept(name, lambda: gate.samples[held_out])
            return "gate", 1 / float(gate.share[held_out].sum()), self._losses(holders, rows, "gate")
        if first.reason in ("month", "regime"):
            holders = [[each for each in self.served if each.day < first.day][-1], *holders]
        losses = self._losses(holders, self._crisis_rows(name, first.day))
        at_pinning = losses["loss"][0] if first.reason and len(losses) else None
        return "base" if name.startswith(PREFIX) else "prices", at_pinning, losses

    def _record_regime(self, regime: int) -> None:
        """As in learning, an example belongs to the regime in which its label closes."""
        examples, regimes = self.walk.examples, self.walk.state.cursor.regimes
        span = slice(*(examples.known_before(each.start) for each in regimes[regime : regime + 2]))
        rows = self._kept(regime, lambda: examples.samples[span].thinned(REGIME_ROWS))
        last = [each for each in self.served if each.open_regime == regime][-1:]
        losses = self._losses([*last, *(each for each in self.served if each.open_regime > regime)], rows)
        self.db.append("regime_losses", losses.assign(regime=regime, closed=losses.index < len(last)))

    def _crisis_rows(self, name: str, pinned: np.datetime64) -> Samples:
        if (inheritance := self.walk.inheritance) and name.startswith(PREFIX):
            held = {PREFIX + each.name: each for vintage in inheritance.base.vintages for each in vintage.crises}
            return inheritance.of_crisis(held[name])
        examples, crisis = self.walk.examples, self.db.frame("SELECT * FROM crises WHERE name = ?", name)
        start, end = crisis[["start", "end"]].to_numpy()[0]
        inside = (examples.days >= start) & (examples.days <= end) & (examples.closes < pinned)
        return self._kept(name, lambda: examples.samples[inside].thinned(CRISIS_ROWS))

    def _kept(self, of: str | int, make: Callable[[], Samples]) -> Samples:
        """The rows of a crisis, by its name, or of a regime, by its number."""
        name = f"crisis {of}" if isinstance(of, str) else f"regime {of}"
        for contents in self.db.frame("SELECT * FROM test_rows WHERE name = ?", name)["safetensors"]:
            return Samples(**{key: torch.tensor(each) for key, each in safetensors.numpy.load(contents).items()})
        rows = make()
        columns = {key: np.ascontiguousarray(each.numpy()) for key, each in rows.columns().items()}
        self.db.insert("test_rows", name=name, safetensors=safetensors.numpy.save(columns))
        return rows

    def _losses(self, served: Sequence[Served], rows: Samples, source: str = "") -> pd.DataFrame:
        (network,), weights = self.walk.state.networks.values(), {each.version: each.weights for each in served}
        if not rows:
            return pd.DataFrame({"version": [], "loss": []})
        if source == "gate":
            losses = torch.stack([network.errors_on(each, rows).mean() for each in weights.values()])
        else:
            losses = ensemble_losses(network, torch.stack(list(weights.values())), rows)
        return pd.DataFrame({"version": list(weights), "loss": losses.double().numpy()})
