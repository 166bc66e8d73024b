"""The crisis memory: which days it holds, how often it steered a step, and the gate's record."""

import pandas as pd

from regimecl.data.selection import where
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import episode_of
from regimecl.views.blocks import Headline, Headlines, ReportSection, Subject, Table
from regimecl.views.charts.chart import LEAST_SPAN, Chart
from regimecl.views.charts.timeline import name_crises
from regimecl.views.charts.units import price_axis
from regimecl.views.columns import RULINGS
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.theme import GREY, RED, VIOLET, Style, faded
from regimecl.wording import counted, heading, listed

_ROLES = {"pinned": (RED, "diamond", 9), "held-out": (VIOLET, "square-open", 6), "ordinary": (GREY, "circle", 3)}
"""The colour, symbol and size of each. A day that is held in several roles counts once, in the first."""
_RULING_SYMBOLS = {"passed": "circle", "shortened": "diamond", "refused": "x"}
_OF_UPDATES = ["date", "reason", "rows", "steps", "projected", "gate", "kept", "worst_crisis", "worst_ratio"]


def gated_updates(run: Run) -> pd.DataFrame:
    return run.updates[run.updates["gate"].isin(RULINGS)]


def remembering_methods(run: Run) -> list[str]:
    holding = {*run.memory["model"], *run.base_memory["model"], *gated_updates(run)["model"]}
    return [method for method in run.methods if method in holding]


def memory_section(run: Run, method: str | None = None, asset: str | None = None) -> ReportSection:
    """`asset` is the one on whose prices the days are drawn."""
    if not (method := method or next(iter(remembering_methods(run)), None)):
        return ReportSection("Crisis memory", "No method here holds a memory; agem and replay do.")
    tables = run.memory, run.base_memory, run.updates, gated_updates(run)
    held, of_base, updates, gated = (where(table, model=method) for table in tables)
    held = pd.concat(where(held, role=role).sort_values("date", ascending=False) for role in _ROLES)
    held = held.assign(crisis=episode_of(held["crisis"], run.crises), rows=1).drop_duplicates(["asset", "date"])
    own = _by_crisis(held)
    inherited = _by_crisis(of_base).rename(lambda name: name.removeprefix("base:"))
    record = listed(f"{ruling} {len(where(gated, gate=ruling)):,}" for ruling in RULINGS)
    ruled = f"{record} of {counted(len(gated), 'update')}" if len(gated) else "has judged no update"
    answer = (
        f"The {called(method, run.settings)} holds {counted(len(own), 'crisis', 'crises')} of your prices and "
        f"{len(inherited)} of its base, and the gate {ruled}."
    )

    tiles = []
    steps = updates["steps"].sum()
    for role, (colour, *_) in _ROLES.items():
        yours, bases = (where(rows, role=role)["rows"].sum() for rows in (held, of_base))
        details = f"{counted(yours, 'asset-day')} of yours", f"{counted(bases, 'row')} of the base's"
        tiles.append(Headline(role.replace("-", " ").capitalize(), f"{yours + bases:,}", *details, colour=colour))
    share = updates["projected"].sum() / max(steps, 1)
    tiles.append(Headline("Projected", f"{share:.0%}", f"of {steps:,} training steps were steered by the memory"))

    crises = where(run.crises, name=episode_of(run.crises["name"], run.crises)).set_index("name").sort_values("start")
    crises = crises[["start", "end", "pinned"]].join(own.reindex(crises.index, fill_value=0))
    shown = (
        _on_prices(run, held, asset or run.shown_asset),
        Table(
            "The crises of your prices",
            crises.reset_index(names="crisis"),
            "A crisis is pinned once it has ended. A detected one that overlaps a named one counts under that.",
            {"pinned": "Pinned on"},
            half=True,
        ),
        Table(
            "The base's crises",
            inherited.reset_index(),
            "From the markets that the base was trained on. Each row is an average, so it has no date.",
            half=True,
        ),
        _gate(gated, run.settings.method_of(method)[1].gate.tolerance),
        Table("Every day held", held[["date", "asset", "role", "crisis"]], "Crisis days come first.", folded=True),
        Table("Every update", updates[_OF_UPDATES][::-1], folded=True),
    )
    for block in shown:
        block.subject = Subject(block.subject.asset, method)
    terms = explained("pinned", "held out", "the gate", "the projection", "the base")
    terms |= models_explained([method], run.settings)
    return ReportSection("Crisis memory", answer, [Headlines(tiles), *shown], terms)


def _by_crisis(held: pd.DataFrame) -> pd.DataFrame:
    counts = held[held["role"] != "ordinary"].pivot_table("rows", "crisis", "role", "sum", sort=False)
    return counts.reindex(columns=["pinned", "held-out"]).fillna(0).astype(int).rename(columns=heading)


def _on_prices(run: Run, held: pd.DataFrame, asset: str) -> Chart:
    prices = run._rows("prices", asset=asset)
    own = where(held, asset=asset)
    note = f"Each mark is a day of {asset}'s that is in memory now: {len(own):,} in all."
    chart = Chart("The days held, on the price", note, name="memory", height=400, subject=Subject(asset))
    closes = prices.set_index("date")["close"]
    chart.line(closes, "close", faded(GREY, 0.7), 1)
    for role, (colour, symbol, size) in reversed(_ROLES.items()):
        chart.dots(closes.reindex(where(own, role=role)["date"]), role, Style(colour, symbol=symbol), size)
    name_crises(chart, run)
    return chart.axis("yaxis", **price_axis(prices)).set_layout(hovermode="closest")


def _gate(gated: pd.DataFrame, tolerance: float) -> Chart:
    note = "On held-out days, with the weights that were kept. The dashed line is the gate's tolerance."
    chart = Chart("The gate's record", note, "Worst crisis's loss, since pinning", "+.1%", name="gate", least_places=3)
    for ruling, ratios in gated.set_index("date").groupby("gate")["worst_ratio"]:
        chart.dots(ratios - 1, ruling, Style(RULINGS[ruling], symbol=_RULING_SYMBOLS[ruling]), 6)
    chart.rule(tolerance)
    return chart.set_layout(yaxis_autorangeoptions_include=(-LEAST_SPAN, LEAST_SPAN, tolerance))
