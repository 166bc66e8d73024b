"""What learning added over the base, and what each series added, and which methods show what protection kept."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from regimecl.evaluation.backtesting.record import JOINT, RunRecord
from regimecl.evaluation.backtesting.summary import Summary
from regimecl.settings import NO_BASE, Settings

LEARNING = "learning"
SMALLEST_GAIN = 0.01
"""A smaller change in a loss is too small to matter, even where a test can tell it from chance."""

UNPROTECTED = "finetune"
NEVER_LEARNING = ("frozen", "base")

_NAMES = {LEARNING: "learning from these prices", "implied": "implied volatility", "events": "the event calendar"}


def gain_table(summary: Summary) -> pd.DataFrame:
    """See `Run.gains`."""
    run = summary.run
    tests = summary.tables["comparisons"]
    rows = []
    lacking = {"base": LEARNING} if "base" in run.methods and run.champion != "base" else {}
    kind = "untuned" if (tests["kind"] == "untuned").any() else "all"
    tests = tests[(tests["kind"] == kind) & (tests["model"] == run.champion)].set_index(["against", "loss"])
    for model, source in (lacking | {name: name.removeprefix("without ") for name in run.ablations}).items():
        periods = Summary(run, summary.tables, model).by_period
        ratios = periods[(periods["kind"] == kind) & (periods["model"] == run.champion)].iloc[0]
        for horizon in run.horizons:
            if pd.notna(ratio := ratios[f"qlike_{horizon}d_ratio"]):
                test = tests.loc[model, f"qlike_{horizon}d"]
                rows.append((source, model, horizon, ratio - 1, test["p"], test["result"]))
    return pd.DataFrame(rows, columns=["source", "against", "horizon", "change", "p", "result"])


def source_name(source: str) -> str:
    return _NAMES.get(source, f"the series {source}")


def weight_of(change: float, result: str) -> str:
    """How much to make of a change in a loss."""
    if abs(change) < SMALLEST_GAIN:
        return "too small to matter"
    if result == "untested":
        return "too short to test"
    return "significant" if result == ("better" if change < 0 else "worse") else "not significant"


def gain_findings(gains: pd.DataFrame, horizon: int) -> Iterator[str]:
    for row in gains[gains["horizon"] == horizon].itertuples():
        opening = "Over the pretrained base" if row.source == LEARNING else "Over the same net without it"
        yield (
            f"{opening}, {source_name(row.source)} {'lowered' if row.change < 0 else 'raised'} the {horizon}-day error "
            f"by {abs(row.change):.1%}, which is {weight_of(row.change, row.result)}."
        )


class Group(NamedTuple):
    """Methods that start from the same base, and so can be compared on what they forget."""

    opening: str
    """Of a sentence about them. It is empty for those that start as the settings say."""
    methods: list[str]
    protected: str | None
    unprotected: str | None


def method_of(model: str, settings: Settings) -> str:
    """What a variant is a variant of, or else the model itself."""
    return settings.variants.get(model, {}).get("method", model)


def groups_of(run: RunRecord, methods: Sequence[str] = ()) -> Iterator[Group]:
    """A group's protected method is the champion's kind if it has that, and otherwise its first."""
    kinds = pd.Series({name: method_of(name, run.settings) for name in methods or run.methods})
    for base, own in kinds.groupby(lambda name: run.settings.variants.get(name, {}).get("base", ""), sort=False):
        guarded = own[~own.isin([UNPROTECTED, JOINT, *NEVER_LEARNING])]
        protected = [*guarded.index[guarded == method_of(run.champion, run.settings)], *guarded.index, None]
        opening = {"": "", NO_BASE: "From scratch, "}.get(base, f"From the base {base}, ")
        yield Group(opening, list(own.index), protected[0], [*own.index[own == UNPROTECTED], None][0])
