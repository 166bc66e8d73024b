"""The answer that the pages on learning open with: what was added, and what protection kept."""

from collections.abc import Sequence

import pandas as pd

from regimecl.evaluation.backtesting.gains import LEARNING, SMALLEST_GAIN, gain_findings, source_name, weight_of
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Subject
from regimecl.views.charts.theme import BLUE, GREY, LEAST_SPAN, RED, line_of, panels
from regimecl.views.charts.timeline import add_line
from regimecl.views.glossary import NEVER_LEARNING, UNPROTECTED, called, explained, method_of, models_explained
from regimecl.views.validation.scores import long_loss
from regimecl.wording import listed, loss_name

_NO_BASE = "What learning added is not measured here: that takes a backtest with `base` among its methods."
_NO_RIVAL = "What protection kept is not measured here: that takes a backtest with `finetune` among its methods."


def learning_section(run: Run, title: str, methods: Sequence[str] = ()) -> ReportSection:
    """By default the crises are drawn for the champion and its unprotected twin."""
    gains = run.gains() if len(run.roles) - len(run.challengers) > 1 else None  # a store has no such rows to test
    findings, tiles = [], []
    if gains is not None:
        findings += gain_findings(gains, run.headline_horizon)
        tiles += [_gain(row) for _, row in gains[gains["horizon"] == run.headline_horizon].iterrows()]
    missing = [] if gains is not None and LEARNING in set(gains["source"]) else [_NO_BASE]
    protected, unprotected = _twins(run, methods)
    shown = list(methods or dict.fromkeys(filter(None, (protected, unprotected))))
    losses = since_learnt(run, protected or shown[0])
    now = losses.groupby("crisis", sort=False).last()
    if protected and unprotected and len(gaps := (now[unprotected] / now[protected] - 1).dropna()):
        words = [f"{abs(gap):.1%} {'lower' if gap < 0 else 'higher'} on {name}" for name, gap in gaps.items()]
        small = ", which is too small to matter" * bool(gaps.abs().max() < SMALLEST_GAIN)
        rival, own = (called(name, run.settings) for name in (unprotected, protected))
        findings.insert(bool(findings), f"The {rival} ends with a loss {listed(words, None)} than the {own}{small}.")
        tiles += [_kept(name, gap, now.loc[name, protected] - 1) for name, gap in gaps.items()]
    elif len(now):
        words = [f"{change - 1:+z.1%} on {name}" for name, change in now[shown[0]].items()]
        findings.append(f"Since it learnt them, the loss of the {called(shown[0], run.settings)} is {listed(words)}.")
        missing += [_NO_RIVAL] * (not methods)
    answer, rest = findings[:2] or missing[:1], findings[2:] + missing[not findings :]
    blocks: list[Block] = [Headlines(tiles), Notes(rest), *([_crises(run, losses, shown)] if len(now) else [])]
    terms = explained("QLIKE", "the base", "forgetting") | models_explained(shown, run.settings)
    return ReportSection(title, " ".join(answer), blocks, terms)


def since_learnt(run: Run, model: str) -> pd.DataFrame:
    """By crisis and date, each method's loss on it over the first one of `model` after it ended."""
    rows = run.crisis_losses[run.crisis_losses["trained"]]
    losses = rows.pivot_table("loss", ["crisis", "date"], "model", "last", sort=False).reindex(columns=run.methods)
    losses = losses.sort_index(level="date", sort_remaining=False).dropna(subset=model)
    return losses.div(losses[model].groupby("crisis").transform("first"), axis=0)


def _twins(run: Run, methods: Sequence[str]) -> tuple[str | None, str | None]:
    """The first protected method, and an unprotected one that starts as it does."""
    kinds = {name: method_of(name, run.settings) for name in methods or run.methods}
    unprotected = [name for name, kind in kinds.items() if kind == UNPROTECTED]
    protected = [name for name, kind in kinds.items() if kind not in (UNPROTECTED, "joint", *NEVER_LEARNING)]
    return next(iter(protected or ([] if methods else [run.champion])), None), next(iter(unprotected), None)


def _gain(row: pd.Series) -> Headline:
    weight = weight_of(row["change"], row["result"])
    label = "Learning, over the base" if row["source"] == LEARNING else f"From {source_name(row['source'])}"
    colour = GREY if weight != "significant" else BLUE if row["change"] < 0 else RED
    return Headline(label, f"{row['change']:+z.1%}", f"in the {row['horizon']}-day error\n{weight}", colour)


def _kept(crisis: str, gap: float, change: float) -> Headline:
    matters = abs(gap) >= SMALLEST_GAIN
    detail = f"in its loss{'' if matters else ', too small to matter'}\nprotected, {change:+z.1%} since learnt"
    return Headline(
        f"{crisis} without protection", f"{gap:+z.1%}", detail, (BLUE if gap > 0 else RED) if matters else GREY
    )


def _crises(run: Run, losses: pd.DataFrame, shown: list[str]) -> Chart:
    by_crisis, from_base = losses.groupby("crisis", sort=False), run.crisis_losses.query("source == 'base'")["crisis"]
    titles = [name + ", as the base remembers it" * (name in set(from_base)) for name, _ in by_crisis]
    columns = min(len(titles), 3)
    figure = panels(titles, columns, 300)
    for place, (_, rows) in enumerate(by_crisis, 1):
        for method in shown:
            look = {"xaxis": f"x{place}", "yaxis": f"y{place}", "legendgroup": method, "showlegend": place == 1}
            add_line(
                figure, rows[method].droplevel("crisis") - 1, called(method, run.settings), line_of(method, 2.4), **look
            )
    figure.update_layout(hovermode="x unified", showlegend=True, margin_t=72).update_xaxes(hoverformat="%d %b %Y")
    figure.update_yaxes(tickformat="+.0%", hoverformat="+.1%", autorangeoptions_include=LEAST_SPAN)
    note = (
        f"{loss_name(long_loss(run))} on the crisis's days, with the weights of each later date, against the first "
        "line's start. A line that climbs is forgetting. The days were trained on, so this is memory and not skill."
    )
    subject, sparse = Subject(model=shown[0] if len(shown) == 1 else None), by_crisis.size().max() < 2
    title = "The loss on each crisis, through the years after"
    return Chart(title, figure, note, name="crises", least_width=260 * columns, sparse=sparse, subject=subject)
