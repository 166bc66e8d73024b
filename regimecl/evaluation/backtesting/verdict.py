"""The validation pack in plain words. Every claim is read from a test."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from regimecl.evaluation.backtesting.doubts import fails_everywhere, too_good
from regimecl.evaluation.backtesting.gains import gain_findings, gain_table, groups_of
from regimecl.evaluation.backtesting.record import JOINT, RunRecord
from regimecl.evaluation.backtesting.risk_verdict import risk_findings
from regimecl.evaluation.backtesting.summary import Summary, failed_assets
from regimecl.wording import above_or_below, counted, listed

MOST_NAMED = 7
"""With more models, a finding on each of them names only the champion and its rivals."""

_listed = partial(listed, most=None)


def findings(summary: Summary) -> list[str]:
    """The first answers whether the champion beats the reference."""
    run = summary.run
    models = summary.by_model
    tests = summary.tables["tests"]
    duels = summary.tables["comparisons"]
    champion = run.champion
    own = models.loc[champion]
    rules = run.settings.validation
    if not own["days"]:
        return [f"No forecast of {champion} can be scored yet: there is no outcome on a day that all models cover."]
    labels = _labels(run, run.reference)
    forgetting = models["average_forgetting"].dropna()
    duels = duels[(duels["model"] == champion) & ~duels["against"].isin(run.ablations)]
    duels = duels.assign(label=[_labels(run, row.against).get(row.loss) for row in duels.itertuples()])
    duels = duels.dropna(subset="label")
    # Days that the settings were tuned on prove nothing, so the answer rests on the later ones if there are any.
    kind = "all"
    scope = ""
    tuned = own["in_sample_days"]
    if tuned:
        kind, scope = (
            ("all", "On in-sample days, ") if tuned == own["days"] else ("untuned", "On the days after tuning, ")
        )
    skill = list(_skill(run, scope, duels[duels["kind"] == kind], tests))
    compared = run.reference not in (None, champion) and not fails_everywhere(tests, run.reference)

    lines = [*skill[:1], *too_good(summary), *gain_findings(gain_table(summary), run.headline_horizon)]
    lines += [*_other_starts(run, forgetting), *skill[1:]]
    if compared and labels:
        lines += _assets_won(run, summary.typical_asset(kind).loc[champion], labels)
    if tuned:
        lines.append(
            f"{tuned:,} of the {own['days']:,} days are in-sample: the settings were tuned on data up to "
            f"{run.settings.tuned_until}. The tables and the findings below include them, and so flatter the net."
        )
    if left_out := [label for loss, label in labels.items() if own[f"mcs_{loss}_p"] < rules.confidence_set_size]:
        lines.append(
            f"Of the {len(models) - len(run.ablations)} models, it is outside the "
            f"{1 - rules.confidence_set_size:.0%} confidence set for {_listed(left_out)}."
        )
    if compared:
        lines += [*_crises(run, own, duels), *_storms(summary, own)]
    lines += risk_findings(own, tests[tests["model"] == champion], run.headline_horizon, rules.significance)
    lines += [*_steadiness(run, models), *_memory(forgetting, champion)]
    # The full list of losses is spelt out the first time only.
    if short := {2: "both", 3: "all three"}.get(len(labels)):
        before, whole, after = "\n".join(lines).partition(spelt := _listed(labels.values()))
        return (before + whole + after.replace(spelt, short)).split("\n")
    return lines


def _labels(run: RunRecord, rival: str | None) -> dict[str, str]:
    """The losses on which the champion meets a rival. Pinball loss is left to the tables wherever FZ0 scores VaR."""
    shared = run.supplied.losses(run.champion, rival)
    labels = {f"qlike_{horizon}d": f"{horizon}-day volatility" for horizon in (1, run.headline_horizon)}
    labels |= {"fz0": "VaR/ES"} if "fz0" in shared else {"pinball": "99% VaR"}
    return {loss: label for loss, label in labels.items() if loss in shared}


def _skill(run: RunRecord, scope: str, duels: pd.DataFrame, tests: pd.DataFrame) -> Iterator[str]:
    champion = run.champion
    reference = run.reference
    failed = listed(failed_assets(tests, reference))
    # A significant difference that counts as a tie is one that the assets do not bear out.
    uneven = (duels["result"] == "tied") & (duels["p"] < run.settings.validation.significance)
    duels = duels.assign(result=duels["result"].mask(uneven, "uneven"))
    if reference is None:
        yield f"No challenger was run, so this run does not show whether {champion} beats GARCH."
    elif fails_everywhere(tests, reference):
        yield f"{champion} cannot be compared with {reference}, which fails on {failed}."
    elif not _labels(run, reference):
        yield f"{champion} cannot be compared with {reference}, as every loss needs a figure that it does not give."
    elif reference != champion:
        without = f" That leaves out {failed}, where {reference} fails." if failed else ""
        yield f"{scope}{champion} {_duel(duels[duels['against'] == reference], reference)}.{without}"
    alike: dict[str, list[str]] = {}
    lost = []
    for rival, rows in duels[duels["against"] != reference].groupby("against", sort=False):
        if rival in run.rivals:  # those that fare alike share a sentence
            alike.setdefault(_duel(rows, "{}"), []).append(
                rival + (" (the net trained on all history)" if rival == JOINT else "")
            )
        elif (rows["result"] == "worse").any():
            lost.append(rival)
    for predicate, rivals in alike.items():
        yield f"It {predicate.format(_listed(rivals))}."
    if lost:
        yield f"It is worse than {_listed(lost)} on at least one loss."


def _duel(rows: pd.DataFrame, rival: str) -> str:
    """A predicate such as "beats har on ...", from one rival's row for each loss."""
    on = {result: _listed(labels) for result, labels in rows.groupby("result")["label"]}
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


def _assets_won(run: RunRecord, own: pd.Series, labels: dict[str, str]) -> Iterator[str]:
    """`own` is the champion's typical asset."""
    parts: list[str] = []
    for loss, label in labels.items():
        if pd.notna(median := own[f"{loss}_median"]):
            kind = "" if parts else "median ratio "
            figure = f"difference {median:+z.3f}" if loss == "fz0" else f"{kind}{median:.3f}"
            parts.append(f"{own[f'{loss}_won']:,.0f} in {label} ({figure})")
    if own["assets_compared"] > 2:  # the median of two is their mean
        yield f"Of {own['assets_compared']:,.0f} assets, it is ahead of {run.reference} on {_listed(parts)}."


def _crises(run: RunRecord, own: pd.Series, duels: pd.DataFrame) -> Iterator[str]:
    parts = []
    loss = run.supplied.headline_loss(run.champion)
    for row in duels.itertuples():
        if (row.kind, row.against, row.loss) == ("crisis", run.reference, loss) and loss != "fz0":  # it has no ratio
            doubt = {"tied": " (not significant)", "untested": " (too short to test)"}.get(row.result, "")
            parts.append(f"{_lower_or_higher(own[f'{loss}_ratio_in_{row.period}'])} in {row.period}{doubt}")
    if parts:
        yield f"Its error in {_labels(run, run.reference)[loss]} against {run.reference}'s is {_listed(parts)}."


def _storms(summary: Summary, own: pd.Series) -> Iterator[str]:
    """Named crises were picked in hindsight, and reward a model that always expects one. These days were not."""
    if pd.isna(ratio := own["stormy_qlike_ratio"]):
        return
    run = summary.run
    regimes = summary.by_period.query("kind == 'regime'")
    crises = run.regimes.index[run.regimes["state"] == "crisis"].astype(str)
    chosen = regimes["period"].isin(crises) & (regimes["model"] == run.champion)
    ratios = regimes.loc[chosen, f"qlike_{run.headline_horizon}d_ratio"].dropna()
    won = ""
    if len(ratios):
        won = f", and it is lower in {(ratios < 1).sum()} of {counted(len(ratios), 'crisis regime')}"
    yield (
        f"On days known to be stormy, its {run.headline_horizon}-day error is {_lower_or_higher(ratio)} than "
        f"{run.reference}'s{won}."
    )


def _lower_or_higher(ratio: float) -> str:
    return f"{abs(ratio - 1):.0%} {'lower' if ratio < 1 else 'higher'}"


def _steadiness(run: RunRecord, models: pd.DataFrame) -> Iterator[str]:
    shown = models if len(models) <= MOST_NAMED else models[models.index.isin([run.champion, *run.rivals])]
    rows = shown.dropna(subset="movement").itertuples()
    if figures := [f"{row.Index} {row.movement:.1%} and {row.peak_to_trough:.1f}" for row in rows]:
        yield f"The 99% VaR's mean daily move, and its peak over its trough: {'; '.join(figures)}."


def _other_starts(run: RunRecord, forgetting: pd.Series) -> Iterator[str]:
    for opening, _, *pair in groups_of(run):
        if opening and set(pair) <= set(forgetting.index):
            kept, lost = map(above_or_below, forgetting[pair])
            yield f"{opening}the loss on past regimes ends {kept} its best with protection, and {lost} without."


def _memory(forgetting: pd.Series, champion: str) -> Iterator[str]:
    if champion in forgetting:
        plain = forgetting.get("finetune") if champion != "finetune" else None
        beside = "" if plain is None else f", and finetune's {above_or_below(plain)}"
        own = above_or_below(forgetting[champion])
        yield f"On past regimes, which it trained on, its loss is {own} its best{beside}."
