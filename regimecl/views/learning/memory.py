"""The crisis memory: which days it holds, how often it steered a step, and the gate's record."""

from dataclasses import replace

import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.similar_days import episode_of
from regimecl.views.blocks import Block, Chart, Headline, Headlines, ReportSection, Subject, Table, scope_of
from regimecl.views.charts.theme import GREY, LEAST_SPAN, RED, VIOLET, faded, solid
from regimecl.views.charts.timeline import add_dots, add_line, days, name_crises, over_time
from regimecl.views.charts.units import price_axis
from regimecl.views.columns import RULINGS
from regimecl.views.glossary import called, explained, models_explained
from regimecl.wording import counted, heading, listed

_ROLES = {"pinned": (RED, 9, "diamond"), "held-out": (VIOLET, 6, "square-open"), "ordinary": (GREY, 3, "circle")}
"""The colour, size and symbol of each. A day that is held in several roles counts once, in the first."""
_RULING_SYMBOLS = {"passed": "circle", "shortened": "diamond", "refused": "x"}
_OF_UPDATES = ["date", "reason", "rows", "steps", "projected", "gate", "kept", "worst_crisis", "worst_ratio"]


def remembering_methods(run: Run) -> list[str]:
    gated = run.updates.loc[run.updates["gate"].isin(RULINGS), "model"]
    holding = {*run.memory["model"], *run.base_memory["model"], *gated}
    return [method for method in run.methods if method in holding]


def memory_section(run: Run, method: str | None = None, asset: str | None = None) -> ReportSection:
    """`asset` is the one on whose prices the days are drawn."""
    method = method or next(iter(remembering_methods(run)), None)
    if method is None:
        return ReportSection("Crisis memory", "No method here holds a memory; agem and replay do.")
    held, updates, of_base = (table[table["model"] == method] for table in (run.memory, run.updates, run.base_memory))
    held = pd.concat(held[held["role"] == role].sort_values("date", ascending=False) for role in _ROLES)
    held = held.assign(crisis=episode_of(held["crisis"], run.crises)).drop_duplicates(["asset", "date"])
    own, inherited = (
        _by_crisis(held.assign(rows=1)),
        _by_crisis(of_base).rename(lambda name: name.removeprefix("base:")),
    )
    gated, steps = updates[updates["gate"].isin(RULINGS)], updates["steps"].sum()
    record = listed(f"{decision} {(gated['gate'] == decision).sum():,}" for decision in RULINGS)
    answer = (
        f"The {called(method, run.settings)} holds {counted(len(own), 'crisis', 'crises')} of your prices and "
        f"{len(inherited)} of its base, and the gate "
        + (f"{record} of {counted(len(gated), 'update')}." if len(gated) else "has judged no update.")
    )
    tiles = []
    for role, (colour, *_) in _ROLES.items():
        yours, bases = (held["role"] == role).sum(), of_base.loc[of_base["role"] == role, "rows"].sum()
        detail = f"{counted(yours, 'asset-day')} of yours\n{counted(bases, 'row')} of the base's"
        tiles.append(Headline(role.replace("-", " ").capitalize(), f"{yours + bases:,}", detail, colour))
    tiles.append(
        Headline("Projected", f"{updates['projected'].sum() / max(steps, 1):.0%}", f"of {steps:,} training steps")
    )
    crises = run.crises[run.crises["name"] == episode_of(run.crises["name"], run.crises)].set_index("name")
    crises = crises[["start", "end", "pinned"]].rename(columns={"pinned": "pinned_on"}).sort_values("start")
    crises = crises.join(own.reindex(crises.index, fill_value=0)).reset_index(names="crisis")
    note = (
        "A crisis is pinned once it has ended. The days of a detected one that overlaps a named one count under that."
    )
    from_base = "From the markets that the base was trained on. Each row is an average, so it has no date."
    shown: list[Chart | Table] = [
        *([_on_prices(run, held, asset or run.shown_asset), _by_period(run, held)] if len(held) else []),
        Table("The crises of your prices", crises, note=note, half=True),
        Table("The base's crises", inherited.reset_index(), note=from_base, half=True),
        _gate(gated, run.settings.method_of(method)[1].gate.tolerance),
        Table("Every day held", held[["date", "asset", "role", "crisis"]], note="Crisis days come first.", folded=True),
        Table("Every update", updates[_OF_UPDATES][::-1], folded=True),
    ]
    blocks: list[Block] = [replace(block, subject=block.subject._replace(model=method)) for block in shown]
    terms = explained("pinned", "held out", "the gate", "the projection", "the base")
    return ReportSection(
        "Crisis memory", answer, [Headlines(tiles), *blocks], terms | models_explained([method], run.settings)
    )


def _by_crisis(held: pd.DataFrame) -> pd.DataFrame:
    counts = held[held["role"] != "ordinary"].pivot_table("rows", "crisis", "role", "sum", sort=False)
    return counts.reindex(columns=["pinned", "held-out"]).fillna(0).astype(int).rename(columns=heading)


def _on_prices(run: Run, held: pd.DataFrame, asset: str) -> Chart:
    prices, own = run._rows("prices", asset=asset), held[held["asset"] == asset]
    figure, closes = over_time(height=400).update_yaxes(price_axis(prices)), prices.set_index("date")["close"]
    add_line(figure, closes, "close", solid(faded(GREY, 0.7), 1))
    for role, look in reversed(_ROLES.items()):
        add_dots(figure, closes.reindex(own.loc[own["role"] == role, "date"]), role, *look)
    name_crises(figure, run.crises, closes.index)
    note = f"Each mark is a day of {asset}'s that is in memory now: {len(own):,} in all."
    return Chart("The days held, on the price", figure.update_layout(hovermode="closest"), note, subject=Subject(asset))


def _by_period(run: Run, held: pd.DataFrame) -> Chart:
    period, unit = ("Q", "quarter") if held["date"].dt.year.nunique() > 8 else ("M", "month")
    counts = pd.crosstab(held["date"].dt.to_period(period).dt.start_time, held["role"])
    figure = over_time(f"Asset-days a {unit}", height=330, barmode="stack", bargap=0.1, legend_traceorder="normal")
    for role, numbers in counts.items():
        figure.add_bar(x=days(counts.index), y=numbers, name=role, marker_color=_ROLES[role][0])
    name_crises(figure, run.crises, counts.index)
    note, subject = "An asset-day is one asset's example of one day.", Subject(scope_of(run.assets))
    return Chart("How many days are held", figure, note, name="memory", sparse=len(counts) < 3, subject=subject)


def _gate(gated: pd.DataFrame, tolerance: float) -> Chart:
    span = [*LEAST_SPAN, tolerance]
    figure = over_time("Worst crisis's loss, since pinning", "+.3~%", "+.1%", yaxis_autorangeoptions_include=span)
    for decision, rows in gated.set_index("date").groupby("gate"):
        add_dots(figure, rows["worst_ratio"] - 1, decision, RULINGS[decision], 6, _RULING_SYMBOLS[decision])
    figure.add_hline(tolerance, line={"color": GREY, "dash": "dash", "width": 1.5})
    note = "On held-out days, with the weights that were kept. The dashed line is the gate's tolerance."
    return Chart("The gate's record", figure, note, name="gate", sparse=len(gated) < 3)
