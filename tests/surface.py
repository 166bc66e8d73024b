"""The public surface, read from the code. `python -m tests.surface` writes it to docs/reference.md."""

import ast
import dataclasses
import functools
import inspect
import itertools
import json
import re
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
from regimecl.settings import WITHOUT_BASE, Settings
from regimecl.settings.forecast import OutsideSeries
from regimecl.settings.section import Section
from tests.fixtures.make import NIGHTS, PRICES, SETTINGS

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
SAVED = max(Path(__file__).with_name("fixtures").glob("*/expected.json")).parent
RESULTS = (PortfolioRisk, StrategyBacktest, Allocation, Scenarios, Sweep)
PRIVATE = {"extras", "add_extras", "from_extras", "amount", "marked", "one_day_checks"}
"""Members through which the package's own layers pass results."""
UNLISTED = {"saved_forecasts", "shown_asset", "headline_horizon", "questions", "rivals"}
"""Members that only the package's own pages and commands need."""
RUN_TABLES = "forecasts regimes crises retention crisis_losses updates memory"
RUN_CALLS = "summary by_regime comparisons breaches forgetting changes"
STORE_CALLS = "forecast nights events versions status"
FINE_TUNING = {
    "continual/": r"(optimiser|agem|replay|ewc|l2|laplace|mas|si|vcl|\w+_ewc)\.|gate\.halv",
    "settings/forecast.py": r"(network|training|tails)\.",
    "settings/regimes.py": r"regimes\.(?!dated|crises)",
    "settings/validation.py": r"validation\.(?!significance|dated)",
    "settings/portfolio.py": r"portfolio\.(simulation\.|allocation\.(?!assets|method|risk_aversion|rebalance))",
    "settings/scenarios.py": r"scenarios\.(?!like|paths|horizon|generator)",
    "settings/federated.py": r"federated\.(?!strategy|rounds|meeting|every_months|agem|timeout)",
    "settings/pretrain.py": r"pretrain\.(?!method)",
}
"""Settings that few need to touch, by the source that describes them."""

INTRODUCTION = """# Reference

These are the public names, which [later releases keep](architecture.md#releases). All else in the package is private.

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
| 8 | | `retrain` published the forecasts, but not the book, or could not deliver its alert |

Every error derives from `rcl.RegimeclError`. A `SOURCE` is a price file, a folder of them, `sample` or `yahoo:TICKER`.
`config` is a TOML file's path or a mapping of the same shape; a flag or an argument beats it. `until` is inclusive.
`--help` and `help()` describe each command, function and method, with examples.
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
                description(section, name),
                TypeAdapter(Annotated[field.annotation, *field.metadata, None]).json_schema(),
            )
            if path + name == "outside":
                yield from settings(OutsideSeries, "outside.NAME.")


def description(section, key):
    """The docstring under a field. pydantic could gather these, but every command would then wait for it."""
    owner = next(each for each in section.__mro__ if key in inspect.get_annotations(each))
    body = ast.parse(inspect.getsource(owner)).body[0].body
    for line, below in itertools.pairwise(body):
        if isinstance(line, ast.AnnAssign) and line.target.id == key and isinstance(below, ast.Expr):
            return inspect.cleandoc(below.value.value)
    return None


def choices(schema):
    """Those in a JSON schema."""
    inner = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    return [*schema.get("enum", ()), *(choice for each in inner for choice in choices(each))]


@functools.cache
def tables():
    """The columns of each table, from a small run and store."""
    with tempfile.TemporaryDirectory() as scratch:
        store = rcl.Store(shutil.copytree(SAVED / "store", Path(scratch) / "store"))
        run = rcl.backtest(PRICES, challengers="gjr-fhs", until=NIGHTS[-1], config=SETTINGS)
        risk = rcl.portfolio_risk(PRICES, {"KO": 1}, until=NIGHTS[-1], config={"warmup_years": 0.5})
        frames = {f"Run.{name}": getattr(run, name) for name in RUN_TABLES.split()}
        frames |= {f"Run.{name}()": getattr(run, name)() for name in RUN_CALLS.split()}
        frames |= {f"Store.{name}()": getattr(store, name)() for name in STORE_CALLS.split()}
        frames |= {"PortfolioRisk.to_dict()": risk.to_dict(), "PortfolioRisk.components": risk.components}
    indexes = {name: frame.index.names for name, frame in frames.items() if isinstance(frame, pd.DataFrame)}
    return [(name, [*filter(None, indexes.get(name, ())), *frame]) for name, frame in frames.items()]


def page():
    return "\n".join([INTRODUCTION, *_commands_section(), *_python_section(), *_settings_section()])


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
    calls, members = [], {}
    for name, words, doc in functions():
        call = name if words is None else f"{name}({', '.join(words)})"
        owner, member = call.split(".", 1)
        if owner == "rcl":
            calls.append((_code([call]), _first_paragraph(doc)))
        elif member.partition("(")[0] not in UNLISTED:
            members.setdefault(owner, []).append(member)
    yield "## Python\n"
    yield _table("call | does", calls)
    yield _table("class | has", [(_code([owner]), _code(own)) for owner, own in members.items()])
    yield "## Columns and keys\n"
    yield _table("of | names", [(_code([name]), _code(columns)) for name, columns in tables()])


def _settings_section():
    rows, fine = [], {source: [] for source in FINE_TUNING}
    for key, default, doc, schema in settings():
        if source := next((source for source, keys in FINE_TUNING.items() if re.match(keys, key)), None):
            fine[source].append(key)
        else:
            among = _code(choices(schema))
            rows.append((_code([key]), f"{default and _code([default])} {among and f'of {among}'}", doc or ""))
    yield "## Settings\n"
    yield "A value out of range is refused with its limit.\n"
    yield _table("key | default | meaning", rows)
    yield "### Fine tuning\n"
    yield "Few need these. The source gives the meaning and the default of each.\n"
    yield _table("in | keys", [(f"[{source}](../regimecl/{source})", _code(keys)) for source, keys in fine.items()])
    yield "### Without a base\n"
    yield 'With `base = "none"` the net has more to learn, so these are the defaults.\n'
    yield f"```toml\n{tomli_w.dumps(WITHOUT_BASE)}```\n"


def _code(words):
    return " ".join(f"`{word}`" for word in words)


def _first_paragraph(doc):
    return (doc or "").split("\n\n")[0]


def _table(header, rows):
    lines = [" | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in rows]
    return f"| {header} |\n|" + "---|" * len(header.split("|")) + "".join(f"\n| {line} |" for line in lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
