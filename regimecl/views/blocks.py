"""The blocks that a view is made of. The terminal, the report and the dashboard draw them, and escape their text.

Only text inside a Plotly figure is the author's to escape, with `theme.plain`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

from regimecl.views.charts.theme import GREY, PLOT_CONFIG, TINT, faded
from regimecl.views.columns import FORMATS, HEADINGS, TINTS
from regimecl.wording import counted, file_name, heading


class Subject(NamedTuple):
    """The asset, model and horizon of a chart or a table, so far as its title does not name them."""

    asset: str | None = None
    model: str | None = None
    horizon: int | None = None

    def __str__(self) -> str:
        days = counted(self.horizon, "day") if self.horizon else None
        return ", ".join(filter(None, (self.asset, self.model, days)))


def scope_of(assets: Sequence[str]) -> str:
    return assets[0] if len(assets) == 1 else f"all {len(assets):,} assets"


@dataclass(frozen=True)
class Captioned:
    title: str
    _: KW_ONLY
    subject: Subject = field(default_factory=Subject)

    @property
    def heading(self) -> str:
        return f"{self.title}: {self.subject}" if any(self.subject) else self.title

    @property
    def file_stem(self) -> str:
        """The name of its download. The title is cut short apart from the subject, so that the subject stays."""
        return "-".join(map(file_name, filter(None, (self.title, str(self.subject)))))


@dataclass(frozen=True)
class Chart(Captioned):
    figure: go.Figure
    note: str = ""
    """How to read it."""
    half: bool = False
    """Whether it may share a row with the next half-width block, on a wide screen."""
    name: str = ""
    """What a result's `plot` calls it, which is a promise for good. By default it is made from the title."""
    least_width: int = 0
    """In pixels. On a narrower screen it scrolls sideways."""
    sparse: bool = False
    """Whether it would be a single dot or slab. A page then leaves it out."""

    @property
    def config(self) -> dict[str, object]:
        return PLOT_CONFIG | {"toImageButtonOptions": {"filename": self.file_stem}}


@dataclass(frozen=True)
class Table(Captioned):
    frame: pd.DataFrame
    """Its columns keep the library's names, which `columns` knows how to show. Its index is left out."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """By column, a format spec such as `.2%` or `,.0f` in the place of the usual one."""
    note: str = ""
    half: bool = False
    tints: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """By column, a `#rrggbb` or None for each row."""
    folded: bool = False
    """Whether it is hidden until asked for."""
    most_rows: int = 1000
    """On the page. The download has them all."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """By column, a heading in the place of the usual one."""

    def heading_of(self, column: str) -> str:
        """A name that has a capital or a space is a heading already."""
        own = heading(column) if re.fullmatch("[a-z_0-9]+", column) else column
        return self.headings.get(column) or HEADINGS.get(column, own)

    def format_of(self, column: str) -> str | None:
        return self.formats.get(column) or FORMATS.get(column)

    @property
    def shown(self) -> pd.DataFrame:
        """`frame` under its headings."""
        return self.frame.rename(columns=self.heading_of)

    @property
    def full_note(self) -> str:
        """`note`, and whether rows are left off the page."""
        rows = len(self.frame)
        cut = f" These are the first {self.most_rows:,} of {rows:,} rows."
        return self.note + cut if 0 < self.most_rows < rows else self.note

    @property
    def unfold_label(self) -> str:
        return f"Show {counted(len(self.frame), 'row')}"

    @property
    def csv_name(self) -> str:
        return f"{self.file_stem}.csv"

    @property
    def download(self) -> pd.DataFrame:
        """With the subject in columns of its own, as a file outlives its name. A percentage is a fraction."""
        about = zip(("Asset", "Model", "Horizon"), self.subject, strict=True)
        return self.shown.assign(**{name: value for name, value in about if value and name not in self.shown})

    def shades(self, column: str) -> list[str | None]:
        """The background of each of the column's cells."""
        tints = self.tints[column] if column in self.tints else map(TINTS.get(column, {}).get, self.frame[column])
        return [faded(tint, TINT) if isinstance(tint, str) else None for tint in tints]


@dataclass(frozen=True)
class Headline:
    """One headline number."""

    label: str
    value: str
    detail: str = ""
    colour: str | None = None
    """Of a stripe beside it, as `#rrggbb`."""


@dataclass(frozen=True)
class Headlines:
    items: Sequence[Headline]
    stale: bool = False


@dataclass(frozen=True)
class Notes:
    """Sentences, one to a line."""

    lines: Sequence[str]
    colour: str | None = None
    """Makes them a banner. Red and yellow are kept for what went wrong."""
    folded: str = ""
    """A label behind which they are hidden until asked for."""


def notices(lines: Iterable[str]) -> Notes:
    return Notes([f"Notice: {line}" for line in lines], GREY)


Block = Chart | Table | Headlines | Notes


@dataclass(frozen=True)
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
        return [block for block in self.blocks if isinstance(block, Table) and not (block.folded or block.frame.empty)]

    def rows(self) -> Iterator[list[Block]]:
        """The blocks one to a row, or two where both are half-width. Empty ones are left out."""
        blocks = [block for block in self.blocks if not _is_empty(block)]
        while blocks:
            paired = len(blocks) > 1 and all(getattr(block, "half", False) for block in blocks[:2])
            yield [blocks.pop(0) for _ in range(1 + paired)]


def _is_empty(block: Block) -> bool:
    match block:
        case Notes(lines=contents) | Headlines(items=contents):
            return not contents
    return block.sparse if isinstance(block, Chart) else block.frame.empty
