"""FedCurv as a Flower strategy. It only carries messages: the mathematics is that of `federated.server`."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from regimecl.errors import SourceError
from regimecl.federated.flower.round_log import RoundLog
from regimecl.federated.flower.wire import ADJOURN, ROLL_CALL, ROUND, common_settings, packed, unpacked
from regimecl.federated.messages import Arrays
from regimecl.federated.server import Server
from regimecl.model.forecasting.state import new_learner
from regimecl.model.inputs.names import series_inputs
from regimecl.settings import MOST_NAMES, Settings


class _Introduction(BaseModel):
    """A desk's answer to the roll call."""

    desk: str = Field(pattern=r"^[^\x00-\x1f]{1,64}$")
    last_month: str = Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")
    inputs: PositiveInt = Field(le=10_000)
    """Besides those of its `series`."""
    series: list[str] = Field(max_length=MOST_NAMES)
    targets: PositiveInt
    kind: str

    @property
    def layout(self) -> str:
        """Desks can share a net only if its inputs mean the same to each."""
        return f"{self.kind} and {self.inputs} inputs"


@dataclass(frozen=True)
class _Answer:
    node: int
    arrays: Arrays
    facts: dict[str, Any]


class FedCurv(Strategy):
    """FedCurv, or the FedAvg or FedProx that the settings name. No wait lasts beyond `timeout_seconds`."""

    def __init__(self, grid: Grid, settings: Settings, desks: int, round_log: RoundLog) -> None:
        """Wait for `desks` SuperNodes, and agree with those that come on the net's shape and the fit's day."""
        self.settings, self.round_log = settings, round_log
        self.timeout = settings.federated.timeout_seconds
        self._desks: dict[int, str] = {}
        self._called: list[int] = []
        self._asked: set[int] = set()
        deadline = time.monotonic() + self.timeout
        while len(nodes := list(grid.get_node_ids())) < desks and time.monotonic() < deadline:
            time.sleep(0.5)
        if len(nodes) < desks:
            round_log.note(f"{len(nodes)} of {desks} desks connected within {self.timeout:g} s")
        present = self._roll_call(grid, nodes)
        self._layout = Counter(each.layout for each in present.values()).most_common(1)[0][0] if present else ""
        self._admit(present)
        if len(self._desks) < 2:
            raise SourceError("fewer than two desks could take part; see their SuperNodes' logs")
        admitted = [present[node] for node in self._desks]
        self.day = np.datetime64(settings.federated.meeting or min(each.last_month for each in admitted), "D")
        self.series = sorted({name for each in admitted for name in each.series})
        inputs, targets = admitted[0].inputs + len(series_inputs(*self.series)), admitted[0].targets
        untrained = new_learner(settings.method_specs()[0], settings, inputs - 1, targets)  # less the regime's state
        self.server = Server(untrained, len(admitted), (inputs, targets), settings.federated)
        round_log.open(str(self.day))

    def summary(self) -> None:
        self.round_log.say(
            f"{self.settings.federated.strategy} on what {len(self._desks)} desks knew before {self.day}"
        )

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        calls = {node: self.server.broadcast(desk) for node, desk in self._present(grid, f"round {server_round}")}
        return self._messages(ROUND, {node: self._content(**vars(call)) for node, call in calls.items()})

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        occasion = f"round {server_round}"
        answers = {self._desks[answer.node]: answer.arrays for answer in self._answers(replies, occasion)}
        for desk, fault in self.server.aggregate(answers).items():
            self.round_log.note(f"{desk} was left out of {occasion}: {fault}")
        self.round_log.close_round(self.server.counted)
        shared = packed({"weights": self.server.weights}).array_records["arrays"]
        return shared, MetricRecord({"desks": len(self.server.counted)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """After the last round, hand every desk the shared weights to save."""
        if server_round < self.settings.federated.rounds:
            return []
        if not any(self.round_log.rounds):
            raise SourceError("no desk completed a round, so no model was replaced; see their SuperNodes' logs")
        content = {"weights": self.server.weights}
        return self._messages(ADJOURN, {node: self._content(content) for node, _ in self._present(grid, "the saving")})

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord | None:
        if server_round == self.settings.federated.rounds:
            self.round_log.adjourn(sorted(self._desks[answer.node] for answer in self._answers(replies, "the saving")))
        return None

    def _present(self, grid: Grid, occasion: str) -> list[tuple[int, str]]:
        """The desks that are connected now. One that comes back may do so as a new node, so strangers are asked."""
        nodes = list(grid.get_node_ids())
        if strangers := [node for node in nodes if node not in self._desks and node not in self._asked]:
            self._admit(self._roll_call(grid, strangers))
        for node, desk in self._desks.items():
            if node not in nodes:
                self.round_log.note(f"{desk} was left out of {occasion}: it is not connected")
        return [(node, desk) for node, desk in self._desks.items() if node in nodes]

    def _roll_call(self, grid: Grid, nodes: list[int]) -> dict[int, _Introduction]:
        calls = self._messages(ROLL_CALL, {node: packed(settings=common_settings(self.settings)) for node in nodes})
        present = {}
        for answer in self._answers(grid.send_and_receive(calls, timeout=self.timeout), "the roll call"):
            self._asked.add(answer.node)
            try:
                present[answer.node] = _Introduction(**answer.facts)
            except ValidationError:
                self.round_log.note(f"node {answer.node} was left out: it did not introduce itself as a desk")
        return dict(sorted(present.items(), key=lambda item: item[1].desk))

    def _admit(self, present: dict[int, _Introduction]) -> None:
        for node, each in present.items():
            if each.layout != self._layout:
                self.round_log.note(f"{each.desk} was left out: it runs {each.layout}, and the others {self._layout}")
                continue
            if each.desk in self._desks.values():
                self.round_log.note(f"{each.desk} is now node {node}, in place of an earlier node of that name")
            self._desks = {known: desk for known, desk in self._desks.items() if desk != each.desk} | {node: each.desk}

    def _content(self, arrays: Arrays, **facts: int | bool) -> RecordDict:
        return packed(arrays, settings=common_settings(self.settings), day=str(self.day), series=self.series, **facts)

    def _messages(self, kind: str, contents: dict[int, RecordDict]) -> list[Message]:
        """They expire with the wait, so that a desk that comes back does not work on a round that has closed."""
        self._called = list(contents)
        return [Message(content, node, kind, ttl=self.timeout) for node, content in contents.items()]

    def _answers(self, replies: Iterable[Message], occasion: str) -> Iterator[_Answer]:
        """The readable replies of the nodes last called. Each of the others gets a notice."""
        by_node = {reply.metadata.src_node_id: reply for reply in replies}
        for node in self._called:
            reply = by_node.get(node)
            if reply is None:
                fault = f"it did not answer within {self.timeout:g} s, or lost its connection"
            elif reply.has_error():
                fault = f"it failed with {reply.error.reason}"
            else:
                try:
                    answer = _Answer(node, *unpacked(reply.content))
                except (KeyError, TypeError, ValueError, EOFError):
                    fault = "its reply is unreadable"
                else:
                    yield answer
                    continue
            self.round_log.note(f"{self._desks.get(node, f'node {node}')} was left out of {occasion}: {fault}")
