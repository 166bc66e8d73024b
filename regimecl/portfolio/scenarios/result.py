"""Drawn scenarios, the evidence on them, and their file."""

import re
import zlib
from dataclasses import dataclass

import pandas as pd

from regimecl.display import Displayed
from regimecl.io.atomic import PathLike, write_output
from regimecl.io.tables import WORKBOOK, check_ending, ending_of, write_table

MOST_CHARTED_PATHS = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class Scenarios(Displayed):
    """What `draw_scenarios` gives. A table's `source` is `history`, `vcl` or `bootstrap`."""

    like: str
    generator: str
    as_of: pd.Timestamp
    """The last day that was read."""
    paths: pd.DataFrame
    """`path` from 0, `day` from 1, `asset` and that day's `log_return`, or a level's change in its own unit."""
    fidelity: pd.DataFrame
    """Volatility, correlation and tails of history, of the paths, and of a block bootstrap.

    `volatility` is the daily standard deviation, averaged over assets. `volatility_ratio` is the mean of each asset's
    over its own in history, and `worst_volatility_ratio` the farthest from 1. `correlation` is the mean over pairs,
    and `correlation_error` their mean distance from history's. `excess_kurtosis` is the median asset's.
    `path_volatility` is of the assets' average return over a whole path. `novelty` is a day's mean distance to
    history's nearest, over that between history's own days, so 0 is a copy."""
    losses: pd.DataFrame
    """`source`, `path` and the portfolio's `loss` over it, as a fraction of capital. The last day's positions are
    held to the path's end without trading. Empty without weights."""
    risk: pd.DataFrame
    """The mean, VaR, ES and worst of those losses, by `source`, and with capital each as an `_amount` too. `worst` is
    a single draw, which may exceed anything in history."""
    likelihoods: pd.DataFrame
    """Held-out log-likelihood of the VCL, EWC and fine-tuned VAEs. Empty unless they were compared.

    It is in nats per asset and day, and higher is better. `when_learnt` was taken just after the `blocks` of days'
    own regime, and `log_likelihood` after all. `over_finetune` has a `standard_error`. The paths come from another
    fit, on all days."""
    _fan: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Scenarios: {self._count:,} {self.generator} paths like {self.like}>"

    @property
    def _count(self) -> int:
        return int(self.paths["path"].iloc[-1]) + 1

    def save(self, path: PathLike) -> None:
        """Write `paths` as Parquet, unless the name asks for another format. The file appears whole or not at all.

        Args:
            path: The file to write.
        """
        check_ending(path)
        if ending_of(path) in (".csv", ".csv.gz", ".json", WORKBOOK):
            write_table(self.paths, path)
        else:
            write_output(path, self.paths.to_parquet(index=False))

    def extras(self) -> dict[str, pd.DataFrame]:
        """The tables that a run's report and dashboard draw. Scenarios of each `like` have names of their own."""
        about = {"like": self.like, "generator": self.generator, "as_of": self.as_of, "paths": self._count}
        tables = {
            "fidelity": self.fidelity.assign(**about),
            "fan": self._fan,
            "losses": self.losses.groupby("source").head(MOST_CHARTED_PATHS).reset_index(drop=True),
            "risk": self.risk,
        }
        key = self.like if re.fullmatch(r"[a-z0-9-]{1,40}", self.like) else f"{zlib.crc32(self.like.encode()):08x}"
        extras = {f"scenarios_{name}.{key}": table for name, table in tables.items()}
        if len(self.likelihoods):
            extras["scenarios_likelihoods"] = self.likelihoods.assign(as_of=self.as_of)
        return extras
