"""Whether the gate has stopped a model from learning."""

import pandas as pd

WINDOW = 6
REFUSALS = 5
"""The gate counts as locked once it has refused so many of a model's last WINDOW updates."""


def locked(updates: pd.DataFrame) -> pd.Series:
    """Per row of one model's `updates`, whether the gate was locked then."""
    refused = updates["gate"] == "refused"
    return refused & (refused.rolling(WINDOW, min_periods=1).sum() >= REFUSALS)


def lock_notice(model: str, updates: pd.DataFrame) -> str:
    """For `updates` in which the gate was locked at some time."""
    places = locked(updates).to_numpy().nonzero()[0]
    stretch = updates.iloc[max(places[0] + 1 - WINDOW, 0) : places[-1] + 1]
    refused = stretch[stretch["gate"] == "refused"]
    first, last = stretch["date"].iloc[[0, -1]]
    return (
        f"the gate refused {len(refused)} of {model}'s {len(stretch)} updates from {first:%Y-%m-%d} to "
        f"{last:%Y-%m-%d}, mostly to protect {refused['worst_crisis'].mode()[0] or 'its weights'}, so the model all "
        "but stopped learning; a new fit with a higher gate.tolerance would let it learn"
    )
