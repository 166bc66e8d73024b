"""The names of a run's tests and losses, and the scoreboard of its models."""

from typing import Any

import pandas as pd

from regimecl.data.selection import where
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Table
from regimecl.views.columns import RESULTS
from regimecl.wording import loss_name

MOST_CRISES = 3

_TESTS = {
    "kupiec_99_exact": "Kupiec",
    "independence_exact": "Independence",
    "christoffersen_exact": "Christoffersen",
    "kupiec_975_exact": "Kupiec 97.5%",
    "kupiec_99_up_exact": "Kupiec on rises",
    "es_z1": "ES Z1",
    "es_z2": "ES Z2",
    "pit": "PIT",
}


def by_model(run: Run, title: str, rows: pd.DataFrame, note: str, headings: dict[str, str], **options: Any) -> Table:
    """Of a summary's columns that have `headings`, those in which the champion has a figure."""
    filled = where(rows, model=run.champion).dropna(axis=1, how="all")
    shown = [name for name in headings if name in filled]
    return Table(title, rows.filter(["asset", "model", *shown] if shown else []), note, headings, **options)


def tests_of(run: Run, ending: str) -> dict[str, str]:
    """The headings of the summary's columns of tests, whose names have this ending."""
    longer = {f"coverage_{horizon}d": f"{horizon}-day cover" for horizon in run.horizons[1:]}
    return {name + ending: heading for name, heading in (_TESTS | longer).items()}


def breach_rates_of(run: Run) -> dict[str, str]:
    longer = {f"breach_rate_99_{horizon}d": f"{horizon}-day rate" for horizon in run.horizons[1:]}
    return {f"breach_rate_{var_level(run, run.champion)}": "Rate", "breach_rate_99_up": "Rate of rises", **longer}


def var_level(run: Run, model: str) -> str:
    """`99`, or `975` for a model that gives only that VaR."""
    return run.supplied.headline_figure(model).removeprefix("var_")


def losses_of(run: Run) -> list[str]:
    return run.supplied.losses(run.champion)


def long_loss(run: Run) -> str:
    return run.supplied.headline_loss(run.champion)


def loss_words(run: Run) -> list[str]:
    """As the glossary has them."""
    return [loss_name(loss).split()[-1] for loss in losses_of(run)]


def loss_headings(run: Run, losses: list[str], summary: pd.DataFrame) -> dict[str, str]:
    """Of the summary's columns of losses: to the reference, and in the last named crises."""
    column = relative_column if run.reference else str
    crises = summary.filter(like=f"{column(long_loss(run))}_in_").columns[-MOST_CRISES:]
    return {column(loss): loss_name(loss) for loss in losses} | {name: name.partition("_in_")[2] for name in crises}


def relative_note(run: Run) -> str:
    difference = ", and FZ0 a difference" if "fz0" in losses_of(run) else ""
    ratios = f"Losses are ratios to {run.reference}'s{difference}."
    crises = f" Crises: {loss_name(long_loss(run))}." if run.named_crises else ""
    return (ratios if run.reference else "Lower is better.") + crises


def scoreboard(run: Run) -> Table:
    """A row per model. Pinball loss is shown only where it is all that a model's VaR can be scored by."""
    summary = run.summary().reset_index()
    level = var_level(run, run.champion)
    shared = (run.supplied.losses(run.champion, model) for model in run.models)
    pinball = "pinball" if any("pinball" in losses and "fz0" not in losses for losses in shared) else ""
    losses = [loss for loss in losses_of(run) if loss in ("qlike_1d", long_loss(run), pinball, "fz0")]
    headings = loss_headings(run, losses, summary) | {
        "average_forgetting": "Forgot",
        f"breach_rate_{level}": "Breach rate",
        f"kupiec_{level}_exact_pass": "Pass Kupiec",
    }
    if len(summary) > 1:
        headings[f"mcs_{long_loss(run)}"] = "In MCS"
    tints = {
        relative_column(loss): summary["model"].map(rows.set_index("model")["result"]).map(RESULTS)
        for loss, rows in where(run.comparisons(), kind="all", against=run.reference).groupby("loss")
    }
    formats = {"average_forgetting": ".1%"}
    table = by_model(run, "Every model", summary, relative_note(run), headings, formats=formats, tints=tints)
    if tints:
        table.note += " Blue is significantly lower, and orange higher."
    if "Forgot" in table.shown:
        table.note += " Forgot: rise in loss on past regimes."
    if "In MCS" in table.shown:
        table.note += " MCS: model confidence set."
    return table
