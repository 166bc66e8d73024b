"""`regimecl tune`."""

from pathlib import Path
from typing import Annotated

import typer

import regimecl as rcl
from regimecl.cli.options import Base, ConfigFile, Lead, Scheduler, Seed, Sources, option, settings_from
from regimecl.cli.output import print_tables, progress_bar, stdout
from regimecl.cli.reader_flags import Data, reading_command
from regimecl.cli.writing import add_to_run
from regimecl.io.shell import command_line

commands = typer.Typer()

SHOWN = 8


@reading_command(commands)
def tune(
    out: Annotated[Path, option("--out", "DIR", "The sweep's folder; an unfinished one resumes.")],
    sources: Sources = None,
    until: Annotated[
        str | None, option("--until", "DATE", "Last day to tune on; needed here or in the settings.")
    ] = None,
    method: Annotated[str | None, typer.Option("--method", help="The method to tune; the champion by default.")] = None,
    run: Annotated[Path | None, option("--run", "DIR", "Also add the chart to this run and its report.")] = None,
    lead: Lead = None,
    seed: Seed = None,
    base: Base = None,
    scheduler: Scheduler = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Sweep a method's settings by walking forward up to a day, and write best.toml."""
    from regimecl.evaluation.backtesting.run_folder import RUN

    settings = settings_from(config, until=until, lead=lead, seed=seed, base=base, scheduler=scheduler, data=data)
    if run:
        RUN.read_manifest(run)
    prices = rcl.read_prices(*sources or [], config=settings)

    from regimecl.evaluation.tuning.tune import BEST, REPORT
    from regimecl.views.added.tuning import candidate_table

    with progress_bar() as progress:
        sweep = rcl.tune(prices, method, out=out, config=settings, progress=progress)
    if run:
        add_to_run(run, sweep.extras())
    table = sweep.candidates
    print_tables(candidate_table(table[(table.index < SHOWN) | (table["role"] != "swept")]))
    backtest = command_line("regimecl", "backtest", *(sources or []), "--config", out / BEST, "--out", "runs/tuned")
    stdout.print(sweep.verdict(), f"Every candidate and the chart: {out / REPORT}", sep="\n", soft_wrap=True)
    stdout.print(f"Test it on the days after {sweep.best['tuned_until']}: {backtest}", soft_wrap=True)
