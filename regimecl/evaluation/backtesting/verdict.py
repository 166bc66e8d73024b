"""The validation pack in plain words. Every claim is read from a test."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from regimecl.evaluation.backtesting.doubts import failed_assets, fails_everywhere, too_good
from regimecl.evaluation.backtesting.gains import gain_findings, gain_table, groups_of
from regimecl.evaluation.backtesting.periods import loss_horizons, over_assets, relative_column
from regimecl.evaluation.backtesting.record import JOINT, RunRecord
from regimecl.evaluation.backtesting.risk_verdict import risk_findings
from regimecl.evaluation.backtesting.summary import summary_by_asset, typical_asset
from regimecl.settings import Settings
from regimecl.wording import above_or_below, counted, listed

MOST_NAMED = 7
"""With more models, a finding on each of them names only the champion and its rivals."""

_listed = partial(listed, most=None)


def verdict(run: RunRecord, summary: pd.DataFrame, tables: Mapping[str, pd.DataFrame], notices: Sequence[str]) -> str:
    """A finding a line. The first answers whether the champion beats the reference."""
    champion, reference, headline, settings = run.champion, run.reference, run.headline_horizon, run.settings
    own, tests, comparisons = summary.loc[champion], tables["tests"], tables["comparisons"]
    if not own["days"]:
        findings = [f"No forecast of {champion} can be scored yet: there is no outcome on a day that all models cover."]
    else:
        labels, long = _labels(run, reference), run.supplied.headline_loss(champion)
        duels = comparisons[(comparisons["model"] == champion) & ~comparisons["against"].isin(run.ablations)]
        named = [_labels(run, rival).get(loss) for rival, loss in zip(duels["against"], duels["loss"], strict=True)]
        duels = duels.assign(label=named).dropna(subset="label")
        # Days that the settings were tuned on prove nothing, so the answer rests on the later ones if there are any.
        kind, scope = "all", ""
        if own["in_sample_days"] == own["days"]:
            scope = "On in-sample days, "
        elif own["in_sample_days"]:
            kind, scope = "untuned", "On the days after tuning, "
        skill = list(_skill(run, scope, duels[duels["kind"] == kind], tests))
        by_asset = summary_by_asset(tables, loss_horizons(run.horizons), reference, ())
        gains = [
            *_crises(own, reference, long, duels[(duels["kind"] == "crisis") & (duels["loss"] == long)]),
            *_storms(run, own, tables["scores"], long),
        ]
        findings = [
            *skill[:1],
            *too_good(run, summary, by_asset),
            *gain_findings(gain_table(run, tables), headline),
            *_other_starts(run, summary["average_forgetting"].dropna()),
            *skill[1:],
            *_assets_won(run, tables["scores"][tables["scores"]["kind"] == kind], labels, tests),
            *_in_sample(own, settings),
            *_confidence_set(own, labels, len(summary) - len(run.ablations), settings.validation.confidence_set_size),
            *([] if fails_everywhere(tests, reference) else gains),
            *risk_findings(own, tests[tests["model"] == champion], headline, settings.validation.significance),
            *_steadiness(run, summary),
            *_memory(summary, champion),
        ]
        findings = _named_once(findings, list(labels.values())) if len(labels) > 1 else findings
    return "\n".join([*findings, *(f"Notice: {' '.join(notice.split())}" for notice in notices)])


def _labels(run: RunRecord, rival: str | None) -> dict[str, str]:
    """The losses on which the champion meets a rival. Pinball loss is left to the tables wherever FZ0 scores VaR."""
    shared = run.supplied.losses(run.champion, rival)
    labels = {f"qlike_{horizon}d": f"{horizon}-day volatility" for horizon in (1, run.headline_horizon)}
    labels |= {"fz0": "VaR/ES"} if "fz0" in shared else {"pinball": "99% VaR"}
    return {loss: label for loss, label in labels.items() if loss in shared}


def _skill(run: RunRecord, scope: str, duels: pd.DataFrame, tests: pd.DataFrame) -> Iterator[str]:
    champion, reference = run.champion, run.reference
    failed, significance = listed(failed_assets(tests, reference)), run.settings.validation.significance
    # A significant difference that counts as a tie is one that the assets do not bear out.
    duels = duels.assign(
        result=duels["result"].mask((duels["result"] == "tied") & (duels["p"] < significance), "uneven")
    )
    if reference is None:
        yield f"No challenger was run, so this run does not show whether {champion} beats GARCH."
    elif fails_everywhere(tests, reference):
        yield f"{champion} cannot be compared with {reference}, which fails on {failed}."
    elif not _labels(run, reference):
        yield f"{champion} cannot be compared with {reference}, as every loss needs a figure that it does not give."
    elif reference != champion:
        without = f" That leaves out {failed}, where {reference} fails." if failed else ""
        yield f"{scope}{champion} {_duel(duels[duels['against'] == reference], reference)}.{without}"
    others = [name for name in duels["against"].unique() if name != reference and name in run.rivals]
    # Rivals that fare alike share a sentence.
    alike: dict[tuple[str, ...], list[str]] = {}
    for rival in others:
        rows = duels[duels["against"] == rival]
        alike.setdefault((*rows["loss"], *rows["result"]), []).append(rival)
    for group in alike.values():
        names = [f"{name} (the net trained on all history)" if name == JOINT else name for name in group]
        yield f"It {_duel(duels[duels['against'] == group[0]], _listed(names))}."
    lost = duels.loc[(duels["result"] == "worse") & ~duels["against"].isin([reference, *others]), "against"].unique()
    if len(lost):
        yield f"It is worse than {_listed(list(lost))} on at least one loss."


def _duel(rows: pd.DataFrame, rival: str) -> str:
    """A predicate such as "beats har on ...", from one rival's row for each loss."""
    on = {result: _listed(list(group["label"])) for result, group in rows.groupby("result")}
    if set(on) == {"untested"}:
        return f"cannot be compared with {rival}: {counted(rows['days'].max(), 'day')} are too few for a test"
    wording = {
        "worse": "is worse on",
        "tied": "shows no significant difference on",
        "uneven": "owes its lead to too few assets on",
        "untested": "is untested on",
    }
    rest = _listed([f"{words} {on[result]}" for result, words in wording.items() if result in on], last="and it")
    if "better" not in on:
        return f"does not beat {rival}: it {rest}"
    return f"beats {rival} on {on['better']}" + (f", but it {rest}" if rest else "")


def _assets_won(run: RunRecord, scores: pd.DataFrame, labels: dict[str, str], tests: pd.DataFrame) -> Iterator[str]:
    if not labels or run.reference in (None, run.champion) or fails_everywhere(tests, run.reference):
        return
    own = typical_asset(scores, loss_horizons(run.horizons), run.reference).loc[run.champion]
    if own["assets_compared"] > 2:  # the median of two is their mean
        parts: list[str] = []
        for loss, label in labels.items():
            if pd.isna(median := own[f"{loss}_median"]):  # no outcome is known yet
                continue
            figure = (
                f"difference {median:+z.3f}" if loss == "fz0" else f"{'' if parts else 'median ratio '}{median:.3f}"
            )
            parts.append(f"{own[f'{loss}_won']:,.0f} in {label} ({figure})")
        yield f"Of {own['assets_compared']:,.0f} assets, it is ahead of {run.reference} on {_listed(parts)}."


def _in_sample(own: pd.Series, settings: Settings) -> Iterator[str]:
    if own["in_sample_days"]:
        yield (
            f"{own['in_sample_days']:,} of the {own['days']:,} days are in-sample: the settings were tuned on data "
            f"up to {settings.tuned_until}. The tables and the findings below include them, and so flatter the net."
        )


def _confidence_set(own: pd.Series, labels: dict[str, str], models: int, size: float) -> Iterator[str]:
    if left_out := [label for loss, label in labels.items() if own[f"mcs_{loss}_p"] < size]:
        yield f"Of the {models} models, it is outside the {1 - size:.0%} confidence set for {_listed(left_out)}."


def _crises(own: pd.Series, reference: str | None, loss: str, duels: pd.DataFrame) -> Iterator[str]:
    parts = []
    for row in duels[(duels["against"] == reference) & (duels["loss"] != "fz0")].itertuples():  # FZ0 has no ratio
        change = own[f"{loss}_ratio_in_{row.period}"] - 1
        doubt = {"tied": " (not significant)", "untested": " (too short to test)"}.get(row.result, "")
        parts.append(f"{abs(change):.0%} {'lower' if change < 0 else 'higher'} in {row.period}{doubt}")
    if parts:
        yield f"Its error in {duels['label'].iloc[0]} against {reference}'s is {_listed(parts)}."


def _storms(run: RunRecord, own: pd.Series, scores: pd.DataFrame, loss: str) -> Iterator[str]:
    """Named crises were picked in hindsight, and reward a model that always expects one. These days were not."""
    if pd.isna(ratio := own["stormy_qlike_ratio"]) or run.reference == run.champion:
        return
    crises = (run.regimes.index[run.regimes["state"] == "crisis"]).astype(str)
    inside = scores[(scores["kind"] == "regime") & scores["period"].isin(crises)]
    won = ""
    if len(inside):
        regimes = over_assets(inside, {loss: run.headline_horizon}, run.reference)
        ratios = regimes.loc[regimes["model"] == run.champion, relative_column(loss)].dropna()
        won = f", and it is lower in {(ratios < 1).sum()} of {counted(len(ratios), 'crisis regime')}"
    yield (
        f"On days known to be stormy, its {run.headline_horizon}-day error is {abs(ratio - 1):.0%} "
        f"{'lower' if ratio < 1 else 'higher'} than {run.reference}'s{won}."
    )


def _steadiness(run: RunRecord, summary: pd.DataFrame) -> Iterator[str]:
    shown = [name for name in run.models if len(summary) <= MOST_NAMED or name in (run.champion, *run.rivals)]
    rows = summary.loc[shown].drop(run.ablations, errors="ignore").dropna(subset="movement").itertuples()
    if figures := [f"{row.Index} {row.movement:.1%} and {row.peak_to_trough:.1f}" for row in rows]:
        yield f"The 99% VaR's mean daily move, and its peak over its trough: {'; '.join(figures)}."


def _other_starts(run: RunRecord, forgetting: pd.Series) -> Iterator[str]:
    for opening, _, *pair in groups_of(run):
        if opening and set(pair) <= set(forgetting.index):
            kept, lost = map(above_or_below, forgetting[pair])
            yield f"{opening}the loss on past regimes ends {kept} its best with protection, and {lost} without."


def _memory(summary: pd.DataFrame, champion: str) -> Iterator[str]:
    forgetting = summary["average_forgetting"].dropna()
    if champion in forgetting:
        plain = forgetting.get("finetune") if champion != "finetune" else None
        beside = "" if plain is None else f", and finetune's {above_or_below(plain)}"
        own = above_or_below(forgetting[champion])
        yield f"On past regimes, which it trained on, its loss is {own} its best{beside}."


def _named_once(findings: list[str], labels: list[str]) -> list[str]:
    """Spell out the full list of losses the first time only."""
    whole = _listed(labels)
    before, first, after = "\n".join(findings).partition(whole)
    return (before + first + after.replace(whole, "all three" if len(labels) == 3 else "both")).split("\n")
