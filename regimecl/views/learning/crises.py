"""Crises as a reader counts them. The detector finds the named ones too, and gives them names of its own."""

import pandas as pd

from regimecl.io.dtypes import TEXT


def episodes(crises: pd.DataFrame) -> pd.Series:
    """By name, the named crisis that a detected one overlaps, or else its own name."""
    named, names = crises[crises["named"]], {}
    for crisis in crises.itertuples():
        overlapping = named.loc[(named["start"] <= crisis.end) & (named["end"] >= crisis.start), "name"]
        names[crisis.name] = crisis.name if crisis.named else next(iter(overlapping), crisis.name)
    return pd.Series(names, dtype=TEXT)
