"""Files that give one name to different instruments."""

import re
from dataclasses import replace
from itertools import pairwise, starmap
from pathlib import PurePath

import numpy as np

from regimecl.data.checks.findings import Extract
from regimecl.data.readers.files import SUFFIXES
from regimecl.data.readers.grouping import grouped
from regimecl.data.series import PriceSeries


def told_apart(sources: list[Extract], merging: bool) -> list[Extract]:
    """With such files named after themselves. `merging` says that the user expects their prices to conflict."""
    files = [one for one in sources if len(one.priced) == 1 and PurePath(one.source).suffix.lower() in SUFFIXES]
    renamed = {}
    for asset, namesakes in grouped(files, lambda file: file.priced[0].asset).items():
        paths = [PurePath(file.source) for file in namesakes]
        names = list(map(_full_name, paths))
        listings = len(set(names)) > 1 and all(re.fullmatch(rf"{re.escape(asset)}(\.[A-Z]{{1,2}})?", n) for n in names)
        if len(set(names)) == 1:
            names = [f"{path.parent.name}/{names[0]}" for path in paths]
        histories = sorted((file.priced[0] for file in namesakes), key=lambda one: one.stamps.min())
        if len(set(names)) > 1 and (listings or (not merging and any(starmap(_unlike, pairwise(histories))))):
            for file, name in zip(namesakes, names, strict=True):
                notice = f"named {name}, as other files hold another instrument under the name {asset}"
                notices = file.notices if listings else [*file.notices, notice]
                renamed[id(file)] = replace(file.renamed(asset, name), notices=notices)
    return [renamed.get(id(one), one) for one in sources]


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
