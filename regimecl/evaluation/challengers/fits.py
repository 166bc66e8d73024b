"""Fits across assets, in parallel, and their cache."""

import hashlib
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regimecl.evaluation.challengers.returns import AssetReturns
from regimecl.parallel import as_completed
from regimecl.version import __version__

PARALLEL_FROM = 3000
"""The number of fits from which starting local workers pays."""

Fit = dict[str, Any]
"""One fit as plain JSON data."""

FitCache = MutableMapping[str, Any]


@dataclass(frozen=True)
class FitJob:
    """The fits of one asset. Each starts from the one before, so only a leading run of them can be `done`."""

    history: AssetReturns
    sizes: list[int]
    done: list[Fit]


FitRest = Callable[[FitJob], list[Fit]]
Plans = Sequence[tuple[AssetReturns, list[int]]]


def fit_assets(
    label: str,
    fit_rest: FitRest,
    plans: Plans,
    cache: FitCache,
    scheduler: str | None,
    progress: Callable[[float], None],
) -> list[list[Fit]]:
    """Per asset, a fit for each of its sizes: from `cache` where it still holds, else from `fit_rest`.

    `label` must name the model and every setting that its fits depend on.
    """
    entries = [_entries(label, history, sizes) for history, sizes in plans]
    fits = [_cached(wanted, cache) for wanted in entries]
    due = [place for place, (_, sizes) in enumerate(plans) if len(fits[place]) < len(sizes)]
    jobs = [FitJob(*plans[place], done=fits[place]) for place in due]
    few = sum(len(job.sizes) - len(job.done) for job in jobs) < PARALLEL_FROM
    for count, (index, rest) in enumerate(as_completed(fit_rest, jobs, scheduler, in_process=few), 1):
        place = due[index]
        for (key, digest), fit in zip(entries[place][len(fits[place]) :], rest, strict=True):
            cache[key] = {"asset": jobs[index].history.asset, "digest": digest, "fit": fit}
        fits[place] = fits[place] + rest
        progress(count / len(jobs))
    return fits


def _entries(label: str, history: AssetReturns, sizes: list[int]) -> list[tuple[str, str]]:
    """Per fit, its key in the cache, and a digest of all that went into it, earlier fits included."""
    digest, entries = hashlib.sha256(__version__.encode()), []
    for first, size in zip([0, *sizes], sizes, strict=False):
        for values in (history.returns, history.high, history.low):
            digest.update(np.where(np.isnan(values[first:size]), np.inf, values[first:size]).tobytes())
        digest.update(f"|{size}|".encode())
        entries.append((f"{label}/{history.asset}/{size}", digest.hexdigest()[:24]))
    return entries


def _cached(entries: list[tuple[str, str]], cache: FitCache) -> list[Fit]:
    fits = []
    for key, digest in entries:
        entry = cache.get(key)
        if entry is None or entry["digest"] != digest:
            break
        fits.append(entry["fit"])
    return fits
