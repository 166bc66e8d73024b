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

_LABELS = {
    "announced": "announced|known",
    "timing": "^(?!.*date).*(tim(e|ing)|when|hour|session)",
    "event": "^(?!.*date).*(event|kind|type)",
}
_BEFORE = r"(?i)before|\bpre|bmo"
_AFTER = r"(?i)after|\bpost|amc"
_OWNERS = "compan|firm|issuer|underl|ticker|symbol|unternehmen|soci|empresa"
_MOST_KINDS = 20


def read_events(path: str, assets: Mapping[str, str], settings: Settings) -> pd.DataFrame:
    """The events of `assets`, which has each name by its `casefold`, that were announced by `settings.until`."""
    with blaming(path):
        table = _by_role(read_table(path, settings.data), assets)
        timings = [table["timing"].str.contains(words) for words in (_BEFORE, _AFTER)]
        columns = {
            "name": list(map(_name, table["event"], table["asset"])),
            "asset": table["asset"].str.casefold().map({**assets, "": ""}),
            "date": dates_of(table["date"], settings.data),
            "known": dates_of(table["announced"], settings.data).fillna(LONG_AGO),
            "value": np.select(timings, [BEFORE_OPEN, AFTER_CLOSE], ANY_TIME),
        }
        rows = pd.DataFrame(columns).dropna(subset="asset")
        for row in rows.index[rows["date"].isna()]:
            raise DataError(f"row {row} has no date; fill it in or remove the row")
        if (count := rows["name"].nunique()) > _MOST_KINDS:
            raise DataError(
                f"it has {count} kinds of event, and at most {_MOST_KINDS} can be learnt; give like events one kind"
            )
    rows = rows[rows["known"] <= np.datetime64(settings.until or "9999")]
    return covariate_table([rows.sort_values("known", kind="stable").drop_duplicates(["name", "asset", "date"])])


def _by_role(table: pd.DataFrame, assets: Mapping[str, str]) -> pd.DataFrame:
    """With the columns `date`, `asset`, `event`, `timing` and `announced`, whatever the file calls them."""
    found = {}
    for key, pattern in _LABELS.items():
        named = (label for label in table if re.search(pattern, label) and role(label) != "date")
        found[key] = key if key in table else next(named, None)
    free = [label for label in table if label not in found.values()]
    dated = [label for label in free if role(label) == "date"] or [label for label in free if "date" in label]
    if not dated:
        raise DataError(f"no column holds the events' dates (it has {', '.join(table)}); call one `date`")
    fitness = {label: (table[label].str.casefold().isin(assets).sum(), _heads_assets(label)) for label in free}
    owners = max(free, key=fitness.__getitem__)
    found |= {"date": dated[0], "asset": owners if any(fitness[owners]) else None}
    return pd.DataFrame({key: table.get(label, "") for key, label in found.items()}, dtype=str)


def _heads_assets(label: str) -> bool:
    """Without such a column each event is for all assets, so one of other firms' names must count too."""
    return role(label) == "asset" or bool(re.search(_OWNERS, label))


def _name(kind: str, asset: str) -> str:
    if not kind:
        return RESULTS if asset else SCHEDULED
    return RESULTS if re.search("earning|result", fold(kind)) else EVENT + re.sub(r"\W+", "_", fold(kind))
