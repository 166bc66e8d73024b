"""Returns that a model must not take at face value: jumps, and closes that have frozen.

On its day nobody can tell a crash from an unlisted split or a bad print. So a jump is believed only as far as the day's
range bears it out, and the days after it decide: large moves release the rest of it, and calm ones bring the forecast
back to where it was. No day's treatment depends on a later day.
"""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from functools import cached_property
from itertools import chain, repeat
from typing import ClassVar

import numpy as np

from regimecl.data.filters import FilterBank, Filters, trailing_sum
from regimecl.data.panel import NEVER, Panel

MONTH_DECAY = 0.94
YEAR_DECAY = 0.996
"""The usual move is the larger of a month's and a year's root mean square, over days on which the price moved."""
FIRST_MOVES = 5
FIRST_USUAL = 0.03
"""The usual move of a price that has moved fewer than FIRST_MOVES times."""

JUMP = 8.0
"""A move of over so many usual ones is a jump."""
SPLIT_JUMP = 6.0
"""So many are enough for a price's move of over SPLIT_SIZE."""
SPLIT_SIZE = 0.18
"""The log return of a 6:5 split."""
WITHOUT_RANGE = 7.0
"""In usual moves, what is believed of a jump that has no high and low."""
AS_A_SPLIT = 3.0
"""The same, if it may be a split."""
LEAST_BELIEVED = 1.5
"""What is believed of a jump whose range was quiet."""
LARGEST_OUTCOME = 10.0
"""In usual moves. Labels and tails take more of a jump than inputs do, as real ones are part of the risk."""
PATIENCE = 3
UNDONE = 0.25
"""A jump was a bad print if one of the next PATIENCE moves leaves less than this share of it."""
SPIKE = 4.0
"""So was a move of over this many usual ones, though no jump, if its range was quiet and the next session undoes it."""
STORM = 3.0
"""A move of over so many usual ones, within STORM_MOVES of a jump, shows that a storm has begun."""
STORM_MOVES = 5
RELEASE = 4.0
"""Such a move releases this many times its excess variance from the jump."""
DOUBT_SESSIONS = 30
"""For so long a jump moves the forecast, which is then marked `suspect`."""
AFTERSHOCK = 10.0
"""The variance after a jump is estimated from the days since, and from one made-up day of this many times the variance
before it."""
AFTERSHOCK_DECAY = 0.6
"""Of the made-up day's weight."""
AFTERMATH_DECAY = 0.9
"""Of the real days' weights."""
BROKEN_PEG = 0.25
"""A very quiet price may be a peg, whose past says nothing of its break. So unless the jump is split-sized, the made-up
day moves by at least this share of it."""
LARGEST_BREAK = 0.09
"""For that, no jump counts as larger."""

UNCHANGED_DECAY = 0.995
IMPROBABLE = 5e-5
"""Closes are frozen once a run of unchanged ones has this chance, at the asset's own rate of such closes."""
RAREST_UNCHANGED = 0.01
"""That rate counts as no lower."""
STALE_WINDOW = 20
STALE_CLOSES = 13
"""A price is stale while so many closes of the window were unchanged. Coarse ticks alone do not come to so many."""


@dataclass(frozen=True, kw_only=True)
class ScreenedPanel(Panel):
    """A panel with what was made of its jumps and frozen closes. `high` and `low` are capped like the moves."""

    guarded: np.ndarray
    """The returns that inputs read."""
    capped: np.ndarray
    """The returns that labels and tails learn from."""
    since_jump: np.ndarray
    """Sessions since the last jump, counted up to DOUBT_SESSIONS."""
    undoes: np.ndarray
    """Whether this move took the last jump back, which was then a bad print."""
    in_doubt: np.ndarray
    """Whether the next session may yet do that to this one."""
    ceiling_ratio: np.ndarray
    """After a jump, the next day's variance is estimated as this times the one before it, plus `ceiling_variance`."""
    ceiling_variance: np.ndarray
    frozen: np.ndarray
    live: np.ndarray
    """Whether the price is moving, unlike one that is frozen, suspended or stuck on its tick."""

    ROW_COLUMNS: ClassVar = (
        *Panel.ROW_COLUMNS,
        *("guarded", "capped", "since_jump", "undoes", "in_doubt"),
        *("ceiling_ratio", "ceiling_variance", "frozen", "live"),
    )

    @property
    def suspect(self) -> np.ndarray:
        """Per row, whether a forecast rests on a jump or on frozen closes."""
        return (self.since_jump < DOUBT_SESSIONS) | self.frozen

    @property
    def usable(self) -> np.ndarray:
        """Per row, whether other assets may learn from it."""
        return self.has_min_history & self.live

    def filtered(self, bank: FilterBank) -> Iterator[tuple[int, slice, Filters]]:
        """The filters forget a print that the next session undoes."""
        undoing = self.undoes & (self.since_jump == 1)
        for asset, rows, filters in super().filtered(bank):
            filters.undoing = undoing[rows].nonzero()[0].tolist()
            filters.in_doubt = self.in_doubt[rows.stop - 1]
            yield asset, rows, filters

    def jumps_behind(self, rows: np.ndarray) -> np.ndarray:
        """The rows of the jumps that the forecasts of `rows` rest on."""
        since = self.since_jump[rows]
        return np.unique((rows - since)[since < DOUBT_SESSIONS])

    def refuted(self, horizon: int) -> np.ndarray:
        """Per row, the day on which its outcome was found to hold a bad print, or NEVER."""
        days = np.full(len(self.days), NEVER)
        for row in np.flatnonzero(self.undoes):
            first = self.offsets[self.asset_of[row]]
            printed = max(row - int(self.since_jump[row]), first)
            days[max(printed - horizon, first) : printed] = self.days[row]
        return days

    @cached_property
    def learnable(self) -> Panel:
        """The panel whose outcomes are labels."""
        return Panel(self.assets, self.markets, self.listed, self.offsets, self.days, self.capped, self.high, self.low)


def screen(panel: Panel, bank: FilterBank | None = None) -> ScreenedPanel:
    """Screen a panel of all history, or one whose earlier rows the `bank` has seen."""
    columns = np.empty((9, len(panel.days)))
    stale = np.empty(len(panel.days), bool)
    for asset, rows, filters in panel.filtered(FilterBank() if bank is None else bank):
        returns = panel.returns[rows]
        ranges = np.nan_to_num(panel.high[rows] - panel.low[rows])
        guard = _Guard(*np.ravel(filters.states.get("guard", ())).tolist())
        is_price = not panel.is_level[asset]
        days = map(guard.take, returns.tolist(), ranges.tolist(), repeat(is_price))
        columns[:, rows] = np.fromiter(chain.from_iterable(days), float).reshape(-1, len(columns)).T
        filters.states["guard"] = np.array(astuple(guard))
        unchanged = filters.preceded("unchanged", returns == 0, STALE_WINDOW)
        stale[rows] = trailing_sum(unchanged, STALE_WINDOW)[STALE_WINDOW:] >= STALE_CLOSES
    guarded, capped, limit, filled, since_jump, undoes, spike, ceiling_ratio, ceiling_variance = columns
    frozen = filled > 0
    given = {each.name: getattr(panel, each.name) for each in fields(Panel) if each.init}
    for side in "high", "low":
        given[side] = np.where(frozen, np.nan, given[side].clip(-limit, limit))
    return ScreenedPanel(
        **given,
        guarded=guarded.copy(),
        capped=capped.copy(),
        since_jump=since_jump.astype(np.int8),
        undoes=undoes > 0,
        in_doubt=(spike != 0) | (since_jump == 0),
        ceiling_ratio=ceiling_ratio.astype(np.float32),
        ceiling_variance=ceiling_variance.copy(),
        frozen=frozen,
        live=~frozen & ~stale,
    )


@dataclass(slots=True)
class _Guard:
    """One asset's state. Sums fade, and each has a weight that it is divided by."""

    moves: float = 0
    month: float = 0
    month_weight: float = 0
    year: float = 0
    year_weight: float = 0
    unchanged: float = 1
    """Unchanged closes before the present run of them, and short of frozen ones. It fades with each move."""
    unchanged_weight: float = 2
    run: float = 0
    filled: float = 0
    """Frozen closes since the last move."""
    since_jump: float = DOUBT_SESSIONS
    moves_since_jump: float = math.inf
    jump: float = 0
    usual_before: float = 0
    held_back: float = 0
    """The jump's variance that a storm may still release."""
    aftershock: float = 0
    broken_peg: float = 0
    aftermath: float = 0
    aftermath_weight: float = 0
    spike: float = 0
    """The last session's move, if it was one."""

    def take(self, move: float, span: float, is_price: bool) -> tuple[float, ...]:
        """From a session's return and its range, which is 0 where there is none, to the columns that `screen` names.

        `limit` is how far the high and the low may lie from the close.
        """
        if self.since_jump < DOUBT_SESSIONS:
            self.since_jump += 1
        if self.moves >= FIRST_MOVES:
            usual = math.sqrt(max(self.month / self.month_weight, self.year / self.year_weight))
        else:
            usual = FIRST_USUAL if is_price else math.inf
        guarded = 0.0
        capped = 0.0
        limit = JUMP * usual
        undoes = False
        if self.spike and abs(move + self.spike) < UNDONE * abs(self.spike):
            self.jump = self.spike
            self.usual_before = usual
            self.since_jump = 1
            self.moves_since_jump = 0
        self.spike = 0
        if not move and not self._is_frozen():
            self.run += 1
        elif not move:  # the missing moves are taken to be like the last month's, up and down in turn
            self.filled += 1
            guarded = capped = (-1 if self.filled % 2 else 1) * math.sqrt(self.month / self.month_weight)
        else:
            self.unchanged = UNCHANGED_DECAY * self.unchanged + self.run
            self.unchanged_weight = UNCHANGED_DECAY * self.unchanged_weight + self.run + 1
            self.run = 0
            if self.filled:
                move = move / math.sqrt(1 + self.filled)
                self.filled = 0
            guarded = capped = move
            self.moves_since_jump += 1
            if abs(move) > SPLIT_JUMP * usual or self.moves_since_jump <= STORM_MOVES:
                undoes = self.moves_since_jump <= PATIENCE and abs(move + self.jump) < UNDONE * abs(self.jump)
                guarded, capped, limit = self._undo(move) if undoes else self._judge(move, span, usual, is_price)
            if abs(move) > max(SPIKE * usual, 2 * span) and self.moves_since_jump > STORM_MOVES and not undoes:
                self.spike = move
            self.moves += 1
            self.month = MONTH_DECAY * self.month + guarded**2
            self.month_weight = MONTH_DECAY * self.month_weight + 1
            self.year = YEAR_DECAY * self.year + guarded**2
            self.year_weight = YEAR_DECAY * self.year_weight + 1
        if self.since_jump == DOUBT_SESSIONS:
            self.aftermath = self.aftermath_weight = 0
            return guarded, capped, limit, self.filled, DOUBT_SESSIONS, False, self.spike, 1, 0
        if self.since_jump or self.aftermath_weight:
            self.aftermath = AFTERMATH_DECAY * self.aftermath + guarded**2
            self.aftermath_weight = AFTERMATH_DECAY * self.aftermath_weight + 1
        prior = AFTERSHOCK_DECAY**self.since_jump
        weight = prior + self.aftermath_weight
        ceiling = self.aftershock * prior / weight, (self.aftermath + self.broken_peg * prior) / weight
        return guarded, capped, limit, self.filled, self.since_jump, undoes, self.spike, *ceiling

    def _is_frozen(self) -> bool:
        """Whether one more unchanged close would make their run improbable."""
        rate = max(self.unchanged / self.unchanged_weight, RAREST_UNCHANGED)
        return self.moves > 0 and rate ** (self.run + 1) < IMPROBABLE

    def _undo(self, move: float) -> tuple[float, float, float]:
        """Only what is left of the two moves together counts, and no aftershock is expected any more."""
        self.moves_since_jump = math.inf
        self.aftershock = 1
        self.broken_peg = 0
        net = _at_most(move + self.jump, STORM * self.usual_before)
        return net, net, self.usual_before

    def _judge(self, move: float, span: float, usual: float, is_price: bool) -> tuple[float, float, float]:
        """What inputs and labels take of a move that is large or follows a jump, and the limit of its range."""
        size = abs(move)
        limit = JUMP * usual
        capped = _at_most(move, LARGEST_OUTCOME * usual)
        split_sized = is_price and size > max(SPLIT_SIZE, SPLIT_JUMP * usual)
        if self.moves_since_jump <= STORM_MOVES and size < abs(self.jump) / 2 and not split_sized:
            released = min(RELEASE * max(size**2 - (STORM * self.usual_before) ** 2, 0), self.held_back)
            self.held_back -= released
            return math.copysign(math.sqrt(size**2 + released), move), move, max(size, limit)
        if size <= limit and not split_sized:
            return move, move, limit
        may_be_split = split_sized and self.moves_since_jump > STORM_MOVES
        believed = (AS_A_SPLIT if may_be_split else WITHOUT_RANGE) * usual
        if span:
            believed = min(max(2 * span, LEAST_BELIEVED * usual), limit)
        guarded = _at_most(move, believed)
        self.since_jump = self.moves_since_jump = 0
        self.jump = move
        self.usual_before = usual
        self.held_back = (size**2 - guarded**2) / 4
        break_size = min(size, LARGEST_BREAK) if is_price and not split_sized else 0
        self.aftershock = AFTERSHOCK
        self.broken_peg = max((BROKEN_PEG * break_size) ** 2 - AFTERSHOCK * usual**2, 0)
        return guarded, capped if believed > AS_A_SPLIT * usual else guarded, limit


def _at_most(move: float, size: float) -> float:
    return max(-size, min(move, size))
