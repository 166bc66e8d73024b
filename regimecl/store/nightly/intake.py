"""The prices that the sources bring tonight: read, checked, and reduced to what the store does not hold yet."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.checks.findings import shortened
from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.data.readers.loading import SAMPLE
from regimecl.data.readers.sources import inspect_sequel
from regimecl.data.readers.yahoo import PREFIX
from regimecl.data.series import DateRange, PriceSeries, histories_in
from regimecl.data.sessions import usual_week
from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError, suggestion
from regimecl.io.shell import command_line
from regimecl.settings import Settings
from regimecl.store import clock
from regimecl.store.database.connection import Database
from regimecl.store.nightly.call import changed_settings
from regimecl.store.tables.archive import add_prices, stored_prices
from regimecl.store.tables.events import REMARK, Event, event_of_days, log_events
from regimecl.store.tables.reconcile import Comparison, compare

_FEWEST_FOR_A_FROZEN_FEED = 3
_FEWEST_FOR_A_WRONG_FILE = 20
_WEEK_DAYS = 56
"""How far back the store is read to learn an asset's week."""
_RANGE_DAYS = 750
"""How far back it is read to judge an asset's highs and lows."""
_ASSETS = (
    "SELECT asset, market, source, state, last_price, last_forecast, week, unit, currency FROM assets ORDER BY rowid"
)
_NEW_ASSET = dict.fromkeys(("market", "last_price", "last_forecast", "week", "unit", "currency")) | {"state": "active"}


class Intake:
    """Raises unless every asset is sound or set aside. It reads only as far back in the store as the sources reach.

    Attributes:
        prices: All that the sources hold.
        changes: By asset, what is new or changed.
        lead: The asset that regimes are read from.
    """

    def __init__(self, db: Database, sources: Sequence[Any], settings: Settings) -> None:
        self._db = db
        self._settings = settings
        self._aside = set(settings.store.set_aside)
        self._known = {row["asset"]: row for row in db.run(_ASSETS)}
        self._last = {name: np.datetime64(row["last_price"]) for name, row in self._known.items() if row["last_price"]}
        self._reading = inspect_sequel(sources, settings, self._earlier_bars)
        self._source_of = {asset: origin.source for origin in self._reading.origins for asset in origin.assets}
        self.prices = self._reading.prices
        self._fresh = _by_asset(self.prices)
        walked = self._fresh.keys() & self._last
        self._held = self._stored(
            {name: min(self._fresh[name].days[0], self._last[name]) - _WEEK_DAYS for name in walked}
        )
        self.changes: dict[str, Comparison] = {}
        self._faults: dict[str, RegimeclError] = {}
        self._remarks = [Event(REMARK, "", notice) for notice in self._reading.notices]
        for asset, fresh in self._fresh.items():
            if asset not in self._aside:
                self._compare(asset, fresh)
        self._find_faults()
        self._refuse_or_set_aside()
        self.lead = self._sound_lead()

    def enter(self) -> None:
        """Write the prices that changed, every asset's state, and the events."""
        assets = self._roll_call()
        log_events(self._db, [*self._events(), *self._with_states(assets)])
        self._db.replace("assets", pd.DataFrame(assets, dtype=object))
        add_prices(self._db, self.changes)

    def _stored(self, since: Mapping[str, object]) -> dict[str, PriceSeries]:
        return _by_asset(stored_prices(self._db, since=since))

    @cached_property
    def _last_years(self) -> dict[str, PriceSeries]:
        return self._stored({asset: day - _RANGE_DAYS for asset, day in self._last.items()})

    def _earlier_bars(self, asset: str) -> PriceSeries | None:
        """Those that the reader judges new ones with. The evidence against an asset's ranges may lie far back."""
        recent = self._last_years.get(asset)
        return self._stored({asset: ""})[asset] if recent and np.isnan(recent.bars[1, -20:]).all() else recent

    def _compare(self, asset: str, fresh: PriceSeries) -> None:
        held = self._held.get(asset)
        data = self._settings.data
        store = self._settings.store
        if held is None:
            self.changes[asset] = Comparison(fresh)
            return
        if (
            fresh.market in (data.markets.get(asset), data.market)
            and str(fresh.market).upper() != str(held.market).upper()
        ):
            raise changed_settings(f"the market of {asset} from {held.market} to {fresh.market}")
        if fresh.is_level != held.is_level:
            change = "from a price to a level" if fresh.is_level else "from a level to a price"
            raise changed_settings(f"{asset} {change} (data.levels)")
        if fresh.stamps[-1] < held.stamps[-1]:
            self._remarks.append(Event(REMARK, asset, f"its source now ends on {fresh.day(-1)}, before the store"))
        elif not (found := compare(held, fresh, self._known[asset]["unit"])):
            gap = f"its prices share no day with those walked, which end on {held.day(-1)}"
            self._faults[asset] = DataError(f"{asset}: {gap}; give them from that day or earlier")
        elif found.planted and asset not in store.accept:
            day, move = found.planted
            self._faults[asset] = DataError(
                f"{asset}, {day}: the source now has a move of {move:+.0%} there, as if it had lost a split "
                f"or gained a bad print; mend the source, or if the move is real give --accept {command_line(asset)}"
            )
        elif found.disputed > max(store.revision_limit * found.compared, _FEWEST_FOR_A_WRONG_FILE):
            self._faults[asset] = DataError(
                f"{asset}: {len(found.revised)} of {found.compared} walked days differ, from {found.revised[0]}, like "
                "another series under the same name; check the source, or raise store.revision_limit to take it"
            )
        elif len(found.patch.stamps):
            self.changes[asset] = found

    def _find_faults(self) -> None:
        """Feeds that are frozen or dated in the future, and what the reader found."""
        ends = {asset: own.days[-1] for asset, own in self._fresh.items()}
        advancing = [asset for asset in self.changes if ends[asset] != self._last.get(asset)]
        newest = max(ends.values(), default=None)
        tomorrow = np.datetime64(clock.now().date()) + 1
        current = {asset: self._fresh[asset] for asset in advancing if ends[asset] + LONGEST_HOLIDAY_DAYS >= newest}
        all_repeat = all(_repeats(own, np.s_[3:]) for own in current.values())
        for asset, own in current.items():
            # A close may repeat by chance, but hardly with its open, high and low, or with every other asset's.
            if _repeats(own, np.s_[:]) or (all_repeat and len(current) >= _FEWEST_FOR_A_FROZEN_FEED):
                fault = "the prices repeat those of the day before, so the feed is frozen; mend the source"
                self._faults[asset] = DataError(f"{asset}, {ends[asset]}: {fault}")
            if ends[asset] > tomorrow:  # it has begun in no time zone, and the real days up to it would be passed over
                self._faults[asset] = DataError(f"{asset}, {ends[asset]}: that day is yet to come; correct the date")
        for finding in self._reading.findings:
            if finding.severity == "refused" or (finding.kind == "frozen" and finding.asset in current):
                self._faults[finding.asset] = DataError(str(finding))
            elif finding.kind == "stale" and finding.asset not in advancing:
                self._faults[finding.asset] = SourceError(str(finding))

    def _refuse_or_set_aside(self) -> None:
        """The repair `skip` sets aside, for one night, whatever would be refused."""
        errors = []
        for source, error in self._reading.failures.items():
            fed = [asset for asset, row in self._known.items() if row["source"] == source]
            if source.lower().startswith(PREFIX):
                fed.append(source[len(PREFIX) :].strip().upper())
            if fed and not isinstance(error, SettingsError):
                self._faults |= dict.fromkeys(fed, error)
            else:
                errors.append(error)
        faulty = [each for each in self._faults if each not in self._aside]
        sound = self._fresh.keys() - self._faults
        if "skip" in self._settings.data.repair and sound - self._aside:
            faulty = []
        if errors := list(dict.fromkeys([*errors, *map(self._faults.__getitem__, faulty)])):
            lines = shortened(map(str, errors))
            if faulty and sound:
                lines.append(f"To publish the other assets meanwhile, give --set-aside {faulty[0]}")
            raise type(errors[0])("\n".join(lines))
        names = [*self._known, *self._source_of, *self._faults]
        if unknown := min(self._aside.difference(names), default=None):
            raise SettingsError(f"store.set_aside: there is no asset {unknown!r}; {suggestion(unknown, names)}")
        self._aside.update(self._faults, self._source_of.keys() - self._fresh)
        self.changes = {asset: change for asset, change in self.changes.items() if asset not in self._aside}

    def _sound_lead(self) -> str:
        if not self._source_of:
            self._reading.accepted()
        lead = self._settings.lead or (Panel.of(self.prices).lead(None) if self._fresh else next(iter(self._source_of)))
        if self._last and lead not in {*self._fresh, *self._aside}:
            raise DataError(
                f"the sources lack {lead}, which regimes are read from; give all of the store's sources, or give "
                f"--set-aside {lead} to go on in the present regime"
            )
        if not self._last and lead in self._aside:
            raise DataError(f"{lead} would lead the store but is set aside; mend it, or name another with --lead")
        return lead

    def _events(self) -> list[Event]:
        """The changes to the past, and the reader's remarks. The sample gets none, as its few oddities are real."""
        events = self._remarks
        for asset, change in self.changes.items():
            if self._last and asset not in self._last:
                first, last = change.patch.days[[0, -1]]
                message = f"joins, with prices from {first}; its forecasts start with the next new day"
                events.append(Event("joined", asset, message, first, last))
            for kind, days, what in (
                ("revision", change.revised, "the source revised {}; the new prices count from now on"),
                ("filled", change.filled, "the source filled in {}"),
            ):
                if len(days):
                    events.append(event_of_days(kind, asset, f"{what}, and no published forecast changes", days))
        return events + [
            Event(REMARK, finding.asset, str(finding).removeprefix(finding.asset).lstrip(",: "))
            for finding in self._reading.findings
            if self._source_of.get(finding.asset) != SAMPLE and finding.asset not in self._settings.store.set_aside
        ]

    def _roll_call(self) -> list[dict[str, Any]]:
        """The rows of the table `assets`. A new one takes its place in the source's order, as in a backtest."""
        rows = {asset: dict(row) for asset, row in self._known.items()}
        places: dict[str, float] = {asset: place for place, asset in enumerate(rows)}
        place = -1.0
        for asset, source in self._source_of.items():
            place = places.setdefault(asset, place + 1e-6)
            row = rows[asset] = rows.get(asset, _NEW_ASSET) | {"asset": asset, "source": source}
            if asset not in self._aside:
                row["currency"] = self._fresh[asset].currency or row["currency"]
        # An asset that joins takes the store's spelling of its market, unless that is only the asset's own name.
        shared = "SELECT DISTINCT market FROM assets WHERE market != asset"
        spelling = {market.upper(): market for market in self._db.column(shared)}
        for asset, change in self.changes.items():
            fresh = self._fresh[asset]
            row = rows[asset]
            market = asset if fresh.market == asset else spelling.get(str(fresh.market).upper(), fresh.market)
            days = np.union1d(fresh.days[-40:], self._held.get(asset, fresh).days[-40:])
            row |= {"market": row["market"] or market, "last_price": str(days[-1])}
            row |= {"week": int(usual_week(days)[-1]), "unit": change.unit}
        return [rows[asset] for asset in sorted(rows, key=places.__getitem__)]

    def _with_states(self, assets: list[dict[str, Any]]) -> list[Event]:
        """Give each row tonight's `state`, and tell of those that stopped, were set aside, or came back."""
        days = sorted((np.datetime64(row["last_price"]), row["market"]) for row in assets if row["last_price"])
        market_days = {market: str(day) for day, market in days}
        events = []
        for row in assets:
            asset = row["asset"]
            day = row["last_price"]
            before = row["state"]
            if day is None or asset in self._aside:
                state = "set-aside"
            elif asset not in self._fresh or np.datetime64(day) + LONGEST_HOLIDAY_DAYS < days[-1][0]:
                state = "stopped"
            else:
                state = "behind" if day < market_days[row["market"]] else "active"
            row["state"] = state
            if state != before and {state, before} != {"active", "behind"}:
                cause = f" ({self._faults[asset]})" if asset in self._faults else ""
                events.append(Event(state, asset, f"is now {state}, and was {before}{cause}"))
        return events


def _by_asset(prices: pd.DataFrame) -> dict[str, PriceSeries]:
    return {history.asset: history for history in histories_in(prices, DateRange())}


def _repeats(history: PriceSeries, fields: slice) -> bool:
    """Whether some of the last open, high, low and close are those of the day before.

    Closes alone can freeze for three nights before that is told from a quiet market. Their mending is a revision.
    """
    bars = history.bars[fields]
    return not history.is_level and len(history.stamps) > 1 and np.array_equal(bars[:, -1], bars[:, -2])
