"""What kind of instrument each row is. This is the one place where that is decided."""

import re
from collections.abc import Hashable
from enum import StrEnum
from functools import lru_cache
from typing import Any

import pandas as pd

from regimecl.portfolio.currencies import currency_of_cash


class Kind(StrEnum):
    SHARE = "share"
    """Also a fund, an index, a coin or a currency: one unit is worth its price."""
    CASH = "cash"
    """Unless there are prices of that name."""
    BOND = "bond"
    """Its quantity may be a face amount."""
    COMMODITY = "commodity"
    """Its quantity may be of contracts."""
    FUTURE = "future"
    """Also a forward, a swap or a CFD: it is held on margin, so only its gains have currency risk."""
    OPTION = "option"
    UNKNOWN = "unknown"


# In a type of several words the first kind that fits counts, so a bond future is a future and a bond fund a share.
_TYPES = {
    Kind.OPTION: "opt|fop|options?|calls?|puts?|war|warrants?|swaptions?|rights?",
    Kind.UNKNOWN: "convertibles?|structured|certificates?|turbos?|linked|derivatives?|cds|default|variance|volatility",
    Kind.FUTURE: "fut|futures?|cfds?|swaps?|trs|forwards?|fwd|ndf",
    Kind.CASH: "money market|mmf|sweep|cash (and|collateral|equivalents?|balances?)",
    Kind.SHARE: "etfs?|etps?|etcs?|etns?|funds?|fonds|stk|stocks?|equity|equities|shares?|aktien?|common|adrs?|gdrs?"
    "|reits?|preferred|crypto|cryptocurrency|fx|forex|currency|currencies|spot",
    Kind.BOND: "bonds?|notes?|bills?|fixed income|treasury|treasuries|corp|corporates?|govt|government|municipal|muni"
    "|gilts?|debt|credit|rates?|anleihen?",
    Kind.COMMODITY: "commodity|commodities|cmdty|metals?|index|ind",
}
_OF_THE_ACCOUNT = {"cash", "margin", "long", "short"}
"""A broker's `Type` may say how a share is held, and not what it is."""
_FILLERS = {"open", "position", "positions", "holdings", "and", "listed", "mutual", "summary", "lot", "written"}
_OPTION_NAME = re.compile(
    r"""\d{6}[CP]\d                           # SPY230120P00380000
    | \d\d\S*\ \$?[\d.]+\ [CP](?:$|[ |])      # SPY 20JAN23 380 P
    | \d\ [CP]\ ?\d                           # SPY US 01/20/23 P380
    | (?i: (?:^|\||\d\ ?)(?:call|put)s?\ (?!write) | [ |\d](?:call|put)s?(?:\ \$?\d|\ option|$|\|) )""",
    re.VERBOSE,
)
_FUTURE_NAME = re.compile(r"=F(?:$|\|)|^/[A-Z]|(?i: fut(?:ures?)?\b)")
_BOND_NAME = re.compile(
    r"(?i)\d ?%.*(?:\d/\d\d|\b20\d\d\b)|(?:^|\|)(?:u\.? ?s\.? )?(?:treasury|t)[- ](?:note|bill|bond)\b"
)
_FUND_OR_FIRM = re.compile(r"(?i)\b(?:etfs?|funds?|stocks?|inc|corp|plc|ltd)\b")
_SWEEP_NAME = re.compile(r"^[A-Z]{3}XX\b|^\w+\*\*|(?i:money market|\bsweep\b|bank deposit|net other assets)")


def kinds_of(facts: pd.DataFrame) -> pd.Series:
    """From each row's `type` and `names`, which join several cells by bars, and the terms that it has."""
    types = {word for cells in facts["type"].unique() for word in cells.lower().split("|")}
    cash_is_a_kind = "margin" not in types and not types <= {"", *_OF_THE_ACCOUNT}
    kinds = pd.Series([_kind(row, cash_is_a_kind) for row in facts.drop_duplicates().to_dict("records")], dtype=object)
    return kinds.iloc[facts.groupby(list(facts), sort=False).ngroup()].set_axis(facts.index)


def is_heading(text: str) -> bool:
    """Whether a text says only what the rows below it are, as `Futures` and `Short positions (3)` do."""
    words = [word for word in _words(text).split() if word not in _FILLERS]
    pattern = "|".join([*_TYPES.values(), *_OF_THE_ACCOUNT])
    return bool(words) and re.fullmatch(f"(({pattern}) )+", " ".join(words) + " ") is not None


def _kind(row: dict[Hashable, Any], cash_is_a_kind: bool) -> Kind:
    names = row["names"]
    cash = [name for name in names.split("|") if currency_of_cash(name) is not None]
    # Cash may stand below any heading, but a bare code such as EUR may be a future's symbol.
    typed = _typed(row["type"]) or (None if any(name[3:] for name in cash) else _typed(row["hint"]))
    called_an_option = _OPTION_NAME.search(re.sub("(?i)covered call", "", names)) and typed is not Kind.BOND
    if row["option"] or typed is Kind.OPTION or called_an_option:
        return Kind.OPTION
    if typed in (Kind.FUTURE, Kind.BOND):
        return typed
    if row["expires"]:
        return Kind.UNKNOWN
    is_cash = cash_is_a_kind and set(row["type"].lower().split("|")) == {"cash"}
    if cash or is_cash or _SWEEP_NAME.search(names):
        return Kind.CASH
    if _FUTURE_NAME.search(names) and not _FUND_OR_FIRM.search(f"{names} {row['type']}"):
        return Kind.FUTURE
    if typed:
        return typed
    return Kind.BOND if row["matures"] or _BOND_NAME.search(names) else Kind.COMMODITY if row["lots"] else Kind.SHARE


@lru_cache(maxsize=1024)
def _typed(cells: str) -> Kind | None:
    words = _words(cells)
    found = next((kind for kind, pattern in _TYPES.items() if re.search(rf"\b({pattern})\b", words)), None)
    return found or (None if set(words.split()) <= _OF_THE_ACCOUNT | _FILLERS else Kind.UNKNOWN)


def _words(text: str) -> str:
    """In lower case, with `StockOption` taken apart."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text.replace("&", " and "))
    return " ".join(re.findall(r"[^\W\d_]+", apart.lower()))
