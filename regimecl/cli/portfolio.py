"""`regimecl portfolio risk`, `backtest` and `allocate`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import regimecl as rcl
from regimecl.cli.options import BASE, CAPITAL, JSON, SOURCES, START, WALK, Flag, Given, Sources, option, takes
from regimecl.cli.output import print_json, print_tables, stdout, with_bar
from regimecl.cli.reader_flags import PNL_CAPITAL, READER, refuse_for_saved_prices
from regimecl.cli.writing import PAGES, add_to_run, files_named_by, protect_inputs, write_table
from regimecl.errors import SettingsError

if TYPE_CHECKING:
    from regimecl.portfolio.risk.figures import BookFigures

HELP = "Portfolio risk, strategies with costs, and crisis-aware weights."
MOST_ROWS = 40

_WEIGHTS = option("FILE.csv", "Positions: asset with weight, position, quantity or dv01.")
_RUN = option("DIR", "Use a saved run, and add the results to its report.")
_STORE = option("DIR", "Use a store, which is only read.")
_RETURNS = "FILE.csv", "Write daily returns, as quantstats reads them."
_COST = Flag("portfolio.trading.cost_bps", "N", "Basis points of the value traded.", float)


@takes(
    CAPITAL, Flag("portfolio.currency", "CCY", "The currency to report in."), START, *WALK, BASE, *READER, PNL_CAPITAL
)
def risk(
    given: Given,
    sources: Sources = SOURCES,
    weights: Path | None = _WEIGHTS,
    horizon: int = option("N", "Sessions that the figures cover.", default=1),
    what_if: Path | None = option("FILE", "Trades to try, written as positions are."),
    shock: str | None = option("TEXT", "Moves to try, as 'SPY -10%, yields +50 bp'."),
    model: str | None = option("NAME", "Forecasts each volatility; the champion by default."),
    run: Path | None = _RUN,
    store: Path | None = _STORE,
    out: Path | None = option("FILE", "Write the history, or to an .xlsx every table."),
    report: Path | None = option("FILE.html", "Write a report for a validator."),
    as_json: bool = JSON,
) -> None:
    """Volatility, VaR, ES, component ES and stressed ES of a book of linear positions and options."""
    if report and report.suffix.lower() not in PAGES:
        raise SettingsError(f"{report}: the report is a web page; end the name in .html")
    source = source_of(given, sources, run, store, [out, report], weights, what_if)
    questions = {"model": model, "horizon": horizon, "what_if": what_if, "shock": shock}
    result = with_bar(rcl.portfolio_risk, source, weights, config=given.settings(), **questions)
    for path in filter(None, (out, report)):
        result.save(path)
    _deliver(result, run, as_json, print_risk)


@takes(
    Flag("portfolio.strategy.target_vol", "N", "Yearly, as a fraction.", float),
    Flag("portfolio.strategy.var_limit", "N", "One-day 99% VaR, as a fraction.", float),
    Flag("portfolio.strategy.max_leverage", "N", "Gross exposure over capital.", float),
    _COST,
    START,
    *WALK,
    BASE,
    *READER,
)
def backtest(
    given: Given,
    sources: Sources = SOURCES,
    weights: Path | None = _WEIGHTS,
    models: str | None = option("A,B", "Whose forecasts drive the rules, beside gjr-fhs."),
    run: Path | None = _RUN,
    store: Path | None = _STORE,
    out: Path | None = option(*_RETURNS),
    as_json: bool = JSON,
) -> None:
    """Volatility targeting and a VaR limit, with costs. Without weights, on the lead asset."""
    source = source_of(given, sources, run, store, [out], weights)
    result = with_bar(rcl.backtest_strategy, source, weights, models=models, config=given.settings())
    write_table(result.returns.reset_index(), out)
    _deliver(result, run, as_json, _print_record)


@takes(Flag("portfolio.allocation.method", "NAME", "agem by default."), _COST, START, *WALK, *READER)
def allocate(
    given: Given,
    sources: Sources = SOURCES,
    assets: str | None = option("A,B", "What may be held; all by default."),
    run: Path | None = _RUN,
    store: Path | None = _STORE,
    out: Path | None = option("FILE.csv", "Write the weights as date,asset,weight."),
    returns: Path | None = option(*_RETURNS),
    as_json: bool = JSON,
) -> None:
    """Learn long-only weights that remember crises, beside equal weight and inverse volatility."""
    source = source_of(given, sources, run, store, [out, returns])
    result = with_bar(rcl.allocate, source, assets, config=given.settings())
    write_table(result.weights.stack().reset_index(name="weight"), out)
    write_table(result.returns.reset_index(), returns)
    _deliver(result, run, as_json, _print_record)


def source_of(
    given: Given,
    sources: Sources,
    run: Path | None,
    store: Path | None,
    outputs: list[Path | None],
    *inputs: Path | None,
) -> Any:
    """The sources, run or store that has the prices. An output that would be refused later is refused now."""
    if sum(map(bool, (sources, run, store))) > 1:
        raise SettingsError("give only one of SOURCE, --run and --store, as each brings its own prices")
    if not (folder := run or store):
        protect_inputs(outputs, given, *inputs, *sources or [])
        return sources or None
    refuse_for_saved_prices(given)
    saved = rcl.load_run(run) if run else rcl.Store(folder)
    protect_inputs(outputs, given, *inputs, *files_named_by(saved.settings), folder=folder)
    return saved


def print_risk(book: "BookFigures") -> None:
    from regimecl.views.book import tables

    print_tables(
        tables.figures(book),
        tables.limits(book),
        tables.questions(book),
        tables.change(book),
        tables.desks(book),
        tables.components(book, MOST_ROWS),
        tables.greeks(book, MOST_ROWS),
        tables.stressed(book),
        tables.scores(book),
    )
    if year := book.stressed_es:
        span = f"{year['start']} to {year['end']}"
        stdout.print(f"Its worst twelve months were {span}, with an ES of {book.amount(year['es_975'])}.")
    stdout.print(*tables.exception_sentences(book), sep="\n")


def _print_record(result: Any) -> None:
    from regimecl.views.added.portfolio import sections

    print_tables(*sections(result.extras())[0].tables)


def _deliver(result: Any, run: Path | None, as_json: bool, show: Callable[[Any], None]) -> None:
    if run:
        add_to_run(run, result.extras())
    if as_json:
        print_json(result.to_dict())
    else:
        show(result)
        stdout.print(result.verdict())
