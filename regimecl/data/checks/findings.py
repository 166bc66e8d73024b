"""What reading and checking prices brings to light."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import pandas as pd

from regimecl.data.series import PriceSeries
from regimecl.errors import DataError, RegimeclError

Severity = Literal["refused", "repaired", "warning"]

_MOST_LINES = 12


@dataclass(frozen=True)
class Finding:
    """One fault of one asset. Faults that recur are counted in the message, and `date` is the first."""

    asset: str
    date: dt.date | None
    severity: Severity
    kind: str
    """Refused or repaired: `unit_switch`, `conflict`, `nonpositive`, `unreadable`, `frequency`, `flat`, `values`,
    `date`, `adjustment`, `variant`, `rate`, `roll`, `weekend`, `look_ahead`. Warnings: `spike`, `split`,
    `unchanged`, `frozen` (unchanged up to the last day), `gap`, `range`, `open`, `restated`,
    `stale` (Yahoo failed, or has no prices yet for a finished session)."""
    message: str

    def __str__(self) -> str:
        return f"{self.asset}, {self.date}: {self.message}" if self.date else f"{self.asset}: {self.message}"


class Origin(NamedTuple):
    """How one file or ticker was read."""

    source: str
    assets: tuple[str, ...]
    description: str
    """The format, the styles of dates and numbers, and the column that gave the closes."""
    notices: Sequence[str]
    """What the user should be told even when they did not ask, such as rows that were left out."""


@dataclass(frozen=True)
class Extract:
    """The unchecked contents of one file, ticker or pandas object."""

    histories: list[PriceSeries]
    """Even of an asset that has no row on the days that were read."""
    description: str
    notices: Sequence[str] = ()
    implied: Sequence[PriceSeries] = ()
    """The implied volatilities that stand beside the prices, each as the closes of its asset's name."""
    findings: Sequence[Finding] = ()
    source: str = ""

    @property
    def priced(self) -> list[PriceSeries]:
        return [history for history in self.histories if len(history.stamps)]

    def renamed(self, asset: str, name: str) -> Self:
        histories, implied = (
            [replace(one, asset=name) if one.asset == asset else one for one in some]
            for some in (self.histories, self.implied)
        )
        return replace(self, histories=histories, implied=implied)

    @property
    def origin(self) -> Origin:
        assets = tuple(dict.fromkeys(history.asset for history in self.priced))
        return Origin(self.source, assets, self.description, self.notices)


@dataclass(frozen=True)
class Reading:
    """Prices with all that was found on the way. `prices` leaves out every asset that was refused."""

    prices: pd.DataFrame
    origins: tuple[Origin, ...]
    findings: tuple[Finding, ...]
    failures: Mapping[str, RegimeclError]
    """Files and tickers that could not be read at all. A SourceError means unreachable or throttled."""

    @property
    def refusals(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "refused")

    @property
    def notices(self) -> list[str]:
        return [f"{origin.source}: {notice}" for origin in self.origins for notice in origin.notices]

    def accepted(self, every_fault: bool = False) -> pd.DataFrame:
        """The prices. Raises if a source failed or an asset was refused, with a screenful of the faults or all."""
        faults = [*self.failures.values(), *self.refusals]
        if faults:
            kind = next(map(type, self.failures.values()), DataError)
            raise kind("\n".join(map(str, faults) if every_fault else shortened(map(str, faults))))
        if self.prices.empty:
            message = "no prices on the days that were asked for; check `until` and the sources"
            raise DataError("\n".join([message, *self.notices]))
        return self.prices


def shortened(lines: Iterable[str]) -> list[str]:
    """At most a screenful of `lines`, and a count of the rest."""
    every = list(lines)
    if len(every) <= _MOST_LINES:
        return every
    return [*every[:_MOST_LINES], f"and {len(every) - _MOST_LINES} more; `regimecl prices` lists them all"]
