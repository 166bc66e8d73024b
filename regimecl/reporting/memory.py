"""The crisis memory: which days it holds, how often it steered a step, and the gate's record."""

import pandas as pd

from regimecl.backtesting.results import RunResults
from regimecl.reporting.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Table
from regimecl.reporting.theme import GREY, RED, STATES, VIOLET, ZONES, style_of, styled
from regimecl.reporting.timeline import days, name_crises, span_of, values
from regimecl.settings import NO_BASE
from regimecl.wording import counted, heading, listed

RULINGS = {"passed": ZONES["green"], "shortened": ZONES["yellow"], "refused": RED}
_RULING_SYMBOLS = {"passed": "circle", "shortened": "diamond", "refused": "x"}
_ROLES = {"ordinary": GREY, "pinned": STATES["crisis"], "held-out": VIOLET}


def remembering_methods(run: RunResults) -> list[str]:
    holding = {*run.memory["model"], *run.updates.loc[run.updates["gate"].isin(RULINGS), "model"]}
    return [method for method in run.methods if method in holding]


def memory_section(run: RunResults, method: str | None = None) -> ReportSection:
    method = method or next(iter(remembering_methods(run)), None)
    if method is None:
        return ReportSection("Crisis memory", "No method here holds a memory; agem and replay do.")
    held, updates = (table[table["model"] == method] for table in (run.memory, run.updates))
    gated = updates[updates["gate"].isin(RULINGS)]
    roles, rulings = held["role"].value_counts(), gated["gate"].value_counts()
    crises = held.loc[held["role"] == "pinned", "crisis"].nunique()
    projected = updates["projected"].sum() / max(updates["steps"].sum(), 1)
    record = listed(f"{decision} {rulings.get(decision, 0):,}" for decision in RULINGS)
    answer = (
        f"{method} holds {counted(roles.get('pinned', 0), 'asset-day')} from {counted(crises, 'crisis', 'crises')}; "
        f"the projection acted on {projected:.0%} of its steps, and the gate "
        + (f"{record} of {counted(len(gated), 'update')}." if len(gated) else "has judged no update.")
    )
    headlines = [
        Headline("Pinned", f"{roles.get('pinned', 0):,}", "asset-days of crises", _ROLES["pinned"]),
        Headline("Ordinary", f"{roles.get('ordinary', 0):,}", "asset-days from other times", _ROLES["ordinary"]),
        Headline("Held out", f"{roles.get('held-out', 0):,}", "asset-days for the gate", _ROLES["held-out"]),
        Headline("Projected", f"{projected:.0%}", f"of {counted(updates['steps'].sum(), 'training step')}"),
    ]
    blocks: list[Block] = [Headlines(headlines)]
    if run.settings.base != NO_BASE:
        blocks.append(Notes(["These counts are of your own days. The base's crises are held and guarded beside them."]))
    if len(held):
        blocks.append(_held(run, held))
    if updates["projected"].any():
        blocks.append(_projection(updates, method))
    if len(gated):
        blocks.append(_gate(gated, run.settings.method_of(method)[1].gate.tolerance))
    return ReportSection("Crisis memory", answer, [*blocks, _crises(run, held), _record(updates)])


def _held(run: RunResults, held: pd.DataFrame) -> Chart:
    first, last = span_of(held["date"])
    period, unit = ("Q", "quarter") if (last - first).days > 3000 else ("M", "month")
    counts = pd.crosstab(held["date"].dt.to_period(period), held["role"])
    middles = counts.index.start_time + (counts.index.end_time - counts.index.start_time) / 2
    figure = styled(y=f"Asset-days a {unit}", height=330)
    for role in (role for role in _ROLES if role in counts):
        figure.add_bar(x=days(middles), y=counts[role], name=role, marker_color=_ROLES[role])
    name_crises(figure, run.crises, (first, last))
    figure.update_layout(
        barmode="stack",
        bargap=0.1,
        hovermode="x unified",
        legend_traceorder="normal",
        showlegend=True,
        xaxis_hoverformat="Q%q %Y" if period == "Q" else "%b %Y",
        yaxis_range=[0, 1.15 * counts.sum(axis=1).max()],
    )
    note = "On the last day. An asset-day is one asset's example of one day."
    return Chart("Which days are held", figure, note, name="memory")


def _projection(updates: pd.DataFrame, method: str) -> Chart:
    years = updates.groupby(updates["date"].dt.year)[["projected", "steps"]].sum()
    figure = styled(y="Share of the year's steps", y_format=".0%")
    figure.add_bar(
        x=years.index,
        y=values(years["projected"] / years["steps"].clip(lower=1)),
        marker_color=style_of(method).colour,
        hovertemplate="%{x}: %{y:.0%}<extra></extra>",
    )
    figure.update_xaxes(tickformat="d", dtick=len(years) // 7 + 1, showgrid=False)
    note = "It acts when a step would raise the loss on the memory."
    return Chart("How often the projection acted", figure, note, half=True)


def _gate(gated: pd.DataFrame, tolerance: float) -> Chart:
    figure = styled(y="Worst crisis's loss, since pinning", y_format="+.1~%")
    for decision, colour in RULINGS.items():
        rows = gated[gated["gate"] == decision]
        figure.add_scatter(
            x=days(rows["date"]),
            y=values(rows["worst_ratio"] - 1),
            customdata=values(rows["kept"]),
            mode="markers",
            name=decision,
            marker={"color": colour, "symbol": _RULING_SYMBOLS[decision], "size": 6},
            hovertemplate="%{x|%d %b %Y}: %{y:+.1%}, with %{customdata:.0%} of the update kept",
        )
    limit = {"mode": "lines", "line": {"color": GREY, "dash": "dash", "width": 1.5}, "hoverinfo": "skip"}
    figure.add_scatter(x=days(gated["date"].iloc[[0, -1]]), y=[tolerance] * 2, name="limit", **limit)
    note = "On held-out days, with the weights that were kept."
    return Chart("The gate's record", figure, note, half=True, name="gate")


def _crises(run: RunResults, held: pd.DataFrame) -> Table:
    frame = run.crises[["name", "start", "end", "pinned"]].set_axis(["Crisis", "Start", "End", "Pinned on"], axis=1)
    for role, column in (("pinned", "Pinned"), ("held-out", "Held out")):
        counts = held.loc[held["role"] == role, "crisis"].value_counts()
        frame[column] = counts.reindex(frame["Crisis"], fill_value=0).to_numpy()
    return Table("The crises", frame.sort_values("Start"), note="A crisis is pinned once it has ended.")


def _record(updates: pd.DataFrame) -> Table:
    names = ["date", "reason", "rows", "steps", "projected", "gate", "kept", "worst_crisis", "worst_ratio"]
    frame = updates[names].iloc[::-1].rename(columns=heading)
    tints = {"Gate": [RULINGS.get(decision) for decision in frame["Gate"]]}
    return Table("Every update", frame, {"Projected": ".1f", "Kept": ".0%"}, tints=tints, folded=True)
