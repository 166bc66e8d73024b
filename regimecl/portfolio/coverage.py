"""How a portfolio's VaR and ES fared, beside GJR-FHS fitted on the portfolio's own returns."""

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.evaluation import exact, soundness
from regimecl.market.panel import Panel
from regimecl.settings import GARCH, Settings, load_settings

OWN_GARCH = "gjr-fhs on its returns"
_COVERAGE = ["days", "breaches", "breach_rate_99", "kupiec_99_p", "independence_p"]
SCORES = ["model", *_COVERAGE, "fz0", "fz0_difference", "fz0_p", "fault"]


def own_garch(days: np.ndarray, returns: np.ndarray, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """Per day, the rival's forecast of the next of `returns` from those up to it; NaN in its warm-up. And notices.

    It is fitted on simple returns, so its figures are fractions of capital as they stand.
    """
    from regimecl.challengers.forecasts import walk_challengers

    columns = ["vol", *settings.risk.columns]
    blank = np.full(len(days), np.nan)
    panel = Panel(("the portfolio",), ("",), days[:1] - 1, np.array([0, len(days)]), days, returns, blank, blank)
    alone = settings.model_copy(update={"lead": None, "scheduler": None})
    try:
        rival = walk_challengers(panel, load_settings(alone, challengers=[GARCH]))[GARCH]
    except DataError:
        return pd.DataFrame(dict.fromkeys(columns, blank)), ["the portfolio is too young for a GARCH of its own"]
    forecasts = rival.forecasts[rival.forecasts["horizon"] == 1].set_index("date")[columns]
    return forecasts.reindex(pd.DatetimeIndex(days)).reset_index(drop=True), rival.notices


def scorecard(history: pd.DataFrame) -> pd.DataFrame:
    """A row per model, on the days that all of them forecast. FZ0 is compared with that of the portfolio's GARCH."""
    from regimecl.evaluation.comparison import diebold_mariano
    from regimecl.evaluation.coverage import independence, kupiec
    from regimecl.evaluation.losses import fz0

    scored = history[history["simple_return"].notna() & (history["es_975"] > 0)]
    scored = scored[scored.groupby("date")["model"].transform("size") == scored["model"].nunique()]
    rows, losses = [], {}
    for model, own in scored.groupby("model", sort=False):
        returns, var_99, var, es = (own[name].to_numpy() for name in ("simple_return", "var_99", "var_975", "es_975"))
        breached, losses[model] = returns < -var_99, fz0(returns, var, es, 0.975)
        tests = kupiec(returns, var_99, 0.99), independence(returns, var_99)
        rows.append([model, len(own), breached.sum(), breached.mean(), *tests, losses[model].mean(), np.nan, np.nan])
        rows[-1].append(soundness.fault(returns, own["vol"].to_numpy(), var_99, es))
    for row, (model, loss) in zip(rows, losses.items(), strict=True):
        if model != OWN_GARCH and OWN_GARCH in losses:
            row[-3:-1] = (loss - losses[OWN_GARCH]).mean(), diebold_mariano(loss, losses[OWN_GARCH], 1)[1]
    return pd.DataFrame(rows, columns=SCORES).astype({"fault": "str"})


def coverage_verdict(scores: pd.DataFrame, significance: float) -> str:
    """What the scorecard says of its first model, in a sentence or two."""
    if scores.empty:
        return "No past forecast of this portfolio has an outcome yet, so its VaR is untested."
    own = scores.iloc[0]
    kupiec_p = exact.kupiec(int(own["breaches"]), int(own["days"]), 0.99)
    words = (
        f"Walked forward over {own['days']:,} days, the 99% VaR was breached on {own['breach_rate_99']:.2%} of them "
        f"and {'passes' if kupiec_p >= significance else 'fails'} Kupiec's test (exact p = {kupiec_p:.2f})."
    )
    faults = scores.set_index("model")["fault"].dropna()
    if own["model"] in faults:
        words += f" It has {faults[own['model']]}."
    if OWN_GARCH in faults:
        return f"{words} It cannot be compared with GJR-FHS on the portfolio's returns, which has {faults[OWN_GARCH]}."
    if np.isnan(own["fz0_p"]):
        return words
    result = "ties with" if own["fz0_p"] >= significance else "beats" if own["fz0_difference"] < 0 else "loses to"
    return (
        f"{words} On FZ0 it {result} GJR-FHS fitted on the portfolio's own returns "
        f"({own['fz0_difference']:+.3f}, p = {own['fz0_p']:.2f})."
    )
