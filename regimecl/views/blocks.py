"""The blocks that a view is made of: tables, headlines and notes here, and `Chart` in `charts`.

The terminal, the report and the dashboard draw them, and escape their text. A block that is false has nothing to show.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from typing import NamedTuple

import pandas as pd

from regimecl.views.columns import HEADINGS, TINTS, usual_format
from regimecl.views.theme import GREY, faded
from regimecl.wording import cell, counted, file_name, heading

_TINT_OPACITY = 0.24


class Subject(NamedTuple):
    """The asset, model and horizon of a chart or a table, so far as its title does not name them."""

    asset: str | None = None
    model: str | None = None
    horizon: int | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.asset, self.model, counted(self.horizon, "day") if self.horizon else "")))


def scope_of(assets: Sequence[str]) -> Subject:
    return Subject(assets[0] if len(assets) == 1 else f"all {len(assets):,} assets")


@dataclass
class Captioned:
    """What a chart and a table have in common."""

    title: str
    _: KW_ONLY
    subject: Subject = Subject()
    half: bool = False
    """Whether it may share a row with the next half-width block, on a wide screen."""

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.subject}" if any(self.subject) else self.title

    @property
    def file_stem(self) -> str:
        """The name of its download. The title is cut short apart from the subject, so that the subject stays."""
        return "-".join(map(file_name, filter(None, (self.title, str(self.subject)))))


@dataclass
class Table(Captioned):
    frame: pd.DataFrame
    """Its columns keep the library's names, which `columns` knows how to show. Its index is left out."""
    note: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)
    """By column, a heading in the place of the usual one."""
    floats: str = ""
    """A format spec such as `.2%` for every column of floats, in the place of the usual ones."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """By column, a format spec that beats both."""
    tints: Mapping[str, Iterable[str | None]] = field(default_factory=dict)
    """By column, a `#rrggbb` or None for each row."""
    folded: bool = False
    """Whether it is hidden until asked for."""
    most_rows: int = 1000
    """On a page. The download has them all."""

    def __bool__(self) -> bool:
        return not self.frame.empty

    def heading_of(self, column: str) -> str:
        """A name that has a capital or a space is a heading already."""
        own = heading(column) if re.fullmatch("[a-z_0-9]+", column) else column
        return self.headings.get(column) or HEADINGS.get(column, own)

    def format_of(self, column: str) -> str | None:
        return self.formats.get(column) or self.floats * (self.frame[column].dtype.kind == "f") or usual_format(column)

    def is_numeric(self, column: str) -> bool:
        return self.frame[column].dtype.kind in "iuf"

    def texts(self, column: str) -> list[str]:
        """Its cells as a reader sees them."""
        spec = self.format_of(column)
        return [cell(value, spec) for value in self.frame[column].head(self.most_rows).tolist()]

    def shades(self, column: str) -> list[str | None]:
        """The background of each of its cells, or none at all if it is never tinted."""
        tints = self.frame[column].map(TINTS[column]) if column in TINTS else self.tints.get(column, ())
        return [faded(tint, _TINT_OPACITY) if isinstance(tint, str) else None for tint in islice(tints, self.most_rows)]

    @property
    def shown(self) -> pd.DataFrame:
        """`frame` under its headings."""
        return self.frame.rename(columns=self.heading_of)

    def download(self) -> pd.DataFrame:
        """With the subject in columns of its own, as a file outlives its name. A percentage is a fraction."""
        shown = self.shown
        about = zip(("Asset", "Model", "Horizon"), self.subject, strict=True)
        return shown.assign(**{name: value for name, value in about if value and name not in shown})


def tinted(flags: Iterable[bool], colour: str) -> list[str | None]:
    """A column of a table's `tints`."""
    return [colour if flag else None for flag in flags]


class Headline:
    """One number, over lines of `details`, of which empty ones are left out. `colour` is of a stripe beside it."""

    def __init__(self, label: str, value: str, *details: str, colour: str | None = None) -> None:
        self.label = label
        self.value = value
        self.detail = "\n".join(filter(None, details))
        self.colour = colour


@dataclass
class Headlines:
    items: list[Headline]
    stale: bool = False

    def __bool__(self) -> bool:
        return bool(self.items)


class Notes:
    """Sentences, one to a line, of which empty ones are left out.

    A `colour` makes them a banner; red and yellow are kept for what went wrong. `folded` is a label behind which they
    are hidden until asked for.
    """

    def __init__(self, lines: Iterable[str], colour: str | None = None, folded: str = "") -> None:
        self.lines = list(filter(None, lines))
        self.colour = colour
        self.folded = folded

    def __bool__(self) -> bool:
        return bool(self.lines)


def notices(lines: Iterable[str]) -> Notes:
    return Notes(map("Notice: {}".format, lines), GREY)


Block = Captioned | Headlines | Notes | None


@dataclass(eq=False)
class ReportSection:
    title: str
    answer: str
    """What the section finds, in one sentence computed from the data."""
    blocks: Sequence[Block] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    """The words and names in it that need explaining, with what they mean."""

    @property
    def tables(self) -> list[Table]:
        """Those that are not folded or empty."""
        return [block for block in self.blocks if isinstance(block, Table) and block and not block.folded]

    def rows(self) -> Iterator[list[Block]]:
        """The blocks one to a row, or two where both are half-width. Empty ones are left out."""
        blocks = [block for block in self.blocks if block]
        while blocks:
            paired = sum(getattr(block, "half", False) for block in blocks[:2]) == 2
            yield [blocks.pop(0) for _ in range(1 + paired)]
