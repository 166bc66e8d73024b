"""The series that a base learns from, by asset class."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regimecl.data.jumps import ScreenedPanel, screen
from regimecl.data.panel import Panel
from regimecl.data.readers.loading import SAMPLE, expanded
from regimecl.data.readers.sources import as_prices
from regimecl.errors import SettingsError
from regimecl.progress import Progress
from regimecl.settings import Settings

UNCLASSED = "other"


class Series(NamedTuple):
    asset_class: str
    asset: str
    days: np.ndarray
    returns: np.ndarray
    high: np.ndarray
    low: np.ndarray
    market: str


def read_classes(sources: Sequence[Any], settings: Settings, progress: Progress) -> dict[str, pd.DataFrame]:
    """The prices of each folder of files."""
    if not sources:
        raise SettingsError("give the prices to learn from: files, or folders with a subfolder per asset class")
    members: dict[str, list[Any]] = {}
    for name, source in _classed(sources):
        members.setdefault(name, []).append(source)
    classes = {}
    for name, own in members.items():
        classes[name] = as_prices(own, settings)
        progress("reading", len(classes) / len(members))
    return classes


def corpus_of(classes: Mapping[str, pd.DataFrame], settings: Settings) -> list[Series]:
    """Sorted by class and name, each in its own market. A folder is a class, unless `asset_classes` names another."""
    corpus = []
    for folder, prices in classes.items():
        panel = Panel.of(prices)
        for asset, rows in zip(panel.assets, panel.spans(), strict=True):
            if len(days := panel.days[rows]):
                bars = days, panel.returns[rows], panel.high[rows], panel.low[rows]
                corpus.append(Series(settings.asset_classes.get(asset, folder), asset, *bars, f"{folder}/{asset}"))
    return sorted(corpus, key=lambda series: series[:2])


def panel_of(members: Sequence[Series]) -> ScreenedPanel:
    """The series side by side, as if a user had brought them together."""
    _, assets, *bars, markets = zip(*members, strict=True)
    listed = np.array([days[0] - 1 for days in bars[0]])
    offsets = np.cumsum([0, *map(len, bars[0])])
    days, returns, high, low = map(np.concatenate, bars)
    return screen(Panel(assets, markets, listed, offsets, days, returns, high, low))


def _classed(sources: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for source in sources:
        if isinstance(source, list | tuple):
            yield from _classed(source)
        elif isinstance(source, str | os.PathLike) and source not in (SAMPLE, "") and _is_folder(source):
            # An empty folder is passed on, for the reader to say so.
            yield from list(_folder_tree(Path(source).expanduser())) or [(UNCLASSED, source)]
        else:
            yield UNCLASSED, source


def _is_folder(source: str | os.PathLike[str]) -> bool:
    return os.path.isdir(os.path.expanduser(source))  # noqa: PTH111, PTH112 (pathlib raises on odd names)


def _folder_tree(top: Path) -> Iterator[tuple[str, Any]]:
    """Each folder that holds price files. Those under `top` are named by their place in it."""
    for folder, subfolders, _ in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        path = Path(folder)
        if expanded(path) != [path]:
            yield (top.resolve().name if path == top else path.relative_to(top).as_posix()), path
