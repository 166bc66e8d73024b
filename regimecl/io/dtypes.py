"""The dtype of text."""

import pandas as pd

TEXT = pd.Index([""]).dtype
"""Whichever this pandas infers. `"str"` will not do: before pandas 3, it turns a missing value into the word "nan"."""
