"""What commands print. Markup is off everywhere, so a user's text stays text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column
from rich.table import Table as Grid

from regimecl import progress

if TYPE_CHECKING:
    from regimecl.views.blocks import ReportSection, Table

stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

_LONGEST_WORD = 28


def print_sections(*sections: "ReportSection") -> None:
    """The answer and the main tables of each."""
    for section in sections:
        stdout.print(section.answer)
        print_tables(*section.tables)


def print_tables(*tables: "Table | None") -> None:
    """Whole, and without breaking a number or a word. An empty one is left out."""
    for table in filter(None, tables):
        table.most_rows = len(table.frame)
        _print_columns(table, list(table.frame), ". ".join(filter(None, (table.heading, table.note))))


def print_json(value: Any) -> None:
    """Plain data, or a frame's rows."""
    from regimecl.io.tables import records

    print(json.dumps(value if isinstance(value, dict) else records(value), indent=2, allow_nan=False))


def _print_columns(table: "Table", names: list[str], title: str | None = None) -> None:
    """Columns that do not fit follow in a second table, beside those before the first figure."""
    keys = list(takewhile(lambda name: table.frame[name].dtype.kind != "f", names))
    columns: list[Column] = []
    cells: list[list[str]] = []
    room = stdout.width
    for name in names:
        header, *texts = (text.replace("\N{EN DASH}", "-") for text in (table.heading_of(name), *table.texts(name)))
        width = min(max(map(len, " ".join([header, *texts]).split())), _LONGEST_WORD)
        if (room := room - width - 2) < 1 and len(columns) > len(keys):
            break
        columns.append(
            Column(header, justify="right" if table.is_numeric(name) else "left", overflow="fold", min_width=width)
        )
        cells.append(texts)
    grid = Grid(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False)
    for row in zip(*cells, strict=True):
        grid.add_row(*row)
    if title:
        stdout.print(title, style="bold", soft_wrap=False)
    stdout.print(grid, crop=False, soft_wrap=False)
    if rest := names[len(columns) :]:
        _print_columns(table, keys + rest)


@contextmanager
def progress_bar() -> Iterator[progress.Progress]:
    """Yield a `progress(stage, fraction_done)` callback that draws a bar per stage on standard error."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=stderr) as bars:
        bar_of = cache(lambda stage: bars.add_task(stage, total=1.0))
        yield lambda stage, fraction: bars.update(bar_of(stage), completed=fraction)


def with_bar(work: Any, *arguments: Any, **keywords: Any) -> Any:
    """Call a function of the library that reports its progress."""
    with progress_bar() as progress:
        return work(*arguments, **keywords, progress=progress)
