"""The desks' SuperNodes as the server sees them: who takes part, and who answered."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import mode
from typing import Any

from flwr.app import Message
from flwr.serverapp import Grid
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from regimecl.federated.client import Arrays
from regimecl.federated.flower.wire import ROLL_CALL, common_settings, packed, unpacked
from regimecl.federated.server import Note
from regimecl.settings import MOST_NAMES, Settings


class Introduction(BaseModel):
    """A desk's answer to the roll call."""

    node: int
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


class Nodes:
    """No wait lasts beyond `timeout_seconds`, and whoever is left out gets a notice."""

    def __init__(self, grid: Grid, settings: Settings, note: Note) -> None:
        self.grid = grid
        self.note = note
        self.timeout = settings.federated.timeout_seconds
        self._settings = common_settings(settings)
        self.desks: dict[str, Introduction] = {}
        self._introduced: set[int] = set()
        self._layout = ""
        """That of most desks at the first roll call."""

    def wait_for(self, count: int) -> None:
        deadline = time.monotonic() + self.timeout
        while (connected := len(list(self.grid.get_node_ids()))) < count:
            if time.monotonic() > deadline:
                self.note(f"{connected} of {count} desks connected within {self.timeout:g} s")
                break
            time.sleep(0.5)

    def roll_call(self) -> None:
        """Ask each stranger who it is. A desk that comes back may do so as a new node."""
        strangers = {f"node {node}": node for node in self.grid.get_node_ids() if node not in self._introduced}
        present = []
        for name, _, facts in self._ask(ROLL_CALL, "the roll call", strangers, lambda name: {}):
            self._introduced.add(strangers[name])
            try:
                present.append(Introduction(**facts | {"node": strangers[name]}))
            except ValidationError:
                self.note(f"{name} was left out: it did not introduce itself as a desk")
        present.sort(key=lambda each: each.desk)
        for each in present:
            self._layout = self._layout or mode(other.layout for other in present)
            if each.layout != self._layout:
                self.note(f"{each.desk} was left out: it runs {each.layout}, and the others {self._layout}")
                continue
            if each.desk in self.desks:
                self.note(f"{each.desk} is now node {each.node}, in place of an earlier node of that name")
            self.desks[each.desk] = each

    def exchange(
        self, kind: str, occasion: str, arrays_for: Callable[[str], Arrays], **facts: Any
    ) -> dict[str, Arrays]:
        """Send a message to each desk, and give the readable replies."""
        self.roll_call()
        nodes = {desk: each.node for desk, each in self.desks.items()}
        return {desk: arrays for desk, arrays, _ in self._ask(kind, occasion, nodes, arrays_for, **facts)}

    def _ask(
        self, kind: str, occasion: str, nodes: dict[str, int], arrays_for: Callable[[str], Arrays], **facts: Any
    ) -> Iterator[tuple[str, Arrays, dict[str, Any]]]:
        """The messages expire with the wait, so that a desk that comes back does not work on a closed round."""
        connected = set(self.grid.get_node_ids())
        calls = [
            Message(packed(arrays_for(name), settings=self._settings, **facts), node, kind, ttl=self.timeout)
            for name, node in nodes.items()
            if node in connected
        ]
        replies = {each.metadata.src_node_id: each for each in self.grid.send_and_receive(calls, timeout=self.timeout)}
        for name, node in nodes.items():
            fault = "its reply is unreadable"
            if node not in connected:
                fault = "it is not connected"
            elif node not in replies:
                fault = f"it did not answer within {self.timeout:g} s, or lost its connection"
            elif replies[node].has_error():
                fault = f"it failed with {replies[node].error.reason}"
            else:
                with suppress(KeyError, TypeError, ValueError, EOFError):
                    yield name, *unpacked(replies[node].content)
                    continue
            self.note(f"{name} was left out of {occasion}: {fault}")
