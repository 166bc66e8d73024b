"""How a portfolio's VaR and ES fared, beside GJR-FHS fitted on the portfolio's own returns."""

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.errors import DataError
from regimecl.evaluation.statistics import soundness
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.walk import BookWalk, are_idle, moves_ahead
from regimecl.portfolio.valuation.book import Valuation
from regimecl.settings import GARCH, Settings, load_settings
from regimecl.wording import p_value

OWN_GARCH = "gjr-fhs on its returns"
_COVERAGE = ["days", "breaches", "breach_rate_99", "kupiec_99_p", "coverage_p", "independence_p", "first", "movement"]
SCORES = ["model", *_COVERAGE, "fault", "compared_days", "fz0", "fz0_difference", "fz0_p"]


def history_of(
    model: str, today: Revaluation, walk: BookWalk, book: Valuation, first: int
) -> tuple[pd.DataFrame, list[str]]:
    """The model's walk from the day `first`, then the rival's on the same days, and the rival's notices."""
    factors, settings = today.factors, today.settings
    days, columns = factors.periods.days, ["vol", *settings.risk.columns]
    own = pd.DataFrame(walk.figures[0], columns=columns, copy=True).assign(simple_return=walk.realised[0])
    own.loc[today.day, columns] = today.figures()  # the walk is in single precision
    own.insert(0, "date", days.astype("datetime64[us]"))
    own.insert(0, "model", model)
    own = own[min(first, today.day) :].dropna(subset="vol")
    if np.isnan(walk.figures).all():
        return own.reset_index(drop=True), []

    ahead = moves_ahead(factors, book, 1)
    returns = book.returns(ahead, ~np.isnan(ahead))[0]
    starts = np.flatnonzero(~np.isnan(returns) & ~are_idle(ahead))
    if np.abs(returns[starts]).max(initial=0) < 1e-12:
        return own.reset_index(drop=True), []
    forecasts, notices = own_garch(days[starts + 1], returns[starts], today.horizon, settings)
    standing = forecasts.reindex(np.searchsorted(starts + 1, own.index, side="right") - 1).set_axis(own.index)
    rival = own.assign(model=OWN_GARCH, **standing).dropna(subset="vol")
    return pd.concat([own, rival], ignore_index=True), notices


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
        return pd.DataFrame(dict.fromkeys(columns, blank)), ["the portfolio is too young for a GARCH of its own"]
    forecasts = rival.forecasts[rival.forecasts["horizon"] == horizon].set_index("date")[columns]
    return forecasts.reindex(pd.DatetimeIndex(days)).reset_index(drop=True), rival.notices


def scorecard(history: pd.DataFrame, horizon: int = 1) -> pd.DataFrame:
    """A row per model. Breaches are counted on all of its days, and FZ0 is compared on those that both forecast."""
    from regimecl.evaluation.statistics.behaviour import movement
    from regimecl.evaluation.statistics.comparison import diebold_mariano
    from regimecl.evaluation.statistics.coverage import independence, kupiec, overlapping_coverage
    from regimecl.evaluation.statistics.losses import fz0

    scored = history[history["simple_return"].notna() & (history["es_975"] > 0)]
    scored = scored.assign(
        shared=scored.groupby("date")["model"].transform("size").to_numpy() == scored["model"].nunique()
    )
    rows, losses = [], {}
    for model, own in scored.groupby("model", sort=False):
        returns, var_99, var, es = (own[name].to_numpy() for name in ("simple_return", "var_99", "var_975", "es_975"))
        breached, losses[model] = returns < -var_99, fz0(returns, var, es, 0.975)[own["shared"].to_numpy()]
        if horizon == 1:
            tests = *kupiec(breached, 0.99), independence(breached).usual
        else:  # overlapping periods breach in runs
            clustered = overlapping_coverage(breached, 0.99, horizon)
            tests = clustered, clustered, np.nan
        fault = soundness.fault(returns, own["vol"].to_numpy(), var_99, es) if horizon == 1 else None
        about = str(own["date"].iloc[0])[:10], movement(var_99[var_99 > 0]), fault, len(losses[model])
        rows.append(
            [model, len(own), breached.sum(), breached.mean(), *tests, *about, losses[model].mean(), np.nan, np.nan]
        )
    for row, (model, loss) in zip(rows, losses.items(), strict=True):
        if model != OWN_GARCH and OWN_GARCH in losses:
            row[-2:] = (loss - losses[OWN_GARCH]).mean(), diebold_mariano(loss - losses[OWN_GARCH], horizon)[1]
    return pd.DataFrame(rows, columns=SCORES).astype({"fault": TEXT})


def coverage_verdict(scores: pd.DataFrame, significance: float, horizon: int = 1) -> str:
    """What the scorecard says of its first model, in a few sentences."""
    if scores.empty:
        return "No past forecast of this portfolio has an outcome yet, so its VaR is untested."
    own = scores.iloc[0]
    words = (
        f"Walked forward over {own['days']:,} days from {own['first']}, the {f'{horizon}-day ' * (horizon > 1)}99% VaR "
        f"was breached on {own['breach_rate_99']:.2%} of them and {_coverage(own, significance, horizon)}."
    )
    if own["independence_p"] < significance:
        words += f" Its breaches come in runs ({p_value(own['independence_p'])})."
    faults = scores.set_index("model")["fault"].dropna()
    if own["model"] in faults:
        words += f" It has {faults[own['model']]}."
    if OWN_GARCH in faults:
        return f"{words} It cannot be compared with GJR-FHS on the portfolio's returns, which has {faults[OWN_GARCH]}."
    if np.isnan(own["fz0_p"]):
        return words
    rival = scores.set_index("model").loc[OWN_GARCH]
    result = "ties with" if own["fz0_p"] >= significance else "beats" if own["fz0_difference"] < 0 else "loses to"
    since = f"From {rival['first']}, when its rival starts, on" if own["compared_days"] < own["days"] else "On"
    return (
        f"{words} {since} FZ0 it {result} GJR-FHS fitted on the portfolio's own returns "
        f"({own['fz0_difference']:+z.3f}, {p_value(own['fz0_p'])}). "
        f"Its VaR moves by {own['movement']:.1%} a day, and that one's by {rival['movement']:.1%}."
    )


def _coverage(own: pd.Series, significance: float, horizon: int) -> str:
    if np.isnan(p := own["coverage_p"]):
        return "is untested"
    test = "Kupiec's test (exact " if horizon == 1 else "a coverage test that allows for the overlap ("
    return f"{'passes' if p >= significance else 'fails'} {test}{p_value(p)})"
