"""What the columns of a positions file are, as brokers, funds and pandas label them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from regimecl.data.readers.words import CURRENCIES
from regimecl.errors import DataError
from regimecl.portfolio.currencies import REPORTING, currency_named

MEASURES = ("weight", "position", "quantity", "dv01")
AMOUNTS = (*MEASURES, "notional")
NAMES = ("asset", "description", "underlying")
OTHER = "other"
"""The role of a column whose label is not known."""
LOCAL = "local"
"""Stands for the currency that the asset trades in."""
UNNAMED = "unnamed"
"""The label of a first column that has none, such as the index that pandas writes."""
MAPPING = "the setting portfolio.columns"

# Labels are compared without spaces, punctuation and units. An earlier name beats a later one.
_ROLES = {
    "asset": f"""asset ticker symbol holdingticker holdingsticker stockticker tickersymbol issuerticker symbolisin
        symbolcusip ric instrument financialinstrument security code isin holding stock {UNNAMED}""",
    "description": "name description product investmentname securityname securitydescription holdings",
    "date": "date asof asofdate reportdate positiondate valuationdate datum",
    "account": "account accountnumber accountid clientaccountid accountname",
    "weight": """weight weights weighting portfolioweight marketweight ofnetassets ofnav ofportfolio ofaccount ofacct
        offund ofassets percent allocation percentofnav gewicht""",
    "position": "marketvalue mktvalue mktval mv positionvalue currentvalue totalvalue value marktwert wert",
    "notional": "exposure notional notionalvalue",
    "quantity": """quantity qty shares sharesheld sharespar sharesparvalue units contracts lots numberofshares stück
        stückzahl anzahl menge""",
    "dv01": "dv01 pv01 bpv",
    "price": """price marketprice markprice lastprice shareprice closeprice closingprice currentprice last close closing
        kurs""",
    "multiplier": "multiplier mult contractsize contractmultiplier pointvalue lotsize",
    "currency": "currency ccy curr currencyprimary währung",
    "local currency": "localcurrency marketcurrency tradingcurrency assetcurrency",
    "side": "side longshort ls direction buysell bs",
    "desk": "desk tradingdesk book",
    "proxy": "proxy",
    "type": "type kind",
    "right": "putcall callput cp pc optiontype right",
    "delta": "delta",
    "underlying": "underlying underlyingsymbol underlyingticker underlier",
    "implied_vol": "impliedvol impliedvolatility implvol impvol iv",
    "exercise": "exercise exercisestyle exercisetype optionstyle",
    "either": "position positions pos amount",
}
# To miss one of these would make a share of what is none, so any label that holds the words counts.
_TERMS = {
    "type": r"\b(asset|sec|security|instrument|product|holding) ?(type|class|category)$",
    "strike": "strike|exercise ?price",
    "expiry": r"expir|\bexp ?date|contract ?month",
    "maturity": "maturity|coupon",
    "side": r"\bside\b|^(is )?short$",
}
_KNOWN = {name: (role, rank) for role, names in _ROLES.items() for rank, name in enumerate(names.split())}
_LAST = len(_KNOWN)
_SCALES = dict.fromkeys(("k", "000", "000s", "thousands"), 1e3) | dict.fromkeys(("bn", "billions"), 1e9)
_SCALES |= dict.fromkeys(("m", "mm", "mn", "mio", "million", "millions"), 1e6)
_WHOSE = {"base": REPORTING, "reporting": REPORTING, "local": LOCAL, "lcy": LOCAL, "pence": "GBX", "p": "GBX"}
_UNITS = {*CURRENCIES, *_SCALES, *_WHOSE, "in", "percent", "pct", "currency", "ccy"}


class Column(NamedTuple):
    label: str
    role: str = ""
    rank: int = 0
    currency: str = ""
    """The one that its label names, as in `Market Value (USD)`."""
    in_percent: bool = False
    scale: float = 1
    understood: bool = True
    """Whether all that its label has in brackets is."""


def columns_of(labels: Iterable[str], mapping: Mapping[str, str]) -> list[Column]:
    """Those that have a role, the best for each first. `mapping` gives labels by role, and "" for no column."""
    labels = list(labels)
    roles = {label.strip().lower(): role for role, label in mapping.items() if label}
    if labels == [UNNAMED, "0"]:  # a Series without a name
        roles["0"] = "weight"
    columns = [
        column._replace(role=roles[column.label], understood=True) if column.label in roles else column
        for column in map(_parsed, labels)
        if column.label in roles or (column.role and column.role not in mapping)
    ]
    return sorted(columns, key=lambda column: column.rank)


def has_positions(columns: list[Column]) -> bool:
    roles = {column.role for column in columns}
    return not roles.isdisjoint(NAMES) and not roles.isdisjoint([*AMOUNTS, "either"])


def by_role(labels: list[str], mapping: Mapping[str, str]) -> dict[str, Column]:
    """The column that plays each role."""
    columns = columns_of(labels, mapping)
    if not has_positions(columns):
        raise DataError(
            f"the columns are {', '.join(labels)}; the header must have asset, and one of weight (a fraction of "
            f"capital), position (money), quantity or dv01; rename them, or say which they are in {MAPPING}"
        )
    found = {column.role: column for column in reversed(columns)}
    if either := found.pop("either", None):
        found.setdefault(_meaning_of_position(either, found, labels), either)
    return found


def _meaning_of_position(either: Column, found: dict[str, Column], labels: list[str]) -> str:
    """Here a position is money, but to a broker it is a number of shares."""
    in_money = either.currency or found.get("asset", Column("")).label == "asset"
    if "position" in found or ("notional" in found and not in_money):
        return "quantity"
    per_unit = [found[role].label for role in ("price", "multiplier") if role in found]
    per_unit += [label for label in labels if re.search("price|cost", label)]
    if per_unit and found.keys().isdisjoint(["quantity", "weight"]) and not in_money:
        raise DataError(
            f"beside {per_unit[0]!r}, {either.label!r} may be a number of shares or a sum of money; "
            f"rename it to quantity or to value, or say which it is in {MAPPING}"
        )
    return "position"


@lru_cache(maxsize=4096)
def _parsed(label: str) -> Column:
    outside, _, inside = re.sub(r"(?<=.)as of.*", "", label).replace("[", "(").partition("(")
    words, before, brackets = (re.findall(r"[^\W_]+", text) for text in (label, outside, inside))
    term = next((role for role, pattern in _TERMS.items() if re.search(pattern, " ".join(before))), "")
    role, rank = _known(words) or _known(before) or (term, _LAST)
    explained, _ = _known(brackets) or ("", 0)
    if role == "either" and explained in MEASURES:  # Position (shares)
        role = explained
        rank = _LAST
    understood = explained == role or _UNITS.issuperset(brackets)
    in_percent = "%" in label or "percent" in words or "pct" in words
    if in_percent and role in ("position", "notional", "either"):
        role = "weight"
        rank = _LAST
    currency = currency_named(label) or next(filter(None, map(_WHOSE.get, words)), "")
    return Column(label, role, rank, currency, in_percent, next(filter(None, map(_SCALES.get, words)), 1), understood)


def _known(words: list[str]) -> tuple[str, int] | None:
    """The role and rank of a label, with or without its units."""
    return _KNOWN.get("".join(words)) or _KNOWN.get("".join(word for word in words if word not in _UNITS))
