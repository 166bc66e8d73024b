"""What commands print. Markup is off everywhere, so a user's text stays text."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from regimecl.cli.terminal import as_shown

if TYPE_CHECKING:
    import pandas as pd

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def print_table(frame: "pd.DataFrame", formats: Mapping[str, str] | None = None, title: str | None = None) -> None:
    """Print the columns of `frame`; `formats` gives a format spec such as ".2%" for some of them."""
    formats = formats or {}
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for name in frame.columns:
        numeric = frame[name].dtype.kind in "iuf"
        table.add_column(as_shown(str(name)), justify="right" if numeric else "left", overflow="fold")
    for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
        table.add_row(*(_cell(value, formats.get(name)) for name, value in zip(frame.columns, row, strict=True)))
    stdout.print(table)


def _cell(value: Any, spec: str | None) -> str:
    if value is None:
        return "-"
    default = "%Y-%m-%d" if hasattr(value, "strftime") else ".3f" if isinstance(value, float) else ""
    return as_shown(format(value, spec or default))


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
