"""The answer that the pages on learning open with: what was added, and what protection kept."""

from collections.abc import Sequence

import pandas as pd

from regimecl.evaluation.backtesting.gains import (
    LEARNING,
    SMALLEST_GAIN,
    Group,
    gain_findings,
    groups_of,
    source_name,
    weight_of,
)
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject
from regimecl.views.charts.theme import BLUE, GREY, LEAST_SPAN, RED, line_of, panels
from regimecl.views.charts.timeline import add_line
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.validation.scores import long_loss
from regimecl.wording import listed, loss_name, sentence

_NO_BASE = "What learning added is not measured here: that takes a backtest with base among its methods."
_NO_RIVAL = "What protection kept is not measured here: that takes a backtest with finetune among its methods."

_TOO_SOON = "No crisis has been learnt yet, so there is none to forget."


def learning_section(run: Run, title: str, methods: Sequence[str] = ()) -> ReportSection:
    """By default the crises are drawn for a protected and an unprotected method of each group."""
    added, kept, tiles, lines = list[str](), list[str](), list[Headline](), list[pd.DataFrame]()
    if len(run.methods) + len(run.ablations) > 1:  # a store has nothing to compare, and is spared its tests
        gains = run.gains().query("horizon == @run.headline_horizon")
        added, tiles = list(gain_findings(gains, run.headline_horizon)), [_gain(row) for _, row in gains.iterrows()]
    for group in groups_of(run, methods):
        pair = [name for name in (group.protected, group.unprotected) if name]
        lines.append(
            losses := _since_learnt(run, list(dict.fromkeys(pair + group.methods * bool(methods or not pair))))
        )
        if len(losses):
            finding, more = _protection(run, group, losses)
            kept, tiles = [*kept, finding], tiles + more
    missing = [_NO_BASE] * ("base" not in run.methods)
    missing += [_NO_RIVAL] * (not any(group.unprotected for group in groups_of(run)))
    answer, losses = added[:1] + kept[:1] or missing[:1] or [_TOO_SOON], pd.concat(lines, axis=1)
    rest = [line for line in (*added, *kept, *missing) if line not in answer]
    blocks: list[Block] = [Headlines(tiles), Notes(rest), *([_crises(run, losses)] if len(losses) else [])]
    terms = explained("QLIKE", "the base", "forgetting") | models_explained(losses.columns, run.settings)
    return ReportSection(title, " ".join(answer), blocks, terms)


def _since_learnt(run: Run, methods: list[str]) -> pd.DataFrame:
    """By crisis and date, each method's loss on it, relative to the first method's when the crisis had just ended."""
    rows = run.crisis_losses[run.crisis_losses["trained"]].sort_values("date", kind="stable")
    losses = rows.pivot_table("loss", ["crisis", "date"], "model", "last", sort=False).reindex(columns=methods)
    losses = losses.dropna(subset=methods[0])
    return losses.div(losses[methods[0]].groupby("crisis").transform("first"), axis=0) - 1


def _protection(run: Run, group: Group, losses: pd.DataFrame) -> tuple[str, list[Headline]]:
    """What a group's losses on the crises have come to, from `_since_learnt`."""
    own, tiles = losses.iloc[:, 0], []
    now = own.groupby("crisis", sort=False).last()
    changes = listed((f"{change:+z.1%} on {crisis}" for crisis, change in now.items()), None)
    words = f"the loss of the {called(own.name, run.settings)} has changed by {changes} since it learnt them"
    if group.protected and group.unprotected and losses[group.unprotected].count():
        gaps = ((1 + losses[group.unprotected]) / (1 + own) - 1).groupby("crisis", sort=False).agg(["last", "max"])
        told = [f"{abs(gap):.1%} {'lower' if gap < 0 else 'higher'} on {name}" for name, gap in gaps["last"].items()]
        words = f"without protection ({group.unprotected}) the loss would now be {listed(told, None)}"
        if gaps.abs().max(axis=None) < SMALLEST_GAIN:
            words += ", which is too small to matter"
        elif (worst := gaps["max"].max()) > max(gaps["last"].max(), 0) + SMALLEST_GAIN:
            words += f"; on the way it was up to {worst:.1%} higher on {gaps['max'].idxmax()}"
        tiles = [_kept(f"{group.opening}{name}", *row) for name, row in gaps.iterrows()]
    return sentence(group.opening + words), tiles


def _gain(row: pd.Series) -> Headline:
    weight = weight_of(row["change"], row["result"])
    label = "Learning, over the base" if row["source"] == LEARNING else f"From {source_name(row['source'])}"
    colour = GREY if weight != "significant" else BLUE if row["change"] < 0 else RED
    return Headline(label, f"{row['change']:+z.1%}", f"in the {row['horizon']}-day error\n{weight}", colour)


def _kept(crisis: str, gap: float, worst: float) -> Headline:
    matters = abs(gap) >= SMALLEST_GAIN
    detail = f"in its loss today{'' if matters else ', too small to matter'}\nat worst {worst:+z.1%}"
    return Headline(
        f"{crisis} without protection", f"{gap:+z.1%}", detail, (BLUE if gap > 0 else RED) if matters else GREY
    )


def _crises(run: Run, losses: pd.DataFrame) -> Chart:
    shown = list(losses)
    by_crisis, from_base = losses.groupby("crisis", sort=False), run.crisis_losses.query("source == 'base'")["crisis"]
    titles = [name + ", as the base remembers it" * (name in set(from_base)) for name, _ in by_crisis]
    columns = min(len(titles), 3)
    figure = panels(titles, columns, 300)
    for place, (_, rows) in enumerate(by_crisis, 1):
        for method in shown:
            look = {"xaxis": f"x{place}", "yaxis": f"y{place}", "legendgroup": method, "showlegend": place == 1}
            add_line(
                figure,
                rows[method].droplevel("crisis").dropna().sort_index(),
                called(method, run.settings),
                line_of(method, 2.4),
                **look,
            )
    figure.update_layout(hovermode="x unified", showlegend=True, margin_t=72 + 20 * (len(shown) > 2)).update_xaxes(
        hoverformat="%d %b %Y"
    )
    figure.update_yaxes(tickformat="+.0%", hoverformat="+.1%", autorangeoptions_include=LEAST_SPAN)
    note = (
        f"{loss_name(long_loss(run))} on the crisis's days, with the weights of each later date, relative to the "
        "protected net's when it had just ended. A line that climbs is forgetting. "
        "Those days were trained on, so this is memory and not skill."
    )
    subject, sparse = Subject(model=shown[0] if len(shown) == 1 else None), by_crisis.size().max() < 2
    title = "The loss on each crisis, through the years after"
    return Chart(
        title,
        figure,
        note,
        name="crises",
        least_width=max(260 * columns, 560 * (len(shown) > 2)),
        sparse=sparse,
        subject=subject,
    )
