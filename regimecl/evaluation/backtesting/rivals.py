"""A backtest's built-in challengers, which spare cores walk while the methods learn."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from regimecl import parallel
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.model.tails.table import ModelOutput
from regimecl.progress import Progress
from regimecl.settings import Settings


def start_rivals(
    panel: Panel, covariates: pd.DataFrame, settings: Settings, cores: int
) -> Callable[[Progress], list[ModelOutput]]:
    """Set up to `cores` to work. Returns what gives each challenger's output, which does not depend on them."""
    names = settings.challengers
    count = 0 if settings.scheduler else min(cores, len(names))
    shares = [settings.model_copy(update={"challengers": names[first::count]}) for first in range(count)]
    shares_done = parallel.start(partial(walk_challengers, panel, covariates=covariates), shares)

    def finish(progress: Progress) -> list[ModelOutput]:
        outputs = shares_done() or [walk_challengers(panel, settings, progress=progress, covariates=covariates)]
        walked = {name: output for share in outputs for name, output in share.items()}
        return [walked[name] for name in names]

    return finish
