"""The validation pack in plain words. Every claim is read from a test."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd
from scipy.special import bdtrc

from regimecl.backtesting.periods import over_assets, relative_column
from regimecl.backtesting.record import JOINT, RunRecord
from regimecl.evaluation.traffic_light import WINDOW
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
        # Pinball loss is left to the tables, as FZ0 already scores VaR.
        labels = {f"qlike_{horizon}d": f"{horizon}-day volatility" for horizon in (1, headline)}
        labels["fz0"] = "VaR/ES"
        duels = comparisons[(comparisons["model"] == champion) & comparisons["loss"].isin(labels)]
        duels = duels.assign(label=duels["loss"].map(labels))
        long = f"qlike_{headline}d"
        # Days that the settings were tuned on prove nothing, so the answer rests on the later ones if there are any.
        kind, scope = "all", ""
        if own["in_sample_days"] == own["days"]:
            scope = "On in-sample days, "
        elif own["in_sample_days"]:
            kind, scope = "untuned", "On the days after tuning, "
        findings = [
            *_skill(run, scope, duels[duels["kind"] == kind]),
            *_in_sample(own, settings),
            *_confidence_set(own, labels, len(summary), settings.validation.confidence_set_size),
            *_crises(own, reference, long, duels[(duels["kind"] == "crisis") & (duels["loss"] == long)]),
            *_storms(run, own, tables["scores"], long),
            *_risk(own, tests[tests["model"] == champion], headline, settings.validation.significance),
            *_steadiness(run, summary),
            *_memory(summary, champion),
        ]
        findings = _named_once(findings, list(labels.values()))
    return "\n".join([*findings, *(f"Notice: {' '.join(notice.split())}" for notice in notices)])


def _skill(run: RunRecord, scope: str, duels: pd.DataFrame) -> Iterator[str]:
    champion, reference = run.champion, run.reference
    if reference is None:
        yield f"No challenger was run, so this run does not show whether {champion} beats GARCH."
    others = [name for name in duels["against"].unique() if name != reference and name in run.rivals]
    if reference not in (None, champion):
        yield f"{scope}{champion} {_duel(duels[duels['against'] == reference], str(reference))}."
    # Rivals that fare alike share a sentence.
    alike: dict[tuple[str, ...], list[str]] = {}
    for rival in others:
        alike.setdefault(tuple(duels.loc[duels["against"] == rival, "result"]), []).append(rival)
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
    wording = {"worse": "is worse on", "tied": "shows no significant difference on", "untested": "is untested on"}
    rest = _listed([f"{words} {on[result]}" for result, words in wording.items() if result in on], last="and it")
    if "better" not in on:
        return f"does not beat {rival}: it {rest}"
    return f"beats {rival} on {on['better']}" + (f", but it {rest}" if rest else "")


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
    for row in duels[duels["against"] == reference].itertuples():
        change = own[f"{loss}_ratio_in_{row.period}"] - 1
        doubt = {"tied": " (not significant)", "untested": " (too short to test)"}.get(row.result, "")
        parts.append(f"{abs(change):.0%} {'lower' if change < 0 else 'higher'} in {row.period}{doubt}")
    if parts:
        yield f"Its error in {duels['label'].iloc[0]} against {reference}'s is {_listed(parts)}."


def _storms(run: RunRecord, own: pd.Series, scores: pd.DataFrame, loss: str) -> Iterator[str]:
    """Named crises were picked in hindsight, and reward a model that always expects one. These days were not."""
    if pd.isna(ratio := own.get("stormy_qlike_ratio")) or run.reference == run.champion:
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
    if "movement" in summary:
        shown = [name for name in run.models if len(summary) <= MOST_NAMED or name in (run.champion, *run.rivals)]
        rows = summary.loc[shown].dropna(subset="movement").itertuples()
        if figures := [f"{row.Index} {row.movement:.1%} and {row.peak_to_trough:.1f}" for row in rows]:
            yield f"The 99% VaR's mean daily move, and its peak over its trough: {'; '.join(figures)}."


def _risk(own: pd.Series, tests: pd.DataFrame, long: int, significance: float) -> Iterator[str]:
    names = {
        "kupiec_99_p": "Kupiec",
        "christoffersen_p": "Christoffersen",
        "es_z1_p": "ES Z1",
        "es_z2_p": "ES Z2",
        "pit_p": "PIT",
        f"coverage_{long}d_p": f"{long}-day coverage",
    }
    tested = {name: tests[column].dropna() for column, name in names.items() if column in tests}
    tested = {name: p for name, p in tested.items() if len(p)}
    failed = [name for name, p in tested.items() if _fails(p, significance)]
    rate = f"Its 99% VaR was breached on {own['breach_rate_99']:.2%} of {counted(own['forecasts'], 'forecast')}."
    if own["assets"] == 1:
        passed = [name for name in tested if name not in failed]
        results = [f"{verb} {_listed(group)}" for verb, group in (("passes", passed), ("fails", failed)) if group]
        yield f"{rate} It {_listed(results, last='but')}."
    else:
        counts = ", ".join(f"{name} {(p >= significance).sum()}/{len(p)}" for name, p in tested.items())
        judgement = f"It fails {_listed(failed)} by more than chance." if failed else "No test fails beyond chance."
        yield f"{rate} Assets passing: {counts}. {judgement}"
    if own["days"] < WINDOW:
        yield f"With only {counted(own['days'], 'day')}, these tests would miss most faults."
    if red := list(tests.loc[tests["zone"] == "red", "asset"]):
        yield f"On the last day the Basel traffic light is red for {_listed(red[:5] + ['others'] * (len(red) > 5))}."


def _fails(p: pd.Series, significance: float) -> bool:
    """Some of many assets fail by chance. More of them than that, or one by far (Bonferroni), is a fault."""
    failures = int((p < significance).sum())
    too_many = failures > 1 and bdtrc(failures - 1, len(p), significance) < significance
    return too_many or p.min() < significance / len(p)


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
