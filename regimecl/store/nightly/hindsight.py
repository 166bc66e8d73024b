"""Scores each new version on every pinned crisis and closed regime, to show what the model in production forgets.

The rows of each are kept when it is pinned or closes. So a loss moves only with the weights, whichever assets join
later and whatever is revised.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy
import torch

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.continual.widening import with_zeros
from regimecl.evaluation.backtesting.retention import CRISIS_ROWS, REGIME_ROWS, ensemble_losses
from regimecl.model.forecasting.inheritance import PREFIX
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.regimes.crises import ended_crises
from regimecl.store.database.connection import Database
from regimecl.store.nightly.versions import Served, learner_of


class TestSet(NamedTuple):
    """Of a crisis or of a regime."""

    rows: Samples
    source: str = "prices"
    crisis: str | None = None
    regime: int | None = None
    at_pinning: float | None = None

    @property
    def pinned_as(self) -> str | None:
        return self.crisis and PREFIX * (self.source == "base") + self.crisis


def record_losses(db: Database, walk: Walk, served: Sequence[Served]) -> None:
    """`served` is the learner before it, if there was one, and after each training."""
    state, kept = walk.state, list(_kept(db))
    for tests in kept:
        _record(db, state, tests, served)
    for name in dict.fromkeys(name for each in served for name in each.crises):
        if name not in (tests.pinned_as for tests in kept):
            tests, first = _of_crisis(walk, name, served)
            _keep(db, tests)
            _record(db, state, tests, served[first:])
    for regime in sorted(set(range(served[-1].open_regime)) - {tests.regime for tests in kept}):
        tests, inside = _of_regime(walk, regime), [each for each in served if each.open_regime == regime]
        _keep(db, tests)
        _record(db, state, tests, inside[-1:], closed=True)
        _record(db, state, tests, [each for each in served if each.open_regime > regime])


def record_restored(db: Database, state: ModelState, version: int) -> None:
    """A rollback brings back a version that has not been scored on what was pinned or closed after it."""
    for tests in _kept(db):
        _record(db, state, tests, [Served.of(state, version)])


def _of_crisis(walk: Walk, name: str, served: Sequence[Served]) -> tuple[TestSet, int]:
    """Also the place in `served` of the weights that the pinning found, which count for it as they do at the gate."""
    first = next(place for place, each in enumerate(served) if name in each.crises)
    pinner, gate, examples = served[first], learner_of(walk.state).gate, walk.examples
    pinned_before, held_out = pinner.reason is None, gate.crisis == pinner.crises.index(name)
    if pinned_before and held_out.any():  # the gate has the only record of its loss at pinning
        return TestSet(gate.samples[held_out], "gate", name, at_pinning=1 / float(gate.share[held_out].sum())), first
    if walk.inheritance and name.startswith(PREFIX):
        held = {PREFIX + each.name: each for vintage in walk.inheritance.base.vintages for each in vintage.crises}
        tests = TestSet(walk.inheritance.of_crisis(held[name]), "base", held[name].name)
    else:
        ended = ended_crises(walk.state.cursor.regimes, walk.settings, pinner.day)
        crisis = next(each for each in ended if each.name == name)
        inside = (examples.days >= crisis.start) & (examples.days <= crisis.end) & (examples.closes < pinner.day)
        tests = TestSet(examples.samples[inside].thinned(CRISIS_ROWS), crisis=name)
    if pinned_before or not tests.rows:
        return tests, first
    first -= pinner.reason in ("month", "regime")  # the others start from an untrained net, which never served
    return tests._replace(at_pinning=_losses(walk.state, tests, [served[first]]).item()), first


def _of_regime(walk: Walk, regime: int) -> TestSet:
    """As in learning, an example belongs to the regime in which its label closes."""
    start, stop = (walk.examples.known_before(each.start) for each in walk.state.cursor.regimes[regime : regime + 2])
    return TestSet(walk.examples.samples[start:stop].thinned(REGIME_ROWS), regime=regime)


def _record(db: Database, state: ModelState, tests: TestSet, served: Sequence[Served], closed: bool = False) -> None:
    """A version that has its loss already keeps it."""
    if tests.rows and served:
        losses = pd.DataFrame({"version": [each.version for each in served], "loss": _losses(state, tests, served)})
        if tests.crisis is None:
            db.append("regime_losses", losses.assign(regime=tests.regime, closed=closed))
        else:
            about = {"crisis": tests.crisis, "source": tests.source, "at_pinning": tests.at_pinning}
            db.append("crisis_losses", losses.assign(**about))


def _losses(state: ModelState, tests: TestSet, served: Sequence[Served]) -> np.ndarray:
    (network,), weights = state.networks.values(), torch.stack([each.weights for each in served])
    rows = replace(tests.rows, inputs=with_zeros(tests.rows.inputs, len(state.blueprint.inputs)))  # of series since
    with one_thread():
        if tests.source == "gate":
            return np.array([float(network.errors_on(each, rows).mean()) for each in weights])
        return ensemble_losses(network, weights, rows).double().numpy()


def _keep(db: Database, tests: TestSet) -> None:
    columns = {name: np.ascontiguousarray(each.numpy()) for name, each in tests.rows.columns().items()}
    db.insert("test_sets", **tests._asdict() | {"rows": safetensors.numpy.save(columns)})


def _kept(db: Database) -> Iterator[TestSet]:
    table = db.frame("SELECT * FROM test_sets").astype({"regime": "Int64"})
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        columns = {name: torch.tensor(each) for name, each in safetensors.numpy.load(row.pop("rows")).items()}
        yield TestSet(Samples(**columns), **row)
