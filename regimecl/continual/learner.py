"""One method as it learns, and the update that trains several at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from regimecl.continual.descent import descend
from regimecl.continual.gate import Gate
from regimecl.continual.memory import Memory
from regimecl.continual.model import Model
from regimecl.continual.plan import Adam, Descent, Plan
from regimecl.continual.samples import Samples, Task, TrainingWindow
from regimecl.continual.spec import MethodSpec
from regimecl.continual.state import LearnerState

_PLAIN = "updates", "tasks", "crises", "inherited"


@dataclass(frozen=True)
class UpdateReport:
    """What became of one update."""

    rows: int
    steps: int
    projected: float = 0.0
    gate: str = "none"
    """`passed`, `shortened` or `refused`; `none` while there is nothing to guard."""
    kept: float = 1.0
    worst_crisis: str = ""
    worst_ratio: float = float("nan")
    surprised: bool = False


class Learner(LearnerState):
    """A state, and the parts of a method that act on it."""

    def __init__(self, model: Model, spec: MethodSpec, members: int = 1, batch: int = 128) -> None:
        super().__init__(model, spec.settings, members, batch)
        self.spec = spec
        self.parts = [part(self) for part in spec.parts]
        self.inherited = False

    def untrained(self, batch: int | None = None) -> "Learner":
        """A learner of the same method at its first weights, which the seed determines."""
        return Learner(self.model, self.spec, len(self.weights), batch or self.batch)

    def forecasters(self) -> Tensor:
        """The weights whose forecasts are averaged: the members, or samples around them."""
        weights = self.weights
        for part in self.parts:
            weights = part.forecasters(weights)
        return weights

    def plan(self, window: TrainingWindow, steps: int) -> Plan:
        plan = self.plain_plan(window.task, steps, window.shrinkage)
        for part in self.parts:
            part.prepare(plan, window)
        return plan

    def accept(self, plan: Plan, descent: Descent, window: TrainingWindow) -> UpdateReport:
        """Keep as much of an update as the gate allows. Of a refused one, or one that is not finite, nothing stays."""
        self.updates += 1
        report = UpdateReport(len(plan.batches.source), plan.steps, descent.projected, surprised=plan.surprised)
        proposed = descent.weights
        moved = proposed.values, proposed.power, descent.log_variances
        if not all(each is None or np.isfinite(each.numpy()).all() for each in moved):
            return replace(report, gate="refused", kept=0.0)
        if self.gate.samples:
            kept, worst, ratio = self.gate.rule(self.model, self.weights, proposed.values, self.settings.gate)
            outcome = {1.0: "passed", 0.0: "refused"}.get(kept, "shortened")
            report = replace(report, gate=outcome, kept=kept, worst_crisis=self.crises[worst], worst_ratio=ratio)
        if report.kept:
            self.adam = replace(proposed, values=torch.lerp(self.weights, proposed.values, report.kept))
            for part in self.parts:
                part.observe(descent, report.kept, window)
        return report

    def consolidate(self, task: Task) -> None:
        """Close a task: protect what it taught, and store exemplars of it."""
        if not task.samples:
            return
        for part in self.parts:
            part.consolidate(task)
        self._remember(task)

    def inherit(self, samples: Samples) -> None:
        """Protect, as a closed task, what a pretrained model knows. `samples` stand for all that it learnt from."""
        for part in self.parts:
            part.inherit(Task(samples))
        self._remember(Task(samples))
        self.inherited = True

    def _remember(self, task: Task) -> None:
        if any(part.needs_memory for part in self.parts):
            self.memory = self.buffer_policy("task").add_task(self.memory, task)
        self.tasks += 1

    def pin(self, name: str, crisis: Samples, claim: float = 1.0, guarded: bool = True) -> None:
        """Hold a crisis for good: its exemplars in memory, and if `guarded` its reserved rows at the gate."""
        number = len(self.crises)
        self.crises = [*self.crises, name]
        if any(part.needs_memory for part in self.parts):
            self.memory = self.buffer_policy(f"crisis {number}").admit(self.memory, crisis, number, claim)
        if guarded and self.settings.gate.enabled and any(part.gated for part in self.parts):
            self.gate = self.gate.guarding(crisis, number, self.model, self.weights)

    def to_plain(self) -> dict[str, Any]:
        """The whole state, as nested dictionaries of tensors and JSON values."""
        return {name: getattr(self, name) for name in _PLAIN} | {
            "adam": dict(vars(self.adam)),
            "memory": self.memory.columns(),
            "gate": vars(self.gate) | {"samples": self.gate.samples.columns()},
            "parts": {part.name: dict(part.state) for part in self.parts},
        }

    def restore(self, plain: dict[str, Any]) -> None:
        """Take on a state that `to_plain` gave."""
        vars(self).update({name: plain[name] for name in _PLAIN})
        self.adam = Adam(**plain["adam"])
        self.memory = Memory(**plain["memory"])
        self.gate = Gate(**plain["gate"] | {"samples": Samples(**plain["gate"]["samples"])})
        for part in self.parts:
            part.state = dict(plain["parts"][part.name])


def train(learners: Sequence[Learner], window: TrainingWindow, steps: int) -> list[UpdateReport]:
    """One update of every learner on the same rows."""
    plans = {learner: learner.plan(window, steps) for learner in learners if window.task}
    moving = {learner: plan for learner, plan in plans.items() if plan.rate}
    descents = zip(moving.items(), descend(list(moving.values()), noise_seed=len(window.task)), strict=True)
    reports = {learner: learner.accept(plan, descent, window) for (learner, plan), descent in descents}
    return [reports.get(learner, UpdateReport(rows=0, steps=0)) for learner in learners]
