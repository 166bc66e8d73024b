"""Picking rows of the library's long tables."""

import numpy as np
import pandas as pd


def where(rows: pd.DataFrame, **equal_to: object) -> pd.DataFrame:
    """The rows whose columns equal the keywords."""
    return rows[np.all([rows[name] == value for name, value in equal_to.items()], axis=0)]
