"""The names of a run's tests and losses, and the scoreboard of its models."""

import pandas as pd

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


def own_columns(run: Run, rows: pd.DataFrame, headings: dict[str, str]) -> dict[str, str]:
    """Those in which the champion has a figure. A table leaves out what it lacks, even if a rival has it."""
    filled = rows[rows["model"] == run.champion].dropna(axis=1, how="all")
    return {name: heading for name, heading in headings.items() if name in filled}


def tests_of(run: Run, ending: str) -> dict[str, str]:
    """The headings of the summary's columns of tests, whose names have this ending."""
    longer = {f"coverage_{horizon}d": f"{horizon}-day cover" for horizon in run.horizons[1:]}
    return {name + ending: heading for name, heading in (_TESTS | longer).items()}


def breach_rates_of(run: Run) -> dict[str, str]:
    first = run.supplied.headline_figure(run.champion).replace("var", "breach_rate")
    longer = {f"breach_rate_99_{horizon}d": f"{horizon}-day rate" for horizon in run.horizons[1:]}
    return {first: "Rate", "breach_rate_99_up": "Rate of rises", **longer} if first != "vol" else {}


def losses_of(run: Run) -> list[str]:
    return run.supplied.losses(run.champion)


def long_loss(run: Run) -> str:
    return run.supplied.headline_loss(run.champion)


def loss_words(run: Run) -> list[str]:
    """As the glossary has them."""
    return [loss_name(loss).split()[-1] for loss in losses_of(run)]


def loss_columns(run: Run, losses: list[str], summary: pd.DataFrame) -> tuple[dict[str, str], dict[str, str]]:
    """The headings and formats of the summary's columns of losses: to the reference, and in the last named crises."""
    names = {loss: relative_column(loss) if run.reference else loss for loss in (*losses, long_loss(run))}
    headings = {names[loss]: loss_name(loss) for loss in losses}
    crises = summary.filter(like=f"{names[long_loss(run)]}_in_").columns[-MOST_CRISES:] if losses else []
    headings |= {name: name.partition("_in_")[2] for name in crises}
    return headings, dict.fromkeys(crises, ".2f" if run.reference else ".3g") | {"pinball": ".5f"}


def relative_note(run: Run) -> str:
    crises = f" Crises: {loss_name(long_loss(run))}." * bool(run.named_crises)
    if run.reference is None:
        return f"Lower is better.{crises}"
    difference = ", and FZ0 a difference" * ("fz0" in losses_of(run))
    return (
        f"Losses are ratios to {run.reference}'s{difference}. Blue is significantly lower, and orange higher.{crises}"
    )


def scoreboard(run: Run) -> Table:
    """A row per model. Pinball loss is shown only where it is all that a model's VaR can be scored by."""
    summary, long = run.summary().reset_index(), long_loss(run)
    shared = (run.supplied.losses(run.champion, model) for model in run.models)
    pinball = ["pinball"] * any("pinball" in losses and "fz0" not in losses for losses in shared)
    wanted = "qlike_1d", f"qlike_{run.headline_horizon}d", *pinball, "fz0"
    losses = [loss for loss in losses_of(run) if loss in wanted]
    headings, formats = loss_columns(run, losses, summary)
    results = run.comparisons().query("kind == 'all' and against == @run.reference").set_index("model")
    tints = {
        relative_column(loss): list(summary["model"].map(results["result"][results["loss"] == loss].map(RESULTS)))
        for loss in losses
    }
    level = run.supplied.headline_figure(run.champion).removeprefix("var_")
    more = {"average_forgetting": "Forgot", f"breach_rate_{level}": "Breach rate"}
    more |= {f"kupiec_{level}_exact_pass": "Pass Kupiec"} | ({f"mcs_{long}": "In MCS"} if len(summary) > 1 else {})
    headings |= own_columns(run, summary, more)
    formats |= {"average_forgetting": ".1%", f"kupiec_{level}_exact_pass": ".0%"}
    meanings = {"Forgot": " Forgot: rise in loss on past regimes.", "In MCS": " MCS: model confidence set."}
    note = relative_note(run) + "".join(meanings.get(heading, "") for heading in headings.values())
    return Table("Every model", summary[["model", *headings]], formats, note, tints=tints, headings=headings)
