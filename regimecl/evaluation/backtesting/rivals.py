"""A backtest's built-in challengers. GJR-GARCH's fits take longest, so spare cores make them meanwhile."""

import math
from collections.abc import Callable
from functools import partial

from regimecl import parallel
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers import gjr_fit
from regimecl.evaluation.challengers.built_in import GJR_PARALLEL_FROM, GjrFhs, Histories
from regimecl.evaluation.challengers.fits import FitCache, Plans, fit_assets
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.model.tails.table import ModelOutput
from regimecl.progress import Progress
from regimecl.settings import GARCH, Settings


def start_rivals(panel: Panel, settings: Settings, cores: int) -> Callable[[Progress], list[ModelOutput]]:
    """Set up to `cores` to work. Returns what gives each challenger's output, which does not depend on them."""
    shares_done = _start_fits(panel, settings, cores)

    def finish(progress: Progress) -> list[ModelOutput]:
        def walk(names: list[str], fits: FitCache) -> dict[str, ModelOutput]:
            return walk_challengers(panel, settings.model_copy(update={"challengers": tuple(names)}), fits, progress)

        walked = walk([name for name in settings.challengers if name != GARCH], {})
        if GARCH in settings.challengers:
            progress(GARCH, 0.0)
            walked |= walk([GARCH], {key: fit for share in shares_done() for key, fit in share.items()})
        return [walked[name] for name in settings.challengers]

    return finish


def _start_fits(panel: Panel, settings: Settings, cores: int) -> Callable[[], list[FitCache]]:
    if not cores or settings.scheduler or GARCH not in settings.challengers:
        return list
    garch = GjrFhs(settings, panel.warmup_end(settings.lead, settings.warmup_years))
    plans = garch.plans(Histories(screen(panel)))
    count = min(cores, len(plans), sum(len(sizes) for _, sizes in plans) // GJR_PARALLEL_FROM)
    shares = [plans[first::count] for first in range(count)]
    return parallel.start(partial(_fit_share, garch.label(settings.garch.refit)), shares)


def _fit_share(label: str, plans: Plans) -> FitCache:
    fits: FitCache = {}
    fit_assets(label, gjr_fit.fit_rest, plans, fits, scheduler=None, parallel_from=math.inf, progress=lambda _: None)
    return fits
