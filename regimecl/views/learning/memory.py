"""The crisis memory: which days it holds, how often it steered a step, and the gate's record."""

from dataclasses import replace

import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.settings import NO_BASE
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject, Table, scope_of
from regimecl.views.charts.theme import GREY, RED, STATES, VIOLET, ZONES, faded, plain, style_of, styled
from regimecl.views.charts.timeline import days, name_crises, span_of, values
from regimecl.views.charts.units import price_axis
from regimecl.views.glossary import explained, models_explained
from regimecl.views.learning.crises import episodes
from regimecl.wording import counted, heading, listed

RULINGS = {"passed": ZONES["green"], "shortened": ZONES["yellow"], "refused": RED}
_RULING_SYMBOLS = {"passed": "circle", "shortened": "diamond", "refused": "x"}
_ROLES = {"ordinary": GREY, "pinned": STATES["crisis"], "held-out": VIOLET}
_ROLE_SYMBOLS = {"ordinary": "circle", "held-out": "square-open", "pinned": "diamond"}
_COUNTS = {"pinned": "Pinned", "held-out": "Held out"}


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
    # A day can be held twice, for a named crisis and for the detected one that it overlaps.
    held = held.assign(crisis=held["crisis"].map(episodes(run.crises)).fillna(held["crisis"])).drop_duplicates()
    gated = updates[updates["gate"].isin(RULINGS)]
    roles, rulings = held["role"].value_counts(), gated["gate"].value_counts()
    crises = held.loc[held["role"] == "pinned", "crisis"].nunique()
    inherited = _base_crises(of_base)
    projected = updates["projected"].sum() / max(updates["steps"].sum(), 1)
    record = listed(f"{decision} {rulings.get(decision, 0):,}" for decision in RULINGS)
    answer = (
        f"{method} holds {counted(roles.get('pinned', 0), 'asset-day')} from {counted(crises, 'crisis', 'crises')} "
        f"of your prices{', and the crises of its base' * bool(len(inherited.frame))}; the projection acted on "
        f"{projected:.0%} of its steps, and the gate "
        + (f"{record} of {counted(len(gated), 'update')}." if len(gated) else "has judged no update.")
    )
    headlines = [
        Headline("Pinned", f"{roles.get('pinned', 0):,}", "asset-days of crises", _ROLES["pinned"]),
        Headline("Ordinary", f"{roles.get('ordinary', 0):,}", "asset-days from other times", _ROLES["ordinary"]),
        Headline("Held out", f"{roles.get('held-out', 0):,}", "asset-days for the gate", _ROLES["held-out"]),
        Headline("Projected", f"{projected:.0%}", f"of {counted(updates['steps'].sum(), 'training step')}"),
    ]
    shown: list[Chart | Table] = []
    if len(held):
        shown += [_on_prices(run, held, asset or run.shown_asset), _held(run, held), _days(held)]
    shown += [_crises(run, held), inherited]
    if updates["projected"].any():
        shown.append(_projection(updates, method))
    if len(gated):
        shown.append(_gate(gated, run.settings.method_of(method)[1].gate.tolerance))
    blocks: list[Block] = [Headlines(headlines)]
    if run.settings.base != NO_BASE and of_base.empty:
        blocks.append(Notes(["These are your own days. Nothing of the base's is recorded here."]))
    blocks += [replace(block, subject=block.subject._replace(model=method)) for block in (*shown, _record(updates))]
    terms = explained("pinned", "held out", "the gate", "the projection", "the base")
    return ReportSection("Crisis memory", answer, blocks, terms | models_explained([method], run.settings))


def _on_prices(run: Run, held: pd.DataFrame, asset: str) -> Chart:
    prices, own = run._rows("prices", asset=asset), held[held["asset"] == asset]
    figure, closes = styled(height=400), prices.set_index("date")["close"]
    line = {"color": faded(GREY, 0.7), "width": 1}
    figure.add_scatter(x=days(closes.index), y=values(closes), name="close", line=line, hoverinfo="skip")
    for role, symbol in _ROLE_SYMBOLS.items():
        rows = own[own["role"] == role]
        figure.add_scatter(
            x=days(rows["date"]),
            y=values(closes.reindex(rows["date"])),
            text=list(map(plain, rows["crisis"])),
            mode="markers",
            name=role,
            marker={"color": _ROLES[role], "symbol": symbol, "size": {"ordinary": 3, "pinned": 9}.get(role, 6)},
            hovertemplate="%{x|%d %b %Y} %{text}",
        )
    name_crises(figure, run.crises, span_of(closes.index))
    figure.update_layout(yaxis=price_axis(prices), showlegend=True)
    note = f"Each mark is a day of {asset}'s that is in memory now: {own['date'].nunique():,} in all."
    return Chart("The days held, on the price", figure, note, subject=Subject(asset))


def _days(held: pd.DataFrame) -> Table:
    frame = held[["date", "asset", "role", "crisis"]].sort_values(["date", "asset"]).rename(columns=heading)
    return Table("Every day held", frame, note="Of all your assets.", folded=True)


def _base_crises(of_base: pd.DataFrame) -> Table:
    rows = of_base[of_base["crisis"] != ""]
    counts = rows.pivot_table("rows", "crisis", "role", "sum", sort=False).reindex(columns=list(_COUNTS))
    frame = counts.fillna(0).astype(int).rename(index=lambda name: name.removeprefix("base:"), columns=_COUNTS)
    note = "From the markets that the base was trained on. Each row in memory is an average, so it has no date."
    return Table(
        "The base's crises", frame.rename_axis(index="Crisis", columns=None).reset_index(), note=note, half=True
    )


def _held(run: Run, held: pd.DataFrame) -> Chart:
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
    return Chart("How many days are held", figure, note, name="memory", subject=Subject(scope_of(run.assets)))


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
    figure = styled(y="Worst crisis's loss, since pinning", y_format="+.3~%")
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


def _crises(run: Run, held: pd.DataFrame) -> Table:
    whole = run.crises.groupby(run.crises["name"].map(episodes(run.crises)).rename("Crisis"))
    frame = whole.agg(Start=("start", "min"), End=("end", "max"), **{"Pinned on": ("pinned", "min")})
    for role, column in _COUNTS.items():
        frame[column] = held.loc[held["role"] == role, "crisis"].value_counts().reindex(frame.index, fill_value=0)
    note = "A crisis is pinned once it has ended. A detected one that overlaps a named one counts as part of that."
    return Table("The crises of your prices", frame.sort_values("Start").reset_index(), note=note, half=True)


def _record(updates: pd.DataFrame) -> Table:
    names = ["date", "reason", "rows", "steps", "projected", "gate", "kept", "worst_crisis", "worst_ratio"]
    frame = updates[names].iloc[::-1].rename(columns=heading)
    tints = {"Gate": [RULINGS.get(decision) for decision in frame["Gate"]]}
    return Table("Every update", frame, {"Projected": ".1f", "Kept": ".0%"}, tints=tints, folded=True)
