"""`regimecl tune`."""

from pathlib import Path

import regimecl as rcl
from regimecl.cli.options import BASE, LEAD, SCHEDULER, SEED, SOURCES, Flag, Given, Sources, option, takes
from regimecl.cli.output import print_tables, stdout, with_bar
from regimecl.cli.reader_flags import READER
from regimecl.cli.writing import add_to_run
from regimecl.io.shell import command_line

SHOWN = 8


@takes(
    Flag("until", "DATE", "Last day to tune on; needed here or in the settings."), LEAD, SEED, BASE, SCHEDULER, *READER
)
def tune(
    given: Given,
    out: Path = option("DIR", "The sweep's folder; an unfinished one resumes.", default=...),
    sources: Sources = SOURCES,
    method: str | None = option("NAME", "The method to tune; the champion by default."),
    run: Path | None = option("DIR", "Also add the chart to this run and its report."),
) -> None:
    """Sweep a method's settings by walking forward up to a day, and write best.toml."""
    from regimecl.evaluation.backtesting.run_folder import RUN
    from regimecl.evaluation.tuning.tune import BEST, REPORT
    from regimecl.views.added.tuning import candidate_table

    if run:
        RUN.read_manifest(run)
    sweep = with_bar(rcl.tune, sources, method, out=out, config=given.settings())
    if run:
        add_to_run(run, sweep.extras())
    table = sweep.candidates
    print_tables(candidate_table(table[(table.index < SHOWN) | (table["role"] != "swept")]))
    backtest = command_line("regimecl", "backtest", *sources or [], "--config", out / BEST, "--out", "runs/tuned")
    stdout.print(
        f"{sweep.verdict()}\nEvery candidate and the chart: {out / REPORT}\n"
        f"Test it on the days after {sweep.best['tuned_until']}: {backtest}"
    )
