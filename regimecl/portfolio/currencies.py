"""Exchange rates among the assets, and the way from one currency to another."""

import re
from collections import deque
from collections.abc import Iterable

from regimecl.errors import DataError

Route = dict[str, int]
"""The rates that convert a currency: each multiplies (1) or divides (-1)."""

_PAIR = re.compile(r"(?:.*[^A-Z])?([A-Z]{3})[/_. -]?([A-Z]{3})(?:=X|=| CURNCY)?|([A-Z]{3})=X")
_VEHICLES = ("USD", "EUR")
"""Crosses go through these if they can."""


def route(currency: str, reporting: str, assets: Iterable[str]) -> Route:
    """The fewest rates that give the worth of one unit of `currency` in `reporting`. EURUSD is dollars per euro."""
    links: dict[str, list[tuple[str, str, int]]] = {}
    for asset in assets:
        if pair := _PAIR.fullmatch(asset.upper()):
            base, quote = (pair[1], pair[2]) if pair[1] else ("USD", pair[3])
            links.setdefault(base, []).append((quote, asset, 1))
            links.setdefault(quote, []).append((base, asset, -1))
    routes, waiting = {currency: Route()}, deque([currency])
    while waiting and reporting not in routes:
        here = waiting.popleft()
        for there, asset, power in sorted(links.get(here, []), key=lambda link: link[0] not in _VEHICLES):
            if there not in routes:
                routes[there] = routes[here] | {asset: power}
                waiting.append(there)
    if reporting not in routes:
        raise DataError(
            f"there is no rate from {currency} to {reporting}; add prices named {currency}{reporting} or "
            f"{reporting}{currency}, or each currency's rate against a third"
        )
    return routes[reporting]
