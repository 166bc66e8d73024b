"""`regimecl scenarios`."""

from pathlib import Path

import regimecl as rcl
from regimecl.cli.options import CAPITAL, SOURCES, WALK, Flag, Given, Sources, option, switch, takes
from regimecl.cli.output import print_sections, stdout, with_bar
from regimecl.cli.portfolio import source_of
from regimecl.cli.reader_flags import PNL_CAPITAL, READER
from regimecl.cli.writing import add_to_run


@takes(
    Flag("scenarios.like", "NAME", "calm, normal, crisis (the default) or a named crisis."),
    Flag("scenarios.paths", "N", "How many paths; 1,000 by default.", int),
    Flag("scenarios.generator", "vcl|bootstrap", "The VCL model, or a block bootstrap."),
    CAPITAL,
    *WALK,
    *READER,
    PNL_CAPITAL,
)
def scenarios(
    given: Given,
    sources: Sources = SOURCES,
    out: Path | None = option("FILE.parquet", "Write the paths here, or to a .csv or .xlsx."),
    weights: Path | None = option("FILE.csv", "Give this portfolio's loss on the paths."),
    compare: bool = switch("--compare", "Also score VCL, EWC and fine-tuned VAEs on held-out days (slower)."),
    run: Path | None = option("DIR", "Read this run's prices, and add to its report."),
) -> None:
    """Draw 10-day paths of all assets that are like a regime or a crisis."""
    from regimecl.settings import load_settings
    from regimecl.views.added.scenarios import sections

    settings = given.settings()
    source = source_of(given, sources, run, None, [out], weights)
    if run:
        underneath = load_settings(source.settings, lead=source.lead).model_dump(exclude={"portfolio": {"weights"}})
        source = source.prices
        settings = load_settings(underneath, **settings.model_dump(exclude_unset=True))
    result = with_bar(rcl.draw_scenarios, source, weights=weights, compare=compare, config=settings)
    if out:
        result.save(out)
        stdout.print(f"wrote {out}")
    for section in sections(result.extras()):
        stdout.print(section.title, style="bold")
        print_sections(section)
    if run:
        add_to_run(run, result.extras())
