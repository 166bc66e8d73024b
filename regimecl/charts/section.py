"""What a view is made of. The report and the dashboard both draw these, and both escape every string in them.

Only text inside a Plotly figure is the author's to escape, with `theme.plain`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
import plotly.graph_objects as go


@dataclass(frozen=True)
class Chart:
    title: str
    figure: go.Figure
    note: str = ""
    """How to read it."""
    half: bool = False
    """Whether it may share a row with the next half-width block, on a wide screen."""


@dataclass(frozen=True)
class Table:
    title: str
    frame: pd.DataFrame
    """Its columns are shown under their own names, and download as CSV. Its index is left out."""
    formats: Mapping[str, str] = field(default_factory=dict)
    """By column: `.2%`, `+.1%`, `.3f` or `,d`, with any number of decimals. Other floats get three."""
    note: str = ""
    half: bool = False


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


Block = Chart | Table | Headlines


@dataclass(frozen=True)
class Section:
    title: str
    answer: str
    """What the section finds, in one sentence computed from the data."""
    blocks: Sequence[Block] = ()
