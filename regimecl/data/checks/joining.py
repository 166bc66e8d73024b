"""One history from the pieces that several sources hold of an asset."""

from dataclasses import replace

import numpy as np

from regimecl.data.checks.inspection import Inspection, concatenated
from regimecl.data.series import PriceSeries

SAME_PRICE = 5e-5
"""The relative difference up to which two closes agree. Yahoo's differ by 1e-5 between identical calls."""

_FEWEST_OVERLAP = 3
_FACTS = ("market", "unreadable", "selector", "in_percent", "is_level")
"""The whole has each as its earliest piece that has it."""


def joined(pieces: list[PriceSeries], inspection: Inspection) -> PriceSeries:
    """In order of date. A piece that restates an earlier one by a constant factor is scaled to it."""
    pieces = [piece.in_order() for piece in pieces]
    first, *later = sorted(range(len(pieces)), key=lambda place: pieces[place].stamps[0])
    reaching = whole = pieces[first]
    for place in later:
        piece = pieces[place]
        if piece.is_growth != whole.is_growth:
            fault = "one source has its prices and another its returns"
            raise inspection.refuse("values", piece.stamps[:1], fault, "give an asset one kind only")
        days, old, new = np.intersect1d(reaching.days, piece.days, return_indices=True)
        ratios = reaching.close[old] / piece.close[new]
        restated = len(days) >= _FEWEST_OVERLAP and ratios[0] > 0 and abs(ratios[0] - 1) > SAME_PRICE
        if restated and abs(ratios / ratios[0] - 1).max() <= SAME_PRICE:
            pieces[place] = piece = replace(piece, bars=piece.bars * ratios[0])
            fault = f"two sources overlap but differ by a factor of {ratios[0]:.6g}"
            inspection.note("restated", days[:1], fault, "they were joined on returns")
        reaching = max(reaching, piece, key=lambda history: history.stamps[-1])
        facts = {name: getattr(whole, name) or getattr(piece, name) for name in _FACTS}
        whole = replace(whole, currency=piece.currency or whole.currency, **facts)
    return concatenated(pieces, whole).in_order() if later else whole
