"""A run in 80 columns: the answer, a row per model, the other findings, and where to look next."""

import os
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from regimecl.cli.output import stdout
from regimecl.evaluation.backtesting.record import JOINT
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.run_folder import DEMO_FOLDER, REPORT
from regimecl.io.shell import command_line
from regimecl.settings import DEFAULT_BASE, NO_BASE
from regimecl.views.blocks import Table
from regimecl.views.columns import RESULTS
from regimecl.views.validation.scores import scoreboard
from regimecl.wording import counted

WIDTH = 80
SCREEN_LINES = 21
"""Of a terminal's 24, two go to the links and one to the prompt."""
MOST_NOTICES = 4
YARDSTICKS = (JOINT, "finetune", "base")
"""The methods that stand beside the champion and the reference on one screen."""

_HEADING_WIDTH = 7
_MARKS: dict[str | None, str] = {RESULTS["better"]: "*", RESULTS["worse"]: "!"}


def print_scorecard(run: Run, folder: Path) -> None:
    answer, findings, notices = _verdict(run)
    scores = _scores(run, run.models, _origins(run))
    _print(Group(answer, "", *scores, *[""] * bool(scores), *findings, *notices, ""), folder)


def print_one_screen(run: Run, folder: Path) -> None:
    """The main models, and as many findings as fit. The verdict has the weightiest first."""
    models = [model for model in run.models if model in (run.champion, run.reference, *YARDSTICKS)]
    answer, findings, notices = _verdict(run, [f" {method}'s " for method in run.methods if method not in models])
    scores = _scores(run, models, "The report has the rest.")
    screens = [Group(answer, *findings[:count], *notices, *scores) for count in range(len(findings), -1, -1)]
    options = stdout.options.update_width(WIDTH)
    fitting = (screen for screen in screens if len(stdout.render_lines(screen, options)) <= SCREEN_LINES)
    _print(next(fitting, screens[-1]), folder)


def _verdict(run: Run, unsaid: Sequence[str] = ()) -> tuple[Text, list[Text], list[Text]]:
    """Its answer, its other findings, and the first few notices that have none of the `unsaid` words."""
    answer, *lines = run.verdict().splitlines()
    count = len(lines) - len(run.notices)  # they come last
    notices = [line for line in lines[count:] if not any(words in line for words in unsaid)][:MOST_NOTICES]
    if len(run.notices) > MOST_NOTICES:
        notices.append(f"The report has all {len(run.notices)} notices.")
    findings, told = ([_wrapped(line, hanging="  ") for line in part] for part in (lines[:count], notices))
    return _wrapped(answer, "bold"), findings, told


def _scores(run: Run, models: list[str], footnote: str) -> list[RenderableType]:
    summary = run.summary()
    if not summary["days"].any():
        return []
    days = run.daily_losses()["date"]
    scope = counted(summary["assets"].max(), "asset")
    title = f"{scope}, walked forward from {days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
    table = scoreboard(run)
    note = table.note.replace("Blue is", "(*) is").replace("orange higher", "(!) higher")
    return [_wrapped(title, "bold"), _narrow(table, models, run.champion), _wrapped(f"{note} {footnote}", "dim")]


def _narrow(table: Table, models: list[str], champion: str) -> Grid:
    """The rows of `models`, with each heading wrapped over its figures and a mark in the place of each tint."""
    grid = Grid(Column("Model", overflow="fold"), box=None, padding=(0, 0, 0, 1), pad_edge=False)
    columns = []
    for name in table.frame.columns[1:]:
        marks = (_MARKS.get(tint, " ") for tint in table.tints.get(name, ()))
        cells = [text + next(marks, "") for text in table.texts(name)]
        lines = textwrap.wrap(table.heading_of(name), _HEADING_WIDTH)
        # Padded here, as rich's own justifying drops the space that stands in for a mark.
        width = max(map(len, lines + cells))
        grid.add_column("\n".join(line.rjust(width) for line in lines), no_wrap=True)
        columns.append([text.rjust(width) for text in cells])
    for model, *cells in zip(table.frame["model"], *columns, strict=True):
        if model in models:
            grid.add_row(model, *cells, style="bold" if model == champion else None)
    return grid


def _origins(run: Run) -> str:
    if not run.methods:
        return (
            f"Regimes are read from {run.lead}. Each forecast is scored on the sessions after the close it was made at."
        )
    base = {NO_BASE: "no base", DEFAULT_BASE: "the default base"}.get(
        run.settings.base, f"the base {run.settings.base}"
    )
    return f"Regimes are read from {run.lead}, and the methods start from {base}."


def _wrapped(text: str, style: str = "", hanging: str = "") -> Text:
    return Text(textwrap.fill(text, min(WIDTH, stdout.width), subsequent_indent=hanging, break_on_hyphens=False), style)


def _print(screen: Group, folder: Path) -> None:
    stdout.print(screen, width=min(WIDTH, stdout.width), soft_wrap=False)
    argument = "" if folder == DEMO_FOLDER else f" {command_line(folder)}"
    stdout.print(f"Report:    {folder / REPORT}")
    stdout.print(f"Dashboard: {_program()} dashboard{argument}")


def _program() -> str:
    """How to call regimecl from this shell, where the environment may not be activated."""
    script = shutil.which("regimecl", path=Path(sys.executable).parent)
    if script is None or script == shutil.which("regimecl"):
        return "regimecl"
    return command_line(os.path.relpath(script) if Path(script).is_relative_to(Path.cwd()) else script)
