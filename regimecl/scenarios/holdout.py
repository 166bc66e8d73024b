"""How much each way of learning forgets: the likelihood of days that no model was shown."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from regimecl.continual.descent import one_thread
from regimecl.scenarios.episodes import FEWEST_SESSIONS, Episode
from regimecl.scenarios.generator import Generator, Method
from regimecl.scenarios.history import History, backfilled
from regimecl.settings import Settings

METHODS: tuple[Method, ...] = ("vcl", "ewc", "finetune")
FOLDS = 4
DRAWS = 256
"""Importance samples of the latents and the weights, per path."""


def withheld_days(count: int, settings: Settings) -> np.ndarray:
    """One block of a path's length in every four. The seed chooses which; later days never move one."""
    return np.arange(count) // settings.scenarios.days % FOLDS == settings.seed % FOLDS


def compare_methods(
    history: History, episodes: list[Episode], settings: Settings, progress: Callable[[str, float], None]
) -> pd.DataFrame:
    """A row per `like` and `model`. Log-likelihoods and their differences are in nats per asset and day."""
    blocks = pd.concat([score_blocks(method, history, episodes, settings, progress) for method in METHODS])
    blocks["gain"] = blocks["now"] - blocks.loc[blocks["model"] == "finetune", "now"].reindex(blocks.index)
    table = blocks.groupby(["like", "model"], sort=False).agg(
        blocks=("now", "size"),
        when_learnt=("when_learnt", "mean"),
        log_likelihood=("now", "mean"),
        over_finetune=("gain", "mean"),
        standard_error=("gain", "sem"),
    )
    return table.reset_index().sort_values("like", kind="stable", ignore_index=True)


def score_blocks(
    method: Method,
    history: History,
    episodes: list[Episode],
    settings: Settings,
    progress: Callable[[str, float], None],
) -> pd.DataFrame:
    """A row per withheld block of an episode: its log-likelihood just after that episode was learnt, and at the end.

    Withheld days are cut out before anything is fitted, so no window, scaler or proxy has seen one.
    """
    withheld = withheld_days(len(history.days), settings)
    shown = np.full_like(history.returns, np.nan)
    shown[~withheld] = backfilled(history.returns[~withheld], history.lead, np.random.default_rng(settings.seed))
    generator = Generator(method, history, settings)

    def score(episode: Episode, start: int) -> float:
        path = history.returns[start : start + settings.scenarios.days]
        total = generator.log_likelihood(episode, path, DRAWS, np.random.default_rng([settings.seed, start]))
        return total / (len(path) * np.isfinite(path).all(axis=0).sum())

    when_learnt = {}
    with one_thread():
        for done, episode in enumerate(episodes, start=1):
            returns = shown[episode.rows][~withheld[episode.rows]]
            if len(returns) >= FEWEST_SESSIONS:
                generator.learn(episode, returns)
                for start in _block_starts(episode, withheld, settings.scenarios.days):
                    when_learnt[episode, start] = score(episode, start)
            progress(f"Scoring {method} on held-out days", done / len(episodes))
        rows = [(episode.like, method, then, score(episode, start)) for (episode, start), then in when_learnt.items()]
    return pd.DataFrame(rows, columns=["like", "model", "when_learnt", "now"]).astype(
        {"when_learnt": float, "now": float}
    )


def _block_starts(episode: Episode, withheld: np.ndarray, days: int) -> Iterator[int]:
    """Of the withheld blocks that lie wholly inside the episode."""
    return (start for start in range(episode.start, episode.stop - days + 1) if withheld[start] and start % days == 0)
