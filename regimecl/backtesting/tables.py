"""The tables of a run, and the columns of the small ones that a walk hands over."""

import pandas as pd

DATE = "datetime64[us]"

LARGE = ("forecasts", "pit", "prices")
VALIDATION = ("scores", "tests", "breaches", "pit_histogram", "daily_losses", "comparisons", "confidence_set", "latest")

COLUMNS = {
    "regimes": {"state": "str", "start": DATE, "end": DATE, "detected": DATE},
    "crises": {"name": "str", "start": DATE, "end": DATE, "pinned": DATE, "named": "bool"},
    "retention": {"model": "str", "after": "int64", "regime": "int64", "loss": "float64", "trained": "bool"},
    "crisis_losses": {"model": "str", "crisis": "str", "date": DATE, "loss": "float64", "trained": "bool"},
    "updates": {
        "model": "str",
        "date": DATE,
        "reason": "str",
        "rows": "int64",
        "steps": "int64",
        "projected": "float64",
        "gate": "str",
        "kept": "float64",
        "worst_crisis": "str",
        "worst_ratio": "float64",
        "surprised": "bool",
    },
    "memory": {"model": "str", "asset": "str", "date": DATE, "crisis": "str", "role": "str"},
}


def typed(name: str, frame: pd.DataFrame | None) -> pd.DataFrame:
    """`frame` with the types of the table `name`. One with no rows gets all its columns, so readers need no guard."""
    types = COLUMNS[name]
    if frame is None or frame.empty:
        frame = pd.DataFrame(columns=list(types))
    return frame.astype({column: kind for column, kind in types.items() if column in frame}).reset_index(drop=True)
