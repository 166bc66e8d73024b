"""What commands print. Markup is off everywhere, so a user's text stays text."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console, JustifyMethod
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from regimecl.cli.terminal import as_shown

if TYPE_CHECKING:
    import pandas as pd

    from regimecl.views import blocks

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

_LONGEST_WORD = 28


def print_table(frame: "pd.DataFrame", formats: Mapping[str, str] | None = None, title: str | None = None) -> None:
    """Print the columns of `frame`; `formats` gives a format spec such as ".2%" for some of them.

    No number or word is broken. Columns that do not fit follow in a second table, beside those before the first figure.
    """
    formats = formats or {}
    table = Table(
        title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False
    )
    columns, keys, room = [], list(takewhile(lambda name: frame[name].dtype.kind != "f", frame)), stdout.width
    for name, values in frame.items():
        header, known = as_shown(str(name)), values.astype(object).where(values.notna(), None)
        columns.append([_cell(value, formats.get(str(name))) for value in known])
        longest = max(map(len, " ".join([header, *columns[-1]]).split()), default=0)
        room -= min(longest, _LONGEST_WORD) + 2
        if room < 1 and len(columns) > len(keys) + 1:
            columns.pop()
            break
        justify: JustifyMethod = "right" if values.dtype.kind in "iuf" else "left"
        table.add_column(header, justify=justify, overflow="fold", min_width=min(longest, _LONGEST_WORD))
    for row in zip(*columns, strict=True):
        table.add_row(*row)
    stdout.print(table, crop=False)
    if rest := list(frame)[len(columns) :]:
        print_table(frame[[*keys, *rest]], formats)


def print_tables(*tables: "blocks.Table") -> None:
    """The tables of a view, as the report has them. An empty one is left out."""
    for table in tables:
        if len(table.frame):
            formats = {table.heading_of(name): table.format_of(name) or "" for name in table.frame}
            print_table(table.shown, formats, ". ".join(filter(None, (table.heading, table.note))))


def print_json(rows: "pd.DataFrame") -> None:
    from regimecl.io.tables import records

    print(json.dumps(records(rows), indent=2))


def _cell(value: Any, spec: str | None) -> str:
    from regimecl.wording import cell  # it imports pandas

    if value is None:
        return "-"
    if isinstance(value, float):
        return cell(value, spec)
    return as_shown(format(value, spec or ("%Y-%m-%d" if hasattr(value, "strftime") else "")))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield a `progress(stage, fraction_done)` callback that draws a bar per stage on standard error."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    stages: dict[str, TaskID] = {}
    with Progress(*columns, console=stderr) as bars:

        def advance(stage: str, fraction: float) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage, total=1.0)
            bars.update(stages[stage], completed=fraction)

        yield advance
