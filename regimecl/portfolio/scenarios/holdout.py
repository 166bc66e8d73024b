"""How much each way of learning forgets: the likelihood of days that no model was shown."""

from collections.abc import Mapping
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

from regimecl.continual.descent import one_thread
from regimecl.portfolio.scenarios.episodes import FEWEST_SESSIONS, Episode
from regimecl.portfolio.scenarios.generator import Generator, Method, learn
from regimecl.portfolio.scenarios.matrix import ReturnMatrix, backfilled
from regimecl.progress import Progress
from regimecl.settings import Settings

FOLDS = 4


def withheld_days(count: int, settings: Settings) -> np.ndarray:
    """One block of a path's length in every four. The seed chooses which; later days never move one."""
    return np.arange(count) // settings.scenarios.horizon % FOLDS == settings.seed % FOLDS


def compare_methods(
    history: ReturnMatrix, episodes: list[Episode], settings: Settings, progress: Progress
) -> pd.DataFrame:
    """A row per `like` and `model`. Log-likelihoods and their differences are in nats per asset and day."""
    generators = {method: Generator(method, history, settings) for method in get_args(Method)}
    blocks = score_blocks(generators, history, episodes, settings, progress)
    finetuned = blocks["now"].where(blocks["model"] == "finetune").bfill()  # it is the last of each block's rows
    blocks["gain"] = blocks["now"] - finetuned
    table = blocks.groupby(["like", "model"], sort=False).agg(
        blocks=("now", "size"),
        when_learnt=("when_learnt", "mean"),
        log_likelihood=("now", "mean"),
        over_finetune=("gain", "mean"),
        standard_error=("gain", "sem"),
    )
    return table.reset_index().sort_values("like", kind="stable", ignore_index=True)


@one_thread()
def score_blocks(
    generators: Mapping[str, Generator],
    history: ReturnMatrix,
    episodes: list[Episode],
    settings: Settings,
    progress: Progress,
) -> pd.DataFrame:
    """A row per withheld block and untrained generator: the log-likelihood just after its episode, and at the end.

    Withheld days are cut out before anything is fitted, so no window, scaler or proxy has seen one.
    """
    withheld = withheld_days(len(history.days), settings)
    days = settings.scenarios.horizon
    shown = history.returns.copy()
    shown[~withheld] = backfilled(shown[~withheld], np.random.default_rng(settings.seed))

    def score(episode: Episode, start: int, name: str) -> float:
        rng = np.random.default_rng([settings.seed, start])
        return generators[name].log_likelihood(episode, history.returns[start : start + days], rng)

    when_learnt: dict[tuple, float] = {}
    for done, episode in enumerate(episodes, start=1):
        returns = shown[episode.rows][~withheld[episode.rows]]
        if len(returns) >= FEWEST_SESSIONS:
            learn(list(generators.values()), episode, returns)
            inside = (row for row in range(episode.start, episode.stop - days + 1) if withheld[row] and not row % days)
            when_learnt |= {key: score(*key) for key in product([episode], inside, generators)}
        progress("Learning again with days held out", done / len(episodes))
    rows = [(one.like, name, then, score(one, start, name)) for (one, start, name), then in when_learnt.items()]
    table = pd.DataFrame(rows, columns=["like", "model", "when_learnt", "now"])
    return table.astype({"when_learnt": float, "now": float})
