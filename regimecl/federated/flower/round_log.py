"""The record of a deployed fit: printed to Flower's log, and kept in a JSON file if one is named."""

import sys
from pathlib import Path

from pydantic import BaseModel, Field

from regimecl.io.atomic import patiently, write_file


class RoundLog(BaseModel):
    path: str = Field("", exclude=True)
    day: str = ""
    rounds: list[list[str]] = []
    """The desks that were counted in each round."""
    saved: list[str] = []
    """The desks that saved a model."""
    notices: list[str] = []

    @classmethod
    def read(cls, path: Path) -> "RoundLog":
        """What has been recorded so far."""
        return cls.model_validate_json(patiently(path.read_bytes, path)) if path.exists() else cls()

    def note(self, notice: str) -> None:
        self.notices.append(notice)
        self.say(f"notice: {notice}")

    def say(self, line: str) -> None:
        """Print a line, and write the record as it stands."""
        # What a ServerApp prints is what `flwr run --stream` shows. Its output may lack the letters of a desk's name.
        encoding = sys.stdout.encoding or "utf-8"
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        if self.path:
            write_file(Path(self.path), self.model_dump_json(indent=2).encode())
