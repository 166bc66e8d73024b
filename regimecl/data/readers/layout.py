"""Which columns of a table are which asset's prices."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from regimecl.data.readers.behaviour import Probe, bar_groups, between, changes, opens
from regimecl.data.readers.cells import distinct, is_text, matches, sample
from regimecl.data.readers.dates import CLOCK
from regimecl.data.readers.header import NoTableError, RawTable, label_rank
from regimecl.data.readers.numbers import parse_numbers
from regimecl.data.readers.words import Meaning, fold, is_unit, meaning, role
from regimecl.errors import DataError
from regimecl.settings.data import DataSettings, option

_CLOSES = ("adjusted close", "close")
_VALUES = (*_CLOSES, "level", "return")
_RANGE = ("open", "high", "low")
_ASIDES = ("split", "factor", "distribution", "currency", "other")
_INITIALS = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
_TICKER = re.compile(r"[A-Z]{1,4}")  # LOW, OPEN and NAV are tickers too
_PROBE_ROWS, _MOST_PROBED = 250, 20
_NAME_THE_COLUMN = f"name the closes with {option('columns')}"


@dataclass(frozen=True)
class Feed:
    """The columns of one asset, or of all those that the column `asset` names, by role.

    The role `level` stands for numbers whose label does not say what they are: prices, unless a setting says otherwise.
    """

    name: str | None
    roles: dict[str, int] = field(default_factory=dict)
    guessed: bool = False
    """Whether the close was told from its numbers alone."""
    implied: bool = False
    """Whether it holds implied volatilities, and no prices."""


def feeds_in(table: RawTable, settings: DataSettings) -> list[Feed]:
    """The table's assets from left to right."""
    blocks = _blocks(table, settings)
    feeds = [
        feed for date, members in blocks for feed in _Block(table, date, members, len(blocks) > 1, settings).feeds()
    ]
    if not feeds and settings.columns:
        labels = ", ".join(table.label(place) for place in range(min(len(table.columns), 12)))
        raise NoTableError(f"no column of numbers is called {' or '.join(settings.columns)}; it has {labels}")
    if not feeds:
        raise NoTableError(
            f"no prices found: no column beside the dates holds closes; check the export, or {_NAME_THE_COLUMN}"
        )
    return feeds


def _blocks(table: RawTable, settings: DataSettings) -> list[tuple[int, list[int]]]:
    """Each date column with the columns that it dates: all of them, unless assets stand side by side."""
    size = len(table.columns)
    blocks = [(date, list(range(date + 1, end))) for date, end in pairwise([*sorted(table.dates), size])]
    filled = all(any(table.kinds[place] != "text" for place in members) for _, members in blocks)
    named = {any(_is_close(row[place]) for row in table.header for place in members) for _, members in blocks}
    alike = len({table.label(date) for date in table.dates}) < len(table.dates)
    if len(blocks) > 1 and filled and (alike or len(named) == 1):
        return blocks
    if alike:
        raise DataError("several columns hold dates; put each to the left of the prices that it dates")
    return [(_day_of_prices(table, settings), [place for place in range(size) if place not in table.dates])]


def _day_of_prices(table: RawTable, settings: DataSettings) -> int:
    """Where labels do not decide, the earliest: a price is published and settled after its day."""
    first, *others = table.dates
    if any(label_rank(row[first]) < (2, 0) for row in table.header):
        return first
    for other in others:
        one, two = (table.dates_in(at, settings).stamps[:_PROBE_ROWS].astype("M8[D]") for at in (first, other))
        lag = (one - two) / np.timedelta64(1, "D")
        first = other if np.mean((lag > 0) & (lag < 8)) > 0.5 and len(set(two)) > len(set(one)) / 2 else first
    return first


def _is_close(label: str) -> bool:
    found = meaning(label)
    return found is not None and found.role in _VALUES


@dataclass
class _Block:
    table: RawTable
    date: int
    members: list[int]
    side_by_side: bool
    settings: DataSettings

    def __post_init__(self) -> None:
        rows = [row for row in self.table.header if any(row[place] for place in self.members)]
        self.labelled = bool(rows)
        # Nearest the body wins a tie; a row that also labels the dates beats a row of units below it.
        self.labels = max(reversed(rows), key=self._fitness, default=[""] * len(self.table.columns))
        if rows and self.labels is not rows[-1] and role(self.labels[self.date]) != "date":
            self.labels, self.own = self._filled(self.labels), self.labels
        else:
            self.own = self.labels
        self.others = [row for row in reversed(self.table.header) if row is not self.own]
        self.shared = self._shared_roles()
        taken = self.shared.values()
        self.numeric = [place for place in self.members if self.table.kinds[place] == "number" and place not in taken]
        self.implied = [place for place in self.numeric if self._is_implied(place)]
        self.numeric = [place for place in self.numeric if place not in self.implied]

    def feeds(self) -> list[Feed]:
        if self.settings.columns:
            feeds = self._chosen()
        elif not self.labelled:
            feeds = self._unlabelled()
        else:
            feeds = self._by_field(self._meanings()) or self._by_behaviour() or self._wide()
        names = [feed.name for feed in feeds]
        feeds += [Feed(self._owner(place, names), {"level": place}, implied=True) for place in self.implied]
        return [replace(feed, roles={**self.shared, **feed.roles}) for feed in feeds]

    def _is_implied(self, place: int) -> bool:
        label = self.labels[place]
        if fold(label) in map(fold, self.settings.columns):
            return False
        if fold(label) in ("iv", "ivol"):  # which are tickers too
            return "asset" in self.shared or any(role(self.labels[other]) in _CLOSES for other in self.numeric)
        return (found := meaning(label)) is not None and found.role == "implied"

    def _owner(self, place: int, names: list[str | None]) -> str | None:
        """The asset whose implied volatility a column holds."""
        if (found := meaning(self.labels[place])) and found.asset:
            return found.asset
        above = (self._filled(row)[place] for row in self.others)
        return names[0] if len(names) == 1 else next((name for name in above if name in names or not names), None)

    def _fitness(self, row: list[str]) -> tuple[bool, int, bool, bool, int]:
        cells = [row[place] for place in self.members]
        roles = {role(cell) for cell in cells if not _TICKER.fullmatch(cell)} - {None}
        closes = any(role(cell) in _VALUES for cell in cells)
        heads_dates = role(row[self.date]) in ("date", "time", "asset")
        return closes, len(roles) * closes, heads_dates, not all(map(is_unit, cells)), len(set(cells) - {""})

    def _filled(self, row: list[str]) -> list[str]:
        """A row in which merged cells repeat their text."""
        filled, last = list(row), row[self.date] if self.side_by_side else ""
        for place in self.members:
            filled[place] = last = row[place] or last
        return filled

    def _shared_roles(self) -> dict[str, int]:
        """The columns that describe a row: its date, time, asset, market and currency."""
        shared, table = {"date": self.date}, self.table
        known = [(label.rank, place, label.role) for place in self.members if (label := self._exact(place))]
        has_values = any(found in _VALUES for _, _, found in known)
        for _, place, found in sorted(known):
            if found in ("asset", "market") and (table.kinds[place] != "number" or has_values):
                names = distinct(table.columns[place][:_PROBE_ROWS])[1].to_pylist()  # NA is a name here
                prices = table.kinds[place] == "number" and 2 * sum("." in name for name in names) > len(names) > 2
                serial = table.kinds[place] == "number" and len(names) == 1 and fold(self.labels[place]) == "name"
                if any(names) and not prices and not serial:
                    shared.setdefault(found, place)
            elif found == "time" or (found == "currency" and table.kinds[place] == "text"):
                shared.setdefault(found, place)
        texts = [place for place in self.members if table.kinds[place] == "text" and is_text(table.columns[place])]
        for place in texts:
            if place in shared.values():
                continue
            if matches(sample(table.columns[place]), CLOCK).mean() > 0.5:
                shared.setdefault("time", place)
            elif "asset" not in shared and not self._exact(place):
                leads_the_row = not self.labelled and place < self.date
                shared |= {"asset": place} if leads_the_row or self._tells_apart(place) else {}
        return shared

    def _exact(self, place: int) -> Meaning | None:
        found = meaning(self.labels[place])
        return found if found and not found.asset else None

    def _tells_apart(self, place: int) -> bool:
        """Whether dates repeat as a rule, and this column is what their rows differ in."""
        days, names = distinct(self.table.columns[self.date])[0], distinct(self.table.columns[place])[0]
        pairs = len(np.unique(days.astype("int64") * (names.max() + 1) + names))
        return pairs > 1.2 * (days.max() + 1) and pairs > 0.9 * len(days)

    def _meanings(self) -> dict[int, Meaning]:
        """The numeric columns whose labels name a field, less those that are tickers among tickers."""
        initials = {self.labels[place].lower(): place for place in self.numeric}
        if set("ohlc") <= set(initials) and len(self.numeric) <= 10:
            return {initials[key]: Meaning(name, 0) for key, name in _INITIALS.items() if key in initials}
        found = {place: known for place in self.numeric if (known := meaning(self.labels[place]))}
        found = {place: known for place, known in found.items() if known.role not in ("asset", "market")}
        exact = {place: known for place, known in found.items() if not known.asset}
        unknown = sum(bool(self.labels[place]) for place in self.numeric if place not in found)
        roles = {known.role for known in exact.values()}
        among_tickers = unknown >= len(exact) or roles.isdisjoint((*_VALUES, "high"))
        if among_tickers and "asset" not in self.shared and not {"high", "low"} <= roles:
            for place, known in exact.items():
                label = self.labels[place].upper() if unknown > 4 * len(exact) else self.labels[place]
                if _TICKER.fullmatch(label) or (unknown and known.role == "level"):
                    del found[place]
        if any(known.role in _VALUES for place, known in found.items() if place in exact):
            return {place: known for place, known in found.items() if place in exact}
        closed = {known.asset for known in found.values() if known.role in _VALUES}
        ranges = [known for known in found.values() if known.role in _RANGE and known.asset in closed]
        ranged = len(ranges) >= min(unknown + 1, 3)
        priced = {known.asset for known in found.values() if known.role not in _ASIDES}
        strays = unknown or priced - {*closed, ""}
        return found if ranged or not strays else {place: found[place] for place in exact if place in found}

    def _by_field(self, meanings: dict[int, Meaning]) -> list[Feed]:
        names = self._names(meanings)
        assets: dict[str, dict[str, int]] = {}
        for place in sorted(meanings, key=lambda place: meanings[place].rank):
            known = meanings[place]
            if known.role not in ("date", "time", "currency", "volume", "other"):
                assets.setdefault(known.asset or names.get(place, ""), {}).setdefault(known.role, place)
        feeds = [Feed(name or None, roles) for name, roles in assets.items() if not set(_VALUES).isdisjoint(roles)]
        if len(feeds) > 1 and "asset" in self.shared:
            raise DataError(f"several columns could be the close; {_NAME_THE_COLUMN}")
        return sorted(feeds, key=lambda feed: min(feed.roles.values()))

    def _names(self, meanings: dict[int, Meaning]) -> dict[int, str]:
        """Per column, the asset that another header row gives it."""
        values = [place for place, known in meanings.items() if known.role in _VALUES]
        needed = len({meanings[place] for place in values}) < len(values) or self.side_by_side
        for row in sorted(self.others, key=lambda row: role(row[self.date]) != "asset"):
            announced = role(row[self.date]) == "asset"
            cells = self._filled(row) if needed or announced else row
            names = {place: cells[place] for place in meanings}
            given = set(names.values())
            # Where names are needed, they may be currencies, or tickers such as LOW.
            plausible = announced or (needed and len(given) > 1) or any(not (is_unit(n) or role(n)) for n in given)
            if "" in given or not plausible:
                continue
            if needed and len({(names[place], meanings[place]) for place in values}) == len(values):
                return names
            if not needed and len(given) == 1 and (announced or not row[self.date] or role(row[self.date]) == "date"):
                return names
        if needed and not all(meanings[place].asset for place in values):
            raise DataError(
                f"several columns are called {self.table.label(values[0])}, and no header row names their assets; "
                f"add one, or {_NAME_THE_COLUMN}"
            )
        return {}

    def _by_behaviour(self) -> list[Feed]:
        """One asset's bars, where the close has an unknown label and only one column can be it."""
        meanings = {place: known for place, known in self._meanings().items() if not known.asset}
        roles = {known.role: place for place, known in meanings.items() if known.role in _RANGE}
        probe = self._probe([place for place in self.numeric if place not in meanings or place in roles.values()])
        if {*_RANGE} <= roles.keys() and probe:
            low, high = probe[roles["low"]], probe[roles["high"]]
            inside = [place for place in probe if place not in meanings and between(low, high, probe[place]) > 0.95]
            if len(inside) == 1:
                return [Feed(None, roles | {"close": inside[0]}, guessed=True)]
        if len(groups := bar_groups(probe)) == 1:
            lowest, one, other, highest = groups[0]
            for first, last in ((one, other), (other, one)):
                if opens(probe[first], probe[last], margin=0.7) and last not in meanings:
                    return [Feed(None, {"open": first, "high": highest, "low": lowest, "close": last}, guessed=True)]
        return []

    def _wide(self) -> list[Feed]:
        """A column for each asset."""
        meanings = self._meanings()
        if any(known.role in _RANGE and not known.asset for known in meanings.values()):
            labels = ", ".join(map(self.table.label, self.numeric[:8]))
            raise DataError(f"no column is a close (it has {labels}); {_NAME_THE_COLUMN}")
        places = [
            place
            for place in self.numeric
            if self.labels[place] and not (place in meanings and not meanings[place].asset)
            if not re.fullmatch(r"(?i).+[\W_]volume|volume[\W_].+", self.labels[place])
            if not (place < self.date and self._counts_rows(place))
        ]
        probe = self._probe(places)
        derived = changes(probe) if self.settings.values == "prices" else set()
        places = [place for place in places if place not in derived]
        if len(places) > 1 and ("asset" in self.shared or bar_groups(probe)):
            labels = ", ".join(map(self.table.label, places[:8]))
            raise DataError(f"it is not clear which of {labels} is the close; {_NAME_THE_COLUMN}")
        if derived and len(places) == 1:
            return [Feed(None, {"level": places[0]})]
        return [Feed(self.labels[place], {"level": place}) for place in places]

    def _unlabelled(self) -> list[Feed]:
        if len(self.numeric) < 2:
            return [Feed(None, {"level": place}) for place in self.numeric]
        if len(self.numeric) >= 4:
            first, high, low, last = self._probe(self.numeric[:4]).values()
            if between(low, high, first, last) > 0.8 and opens(first, last):
                return [Feed(None, dict(zip((*_RANGE, "close"), self.numeric, strict=False)))]
        raise DataError(f"it has no header and {len(self.numeric)} columns of numbers; add one, or {_NAME_THE_COLUMN}")

    def _chosen(self) -> list[Feed]:
        """The columns that the user named, with the open, high and low that go with them."""
        wanted = {fold(name.strip()) for name in self.settings.columns}
        known = {place: found for place in self.numeric if (found := self._exact(place))}
        chosen = [
            place
            for place in self.numeric
            if wanted & {fold(cell) for cell in (self.labels[place], *(row[place] for row in self.others))}
            or (str(place + 1) in wanted and str(place + 1) not in self.labels)
        ]
        if any(place in known and known[place].role in _VALUES for place in chosen):
            closes = {known[place].role for place in chosen if place in known}
            beside = {*_RANGE, "close"} if "adjusted close" in closes else set(_RANGE)
            fields = {place: found for place, found in known.items() if place in chosen or found.role in beside}
            if len(chosen) == 1 and sum(found == known[chosen[0]] for found in known.values()) > 1:
                return [Feed(self._name_above(chosen[0]), {"level": chosen[0]})]
            return self._by_field(fields)
        if len(chosen) == 1:
            ranges = {found.role: place for place, found in known.items() if found.role in _RANGE}
            plain = [place for place, found in known.items() if found.role == "close"]
            if len(ranges) > 1 and plain and chosen[0] not in known:  # the range is that of the plain close
                return [Feed(None, {"adjusted close": chosen[0], "close": plain[0]} | ranges)]
            if len(ranges) > 1 or "asset" in self.shared or not self.labelled or bar_groups(self._probe(self.numeric)):
                return [Feed(None, {"level": chosen[0]} | ({} if chosen[0] in known else ranges))]
        if len(chosen) > 1 and "asset" in self.shared:
            raise DataError(f"each row is one asset's, so give {option('columns')} a single column")
        return [Feed(self.labels[place] or f"column {place + 1}", {"level": place}) for place in chosen]

    def _name_above(self, place: int) -> str | None:
        return next((row[place] for row in self.others if not is_unit(row[place])), None)

    def _probe(self, places: list[int]) -> Probe:
        """Of no column if there are many, as those are assets."""
        if len(places) > _MOST_PROBED:
            return {}
        rows = np.argsort(self.table.dates_in(self.date, self.settings).stamps[:_PROBE_ROWS], kind="stable")
        if "asset" in self.shared:
            rows = rows[distinct(self.table.columns[self.shared["asset"]][:_PROBE_ROWS])[0][rows] == 0]
        return {place: self._first_numbers(place)[rows] for place in places}

    def _first_numbers(self, place: int) -> np.ndarray:
        return parse_numbers(self.table.columns[place][:_PROBE_ROWS], self.settings.decimal, lambda mark: mark).values

    def _counts_rows(self, place: int) -> bool:
        return bool((np.abs(np.diff(self._first_numbers(place))) == 1).all())
