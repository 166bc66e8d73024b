"""The three sources of paths that stand side by side: history, the VCL model and a block bootstrap."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from regimecl.continual.descent import one_thread
from regimecl.portfolio.scenarios.episodes import Episode
from regimecl.portfolio.scenarios.fidelity import HISTORY
from regimecl.portfolio.scenarios.generator import Generator, learn
from regimecl.portfolio.scenarios.matrix import ReturnMatrix
from regimecl.portfolio.scenarios.windows import block_bootstrap, windows
from regimecl.progress import Progress
from regimecl.settings import Settings


def learn_all(
    history: ReturnMatrix, returns: np.ndarray, episodes: list[Episode], settings: Settings, progress: Progress
) -> Generator:
    """The VCL model after the last episode. `returns` are history's, with their gaps filled."""
    generator = Generator("vcl", history, settings)
    for done, episode in enumerate(episodes, start=1):
        learn([generator], episode, returns[episode.rows])
        progress("Learning regime by regime", done / len(episodes))
    return generator


@one_thread()
def paths_by_source(
    returns: np.ndarray, chosen: list[Episode], generator: Generator | None, settings: Settings
) -> dict[str, np.ndarray]:
    """Log returns [paths, days, assets]. Each path is like one of the `chosen`, a longer one being likelier."""
    own = settings.scenarios
    lengths = np.array(list(map(len, chosen)))

    def mixed(draw: Callable[[Episode, int, np.random.Generator], np.ndarray]) -> np.ndarray:
        rng = np.random.default_rng(settings.seed)
        picks = rng.choice(len(chosen), own.paths, p=lengths / lengths.sum())
        drawn = np.empty((own.paths, own.horizon, returns.shape[1]))
        for pick, count in sorted(Counter(picks).items()):
            drawn[picks == pick] = draw(chosen[pick], count, rng)
        return drawn

    sources = {HISTORY: np.concatenate([windows(returns[episode.rows], own.horizon) for episode in chosen])}
    if generator:
        sources["vcl"] = mixed(generator.draw)
    sources["bootstrap"] = mixed(
        lambda episode, count, rng: block_bootstrap(returns[episode.rows], count, own.horizon, own.block, rng)
    )
    return sources
