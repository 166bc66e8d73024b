"""The public surface, read from the code. `python -m tests.surface` writes it to docs/reference.md."""

import dataclasses
import functools
import inspect
import json
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import click
import pandas as pd
import tomli_w
import typer
from pydantic import TypeAdapter

import regimecl as rcl
from regimecl.cli.app import app
from regimecl.cli.reader_flags import FLAGS, PNL_CAPITAL
from regimecl.evaluation.tuning.sweep import Sweep
from regimecl.portfolio.risk.result import PortfolioRisk
from regimecl.portfolio.scenarios.result import Scenarios
from regimecl.portfolio.strategies.allocation import Allocation
from regimecl.portfolio.strategies.backtest import StrategyBacktest
from regimecl.settings import WITHOUT_BASE, Settings, file, sizes
from regimecl.settings.forecast import OutsideSeries
from regimecl.settings.section import Section
from tests.fixtures.make import NIGHTS, PRICES, SETTINGS

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
SAVED = max(Path(__file__).with_name("fixtures").glob("*/expected.json")).parent
RESULTS = (PortfolioRisk, StrategyBacktest, Allocation, Scenarios, Sweep)
PRIVATE = {"extras", "add_extras", "from_extras", "amount", "marked", "one_day_checks"}
"""Members through which the package's own layers pass results."""
RUN_TABLES = "forecasts regimes crises retention crisis_losses updates memory"
RUN_ATTRIBUTES = "champion lead settings prices pit"
RUN_CALLS = "summary by_regime by_crisis comparisons daily_losses breaches pit_histogram forgetting changes"
STORE_CALLS = "forecast ledger nights events versions status crisis_losses retention"

INTRODUCTION = """# Reference

Everything on this page keeps working in later releases, and so do the stores, saved models and run folders that this
one writes. Everything else in the package is private. `python -m tests.surface` writes the page from the code.

| exit code | error | meaning |
|--:|---|---|
| 0 | | done, or nothing new |
| 1 | | a bug |
| 2 | `SettingsError` | a wrong call or setting |
| 3 | `DataError` | bad data, or a damaged store, model or run |
| 4 | | `retrain`'s gate refused an update; the forecast was still published |
| 5 | `SourceError` | a source is unreachable or throttled, or `retrain` left the lead or the book stale |
| 6 | `StoreBusyError` | another job holds the store |
| 7 | | `status --check` found a bad night or a stale forecast |

Every error derives from `rcl.RegimeclError`. A `SOURCE` is a price file, a folder of them, `sample` or `yahoo:TICKER`.
`config` is a TOML file's path or a mapping of the same shape; a flag or an argument beats it. `until` is inclusive.
`--help` and `help()` say more of each command and function.
"""
FILE_LIMITS = f"""
A setting whose limit is 9e18, the largest integer of TOML, is bound by the data instead.
A settings file may have {file.MOST_BYTES:,} bytes, and nest {file.MOST_DEPTH} deep.
Settings within every limit can still need more memory than a machine has. A command that is refused memory says so
and exits with 2.
"""


def commands(group=None, path="regimecl"):
    """Each command's flags and help."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            words = [
                each.opts[0] if isinstance(each, click.Option) else each.metavar or each.name for each in command.params
            ]
            yield f"{path} {name}", words, command.help


def functions():
    """Each public function, class and member, with its arguments (None for an attribute) and docstring."""
    public = [getattr(rcl, name) for name in rcl.__all__ if name[0] != "_" and not name.endswith("Error")]
    for each in sorted(public, key=inspect.isclass):
        yield f"rcl.{each.__name__}", None if each in (rcl.Run, rcl.Challenger) else _arguments(each), each.__doc__
        if inspect.isclass(each):
            yield from _members(each)
    for result in RESULTS:
        yield from _members(result)


def _members(owner):
    attributes = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
    for name in dict.fromkeys([*attributes, *dir(owner)]):
        if name[0] != "_" and name not in PRIVATE:
            member = getattr(owner, name, None)
            doc = "" if name in attributes else inspect.getdoc(member)
            yield (
                f"{owner.__name__}.{name}",
                _arguments(member) if inspect.isroutine(member) and callable(member) else None,
                doc,
            )


def _arguments(function):
    marks = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(function).parameters.values()
    return [marks.get(each.kind, "") + each.name for each in parameters if each.name != "self"]


def settings(section=Settings, path=""):
    """Each key of the settings file, with its default, its description and the JSON schema of its values."""
    for name, field in sorted(section.model_fields.items(), key=lambda item: isinstance(item[1].default, Section)):
        if isinstance(field.default, Section):
            yield from settings(type(field.default), f"{path}{name}.")
        else:
            default = "" if field.is_required() else field.get_default(call_default_factory=True)
            yield (
                path + name,
                "" if default in (None, "") else json.dumps(default, default=lambda each: each.model_dump(mode="json")),
                field.description,
                TypeAdapter(Annotated[field.annotation, *field.metadata, None]).json_schema(),
            )
            if path + name == "outside":
                yield from settings(OutsideSeries, "outside.NAME.")


def limits(schema):
    """The bounds and choices in a JSON schema, in words."""

    def number(value):
        return f"{value:.0e}".replace("+", "") if value > 1e9 else f"{value:,.10g}"

    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    words = [f"{sign}{number(schema[key])}" for key, sign in signs.items() if key in schema]
    words += [f"up to {number(schema[key])} entries" for key in ("maxItems", "maxProperties") if key in schema]
    words += [f"`{choice}`" for choice in schema.get("enum", ())]
    words += map(limits, [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])])
    return ", ".join(filter(None, words))


@functools.cache
def tables():
    """The columns of each table, from a small run and store."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = shutil.copytree(SAVED, Path(scratch) / "saved")
        store = rcl.Store(saved / "store")
        run = rcl.backtest(
            PRICES, challengers="gjr-fhs", until=NIGHTS[-1], config=SETTINGS
        )  # a saved one holds its tests
        risk = rcl.portfolio_risk(PRICES, {"KO": 1}, until=NIGHTS[-1], config={"warmup_years": 0.5})
        frames = {"rcl.read_prices()": rcl.read_prices(PRICES), "rcl.detect_regimes()": rcl.detect_regimes(PRICES)}
        frames |= {f"Run.{name}": getattr(run, name) for name in RUN_TABLES.split()}
        frames |= {f"Run.{name}()": getattr(run, name)() for name in RUN_CALLS.split()}
        frames |= {f"Store.{name}()": getattr(store, name)() for name in STORE_CALLS.split()}
        frames |= {"PortfolioRisk.to_dict()": risk.to_dict(), "PortfolioRisk.components": risk.components}
        frames |= {f"PortfolioRisk.{name}": getattr(risk, name) for name in ("desks", "data")}
        frames["Scenarios.paths"] = rcl.draw_scenarios(PRICES, paths=10, generator="bootstrap").paths
        frames["Run's attributes"] = [name for name in RUN_ATTRIBUTES.split() if hasattr(run, name)]
        frames["run.json"] = json.loads((saved / "run" / "run.json").read_text())
    indexes = {name: frame.index.names for name, frame in frames.items() if isinstance(frame, pd.DataFrame)}
    return [(name, [*filter(None, indexes.get(name, ())), *frame]) for name, frame in frames.items()]


def promises():
    """Every name on the page, a line each."""
    named = [(name, words or []) for name, words, _ in (*commands(), *functions())] + tables()
    lines = {f"{name} {word}".strip() for name, words in named for word in ("", *words)}
    return lines | {f"setting {key}" for key, *_ in settings()} | {f"rcl.{name}" for name in rcl.__all__}


def page():
    return "\n".join([INTRODUCTION, *_commands_section(), *_python_section(), *_settings_section()]) + FILE_LIMITS


def _commands_section():
    rows = []
    for name, words, doc in commands():
        reads = "--repair" in words
        own = words[: words.index(FLAGS["since"].name)] if reads else words
        rows.append(
            (_code([name]) + "†" * reads, _code(word for word in own if word != "--config"), _first_paragraph(doc))
        )
    yield "## Commands\n"
    yield f"Every command takes `--config`. Those marked † also take {_code(flag.name for flag in FLAGS.values())}."
    yield f"Where `--capital` is a portfolio's, that of P&L is `{PNL_CAPITAL.name}`.\n"
    yield _table("command | takes | does", rows)


def _python_section():
    owners, described = {}, set()
    for name, words, doc in functions():
        call = name if words is None else f"{name}({', '.join(words)})"
        owner = name.split(".")[name in ("rcl.Challenger", "rcl.Forecaster", "rcl.Run", "rcl.Store")]
        owners.setdefault("Functions" if owner == "rcl" else owner, []).append((call, doc))
    yield "## Python\n"
    for owner, members in owners.items():
        yield f"### {owner}\n"
        rows = [(call, _first_paragraph(doc)) for call, doc in members]
        new = {call: doc for call, doc in rows if doc and doc not in described}
        described |= set(new.values())
        if new:
            yield _table("name | meaning", [(_code([call]), doc) for call, doc in new.items()])
        if plain := [call.split(".", 1)[1] for call, _ in rows if call not in new]:
            yield f"It also has {_code(plain)}.\n"
    yield "## Columns and keys\n"
    yield _table("of | names", [(_code([name]), _code(columns)) for name, columns in tables()])


def _settings_section():
    alike = {}
    for key, default, doc, schema in settings():
        row = key.split(".")[-1], default and _code([default]), limits(schema), doc or ""
        alike.setdefault(row, []).append(key)
    yield "## Settings\n"
    rows = [
        (_code(keys), f"{default} {allowed and f'({allowed})'}", doc)
        for (_, default, allowed, doc), keys in alike.items()
    ]
    yield _table("key | default (and limits) | meaning", rows)
    yield "### Without a base\n"
    yield 'With `base = "none"` the net has more to learn, so these are the defaults.\n'
    yield f"```toml\n{tomli_w.dumps(WITHOUT_BASE)}```\n"
    yield "### Limits\n"
    yield _table("product | at most", [(_code([words]), f"{most:,}") for words, most in sizes.LIMITS])


def _code(words):
    return " ".join(f"`{word}`" for word in words)


def _first_paragraph(doc):
    return (doc or "").split("\n\n")[0]


def _table(header, rows):
    lines = [" | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in rows]
    return f"| {header} |\n|" + "---|" * len(header.split("|")) + "".join(f"\n| {line} |" for line in lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    released = Path(__file__).with_name("fixtures") / rcl.__version__ / "surface.txt"
    if released.parent.exists() and not released.exists() and "dev" not in rcl.__version__:
        released.write_text("".join(f"{line}\n" for line in sorted(promises())), encoding="utf-8")
