"""How much each way of learning forgets: the likelihood of days that no model was shown."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from regimecl.continual.descent import one_thread
from regimecl.portfolio.scenarios.episodes import FEWEST_SESSIONS, Episode
from regimecl.portfolio.scenarios.generator import Generator, Method, learn
from regimecl.portfolio.scenarios.matrix import ReturnMatrix, backfilled
from regimecl.progress import Progress
from regimecl.settings import Settings

METHODS: tuple[Method, ...] = ("vcl", "ewc", "finetune")
FOLDS = 4
DRAWS = 256
"""Importance samples of the latents and the weights, per path."""


def withheld_days(count: int, settings: Settings) -> np.ndarray:
    """One block of a path's length in every four. The seed chooses which; later days never move one."""
    return np.arange(count) // settings.scenarios.horizon % FOLDS == settings.seed % FOLDS


def compare_methods(
    history: ReturnMatrix, episodes: list[Episode], settings: Settings, progress: Progress
) -> pd.DataFrame:
    """A row per `like` and `model`. Log-likelihoods and their differences are in nats per asset and day."""
    generators = {str(method): Generator(method, history, settings) for method in METHODS}
    blocks = score_blocks(generators, history, episodes, settings, progress)
    blocks["gain"] = blocks["now"] - blocks.loc[blocks["model"] == "finetune", "now"].to_numpy().repeat(len(METHODS))
    table = blocks.groupby(["like", "model"], sort=False).agg(
        blocks=("now", "size"),
        when_learnt=("when_learnt", "mean"),
        log_likelihood=("now", "mean"),
        over_finetune=("gain", "mean"),
        standard_error=("gain", "sem"),
    )
    return table.reset_index().sort_values("like", kind="stable", ignore_index=True)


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
    shown = np.full_like(history.returns, np.nan)
    shown[~withheld] = backfilled(history.returns[~withheld], np.random.default_rng(settings.seed))

    def score(episode: Episode, start: int, name: str) -> float:
        path = history.returns[start : start + settings.scenarios.horizon]
        total = generators[name].log_likelihood(episode, path, DRAWS, np.random.default_rng([settings.seed, start]))
        return total / (len(path) * np.isfinite(path).all(axis=0).sum())

    when_learnt: dict[tuple[Episode, int, str], float] = {}
    with one_thread():
        for done, episode in enumerate(episodes, start=1):
            returns = shown[episode.rows][~withheld[episode.rows]]
            if len(returns) >= FEWEST_SESSIONS:
                learn(list(generators.values()), episode, returns)
                for start, name in product(_block_starts(episode, withheld, settings.scenarios.horizon), generators):
                    when_learnt[episode, start, name] = score(episode, start, name)
            progress("Learning again with days held out", done / len(episodes))
        rows = [(one.like, name, then, score(one, start, name)) for (one, start, name), then in when_learnt.items()]
    table = pd.DataFrame(rows, columns=["like", "model", "when_learnt", "now"])
    return table.astype({"when_learnt": float, "now": float})


def _block_starts(episode: Episode, withheld: np.ndarray, days: int) -> Iterator[int]:
    """Of the withheld blocks that lie wholly inside the episode."""
    return (start for start in range(episode.start, episode.stop - days + 1) if withheld[start] and start % days == 0)
