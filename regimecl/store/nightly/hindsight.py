"""Scores each new version on every pinned crisis and closed regime, to show what the model in production forgets.

The rows of each are kept when it is pinned or closes. So a loss moves only with the weights, whichever assets join
later and whatever is revised.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import safetensors.torch
import torch

from regimecl.continual import Samples
from regimecl.continual.descent import one_thread
from regimecl.continual.widening import with_zeros
from regimecl.evaluation.backtesting.retention import CRISIS_ROWS, REGIME_ROWS, ensemble_losses
from regimecl.model.forecasting.inheritance import PREFIX
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.regimes.crises import ended_crises
from regimecl.store.database.checks import check_rows
from regimecl.store.database.connection import Database
from regimecl.store.nightly.walking import Served


class TestSet(NamedTuple):
    """The rows of a crisis or of a regime."""

    rows: Samples
    source: str = "prices"
    """`base` for the base's memory. The rows that the `gate` held out are scored as it scores them."""
    crisis: str | None = None
    regime: int | None = None
    at_pinning: float | None = None


def record_losses(db: Database, walk: Walk, served: Sequence[Served]) -> None:
    """`served` is the learner before the walk, if there was one, and after each training."""
    kept = record_on_kept(db, walk.state, served)
    crises = {PREFIX * (tests.source == "base") + str(tests.crisis) for tests in kept}
    pinned = dict.fromkeys(name for each in served for name in each.learner.crises)
    new = [_of_crisis(walk, name, served) for name in pinned if name not in crises]
    regimes = set(range(served[-1].open_regime)).difference(tests.regime for tests in kept)
    for tests, since in (*new, *(_of_regime(walk, regime, served) for regime in sorted(regimes))):
        if tests.rows:
            rows = safetensors.torch.save({name: each.contiguous() for name, each in tests.rows.columns().items()})
            db.insert("test_sets", **tests._asdict() | {"rows": rows})
            _record(db, walk.state, tests, since)


def record_on_kept(db: Database, state: ModelState, served: Sequence[Served]) -> list[TestSet]:
    """Score some versions on the sets that the store has, and give those."""
    check_rows(db, "test_sets")
    stored = db.run("SELECT rows, source, crisis, regime, at_pinning FROM test_sets")
    kept = [TestSet(Samples(**safetensors.torch.load(rows)), *about) for rows, *about in stored]
    for tests in kept:
        if tests.rows:
            _record(db, state, tests, served)
    return kept


def _of_crisis(walk: Walk, name: str, served: Sequence[Served]) -> tuple[TestSet, Sequence[Served]]:
    """Also the learners from the one that the pinning found, whose loss counts for it as it does at the gate."""
    place, pinner = next((place, each) for place, each in enumerate(served) if name in each.learner.crises)
    if walk.inheritance and name.startswith(PREFIX):
        held = {PREFIX + each.name: each for vintage in walk.inheritance.base.vintages for each in vintage.crises}[name]
        tests = TestSet(walk.inheritance.of_crisis(held), "base", held.name)
    else:
        ended = ended_crises(walk.state.cursor.regimes, walk.settings, pinner.day)
        examples = walk.examples
        crisis = next(each for each in ended if each.name == name)
        inside = (examples.days >= crisis.start) & (examples.days <= crisis.end) & (examples.closes < pinner.day)
        tests = TestSet(examples.samples[inside].thinned(CRISIS_ROWS), crisis=name)
    since = served[place - (pinner.reason in ("month", "regime")) :]  # the others start from a net that never served
    if pinner.reason and tests.rows:
        tests = tests._replace(at_pinning=_losses(walk.state, tests, since[:1])[0])
    return tests, since


def _of_regime(walk: Walk, regime: int, served: Sequence[Served]) -> tuple[TestSet, Sequence[Served]]:
    """Also the learners from the last that served in it. An example belongs to the regime in which its label closes."""
    start, stop = (walk.examples.known_before(each.start) for each in walk.state.cursor.regimes[regime : regime + 2])
    since = [each for each in served if each.open_regime == regime][-1:]
    since += [each for each in served if each.open_regime > regime]
    return TestSet(walk.examples.samples[start:stop].thinned(REGIME_ROWS), regime=regime), since


def _record(db: Database, state: ModelState, tests: TestSet, served: Sequence[Served]) -> None:
    """A version that has its loss already keeps it."""
    losses = pd.DataFrame({"version": [each.version for each in served], "loss": _losses(state, tests, served)})
    if tests.crisis:
        db.append("crisis_losses", losses.assign(crisis=tests.crisis, source=tests.source, at_pinning=tests.at_pinning))
    else:
        closed = [each.open_regime == tests.regime for each in served]
        db.append("regime_losses", losses.assign(regime=tests.regime, closed=closed))


def _losses(state: ModelState, tests: TestSet, served: Sequence[Served]) -> list[float]:
    (network,) = state.networks.values()
    weights = torch.stack([each.scored for each in served])
    rows = replace(tests.rows, inputs=with_zeros(tests.rows.inputs, len(state.model_spec.inputs)))  # of series since
    with one_thread():
        if tests.source == "gate":
            return [network.errors_on(each, rows).mean().item() for each in weights]
        return ensemble_losses(network, weights, rows).tolist()
