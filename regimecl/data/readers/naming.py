"""Files that give one name to different instruments."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from regimecl.data.checks.findings import Extract
from regimecl.data.readers.files import SUFFIXES
from regimecl.data.series import PriceSeries


def told_apart(sources: list[Extract], merging: bool) -> list[Extract]:
    """With such files named after themselves. `merging` says that the user expects their prices to conflict."""
    namesakes: dict[str, list[int]] = {}
    for place, source in enumerate(sources):
        if len(source.priced) == 1 and PurePath(source.source).suffix.lower() in SUFFIXES:
            namesakes.setdefault(source.priced[0].asset, []).append(place)
    renamed = list(sources)
    for asset, places in namesakes.items():
        paths = [PurePath(sources[place].source) for place in places]
        names = [_full_name(path) for path in paths]
        listings = len(set(names)) > 1 and all(re.fullmatch(rf"{re.escape(asset)}(\.[A-Z]{{1,2}})?", n) for n in names)
        histories = sorted((sources[place].priced[0].in_order() for place in places), key=lambda one: one.stamps[0])
        if not listings and (merging or not any(_unlike(*pair) for pair in pairwise(histories))):
            continue
        if len(set(names)) == 1:
            names = [f"{path.parent.name}/{name}" for path, name in zip(paths, names, strict=True)]
        for place, name in zip(places, names, strict=True) if len(set(names)) > 1 else ():
            source, notice = (
                sources[place],
                f"named {name}, as other files hold another instrument under the name {asset}",
            )
            own, implied = ([replace(one, asset=name) for one in some] for some in (source.priced, source.implied))
            notices = (*source.notices, *[notice] * (not listings))
            renamed[place] = replace(source, histories=own, implied=implied, notices=notices)
    return renamed


def _full_name(path: PurePath) -> str:
    """`BRK.A` of BRK.A.2023.csv.gz."""
    first, *rest = path.name.split(".")
    return ".".join([first, *(part for part in rest if f".{part.lower()}" not in SUFFIXES and not part[:1].isdigit())])


def _unlike(one: PriceSeries, other: PriceSeries) -> bool:
    """Two editions of one history have the same returns on most days, whatever their adjustment or rounding."""
    _, mine, theirs = np.intersect1d(one.days, other.days, return_indices=True)
    moves = np.diff(np.log([one.close[mine], other.close[theirs]]))
    moves = moves[:, ~np.isnan(moves).any(axis=0)]
    return moves.shape[1] >= 5 and bool(np.median(np.abs(moves[0] - moves[1])) > 0.2 * np.median(np.abs(moves)))
