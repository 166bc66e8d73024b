"""What the sources bring tonight: read, checked, and reduced to what the store does not hold yet."""

import datetime as dt
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError, suggestion
from regimecl.market.findings import Reading, shortened
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, default_lead
from regimecl.market.series import DateRange, PriceSeries, frame_of, histories_in
from regimecl.readers.loading import SAMPLE
from regimecl.readers.sources import inspect_sequel
from regimecl.readers.yahoo import PREFIX
from regimecl.settings import Settings
from regimecl.store.database import Database
from regimecl.store.metadata import changed_settings
from regimecl.store.reconcile import SAME_RETURN, compare

log = logging.getLogger(__name__)

_FEWEST_FOR_A_FROZEN_FEED = 3
_FEWEST_FOR_A_WRONG_FILE = 20
_MOST_DATES = 20


class Event(NamedTuple):
    kind: str
    asset: str
    message: str
    start: np.datetime64 | None = None
    end: np.datetime64 | None = None


class Intake:
    """Raises unless every asset is sound or set aside."""

    def __init__(self, db: Database, held: pd.DataFrame | None, sources: Sequence[Any], settings: Settings) -> None:
        self.settings, self.events = settings, list[Event]()
        self._known = {row["asset"]: row for row in db.run("SELECT * FROM assets ORDER BY rowid")}
        self._held = {} if held is None else _by_asset(held)
        reading = inspect_sequel(list(sources), settings, self._held)
        self._fresh = _by_asset(reading.prices)
        self._source_of = {asset: origin.source for origin in reading.origins for asset in origin.assets}
        self._patches: dict[str, PriceSeries] = {}
        self._faults: dict[str, RegimeclError] = {}
        self._aside = set(settings.store.set_aside)
        for asset, fresh in self._fresh.items():
            if asset not in self._aside:
                self._compare(asset, fresh)
        self._find_faults(reading)
        self._refuse_or_set_aside(reading)
        self.lead = self._sound_lead(reading)
        self._note_findings(db, reading)
        self.assets = self._roll_call()
        shrunk = [own for name, own in self._fresh.items() if own.stamps[-1] < self._held.get(name, own).stamps[-1]]
        for line in shortened(f"{own.asset}: its source now ends on {own.day(-1)}, before the store" for own in shrunk):
            log.warning(line)
        self.bars = frame_of(list(self._patches.values()))

    def _compare(self, asset: str, fresh: PriceSeries) -> None:
        held, data = self._held.get(asset), self.settings.data
        if held is None:
            self._patches[asset] = fresh
            if self._held:
                message = f"joins, with prices from {fresh.day(0)}; its forecasts start with the next new day"
                self.events.append(Event("joined", asset, message, fresh.days[0], fresh.days[-1]))
            return
        if fresh.market != held.market and fresh.market in (data.markets.get(asset), data.market):
            raise changed_settings(f"the market of {asset} from {held.market} to {fresh.market}")
        if fresh.is_level != held.is_level:
            kinds = "a price", "a level"
            raise changed_settings(f"{asset} from {kinds[held.is_level]} to {kinds[fresh.is_level]} (data.levels)")
        found = compare(held, fresh)
        if found is None:
            gap = f"its prices share no day with those walked, which end on {held.day(-1)}"
            self._faults[asset] = DataError(f"{asset}: {gap}; give them from that day or earlier")
            return
        if found.disputed > max(self.settings.store.revision_limit * found.compared, _FEWEST_FOR_A_WRONG_FILE):
            self._faults[asset] = DataError(
                f"{asset}: {len(found.revised)} of {found.compared} walked days differ, from {found.revised[0]}, like "
                "another series under the same name; check the source, or raise store.revision_limit to take it"
            )
        if found.patch:
            self._patches[asset] = found.patch
        for kind, days, what in (
            ("revision", found.revised, "the source revised {}; the new prices count from now on"),
            ("filled", found.filled, "the source filled in {}"),
        ):
            if len(days):
                message = f"{what.format(_listed(days))}, and no published forecast changes"
                self.events.append(Event(kind, asset, message, days[0], days[-1]))

    def _find_faults(self, reading: Reading) -> None:
        advancing = {
            asset: self._fresh[asset]
            for asset, patch in self._patches.items()
            if asset not in self._held or patch.stamps[-1] > self._held[asset].stamps[-1]
        }
        newest = max((history.days[-1] for history in self._fresh.values()), default=None)
        current = {asset: own for asset, own in advancing.items() if own.days[-1] + LONGEST_HOLIDAY_DAYS >= newest}
        whole_feed = sum(_repeats_close(own) for own in current.values()) == len(current) >= _FEWEST_FOR_A_FROZEN_FEED
        for asset, own in current.items():
            if whole_feed or _repeats_bar(own):
                fault = f"{asset}, {own.day(-1)}: the prices repeat those of the day before, so the feed is frozen"
                self._faults[asset] = DataError(f"{fault}; mend the source")
            if _leaps_ahead(own):
                self._faults[asset] = DataError(f"{asset}, {own.day(-1)}: that day is yet to come; correct the date")
        for finding in reading.findings:
            if finding.severity == "refused" or (finding.kind == "frozen" and finding.asset in current):
                self._faults[finding.asset] = DataError(str(finding))
            elif finding.kind == "stale" and finding.asset not in advancing:
                self._faults[finding.asset] = SourceError(str(finding))

    def _refuse_or_set_aside(self, reading: Reading) -> None:
        """The repair `skip` sets aside, for one night, whatever would be refused."""
        errors = []
        for source, error in reading.failures.items():
            fed = [asset for asset, row in self._known.items() if row["source"] == source]
            if source.lower().startswith(PREFIX):
                fed.append(source[len(PREFIX) :].strip().upper())
            if fed and not isinstance(error, SettingsError):
                self._faults |= dict.fromkeys(fed, error)
            else:
                errors.append(error)
        faults = {asset: fault for asset, fault in self._faults.items() if asset not in self._aside}
        skipped = {one.asset for one in reading.findings if one.asset not in self._fresh and one.severity == "repaired"}
        if "skip" in self.settings.data.repair and self._fresh.keys() - faults.keys() - self._aside:
            skipped, faults = skipped | set(faults), {}
        if errors := list(dict.fromkeys([*errors, *faults.values()])):
            lines = shortened(map(str, errors))
            if faults and self._fresh.keys() - faults.keys():
                lines.append(f"To publish the other assets meanwhile, give --set-aside {next(iter(faults))}")
            raise type(errors[0])("\n".join(lines))
        names = [*self._known, *self._source_of, *self._faults]
        for asset in sorted(self._aside - set(names)):
            raise SettingsError(f"store.set_aside: there is no asset {asset!r}; {suggestion(asset, names)}")
        self._aside |= skipped
        self._patches = {asset: patch for asset, patch in self._patches.items() if asset not in self._aside}
        self.events = [event for event in self.events if event.asset not in self._aside]

    def _sound_lead(self, reading: Reading) -> str:
        if not self._source_of:
            reading.accepted()
        lead = self.settings.lead or (default_lead(reading.prices) if self._fresh else next(iter(self._source_of)))
        if self._held and lead not in self._fresh and lead not in self._aside:
            raise DataError(
                f"the sources lack {lead}, which regimes are read from; give all of the store's sources, or give "
                f"--set-aside {lead} to go on in the present regime"
            )
        if not self._held and lead in self._aside:
            raise DataError(f"{lead} would lead the store but is set aside; mend it, or name another with --lead")
        return lead

    def _note_findings(self, db: Database, reading: Reading) -> None:
        """Each of the reader's remarks once, and none on the sample, whose few oddities are real."""
        told = {(row["asset"], row["message"]) for row in db.run("SELECT * FROM events WHERE kind = 'data'")}
        remarks = [("", notice) for notice in reading.notices]
        remarks += [
            (finding.asset, str(finding).removeprefix(finding.asset).lstrip(",: "))
            for finding in reading.findings
            if self._source_of.get(finding.asset) != SAMPLE and finding.asset not in self.settings.store.set_aside
        ]
        self.events += [Event("data", *remark) for remark in remarks if remark not in told]

    def _roll_call(self) -> pd.DataFrame:
        """Every asset with its state. A new one takes its place in the source's order, as it would in a backtest."""
        names, place = list(self._known), 0
        for asset in self._source_of:
            if asset not in names and (asset in self._patches or asset in self._aside):
                names.insert(place, asset)
            place = names.index(asset) + 1 if asset in names else place
        histories = self._held | self._patches
        market_days: dict[str | None, np.datetime64] = {}
        for history in sorted(histories.values(), key=lambda history: history.stamps[-1]):
            market_days[history.market] = history.days[-1]
        rows = []
        for asset in names:
            own, known = histories.get(asset), self._known.get(asset)
            if own is None or asset in self._aside:
                state = "set-aside"
            elif asset not in self._fresh or own.days[-1] + LONGEST_HOLIDAY_DAYS < max(market_days.values()):
                state = "stopped"
            else:
                state = "behind" if own.days[-1] < market_days[own.market] else "active"
            before = known["state"] if known else "active"
            if state != before and {state, before} != {"active", "behind"}:
                cause = f" ({self._faults[asset]})" if asset in self._faults else ""
                self.events.append(Event(state, asset, f"is now {state}, and was {before}{cause}"))
            source = self._source_of.get(asset) or (known and known["source"])
            rows.append((asset, own and own.market, source, state, own and str(own.day(-1))))
        return pd.DataFrame(rows, columns=["asset", "market", "source", "state", "last_price"])


def outside_patch(name: str, held: pd.Series | None, fresh: pd.Series) -> tuple[pd.Series, list[Event]]:
    """The part of an outside series from its first new or revised value on."""
    if held is None:
        return fresh, []
    fresh = fresh[held.index[0] :] if fresh.index[-1] >= held.index[-1] else fresh[:0]
    before = held.reindex(fresh.index)
    differs = ~np.isclose(fresh, before, rtol=SAME_RETURN, atol=0)
    revised = fresh.index[differs & before.notna()].to_numpy().astype("datetime64[D]")
    message = f"the source revised {_listed(revised)}; the new values count from now on"
    events = [Event("revision", f"outside.{name}", message, revised[0], revised[-1])] if len(revised) else []
    return fresh[np.logical_or.accumulate(differs)], events


def _by_asset(prices: pd.DataFrame) -> dict[str, PriceSeries]:
    return {history.asset: history for history in histories_in(prices, DateRange())}


def _listed(days: np.ndarray) -> str:
    more = f" and {len(days) - _MOST_DATES} more days up to {days[-1]}" if len(days) > _MOST_DATES else ""
    return ", ".join(map(str, days[:_MOST_DATES])) + more


def _repeats_close(history: PriceSeries) -> bool:
    return not history.is_level and len(history.close) > 1 and history.close[-1] == history.close[-2]


def _repeats_bar(history: PriceSeries) -> bool:
    """A close may repeat by chance, but hardly with its open, high and low."""
    return _repeats_close(history) and bool((history.bars[:, -1] == history.bars[:, -2]).all())


def _leaps_ahead(history: PriceSeries) -> bool:
    """A mistyped year would carry the store past every real day to come."""
    leaps = np.diff(history.days).astype(int) > LONGEST_HOLIDAY_DAYS
    return bool((leaps & (history.days[1:] > np.datetime64(dt.date.today()) + 1)).any())
