"""The corpus as users will bring their prices: alone or among peers, with or without ranges, old or young.

Every choice is a hash of a name, so that no series changes what another one shows, and no later price an earlier one.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from regimecl.data.panel import Panel
from regimecl.model.pretraining.corpus import Series

View = list[Series]
"""Series that are seen together."""

YOUNG_RETURNS = range(300, 1300)
MIXED_SHARE = 0.25
"""Of the series, those whose peers come from any class."""
MOST_HALVINGS = 4


def views(corpus: Sequence[Series]) -> list[Iterable[View]]:
    """Five passes over the corpus, each of which shows every series once.

    A group that is shown as one market sees its peers' closes of the same date, even those of a later time zone.
    """
    return [
        [[series] for series in corpus],
        [[piece] for series in corpus for piece in _young_pieces(series)],
        _among_peers(corpus, "first", ranges=False, one_market=True),
        _among_peers(corpus, "second", ranges=False, one_market=False),
        _among_peers(corpus, "third", ranges=True, one_market=None),
    ]


def _chance(*key: object) -> float:
    """A number between 0 and 1 that depends on the key alone."""
    return (int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:4]) + 0.5) / 2**32


def _young_pieces(series: Series) -> Iterator[Series]:
    length = YOUNG_RETURNS[int(_chance(series.asset, "young") * len(YOUNG_RETURNS))]
    for start in range(0, len(series.days), length):
        piece = series._replace(**{name: getattr(series, name)[start : start + length] for name in Panel.ROW_COLUMNS})
        yield piece if _chance(series.asset, start) < 0.6 else _closes_only(piece)


def _among_peers(corpus: Sequence[Series], salt: str, ranges: bool, one_market: bool | None) -> Iterator[View]:
    """Groups of half a class, a quarter, an eighth and so on. `one_market` is left to chance if None."""
    groups = defaultdict(list)
    for series in corpus:
        kin = "" if _chance(series.asset, salt, "mixed") < MIXED_SHARE else series.asset_class
        halvings = min(int(-math.log2(_chance(series.asset, salt))), MOST_HALVINGS)
        groups[kin, halvings].append(series if ranges else _closes_only(series))
    for key, members in sorted(groups.items()):
        together = _chance(*key, salt) < 0.5 if one_market is None else one_market
        # Filters go by an asset's name, which two folders may share.
        yield [one._replace(asset=one.market, market="all" if together else one.market) for one in members]


def _closes_only(series: Series) -> Series:
    nothing = np.full(len(series.days), np.nan)
    return series._replace(high=nothing, low=nothing)
