"""The result of a sweep."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from regimecl.display import Displayed
from regimecl.wording import counted


@dataclass(frozen=True, repr=False)
class Sweep(Displayed):
    """What `tune` gives: the `best` settings, and the `candidates` and `trials` behind them.

    forecast_loss: The mean QLIKE at the headline horizon, over the forecasts whose outcome is known by `until`.
    past_loss: The geometric mean QLIKE of the weights at each regime's close on every earlier regime. It is scored in
        place of its rise, as a net that learns nothing forgets nothing.
    forecast_ratio, past_ratio: Each over the mean of `finetune`.
    score: The two ratios, mixed by `tune.retention_weight`. The lowest wins, and a tie keeps the current settings.
    score_error: Its standard error, which covers the seeds' noise and not the market's.
    average_forgetting, fz0, refused: Not scored. The last is the share of updates that the gate refused.
    """

    best: dict[str, Any]
    """The contents of `best.toml`, which any `config` argument takes."""
    candidates: pd.DataFrame
    """A row per candidate, averaged over the seeds, the best first and the references last."""
    trials: pd.DataFrame
    """A row per candidate and seed."""
    _findings: list[str]

    def __repr__(self) -> str:
        best = self.candidates.iloc[0]
        return f"<Sweep of {best['method']}: {counted(len(self.trials), 'trial')}, the best being {best['candidate']}>"

    def verdict(self) -> str:
        """What won and what to be wary of, a finding a line."""
        return "\n".join(self._findings)

    def extras(self) -> dict[str, pd.DataFrame]:
        """What the report is drawn from. As a run's extras, they show in the dashboard."""
        findings = pd.DataFrame({"finding": self._findings})
        return {"tuning_candidates": self.candidates, "tuning_verdict": findings}
