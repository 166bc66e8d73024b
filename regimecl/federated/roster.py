"""Who takes part: each desk's checked prices and its settings."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from regimecl.data.readers.sources import as_prices
from regimecl.errors import SettingsError, blaming, suggestion
from regimecl.settings import Settings

SECTORS = {
    "cyclicals": ("SP500", "BAC", "BBY", "CVX", "GE", "HD", "JPM", "XOM"),
    "defensives": ("JNJ", "KO", "LLY", "MRK", "PEP", "PFE", "PG", "UNH", "WMT"),
    "technology": ("AAPL", "AMD", "MSFT"),
}
"""The sample as desks: the index with banks, energy, industry and retail; health care with staples; and technology."""


def read_desks(desks: Mapping[str, Any] | None, settings: Settings) -> dict[str, pd.DataFrame]:
    """Each desk's prices, from anything that `as_prices` takes; by default the sample, by sector."""
    settings.method_specs()  # a wrong method is refused before any file is read
    if desks is None:
        sample = as_prices(None, settings)
        held = {name: sample[sample["asset"].isin(assets)].reset_index(drop=True) for name, assets in SECTORS.items()}
        desks = {name: prices for name, prices in held.items() if len(prices)}
    if not isinstance(desks, Mapping) or len(desks) < 2:
        raise SettingsError(
            "a federation needs two desks or more, each a name and its prices, "
            "as in --desk rates=bonds.csv --desk metals=gold.csv"
        )
    read: dict[str, pd.DataFrame] = {}
    for name, source in desks.items():
        # A desk's name also names its model's folder, on file systems that ignore case too.
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w &+-]{0,63}(?<! )", name):
            raise SettingsError(f"{name!r} cannot name a desk; use up to 64 letters, digits, spaces and _ - + &")
        if name.casefold() in map(str.casefold, read):
            raise SettingsError(f"two of the desks {', '.join(map(str, desks))} differ only in case; rename one")
        with blaming(f"desk {name}"):
            read[name] = as_prices(source, settings)
    assets = [asset for prices in read.values() for asset in prices["asset"].unique()]
    if settings.lead is not None and settings.lead not in assets:
        raise SettingsError(f"lead: no desk has an asset {settings.lead!r}; {suggestion(settings.lead, assets)}")
    return read


def own_settings(prices: pd.DataFrame, settings: Settings) -> Settings:
    """`lead` applies to the desk that holds it. The others read their regimes from their oldest asset."""
    return settings if (prices["asset"] == settings.lead).any() else settings.model_copy(update={"lead": None})
