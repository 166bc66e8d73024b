"""How a portfolio's VaR and ES fared, beside GJR-FHS fitted on the portfolio's own returns."""

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.errors import DataError
from regimecl.evaluation.statistics import soundness
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.walk import BookWalk
from regimecl.settings import GARCH, Settings, load_settings
from regimecl.wording import p_value

OWN_GARCH = "gjr-fhs on its returns"
_COVERAGE = ["days", "breaches", "breach_rate_99", "kupiec_99_p", "coverage_p", "independence_p", "first", "movement"]
SCORES = ["model", *_COVERAGE, "fault", "compared_days", "fz0", "fz0_difference", "fz0_p"]


def with_rival(own: pd.DataFrame, daily: BookWalk, horizon: int) -> tuple[pd.DataFrame, list[str]]:
    """A model's history, which is indexed by day, then the rival's on the same days. And the rival's notices."""
    returns = daily.gains(~daily.idle, daily.ahead)[0]
    ends = np.flatnonzero(~np.isnan(returns)) + 1
    if not (np.abs(returns) > 1e-12).any():
        return own, []
    forecasts, notices = own_garch(daily.factors.days[ends], returns[ends - 1], horizon, daily.factors.settings)
    rival = own.assign(model=OWN_GARCH, **forecasts.set_axis(ends).reindex(own.index, method="ffill"))
    return pd.concat([own, rival.dropna(subset="vol")]), notices


def own_garch(
    days: np.ndarray, returns: np.ndarray, horizon: int, settings: Settings
) -> tuple[pd.DataFrame, list[str]]:
    """Per day, the rival's forecast of the next `returns` from those up to it; NaN in its warm-up. And notices.

    It is fitted on simple returns, so its figures are fractions of capital as they stand.
    """
    from regimecl.evaluation.challengers.forecasts import walk_challengers

    columns = ["vol", *settings.risk.columns]
    blank = np.full(len(days), np.nan)
    panel = Panel(("the portfolio",), ("",), days[:1] - 1, np.array([0, len(days)]), days, returns, blank, blank)
    alone = settings.model_copy(update={"lead": None, "scheduler": None})
    try:
        rival = walk_challengers(panel, load_settings(alone, challengers=[GARCH], risk={"horizons": [horizon]}))[GARCH]
    except DataError:
        return pd.DataFrame(np.nan, days, columns), ["the portfolio is too young for a GARCH of its own"]
    forecasts = rival.forecasts[rival.forecasts["horizon"] == horizon].set_index("date")
    return forecasts.reindex(days, columns=columns), rival.notices


def scorecard(history: pd.DataFrame, horizon: int = 1) -> pd.DataFrame:
    """A row per model. Breaches are counted on all of its days, and FZ0 is compared on those that both forecast."""
    from regimecl.evaluation.statistics.behaviour import movement
    from regimecl.evaluation.statistics.comparison import diebold_mariano
    from regimecl.evaluation.statistics.coverage import independence, kupiec, overlapping_coverage
    from regimecl.evaluation.statistics.losses import fz0

    scored = history[history["simple_return"].notna() & (history["es_975"] > 0)]
    rows = []
    losses = []
    shared = scored["date"][scored["date"].duplicated(keep=False) | (scored["model"].nunique() == 1)]
    for model, own in scored.groupby("model", sort=False):
        returns, vol, var_99, var, es = own[["simple_return", "vol", "var_99", "var_975", "es_975"]].to_numpy().T
        breached = returns < -var_99
        loss = fz0(returns, var, es, 0.975)[own["date"].isin(shared)]
        if horizon == 1:
            tests = *kupiec(breached, 0.99), independence(breached).usual
            fault = soundness.fault(returns, vol, var_99, es)
        else:  # overlapping periods breach in runs
            p = overlapping_coverage(breached, 0.99, horizon)
            tests = p, p, np.nan
            fault = None
        about = str(own["date"].iloc[0])[:10], movement(var_99[var_99 > 0]), fault, len(loss), loss.mean()
        rows.append([model, len(own), breached.sum(), breached.mean(), *tests, *about, np.nan, np.nan])
        losses.append(loss)
    if len(rows) > 1:
        rows[0][-2:] = np.mean(gap := losses[0] - losses[1]), diebold_mariano(gap, horizon)[1]
    return pd.DataFrame(rows, columns=SCORES).astype({"fault": TEXT})


def coverage_verdict(scores: pd.DataFrame, significance: float, horizon: int = 1) -> str:
    """What the scorecard says of its first model, in a few sentences."""
    if scores.empty:
        return "No past forecast of this portfolio has an outcome yet, so its VaR is untested."
    own, *rivals = scores.itertuples()
    test = "Kupiec's test (exact " if horizon == 1 else "a coverage test that allows for the overlap ("
    standing = f"{'passes' if own.coverage_p >= significance else 'fails'} {test}{p_value(own.coverage_p)})"
    var = f"{horizon}-day 99% VaR" if horizon > 1 else "99% VaR"
    words = (
        f"Walked forward over {own.days:,} days from {own.first}, the {var} was "
        f"breached on {own.breach_rate_99:.2%} of them and {'is untested' if np.isnan(own.coverage_p) else standing}."
    )
    if own.independence_p < significance:
        words += f" Its breaches come in runs ({p_value(own.independence_p)})."
    if pd.notna(own.fault):
        words += f" It has {own.fault}."
    for rival in rivals:
        if pd.notna(rival.fault):
            words += f" It cannot be compared with GJR-FHS on the portfolio's returns, which has {rival.fault}."
        elif pd.notna(own.fz0_p):
            result = "ties with" if own.fz0_p >= significance else "beats" if own.fz0_difference < 0 else "loses to"
            since = f"From {rival.first}, when its rival starts, on" if own.compared_days < own.days else "On"
            words += (
                f" {since} FZ0 it {result} GJR-FHS fitted on the portfolio's own returns "
                f"({own.fz0_difference:+z.3f}, {p_value(own.fz0_p)}). "
                f"Its VaR moves by {own.movement:.1%} a day, and that one's by {rival.movement:.1%}."
            )
    return words
