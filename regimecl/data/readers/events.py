"""A calendar of scheduled events, as rows of the table of series."""

import re
from collections.abc import Iterable

import pandas as pd

from regimecl.data.covariates import AFTER_CLOSE, ANY_TIME, BEFORE_OPEN, EVENT, LONG_AGO, RESULTS, covariate_table
from regimecl.data.readers.tables import dates_of, read_table
from regimecl.settings import Settings


def read_events(path: str, assets: Iterable[str], settings: Settings) -> pd.DataFrame:
    table = (
        read_table(path, settings.data).reindex(columns=["date", "asset", "event", "timing", "announced"]).fillna("")
    )
    names = {asset.casefold(): asset for asset in assets} | {"": ""}
    table = table[table["asset"].str.casefold().isin(names)]
    kinds = table["event"].map(lambda kind: re.sub(r"\W+", "_", kind.lower()))
    rows = {
        "name": (EVENT + kinds).mask(kinds.isin(["", "earnings"]), RESULTS),
        "asset": table["asset"].str.casefold().map(names),
        "date": dates_of(table["date"], settings.data),
        "known": dates_of(table["announced"], settings.data).fillna(LONG_AGO),
        "value": table["timing"].map({"before": BEFORE_OPEN, "after": AFTER_CLOSE}).fillna(ANY_TIME),
    }
    return covariate_table([pd.DataFrame(rows).drop_duplicates(["name", "asset", "date"])])
