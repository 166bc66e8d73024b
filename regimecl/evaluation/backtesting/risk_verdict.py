"""What the tests of VaR and ES say in plain words, allowing for how many tests and assets there are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regimecl.evaluation.statistics import multiple
from regimecl.evaluation.statistics.traffic_light import WINDOW, red_chance
from regimecl.wording import counted, listed


def risk_findings(own: pd.Series, tests: pd.DataFrame, long: int, significance: float) -> Iterator[str]:
    """From one model's row of the summary, and its row of tests for each asset."""
    level, column = ("99", "99") if pd.notna(own["breach_rate_99"]) else ("97.5", "975")
    if pd.isna(share := own[f"breach_rate_{column}"]):
        return
    names = {
        f"kupiec_{column}_exact_p": "Kupiec",
        "kupiec_99_up_exact_p": "Kupiec on rises",
        "christoffersen_exact_p": "Christoffersen",
        "es_z1_p": "ES Z1",
        "es_z2_p": "ES Z2",
        "pit_p": "PIT",
        f"coverage_{long}d_p": f"{long}-day coverage",
    }
    tested = {names[test]: p.dropna().to_numpy() for test, p in tests.filter(names).items() if p.count()}
    cluster = own["breach_cluster"]
    pooled = {"Kupiec": own["pooled_99_p"]}
    overall = {
        name: multiple.over_assets(p, significance, cluster, pooled.get(name, np.nan)) for name, p in tested.items()
    }
    rate = f"Its {level}% VaR was breached on {share:.2%} of {counted(own['forecasts'], 'forecast')}."
    if own["assets"] == 1:
        yield f"{rate} It {passes_and_fails(overall, significance)}."
    else:
        failed = multiple.rejected(overall, significance)
        counts = ", ".join(f"{name} {(p >= significance).sum()}/{len(p)}" for name, p in tested.items())
        judgement = (
            f"It fails {listed(failed, None)} by more than chance." if failed else "No test fails beyond chance."
        )
        yield f"{rate} Assets passing: {counts}. {judgement}"
    if own["days"] < WINDOW:
        yield f"With only {counted(own['days'], 'day')}, these tests would miss most faults."
    if red := list(tests.loc[tests["zone"] == "red", "asset"]):
        chance = multiple.at_least(len(red), own["assets"], red_chance(int(own["days"])))
        excuse = f", as chance allows among {counted(own['assets'], 'asset')}" if chance >= significance else ""
        yield f"On the last day the Basel traffic light is red for {listed(red, 5)}{excuse}."


def passes_and_fails(p: dict[str, float], significance: float) -> str:
    """A predicate on one asset's tests, from their p-values by name."""
    failed = multiple.rejected(p, significance)
    outcomes = {"passes {}": [name for name in p if p[name] >= significance], "fails {}": failed}
    narrowly = [name for name in p if p[name] < significance and name not in failed]
    outcomes[f"misses {{}} by no more than chance allows among {len(p)} tests"] = narrowly
    first, *rest = (words.format(listed(names, None)) for words, names in outcomes.items() if names)
    return f"{first}, but {' and '.join(rest)}" if rest else first
