"""`regimecl portfolio risk`, `backtest` and `allocate`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import regimecl as rcl
from regimecl.cli.options import AsJson, Base, ConfigFile, Lead, Seed, Sources, Start, Until, option, settings_from
from regimecl.cli.output import print_tables, progress_bar, stdout
from regimecl.cli.reader_flags import Data, portfolio_settings, reading_command, refuse_for_saved_prices
from regimecl.cli.writing import PAGES, add_to_run, files_named_by, protect_inputs, write_table
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    from regimecl.portfolio.risk.result import PortfolioRisk
    from regimecl.portfolio.strategies.allocation import Allocation
    from regimecl.portfolio.strategies.backtest import StrategyBacktest
    from regimecl.settings import Settings

Result = TypeVar("Result", bound="PortfolioRisk | StrategyBacktest | Allocation")

commands = typer.Typer()
portfolio = typer.Typer(help="Portfolio risk, strategies with costs, and crisis-aware weights.", no_args_is_help=True)
commands.add_typer(portfolio, name="portfolio")

WeightsFile = Annotated[
    Path | None, option("--weights", "FILE.csv", "Positions: asset with weight, position, quantity or dv01.")
]
RunFolder = Annotated[Path | None, option("--run", "DIR", "Use a saved run, and add the results to its report.")]
StorePath = Annotated[Path | None, option("--store", "DIR", "Use a store, which is only read.")]
Cost = Annotated[float | None, typer.Option("--cost-bps", help="Basis points of the value traded.")]


@reading_command(portfolio)
def risk(
    sources: Sources = None,
    weights: WeightsFile = None,
    capital: Annotated[float | None, typer.Option("--capital", help="In currency.")] = None,
    currency: Annotated[str | None, option("--currency", "CCY", "The currency to report in.")] = None,
    horizon: Annotated[int, option("--horizon", "N", "Sessions that the figures cover.")] = 1,
    what_if: Annotated[Path | None, option("--what-if", "FILE", "Trades to try, written as positions are.")] = None,
    shock: Annotated[str | None, option("--shock", "TEXT", "Moves to try, as 'SPY -10%, yields +50 bp'.")] = None,
    model: Annotated[
        str | None, option("--model", "NAME", "Forecasts each volatility; the champion by default.")
    ] = None,
    run: RunFolder = None,
    store: StorePath = None,
    start: Start = None,
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    base: Base = None,
    out: Annotated[Path | None, option("--out", "FILE", "Write the history, or to an .xlsx every table.")] = None,
    report: Annotated[Path | None, option("--report", "FILE.html", "Write a report for a validator.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Volatility, VaR, ES, component ES and stressed ES of a book of linear positions."""
    from regimecl.cli.book import print_risk

    if report and report.suffix.lower() not in PAGES:
        raise SettingsError(f"{report}: the report is a web page; end the name in .html")
    source, settings = _source(sources, run, store, data), portfolio_settings(config, data, capital, base=base)
    _protect([out, report], source, run or store, [weights, what_if, config], settings)
    flags = {"start": start, "until": until, "lead": lead, "seed": seed, "capital": capital, "model": model}
    questions = {"currency": currency, "horizon": horizon, "what_if": what_if, "shock": shock}
    result = _with_bar(rcl.portfolio_risk, source, weights, config=settings, **flags, **questions)
    for path in filter(None, (out, report)):
        result.save(path)
    _deliver(result, run, as_json, print_risk)


@reading_command(portfolio)
def backtest(
    sources: Sources = None,
    weights: WeightsFile = None,
    models: Annotated[str | None, option("--models", "A,B", "Whose forecasts drive the rules, beside gjr-fhs.")] = None,
    target_vol: Annotated[float | None, typer.Option("--target-vol", help="Yearly, as a fraction.")] = None,
    var_limit: Annotated[float | None, typer.Option("--var-limit", help="One-day 99% VaR, as a fraction.")] = None,
    max_leverage: Annotated[float | None, typer.Option("--max-leverage", help="Gross exposure over capital.")] = None,
    cost_bps: Cost = None,
    run: RunFolder = None,
    store: StorePath = None,
    start: Start = None,
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    base: Base = None,
    out: Annotated[Path | None, option("--out", "FILE.csv", "Write daily returns, as quantstats reads them.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Volatility targeting and a VaR limit, with costs. Without weights, on the lead asset."""
    source, settings = _source(sources, run, store, data), settings_from(config, base=base, data=data)
    _protect([out], source, run or store, [weights, config], settings)
    flags = {"start": start, "until": until, "lead": lead, "seed": seed, "models": models, "cost_bps": cost_bps}
    rules = {"target_vol": target_vol, "var_limit": var_limit, "max_leverage": max_leverage}
    result = _with_bar(rcl.backtest_strategy, source, weights, config=settings, **flags, **rules)
    write_table(result.returns.reset_index(), out)
    _deliver(result, run, as_json, _print_record)


@reading_command(portfolio)
def allocate(
    sources: Sources = None,
    assets: Annotated[str | None, option("--assets", "A,B", "What may be held; all by default.")] = None,
    method: Annotated[str | None, option("--method", "NAME", "agem by default.")] = None,
    cost_bps: Cost = None,
    run: RunFolder = None,
    store: StorePath = None,
    start: Start = None,
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    out: Annotated[Path | None, option("--out", "FILE.csv", "Write the weights as date,asset,weight.")] = None,
    returns: Annotated[
        Path | None, option("--returns", "FILE.csv", "Write daily returns, as quantstats reads them.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    data: Data = None,
) -> None:
    """Learn long-only weights that remember crises, beside equal weight and inverse volatility."""
    source, settings = _source(sources, run, store, data), settings_from(config, data=data)
    _protect([out, returns], source, run or store, [config], settings)
    flags = {"start": start, "until": until, "lead": lead, "seed": seed, "method": method, "cost_bps": cost_bps}
    result = _with_bar(rcl.allocate, source, assets, config=settings, **flags)
    write_table(result.weights.stack().rename("weight").reset_index(), out)
    write_table(result.returns.reset_index(), returns)
    _deliver(result, run, as_json, _print_record)


def _with_bar(work: Callable[..., Result], *arguments: Any, **flags: Any) -> Result:
    with progress_bar() as progress:
        return work(*arguments, **flags, progress=progress)


def _deliver(result: Result, run: Path | None, as_json: bool, show: Callable[[Result], None]) -> None:
    if run:
        add_to_run(run, result.extras())
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        show(result)
        stdout.print(result.verdict())


def _source(sources: list[str] | None, run: Path | None, store: Path | None, data: Data) -> Any:
    if sum(map(bool, (sources, run, store))) > 1:
        raise SettingsError("give only one of SOURCE, --run and --store, as each brings its own prices")
    if run or store:
        refuse_for_saved_prices(data)
    if run:
        return rcl.load_run(run)
    if store:
        return rcl.Store(store)
    return sources or None


def _protect(
    outputs: list[Path | None], source: Any, folder: Path | None, files: list[Path | None], settings: "Settings"
) -> None:
    """Refuse, before the walk, an output that would be refused after it or would replace an input."""
    behind = files_named_by(source.settings) if folder else source or []
    protect_inputs(outputs, [*behind, *files, *files_named_by(settings)], folder)


def _print_record(result: "StrategyBacktest | Allocation") -> None:
    from regimecl.views.added.portfolio import sections

    print_tables(*sections(result.extras())[0].tables)
