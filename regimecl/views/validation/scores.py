"""The names of a run's tests and losses, and losses relative to the reference as columns of a table."""

import pandas as pd

from regimecl.evaluation.backtesting.doubts import failed_assets
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.charts.theme import BLUE, RED
from regimecl.wording import loss_name

RESULT_COLOURS = {"better": BLUE, "worse": RED}


FIGURES = {"vol": "volatility", "var_99": "99% VaR", "var_975": "97.5% VaR", "es_975": "97.5% ES"}

_TESTS = {
    ("var_99",): {
        "kupiec_99_exact": "Kupiec",
        "independence_exact": "Independence",
        "christoffersen_exact": "Christoffersen",
    },
    ("var_975",): {"kupiec_975_exact": "Kupiec 97.5%"},
    ("var_975", "es_975"): {"es_z1": "ES Z1", "es_z2": "ES Z2"},
    ("pit",): {"pit": "PIT"},
}


def gives(run: Run, *columns: str, horizon: int = 1) -> bool:
    """Whether the champion has these figures. A view leaves out what it lacks, even if a rival has it."""
    return run.supplied.has(run.champion, *columns, horizon=horizon)


def tests_of(run: Run) -> dict[str, str]:
    names = {test: name for needs, tests in _TESTS.items() if gives(run, *needs) for test, name in tests.items()}
    return names | {f"coverage_{horizon}d": f"{horizon}-day cover" for horizon in _longer_horizons(run)}


def breach_rates_of(run: Run) -> dict[str, str]:
    longer = {f"breach_rate_99_{horizon}d": f"{horizon}-day rate" for horizon in _longer_horizons(run)}
    one_day = {"var_99": {"breach_rate_99": "Rate"}, "var_975": {"breach_rate_975": "97.5% rate"}, "vol": {}}
    return one_day[run.supplied.headline_figure(run.champion)] | longer


def _longer_horizons(run: Run) -> list[int]:
    return [horizon for horizon in run.horizons[1:] if gives(run, "var_99", horizon=horizon)]


def losses_of(run: Run) -> list[str]:
    return run.supplied.losses(run.champion)


def loss_words(run: Run) -> list[str]:
    """As the glossary has them."""
    return list(dict.fromkeys(loss_name(loss).split()[-1] for loss in losses_of(run)))


def long_loss(run: Run) -> str:
    return run.supplied.headline_loss(run.champion)


def short_name(loss: str) -> str:
    return loss_name(loss).removesuffix(" QLIKE")


def relative(rows: pd.DataFrame, loss: str, suffix: str = "") -> pd.Series:
    """Zero is level with the rival, and below zero is better."""
    return rows[relative_column(loss) + suffix] - (loss != "fz0")


def relative_format(loss: str) -> str:
    return "+.3f" if loss == "fz0" else "+.1%"


def relative_losses(run: Run, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str], dict[str, list[str | None]]]:
    """Columns, formats and tints from rows of either summary. With no challenger, the losses themselves."""
    columns, formats, tints = {}, {}, {}
    losses = [(loss, "", loss_name(loss)) for loss in losses_of(run)]
    losses += [(long_loss(run), f"_in_{name}", f"In {name}") for name in run.named_crises if losses]
    for loss, suffix, name in losses:
        if loss + suffix in rows:
            columns[name] = relative(rows, loss, suffix) if run.reference else rows[loss + suffix]
            formats[name] = relative_format(loss) if run.reference else ".4g"
        if not suffix:
            tints[name] = [RESULT_COLOURS.get(result) for result in _results(run, rows, loss)]
    return pd.DataFrame(columns, rows.index), formats, tints


def _results(run: Run, rows: pd.DataFrame, loss: str) -> pd.Series:
    """How each row of either summary fares against the reference."""
    if "asset" not in rows:
        tests = run.comparisons()
        tests = tests[(tests["kind"] == "all") & (tests["against"] == run.reference) & (tests["loss"] == loss)]
        return rows["model"].map(tests.set_index("model")["result"])
    sound = ~rows["asset"].isin(failed_assets(rows, run.reference))
    significant = sound & (rows[f"dm_{loss}_p"] < run.settings.validation.significance)
    return (rows[f"dm_{loss}"] < 0).map({True: "better", False: "worse"}).where(significant)


def relative_note(run: Run) -> str:
    crises = f" A crisis's column is its {loss_name(long_loss(run))}." if run.named_crises else ""
    if run.reference is None:
        return f"Lower is better.{crises}"
    difference = "; FZ0 as a difference" * ("fz0" in losses_of(run))
    return (
        f"Against {run.reference}, so below zero is better{difference}. Shaded where Diebold-Mariano is "
        f"significant at {run.settings.validation.significance:.0%}.{crises}"
    )


def in_sample_lines(run: Run) -> list[str]:
    own = run.summary().loc[run.champion]
    if not own["in_sample_days"]:
        return []
    return [
        f"In-sample: the settings were tuned on data up to {run.settings.tuned_until}, which covers "
        f"{own['in_sample_days']:,} of the {own['days']:,} days. Tables include those days, and charts mark them."
    ]
