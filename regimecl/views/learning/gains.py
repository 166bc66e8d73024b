"""The answer that the pages on learning open with: what was added, and what protection kept."""

from collections.abc import Sequence

import pandas as pd

from regimecl.data.selection import where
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
from regimecl.views.blocks import Headline, Headlines, Notes, ReportSection
from regimecl.views.charts.chart import LEAST_SPAN, Chart
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.theme import BLUE, GREY, RED, style_of
from regimecl.views.validation.scores import long_loss
from regimecl.wording import listed, loss_name, sentence

_NO_BASE = "What learning added is not measured here: that takes a backtest with base among its methods."
_NO_RIVAL = "What protection kept is not measured here: that takes a backtest with finetune among its methods."
_TOO_SOON = "No crisis has been learnt yet, so there is none to forget."


def learning_section(run: Run, title: str, methods: Sequence[str] = ()) -> ReportSection:
    """By default the crises are drawn for a protected and an unprotected method of each group."""
    added: list[str] = []
    kept = []
    tiles = []
    lines = []
    if len(run.methods) + len(run.ablations) > 1:  # a store has nothing to compare, and is spared its tests
        gains = where(run.gains(), horizon=run.headline_horizon)
        added += gain_findings(gains, run.headline_horizon)
        tiles += [_gain(row) for _, row in gains.iterrows()]
    for group in groups_of(run, methods):
        pair = list(filter(None, (group.protected, group.unprotected)))
        lines.append(losses := _since_learnt(run, pair + group.methods if methods or not pair else pair))
        if len(losses):
            finding, more = _protection(run, group, losses)
            kept.append(finding)
            tiles += more
    missing = [_NO_BASE] * ("base" not in run.methods)
    missing += [_NO_RIVAL] * (not any(group.unprotected for group in groups_of(run)))
    answer = added[:1] + kept[:1] or missing[:1] or [_TOO_SOON]
    losses = pd.concat(lines, axis=1)
    rest = Notes(line for line in added + kept + missing if line not in answer)
    terms = explained("QLIKE", "the base", "forgetting") | models_explained(losses, run.settings)
    chart = _crises(run, losses) if len(losses) else None
    return ReportSection(title, " ".join(answer), [Headlines(tiles), rest, chart], terms)


def _since_learnt(run: Run, methods: list[str]) -> pd.DataFrame:
    """By crisis and date, each method's loss on it, relative to the first method's when the crisis had just ended."""
    rows = where(run.crisis_losses, trained=True).sort_values("date", kind="stable")
    losses = rows.pivot_table("loss", ["crisis", "date"], "model", "last", sort=False)
    losses = losses.reindex(columns=list(dict.fromkeys(methods))).dropna(subset=methods[0])
    return losses.div(losses[methods[0]].groupby("crisis").transform("first"), axis=0) - 1


def _protection(run: Run, group: Group, losses: pd.DataFrame) -> tuple[str, list[Headline]]:
    """What a group's losses on the crises have come to, from `_since_learnt`."""
    own = losses.iloc[:, 0]
    rival = group.unprotected
    if not (group.protected and rival and losses[rival].count()):
        now = own.groupby("crisis", sort=False).last()
        changes = listed((f"{change:+z.1%} on {crisis}" for crisis, change in now.items()), None)
        words = f"the loss of the {called(own.name, run.settings)} has changed by {changes} since it learnt them"
        return sentence(group.opening + words), []
    gaps = ((1 + losses[rival]) / (1 + own) - 1).groupby("crisis", sort=False).agg(["last", "max"])
    told = [f"{abs(gap):.1%} {'lower' if gap < 0 else 'higher'} on {name}" for name, gap in gaps["last"].items()]
    words = f"{group.opening}without protection ({rival}) the loss would now be {listed(told, None)}"
    if gaps.abs().max(axis=None) < SMALLEST_GAIN:
        words += ", which is too small to matter"
    elif (worst := gaps["max"].max()) > max(gaps["last"].max(), 0) + SMALLEST_GAIN:
        words += f"; on the way it was up to {worst:.1%} higher on {gaps['max'].idxmax()}"
    return sentence(words), [_kept(group.opening + name, *row) for name, row in gaps.iterrows()]


def _gain(row: pd.Series) -> Headline:
    weight = weight_of(row["change"], row["result"])
    label = "Learning, over the base" if row["source"] == LEARNING else f"From {source_name(row['source'])}"
    colour = GREY if weight != "significant" else BLUE if row["change"] < 0 else RED
    return Headline(label, f"{row['change']:+z.1%}", f"in the {row['horizon']}-day error", weight, colour=colour)


def _kept(crisis: str, gap: float, worst: float) -> Headline:
    slight = abs(gap) < SMALLEST_GAIN
    details = "in its loss today" + (", too small to matter" if slight else ""), f"at worst {worst:+z.1%}"
    colour = GREY if slight else BLUE if gap > 0 else RED
    return Headline(f"{crisis} without protection", f"{gap:+z.1%}", *details, colour=colour)


def _crises(run: Run, losses: pd.DataFrame) -> Chart:
    note = (
        f"{loss_name(long_loss(run))} on the crisis's days, with the weights of each later date, relative to the "
        "protected net's when it had just ended. A line that climbs is forgetting. "
        "Those days were trained on, so this is memory and not skill."
    )
    chart = Chart("The loss on each crisis, through the years after", note, "Change in loss", "+.1%", name="crises")
    crises = losses.index.unique("crisis")
    of_base = set(where(run.crisis_losses, source="base")["crisis"])
    titles = [name + (", as the base remembers it" if name in of_base else "") for name in crises]
    panels = chart.panels(titles, min(len(titles), 3), {}, {"autorangeoptions_include": (-LEAST_SPAN, LEAST_SPAN)})
    for axes, crisis in zip(panels, crises, strict=True):
        for method, line in losses.xs(crisis).sort_index().items():
            legend = {"legendgroup": method, "showlegend": crisis == crises[0]}
            chart.line(line.dropna(), called(method, run.settings), style_of(method), 2.4, **axes, **legend)
    return chart.set_layout(margin_t=72, legend_y=1 + 30 / chart.height)
