"""How a check reports a fault of one asset, and learns what the user wants done about it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from regimecl.data.checks.findings import Finding, Severity
from regimecl.data.panel import MIN_RETURNS
from regimecl.data.series import PriceSeries
from regimecl.settings.data import DataSettings, Repair, option
from regimecl.settings.store import StoreSettings

_MOST_DAYS = 6


class RefusedError(Exception):
    """Ends the checks of one asset; the cause is its last finding."""


@dataclass
class Inspection:
    """The findings on one asset. Each is given the rising days on which its fault occurs, and describes the first."""

    asset: str
    settings: DataSettings
    store: StoreSettings
    """It names the exchanges."""
    earlier: Callable[[], PriceSeries | None]
    """Gives the asset's history in a store or a model, of which the sources may hold only the last days."""
    findings: list[Finding] = field(default_factory=list)

    def behind_earlier(self, history: PriceSeries) -> tuple[PriceSeries, int]:
        """A short history with the last `earlier` rows in front, in its own scale, and the number of those."""
        if len(history.stamps) >= MIN_RETURNS or (earlier := self.earlier()) is None:
            return history, 0
        count = int(np.searchsorted(earlier.stamps, history.stamps[0]))
        before = earlier.take(slice(max(count - MIN_RETURNS, 0), count))
        shared = history.stamps[0] in earlier.stamps[count : count + 1] and not history.is_level
        before = replace(before, bars=before.bars * (history.close[0] / earlier.close[count] if shared else 1))
        return concatenated([before, history], history), len(before.stamps)

    def note(self, kind: str, days: np.ndarray, fault: str, then: str = "", severity: Severity = "warning") -> None:
        first, *later = days[:_MOST_DAYS].astype("datetime64[D]").tolist()
        if later:
            fault += f" ({len(days)} such cases, next on {', '.join(map(str, later))})"
        self.findings.append(Finding(self.asset, first, severity, kind, f"{fault}; {then}" if then else fault))

    def refuse(self, kind: str, days: np.ndarray, fault: str, fix: str) -> RefusedError:
        self.note(kind, days, fault, fix, "refused")
        return RefusedError()

    def repair(
        self, kind: str, days: np.ndarray, fault: str, repairs: dict[Repair, str], fix: str = "", more: str = ""
    ) -> Repair:
        """The repair that the user chose among `repairs`, each given with what it does.

        Raises if there is none, and advises them all and `more`, unless `fix` is better advice.
        """
        for name, effect in repairs.items():
            if name in self.settings.repair:
                self.note(kind, days, fault, f"the repair `{name}` {effect}", "repaired")
                return name
        offers = [f"{option('repair', name)}, which {effect}" for name, effect in repairs.items()]
        raise self.refuse(kind, days, fault, fix or f"correct the source, or give {', or '.join(offers)}{more}")


def concatenated(pieces: list[PriceSeries], like: PriceSeries) -> PriceSeries:
    """The rows of `pieces` one after the other, with NaN for what a piece lacks. All else is as in `like`."""
    columns = set().union(*(piece.beside for piece in pieces))
    return replace(
        like,
        stamps=np.hstack([piece.stamps for piece in pieces]),
        bars=np.hstack([piece.bars for piece in pieces]),
        beside={
            name: np.hstack([piece.beside.get(name, piece.close * np.nan) for piece in pieces]) for name in columns
        },
    )
