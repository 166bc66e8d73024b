"""The record of a deployed fit: printed to Flower's log, and kept in a JSON file if one is named."""

import json
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from regimecl.io.atomic import patiently, write_file


@dataclass
class RoundLog:
    path: Path | None = None
    day: str = ""
    rounds: list[list[str]] = field(default_factory=list)
    """The desks that were counted in each round."""
    saved: list[str] = field(default_factory=list)
    """The desks that saved a model."""
    notices: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "RoundLog":
        """What has been recorded so far."""
        return cls(**json.loads(patiently(path.read_bytes, path))) if path.exists() else cls()

    def open(self, day: str) -> None:
        self.day = day
        self._write()

    def note(self, notice: str) -> None:
        self.notices.append(notice)
        self.say(f"notice: {notice}")

    def close_round(self, counted: list[str]) -> None:
        self.rounds.append(counted)
        self.say(f"round {len(self.rounds)}: {', '.join(counted) or 'no desk'}")

    def adjourn(self, saved: list[str]) -> None:
        self.saved = saved
        self.say(f"saved a model: {', '.join(saved) or 'no desk'}")

    def say(self, line: str) -> None:
        # What a ServerApp prints is what `flwr run --stream` shows. Its output may lack the letters of a desk's name.
        encoding = sys.stdout.encoding or "utf-8"
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        self._write()

    def _write(self) -> None:
        if self.path:
            record = {key: value for key, value in asdict(self).items() if key != "path"}
            write_file(self.path, (json.dumps(record, indent=2) + "\n").encode())
