"""The validation pack in plain words. Every claim is read from a test."""

from collections.abc import Iterator, Sequence

import pandas as pd
from scipy.special import bdtrc

from regimecl.evaluation.traffic_light import WINDOW
from regimecl.settings import CHALLENGERS, Settings


def verdict(
    *,
    champion: str,
    reference: str | None,
    horizons: Sequence[int],
    settings: Settings,
    summary: pd.DataFrame,
    tests: pd.DataFrame,
    comparisons: pd.DataFrame,
    notices: Sequence[str],
) -> str:
    """A finding a line. The first answers whether the champion beats the reference."""
    own = summary.loc[champion]
    if not own["days"]:
        findings = [f"No forecast of {champion} can be scored yet: there is no outcome on a day that all models cover."]
    else:
        # Pinball loss is left to the tables, as FZ0 already scores VaR.
        labels = {f"qlike_{horizon}d": f"{horizon}-day volatility" for horizon in (1, horizons[-1])}
        labels["fz0"] = "VaR and ES"
        duels = comparisons[(comparisons["model"] == champion) & comparisons["loss"].isin(labels)]
        duels = duels.assign(label=duels["loss"].map(labels))
        long = f"qlike_{horizons[-1]}d"
        findings = [
            *_skill(champion, reference, duels[duels["kind"] == "all"]),
            *_in_sample(own, settings, duels[(duels["kind"] == "untuned") & (duels["against"] == reference)]),
            *_crises(own, reference, long, duels[(duels["kind"] == "crisis") & (duels["loss"] == long)]),
            *_risk(own, tests[tests["model"] == champion], horizons[-1], settings.validation.significance),
            *_memory(summary, champion),
        ]
    return "\n".join([*findings, *(f"Notice: {' '.join(notice.split())}" for notice in notices)])


def _skill(champion: str, reference: str | None, duels: pd.DataFrame) -> Iterator[str]:
    if reference is None:
        yield f"No challenger was run, so this run does not show whether {champion} beats GARCH."
    others = [name for name in duels["against"].unique() if name != reference and name in (*CHALLENGERS, "joint")]
    if reference not in (None, champion):
        yield f"{champion} {_duel(duels[duels['against'] == reference], str(reference))}."
    # Rivals that fare alike share a sentence.
    alike: dict[tuple[str, ...], list[str]] = {}
    for rival in others:
        alike.setdefault(tuple(duels.loc[duels["against"] == rival, "result"]), []).append(rival)
    for rivals in alike.values():
        names = ["joint (the net retrained on all history)" if name == "joint" else name for name in rivals]
        yield f"It {_duel(duels[duels['against'] == rivals[0]], _listed(names))}."


def _duel(rows: pd.DataFrame, rival: str) -> str:
    """A predicate such as "beats har on ...", from one rival's row for each loss."""
    on = {result: _listed(list(group["label"]), "and on") for result, group in rows.groupby("result")}
    if set(on) == {"untested"}:
        return f"cannot be compared with {rival}: {_counted(rows['days'].max(), 'day')} are too few for a test"
    wording = {"worse": "is worse on", "tied": "shows no significant difference on", "untested": "is untested on"}
    rest = _listed([f"{words} {on[result]}" for result, words in wording.items() if result in on], "and it")
    if "better" not in on:
        return f"does not beat {rival}: it {rest}"
    return f"beats {rival} on {on['better']}" + (f", but it {rest}" if rest else "")


def _in_sample(own: pd.Series, settings: Settings, duels: pd.DataFrame) -> Iterator[str]:
    if own["in_sample_days"]:
        after = f" On the later days alone it {_duel(duels, duels['against'].iloc[0])}." if len(duels) else ""
        yield (
            f"{own['in_sample_days']:,} of the {own['days']:,} days are in-sample: the settings were tuned on data "
            f"up to {settings.tuned_until}, so the figures flatter the net.{after}"
        )


def _crises(own: pd.Series, reference: str | None, loss: str, duels: pd.DataFrame) -> Iterator[str]:
    parts = []
    for row in duels[duels["against"] == reference].itertuples():
        change = own[f"{loss}_ratio_in_{row.period}"] - 1
        doubt = {"tied": " (not significant)", "untested": " (too short to test)"}.get(row.result, "")
        parts.append(f"{abs(change):.0%} {'lower' if change < 0 else 'higher'} in {row.period}{doubt}")
    if parts:
        yield f"Its error in {duels['label'].iloc[0]} against {reference}'s is {_listed(parts)}."


def _risk(own: pd.Series, tests: pd.DataFrame, long: int, significance: float) -> Iterator[str]:
    names = {
        "kupiec_99_p": "Kupiec",
        "christoffersen_p": "Christoffersen",
        "es_z1_p": "ES depth",
        "es_z2_p": "ES",
        "pit_p": "PIT",
        f"coverage_{long}d_p": f"{long}-day coverage",
    }
    passed, failed = [], []
    for column, name in names.items():
        p = tests[column].dropna() if column in tests else []
        if len(p):
            failures = int((p < significance).sum())
            # Among many assets some fail by chance, so a test is failed when more do than chance would explain.
            if failures and bdtrc(failures - 1, len(p), significance) <= significance * (1 + 1e-9):
                failed.append(f"{name} on {failures} of {_counted(len(p), 'asset')}" if len(p) > 1 else name)
            else:
                passed.append(name)
    rate = f"Its 99% VaR was breached on {own['breach_rate_99']:.2%} of {_counted(own['forecasts'], 'forecast')}"
    allowing = ", allowing for chance failures among the assets" if own["assets"] > 1 else ""
    outcome = [f"passes {_listed(passed)}{allowing}"] * bool(passed) + [f"fails {_listed(failed)}"] * bool(failed)
    yield f"{rate}. It {'. It '.join(outcome)}."
    if own["days"] < WINDOW:
        yield f"With only {_counted(own['days'], 'day')}, these tests would miss most faults."
    if red := list(tests.loc[tests["zone"] == "red", "asset"]):
        yield f"On the last day the Basel traffic light is red for {_listed(red[:5] + ['others'] * (len(red) > 5))}."


def _memory(summary: pd.DataFrame, champion: str) -> Iterator[str]:
    forgetting = summary["average_forgetting"].dropna()
    if champion in forgetting:
        plain = forgetting.get("finetune") if champion != "finetune" else None
        beside = "" if plain is None else f", against {plain:+.1%} for plain fine-tuning"
        yield f"Its loss on past regimes (days it had trained on) is {forgetting[champion]:+.1%} on its best{beside}."


def _listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
