"""The words for kinds of instrument, as they stand in a type or a heading."""

import re
from functools import lru_cache

from regimecl.portfolio.positions.position import Kind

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
OF_THE_ACCOUNT = {"cash", "margin", "long", "short"}
"""A broker's `Type` may say how a share is held, and not what it is."""
_FILLERS = {"open", "position", "positions", "holdings", "and", "listed", "mutual", "summary", "lot", "written"}
_HEADING = re.compile(f"(({'|'.join([*_TYPES.values(), *OF_THE_ACCOUNT])}) )+")


@lru_cache(maxsize=2**14)
def is_heading(text: str) -> bool:
    """Whether a text says only what the rows below it are, as `Futures` and `Short positions (3)` do."""
    words = [word for word in _words(text).split() if word not in _FILLERS]
    return bool(_HEADING.fullmatch(" ".join(words) + " "))


@lru_cache(maxsize=1024)
def kind_named(cells: str) -> Kind | None:
    words = _words(cells)
    found = next((kind for kind, pattern in _TYPES.items() if re.search(rf"\b({pattern})\b", words)), None)
    return found or (None if set(words.split()) <= OF_THE_ACCOUNT | _FILLERS else Kind.UNKNOWN)


def nested(outer: list[str], heading: str) -> list[str]:
    """The headings in force below a new one. A side may stand within a kind, or a kind within a side."""
    return [*(one for one in outer if bool(kind_named(one)) != bool(kind_named(heading))), heading]


def _words(text: str) -> str:
    """In lower case, with `StockOption` taken apart."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text.replace("&", " and "))
    return " ".join(re.findall(r"[^\W\d_]+", apart.lower()))
