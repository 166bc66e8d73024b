"""What the sources bring tonight: read, checked, and reduced to what the store does not hold yet."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.checks.findings import Reading, shortened
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, NEVER, default_lead
from regimecl.data.readers.loading import SAMPLE
from regimecl.data.readers.sources import inspect_sequel
from regimecl.data.readers.yahoo import PREFIX
from regimecl.data.series import DateRange, PriceSeries, currencies_in, histories_in
from regimecl.data.sessions import usual_week
from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError, suggestion
from regimecl.io.shell import command_line
from regimecl.settings import Settings
from regimecl.store import clock
from regimecl.store.database.connection import Database
from regimecl.store.tables.archive import stored_prices
from regimecl.store.tables.events import Event, listed_days
from regimecl.store.tables.metadata import changed_settings
from regimecl.store.tables.reconcile import Comparison, compare

log = logging.getLogger(__name__)

_FEWEST_FOR_A_FROZEN_FEED = 3
_FEWEST_FOR_A_WRONG_FILE = 20
_WEEKS, _JUDGED = np.timedelta64(56, "D"), np.timedelta64(750, "D")


class Intake:
    """Raises unless every asset is sound or set aside. It reads only as far back in the store as the sources reach."""

    def __init__(self, db: Database, sources: Sequence[Any], settings: Settings) -> None:
        self.settings, self.events = settings, list[Event]()
        self._known = {row["asset"]: row for row in db.run("SELECT * FROM assets ORDER BY rowid")}
        self._last = {
            asset: np.datetime64(row["last_price"]) for asset, row in self._known.items() if row["last_price"]
        }
        self._recent: dict[str, PriceSeries] | None = None
        reading = inspect_sequel(list(sources), settings, partial(self._with_ranges, db))
        self.prices, self._fresh = reading.prices, _by_asset(reading.prices)
        reach = {
            asset: min(own.days[0], self._last[asset]) for asset, own in self._fresh.items() if asset in self._last
        }
        # A few weeks more, to learn each asset's week from a feed of two days.
        self._held = _by_asset(stored_prices(db, since={asset: day - _WEEKS for asset, day in reach.items()}))
        self._source_of = {asset: origin.source for origin in reading.origins for asset in origin.assets}
        self._changes: dict[str, Comparison] = {}
        self._faults: dict[str, RegimeclError] = {}
        self._aside = set(settings.store.set_aside)
        for asset, fresh in self._fresh.items():
            if asset not in self._aside:
                self._compare(asset, fresh)
        self._find_faults(reading)
        self._refuse_or_set_aside(reading)
        self.lead = self._sound_lead(reading)
        self._note_findings(db, reading)
        self.assets = self._roll_call(currencies_in(reading.prices))
        shrunk = [own for name, own in self._fresh.items() if own.days[-1] < self._last.get(name, own.days[-1])]
        for line in shortened(f"{own.asset}: its source now ends on {own.day(-1)}, before the store" for own in shrunk):
            log.warning(line)
        self.changes = list(self._changes.values())

    @property
    def firsts(self) -> dict[str, np.datetime64]:
        """Per asset, the first day that tonight's prices add or change."""
        return {change.patch.asset: change.first_day for change in self.changes if change.patch}

    def _with_ranges(self, db: Database, asset: str) -> PriceSeries | None:
        """The bars that an asset's new ranges are judged with. Evidence against them may lie far back."""
        if asset not in self._last:
            return None
        if self._recent is None:
            self._recent = _by_asset(stored_prices(db, since={name: day - _JUDGED for name, day in self._last.items()}))
        recent = self._recent[asset]
        return (
            _by_asset(stored_prices(db, since={asset: ""}))[asset] if np.isnan(recent.bars[1, -20:]).all() else recent
        )

    def _compare(self, asset: str, fresh: PriceSeries) -> None:
        held, data = self._held.get(asset), self.settings.data
        if held is None:
            self._changes[asset] = Comparison(fresh)
            if self._last:
                message = f"joins, with prices from {fresh.day(0)}; its forecasts start with the next new day"
                self.events.append(Event("joined", asset, message, fresh.days[0], fresh.days[-1]))
            return
        has_moved = str(fresh.market).upper() != str(held.market).upper()
        if has_moved and fresh.market in (
            data.markets.get(asset),
            data.market,
        ):
            raise changed_settings(f"the market of {asset} from {held.market} to {fresh.market}")
        if fresh.is_level != held.is_level:
            kinds = "a price", "a level"
            raise changed_settings(f"{asset} from {kinds[held.is_level]} to {kinds[fresh.is_level]} (data.levels)")
        found = compare(held, fresh, self._known[asset]["unit"])
        if found is None:
            gap = f"its prices share no day with those walked, which end on {held.day(-1)}"
            self._faults[asset] = DataError(f"{asset}: {gap}; give them from that day or earlier")
            return
        if found.disputed > max(self.settings.store.revision_limit * found.compared, _FEWEST_FOR_A_WRONG_FILE):
            self._faults[asset] = DataError(
                f"{asset}: {len(found.revised)} of {found.compared} walked days differ, from {found.revised[0]}, like "
                "another series under the same name; check the source, or raise store.revision_limit to take it"
            )
        if found.planted and asset not in self.settings.store.accept:
            day, move = found.planted
            self._faults[asset] = DataError(
                f"{asset}, {day}: the source now has a move of {move:+.0%} there, as if it had lost a split "
                f"or gained a bad print; mend the source, or if the move is real give --accept {command_line(asset)}"
            )
        if found.patch:
            self._changes[asset] = found
        for kind, days, what in (
            ("revision", found.revised, "the source revised {}; the new prices count from now on"),
            ("filled", found.filled, "the source filled in {}"),
        ):
            if len(days):
                message = f"{what.format(listed_days(days))}, and no published forecast changes"
                self.events.append(Event(kind, asset, message, days[0], days[-1]))

    def _find_faults(self, reading: Reading) -> None:
        advancing = {
            asset: self._fresh[asset]
            for asset in self._changes
            if asset not in self._last or self._fresh[asset].days[-1] > self._last[asset]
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
        self._changes = {asset: change for asset, change in self._changes.items() if asset not in self._aside}
        self.events = [event for event in self.events if event.asset not in self._aside]

    def _sound_lead(self, reading: Reading) -> str:
        if not self._source_of:
            reading.accepted()
        lead = self.settings.lead or (default_lead(reading.prices) if self._fresh else next(iter(self._source_of)))
        if self._last and lead not in self._fresh and lead not in self._aside:
            raise DataError(
                f"the sources lack {lead}, which regimes are read from; give all of the store's sources, or give "
                f"--set-aside {lead} to go on in the present regime"
            )
        if not self._last and lead in self._aside:
            raise DataError(f"{lead} would lead the store but is set aside; mend it, or name another with --lead")
        return lead

    def _note_findings(self, db: Database, reading: Reading) -> None:
        """Each of the reader's remarks once, and none on the sample, whose few oddities are real."""
        remarks = [("", notice) for notice in reading.notices]
        remarks += [
            (finding.asset, str(finding).removeprefix(finding.asset).lstrip(",: "))
            for finding in reading.findings
            if self._source_of.get(finding.asset) != SAMPLE and finding.asset not in self.settings.store.set_aside
        ]
        told = "SELECT 1 FROM events WHERE asset = ? AND message = ?"
        self.events += [Event("data", *remark) for remark in remarks if not db.value(told, *remark)]

    def _roll_call(self, currencies: Mapping[str, str]) -> pd.DataFrame:
        """Every asset with its state. A new one takes its place in the source's order, as it would in a backtest."""
        names, place = list(self._known), 0
        for asset in self._source_of:
            if asset not in names and (asset in self._changes or asset in self._aside):
                names.insert(place, asset)
            place = names.index(asset) + 1 if asset in names else place
        last = self._last | {asset: self._fresh[asset].days[-1] for asset in self._changes}
        # An asset that joins takes the store's spelling of its market, unless that is only the asset's own name.
        shared = {row["market"] for row in self._known.values() if row["market"] not in (None, row["asset"])}
        spelling = {market.upper(): market for market in shared}
        markets = {
            asset: own.market if own.market == asset else spelling.get(str(own.market).upper(), own.market)
            for asset, own in self._fresh.items()
        }
        markets |= {asset: self._known[asset]["market"] for asset in self._last}
        market_days = {markets[asset]: day for asset, day in sorted(last.items(), key=lambda pair: pair[1])}
        newest, rows = max(last.values(), default=NEVER), []
        for asset in names:
            day, known = last.get(asset), self._known.get(asset)
            if day is None or asset in self._aside:
                state = "set-aside"
            elif asset not in self._fresh or day + LONGEST_HOLIDAY_DAYS < newest:
                state = "stopped"
            else:
                state = "behind" if day < market_days[markets[asset]] else "active"
            before = known["state"] if known else "active"
            if state != before and {state, before} != {"active", "behind"}:
                cause = f" ({self._faults[asset]})" if asset in self._faults else ""
                self.events.append(Event(state, asset, f"is now {state}, and was {before}{cause}"))
            source = self._source_of.get(asset) or (known and known["source"])
            week = self._week(asset) if asset in self._changes else known and known["week"]
            unit = self._changes[asset].unit if asset in self._changes else known and known["unit"]
            market, last_price = (None, None) if day is None else (markets[asset], str(day))
            currency = (asset not in self._aside and currencies.get(asset)) or (known and known["currency"])
            rows.append((asset, market, source, state, last_price, week, unit, currency))
        columns = ["asset", "market", "source", "state", "last_price", "week", "unit", "currency"]
        return pd.DataFrame(rows, columns=columns, dtype=object)

    def _week(self, asset: str) -> int:
        days = [history.days[-40:] for history in (self._fresh[asset], self._held.get(asset)) if history]
        return int(usual_week(np.unique(np.concatenate(days)))[-1])


def _by_asset(prices: pd.DataFrame) -> dict[str, PriceSeries]:
    return {history.asset: history for history in histories_in(prices, DateRange())}


def _repeats_close(history: PriceSeries) -> bool:
    return not history.is_level and len(history.close) > 1 and history.close[-1] == history.close[-2]


def _repeats_bar(history: PriceSeries) -> bool:
    """A close may repeat by chance, but hardly with its open, high and low.

    Closes alone can freeze for three nights before that is told from a quiet market. Their mending is a revision.
    """
    return _repeats_close(history) and bool((history.bars[:, -1] == history.bars[:, -2]).all())


def _leaps_ahead(history: PriceSeries) -> bool:
    """Whether its last day has not begun in any time zone. The store would pass over the real days up to it."""
    return bool(history.days[-1] > np.datetime64(clock.now().date()) + 1)
