"""`regimecl scenarios`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import regimecl as rcl
from regimecl.cli.options import ConfigFile, Lead, Seed, Sources, Until, option, settings_from
from regimecl.cli.output import print_tables, progress_bar, stdout
from regimecl.cli.reader_flags import Data, portfolio_settings, reading_command, refuse_for_saved_prices
from regimecl.cli.writing import add_to_run, files_named_by, protect_inputs
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    from regimecl.portfolio.scenarios.result import Scenarios

commands = typer.Typer()


@reading_command(commands)
def scenarios(
    sources: Sources = None,
    like: Annotated[
        str | None, option("--like", "NAME", "calm, normal, crisis (the default) or a named crisis.")
    ] = None,
    paths: Annotated[int | None, option("--paths", "N", "How many paths; 1,000 by default.")] = None,
    out: Annotated[Path | None, option("--out", "FILE.parquet", "Write the paths here, or to a .csv or .xlsx.")] = None,
    weights: Annotated[Path | None, option("--weights", "FILE.csv", "Give this portfolio's loss on the paths.")] = None,
    capital: Annotated[float | None, typer.Option("--capital", help="The portfolio's capital, in currency.")] = None,
    generator: Annotated[
        str | None, option("--generator", "vcl|bootstrap", "The VCL model, or a block bootstrap.")
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also score VCL, EWC and fine-tuned VAEs on held-out days (slower).")
    ] = False,
    run: Annotated[Path | None, option("--run", "DIR", "Read this run's prices, and add to its report.")] = None,
    lead: Lead = None,
    until: Until = None,
    seed: Seed = None,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Draw 10-day paths of all assets that are like a regime or a crisis."""
    own = {"like": like, "paths": paths, "generator": generator}
    flags = {"lead": lead, "until": until, "seed": seed, "scenarios": own, "portfolio": {"capital": capital}}
    settings = portfolio_settings(config, data, capital, **flags)
    if run is None:
        prices = rcl.read_prices(*(sources or []), config=settings)
    elif sources:
        raise SettingsError("give only one of SOURCE and --run, as a run brings its own prices")
    else:
        refuse_for_saved_prices(data)
        saved = rcl.load_run(run)
        underneath = settings_from(saved.settings, lead=saved.lead).model_dump(exclude={"portfolio": {"weights"}})
        prices, settings = saved.prices, settings_from(underneath, **settings.model_dump(exclude_unset=True))
    protect_inputs([out], [*(sources or []), weights, config, *files_named_by(settings)], run)

    with progress_bar() as progress:
        result = rcl.draw_scenarios(prices, weights=weights, compare=compare, config=settings, progress=progress)
    if out is not None:
        result.save(out)
    _print(result)
    if out is not None:
        stdout.print(f"wrote {out}", soft_wrap=True)
    if run is not None:
        add_to_run(run, result.extras())


def _print(result: "Scenarios") -> None:
    from regimecl.views.added.scenarios import sections

    for section in sections(result.extras()):
        stdout.print(f"{section.title}: {section.answer}", soft_wrap=True)
        print_tables(*section.tables)
