"""A calendar of scheduled events, as rows of the table of series."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from regimecl.data.covariates import AFTER_CLOSE, ANY_TIME, BEFORE_OPEN, EVENT, LONG_AGO, RESULTS, covariate_table
from regimecl.data.readers.tables import dates_of, read_table
from regimecl.data.readers.words import fold, role
from regimecl.errors import DataError, blaming
from regimecl.settings import Settings

SCHEDULED = EVENT + "scheduled"
"""An event for all assets whose kind is not given."""

_LABELS = {"announced": "announced|known", "timing": "tim(e|ing)|when|hour|session", "event": "event|kind|type"}
_RESULTS = "^$|earning|result"
_BEFORE, _AFTER = r"before|\bpre|bmo", r"after|\bpost|amc"
_MOST_KINDS = 20


def read_events(path: str, assets: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    """The events of `assets`, which has each name by its `casefold`, that were announced by `settings.until`."""
    table = read_table(path, settings.data)
    with blaming(path):
        rows = _events(_by_role(table, assets), {**assets, "": ""}, settings)
    rows = rows[rows["known"] <= np.datetime64(settings.until or "9999")]
    return covariate_table([rows.sort_values("known", kind="stable").drop_duplicates(["name", "asset", "date"])])


def _by_role(table: pd.DataFrame, assets: Mapping[str, str]) -> pd.DataFrame:
    """With the columns `date`, `asset`, `event`, `timing` and `announced`, whatever the file calls them."""
    labels, found = list(table.columns), {}
    for key, pattern in _LABELS.items():
        named = [label for label in labels if re.search(pattern, label) and (key == "announced" or "date" not in label)]
        found[key] = key if key in labels else next((label for label in named if role(label) != "date"), None)
    free = [label for label in labels if label not in found.values()]
    dated = [label for label in free if role(label) == "date"] or [label for label in free if "date" in label]
    if not dated:
        raise DataError(f"no column holds the events' dates (it has {', '.join(labels)}); call one `date`")
    fitness = {label: (table[label].str.casefold().isin(assets).sum(), role(label) == "asset") for label in free}
    owners = max((label for label in free if any(fitness[label])), key=fitness.__getitem__, default=None)
    found |= {"date": dated[0], "asset": owners}
    return pd.DataFrame({key: table[label] if label else "" for key, label in found.items()}, dtype=str)


def _events(table: pd.DataFrame, assets: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    owners, kinds = table["asset"].str.casefold(), table["event"].map(fold).astype(str)
    names = EVENT + kinds.map(lambda kind: re.sub(r"\W+", "_", kind)).astype(str)
    names = names.mask(kinds.str.contains(_RESULTS), RESULTS).mask(kinds + owners == "", SCHEDULED)
    timings = [table["timing"].str.contains(words, case=False) for words in (_BEFORE, _AFTER)]
    days = {key: dates_of(table[key], settings.data) for key in ("date", "announced")}
    rows = pd.DataFrame({"name": names, "asset": owners.map(assets), "date": days["date"]})
    rows = rows.assign(
        known=days["announced"].fillna(LONG_AGO), value=np.select(timings, [BEFORE_OPEN, AFTER_CLOSE], ANY_TIME)
    )
    rows = rows.dropna(subset="asset")
    if (undated := rows["date"].isna()).any():
        raise DataError(f"row {undated.idxmax()} has no date; fill it in or remove the row")
    if (count := rows["name"].nunique()) > _MOST_KINDS:
        raise DataError(
            f"it has {count} kinds of event, and at most {_MOST_KINDS} can be learnt; give like events one kind"
        )
    return rows
