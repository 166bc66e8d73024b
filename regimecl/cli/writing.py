"""What commands write: files that must not replace an input, and additions to a run."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regimecl as rcl
from regimecl.cli.options import Given
from regimecl.cli.output import progress_bar, stderr
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    import pandas as pd

PAGES = (".html", ".htm")


def protect_inputs(outputs: Sequence[Path | None], given: Given, *inputs: Any, folder: Path | None = None) -> None:
    """Refuse to write over an input, another output, or a file of the run or store in `folder`. Call it before work.

    An input is a source, any other path, or None. An ending that no table can have is refused.
    """
    if not (targets := list(filter(None, outputs))):
        return
    from regimecl.data.readers.loading import expanded
    from regimecl.io.tables import check_ending

    files: list[Path] = []
    for source in filter(None, (given.config, *inputs, *files_named_by(given.settings()))):
        with suppress(OSError, RuntimeError):  # reading it will say what is wrong
            files += filter(Path.is_file, (Path(name).expanduser() for name in expanded(source)))
    for place, out in enumerate(targets):
        if out.suffix.lower() not in PAGES:
            check_ending(out)
        if any(_same(out, file) for file in files):
            raise SettingsError(f"{out} is an input of this command, and was left alone; choose another path")
        if any(_same(out, other) for other in targets[:place]):
            raise SettingsError(f"{out} is named for two outputs; give each its own path")
        if folder and out.suffix not in (".csv", ".xlsx") and _real(out).is_relative_to(_real(folder)):
            raise SettingsError(f"{out} could replace one of {folder}'s own files; give it a name that ends in .csv")


def files_named_by(settings: Any) -> list[str]:
    """The inputs that come through settings and not through a flag."""
    weights = settings.portfolio.weights
    return [*settings.series_sources, *([weights] if isinstance(weights, str) else [])]


def write_table(frame: "pd.DataFrame", path: Path | None) -> None:
    """In the format that the name asks for, if a path was given."""
    from regimecl.io import tables

    if path:
        tables.write_table(frame, path)


def saved_run(folder: Path, work: Callable[..., "rcl.Run"], *arguments: Any, **flags: Any) -> "rcl.Run":
    """Make a run under a progress bar, and save it. A folder that it could not replace is refused first."""
    from regimecl.evaluation.backtesting.run_folder import RUN

    RUN.check_replaceable(folder)
    with progress_bar() as progress:
        run = work(*arguments, **flags, progress=progress)
        progress("Testing and saving", 0)
        run.save(folder)
        progress("Testing and saving", 1)
    return run


def add_to_run(folder: Path, extras: Mapping[str, "pd.DataFrame"]) -> None:
    """Add tables to a saved run, and redraw its report, which is replaced whole or not at all."""
    from regimecl.evaluation.backtesting.run_folder import REPORT, add_extras
    from regimecl.views.results import write_report

    add_extras(folder, extras)
    write_report(rcl.load_run(folder), folder / REPORT)
    stderr.print(f"Added to {folder / REPORT}")


def _same(one: Path, other: Path) -> bool:
    """Under whatever name or link."""
    try:
        return one.samefile(other)
    except OSError:
        return _real(one) == _real(other)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it bears a loop of links
