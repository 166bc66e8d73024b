"""`regimecl portfolio risk`, `backtest` and `allocate`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regimecl.cli.options import AsJson, ConfigFile, Lead, Seed, Sources, Start, Until
from regimecl.cli.output import print_table, progress_bar, stdout
from regimecl.cli.writing import add_to_run, files_named_by, protect_inputs
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    import pandas as pd

    from regimecl.portfolio.allocation import Allocation
    from regimecl.portfolio.risk import PortfolioRisk
    from regimecl.portfolio.strategies import StrategyBacktest

commands = typer.Typer()
portfolio = typer.Typer(help="Portfolio risk, strategies with costs, and crisis-aware weights.", no_args_is_help=True)
commands.add_typer(portfolio, name="portfolio")

WeightsFile = Annotated[
    Path | None, typer.Option("--weights", metavar="FILE.csv", help="asset,weight or asset,position; may add date.")
]
RunFolder = Annotated[
    Path | None, typer.Option("--run", metavar="DIR", help="Use a saved run, and add the results to its report.")
]
StorePath = Annotated[Path | None, typer.Option("--store", metavar="DIR", help="Use a store, which is only read.")]
Cost = Annotated[float | None, typer.Option("--cost-bps", help="Basis points of the value traded.")]

_PERCENT = dict.fromkeys(
    ("return", "yearly_vol", "max_drawdown", "exposure", "share", "weight", "monthly_vol_miss"), ".1%"
)
_FORMATS = _PERCENT | dict.fromkeys(("es_975", "worst_day", "breach_rate_99"), ".2%")
_FORMATS |= {"turnover": ".1f", "vol_miss": "+.1%", "fz0_difference": "+.3f", "in currency": ",.0f", "days": ",d"}
_HEADINGS = {"max_drawdown": "drawdown", "breach_rate_99": "breach rate", "fz0_difference": "difference"}


@portfolio.command()
def risk(
    sources: Sources = None,
    weights: WeightsFile = None,
    capital: Annotated[float | None, typer.Option("--capital", help="In currency.")] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="Forecasts each volatility; the champion by default.")
    ] = None,
    run: RunFolder = None,
    store: StorePath = None,
    start: Start = None,
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.csv", help="Write the walk-forward history.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Volatility, VaR, ES, component ES and stressed ES for the next session."""
    from regimecl.portfolio.risk import portfolio_risk

    source = _source(sources, run, store)
    _protect([out], source, run or store, weights, config)
    with progress_bar() as progress:
        result = portfolio_risk(
            source,
            weights,
            capital=capital,
            model=model,
            start=start,
            until=until,
            lead=lead,
            seed=seed,
            config=config,
            progress=progress,
        )
    _write(result.history, out)
    if run:
        add_to_run(run, result.extras())
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        _print_risk(result)


@portfolio.command()
def backtest(
    sources: Sources = None,
    weights: WeightsFile = None,
    models: Annotated[
        str | None, typer.Option("--models", metavar="A,B", help="Whose forecasts drive the rules, beside gjr-fhs.")
    ] = None,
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
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.csv", help="Write daily returns, as quantstats reads them.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Volatility targeting and a VaR limit, with costs. Without weights, on the lead asset."""
    from regimecl.portfolio.strategies import backtest_strategy

    source = _source(sources, run, store)
    _protect([out], source, run or store, weights, config)
    with progress_bar() as progress:
        result = backtest_strategy(
            source,
            weights,
            models=models,
            target_vol=target_vol,
            var_limit=var_limit,
            max_leverage=max_leverage,
            cost_bps=cost_bps,
            start=start,
            until=until,
            lead=lead,
            seed=seed,
            config=config,
            progress=progress,
        )
    _write(result.returns.reset_index(), out)
    if run:
        add_to_run(run, result.extras())
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        _print_record(result, "vol_miss")
        stdout.print(result.verdict())


@portfolio.command()
def allocate(
    sources: Sources = None,
    assets: Annotated[
        str | None, typer.Option("--assets", metavar="A,B", help="What may be held; all by default.")
    ] = None,
    method: Annotated[str | None, typer.Option("--method", metavar="NAME", help="agem by default.")] = None,
    cost_bps: Cost = None,
    run: RunFolder = None,
    store: StorePath = None,
    start: Start = None,
    until: Until = None,
    lead: Lead = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.csv", help="Write the weights as date,asset,weight.")
    ] = None,
    returns: Annotated[
        Path | None,
        typer.Option("--returns", metavar="FILE.csv", help="Write daily returns, as quantstats reads them."),
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Learn long-only weights that remember crises, beside equal weight and inverse volatility."""
    source = _source(sources, run, store)
    _protect([out, returns], source, run or store, None, config)

    from regimecl.portfolio import allocation

    with progress_bar() as progress:
        result = allocation.allocate(
            source,
            assets,
            method=method,
            cost_bps=cost_bps,
            start=start,
            until=until,
            lead=lead,
            seed=seed,
            config=config,
            progress=progress,
        )
    _write(result.weights.stack().rename("weight").reset_index(), out)
    _write(result.returns.reset_index(), returns)
    if run:
        add_to_run(run, result.extras())
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        _print_record(result, "es_975")
        _print(result.by_crisis()[["crisis", "strategy", "max_drawdown", "es_975"]], "In the named crises")
        latest = result.weights.iloc[-1]
        _print(latest.sort_values(ascending=False).rename("weight").reset_index(), f"Weights of {latest.name:%Y-%m-%d}")
        stdout.print(result.verdict())


def _source(sources: list[str] | None, run: Path | None, store: Path | None) -> Any:
    if sum(map(bool, (sources, run, store))) > 1:
        raise SettingsError("give only one of SOURCE, --run and --store, as each brings its own prices")
    if run:
        from regimecl.api.run import load_run

        return load_run(run)
    if store:
        from regimecl.store.store import Store

        return Store(store)
    return sources or None


def _write(frame: "pd.DataFrame", path: Path | None) -> None:
    from regimecl.io.spreadsheet import write_csv

    if path:
        write_csv(frame, path)


def _protect(
    outputs: list[Path | None], source: Any, folder: Path | None, weights: Path | None, config: Path | None
) -> None:
    from regimecl.settings import load_settings

    behind = files_named_by(source.settings) if folder else source or []
    protect_inputs(outputs, [*behind, weights, config, *files_named_by(load_settings(config))], folder)


def _print(frame: "pd.DataFrame", title: str, formats: Mapping[str, str] = _FORMATS) -> None:
    if len(frame):
        print_table(frame.rename(columns=_HEADINGS), {_HEADINGS.get(key, key): formats[key] for key in formats}, title)


def _print_risk(result: "PortfolioRisk") -> None:
    import pandas as pd

    def with_currency(frame: pd.DataFrame, column: str) -> pd.DataFrame:
        return frame.assign(**{"in currency": frame[column] * result.capital}) if result.capital else frame

    figures = pd.DataFrame(result.figures.items(), columns=["one day", "of capital"])
    title = f"As of {result.as_of:%Y-%m-%d}, by {result.model}"
    _print(with_currency(figures, "of capital"), title, _FORMATS | {"of capital": ".2%"})
    components = result.components.sort_values("es_975", ascending=False).reset_index()
    _print(with_currency(components, "es_975"), "Where the ES comes from")
    _print(with_currency(result.stressed.drop(columns=["start", "end"]), "es_975"), "These weights in the named crises")
    _print(result.scores[["model", "breach_rate_99", "kupiec_99_p", "fz0", "fz0_difference"]], "Walked forward")
    stdout.print(result.verdict())


def _print_record(result: "StrategyBacktest | Allocation", last_column: str) -> None:
    def shown(table: "pd.DataFrame") -> "pd.DataFrame":
        ratios = table[["sharpe", "sharpe_low", "sharpe_high"]].dropna()
        words = {place: f"{own:.2f}±{high - own:.2f}" for place, own, _, high in ratios.itertuples()}
        columns = ["strategy", "return", "sharpe", "max_drawdown", "turnover", last_column]
        return table.assign(sharpe=table.index.map(words))[columns]

    days = result.returns.index
    title = f"{days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d}, yearly and net of costs; ± gives a 95% interval"
    _print(shown(result.summary().reset_index()), title)
    for state, table in result.by_state().groupby("state", sort=False):
        _print(shown(table), f"On the {table['days'].iloc[0]:,} days of {state} regimes")
