"""A run's headline figures in 80 columns, a row per model, and the legend to them."""

import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd
from rich.table import Table

from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.wording import cell, loss_name

MOST_CRISES = 3

_CRISIS_WIDTH = 7
_MARKS = {"better": "*", "worse": "!"}


def score_table(run: Run, summary: pd.DataFrame, models: Sequence[str]) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 1), pad_edge=False, header_style="bold")
    table.add_column("model", overflow="fold")
    columns = []
    for header, cells in _columns(run, summary):
        # Padded here, as rich's own justifying drops the space that stands in for a significance mark.
        lines = header.split("\n")
        width = max(map(len, [*lines, *cells]))
        table.add_column("\n".join(line.rjust(width) for line in lines), no_wrap=True)
        columns.append([text.rjust(width) for text in cells])
    for model, *cells in zip(run.models, *columns, strict=True):
        if model in models:
            table.add_row(model, *cells, style="bold" if model == run.champion else None)
    return table


def _columns(run: Run, summary: pd.DataFrame) -> Iterator[tuple[str, list[str]]]:
    """The header and cells of each column that this run has figures for."""
    long, losses = run.supplied.headline_loss(run.champion), run.supplied.losses(run.champion)
    tests = run.comparisons()
    tests = tests[(tests["kind"] == "all") & (tests["against"] == run.reference)]
    results = tests.set_index(["loss", "model"])["result"]

    def column(loss: str) -> str:
        return relative_column(loss) if run.reference else loss

    def marked(loss: str, spec: str) -> list[str]:
        cells = _cells(summary[column(loss)], spec)
        return [
            text + _MARKS.get(results.get((loss, model)), " ") for model, text in zip(run.models, cells, strict=True)
        ]

    for horizon in sorted({1, run.headline_horizon}):
        if f"qlike_{horizon}d" in losses:
            yield f"QLIKE \n{horizon}-day ", marked(f"qlike_{horizon}d", ".3f")
    if _shows_pinball(run):
        yield "VaR \npinball ", marked("pinball", ".3f" if run.reference else ".5f")
    prefix = f"{column(long)}_in_"
    for name in [name for name in summary.columns if losses and name.startswith(prefix)][-MOST_CRISES:]:
        header = textwrap.wrap(name.removeprefix(prefix).replace("-", " "), _CRISIS_WIDTH)
        yield "\n".join(header), _cells(summary[name], ".5f" if column(long) == "pinball" else ".2f")
    if "fz0" in losses:
        yield "VaR/ES \nFZ0 ", marked("fz0", "+.3f")
    if summary["average_forgetting"].notna().any():
        yield "forgot", _cells(summary["average_forgetting"], ".1%")
    if (figure := run.supplied.headline_figure(run.champion)) != "vol":
        level, percent = ("99", "99%") if figure == "var_99" else ("975", "97.5%")
        yield f"{percent}\nbreach", _cells(summary[f"breach_rate_{level}"], ".2%")
        yield "pass\nKupiec", _cells(summary[f"kupiec_{level}_exact_pass"], ".0%")
    if _has_confidence_set(run, summary):
        yield "in\nMCS", ["-" if pd.isna(kept) else "yes" if kept else "no" for kept in summary[f"mcs_{long}"]]


def _shows_pinball(run: Run) -> bool:
    """Only where it is all that a model's VaR can be scored by."""
    shared = (run.supplied.losses(run.champion, model) for model in run.models)
    return any("pinball" in losses and "fz0" not in losses for losses in shared)


def _has_confidence_set(run: Run, summary: pd.DataFrame) -> bool:
    return len(summary) > 1 and pd.notna(summary.loc[run.champion, f"mcs_{run.supplied.headline_loss(run.champion)}"])


def legend(run: Run, summary: pd.DataFrame) -> str:
    parts = ["Lower errors are better."]
    losses = run.supplied.losses(run.champion)
    if run.reference and losses:
        ratios = ["QLIKE"] * ("qlike_1d" in losses) + ["pinball"] * _shows_pinball(run)
        kinds = [f"{' and '.join(ratios)} {'are ratios' if ratios[1:] else 'is a ratio'} to {run.reference}"] * bool(
            ratios
        )
        kinds += ["FZ0 a difference" if ratios else f"FZ0 is a difference from {run.reference}"] * ("fz0" in losses)
        told = " and ".join(kinds)
        parts.append(f"{told[0].upper()}{told[1:]}; (*) is significantly better, (!) worse.")
    on_long = {"Crises": bool(losses) and summary.columns.str.contains("^fz0_in_").any()}
    on_long["MCS (model confidence set)"] = _has_confidence_set(run, summary)
    if names := [name for name, shown in on_long.items() if shown]:
        parts.append(f"{' and '.join(names)}: {loss_name(run.supplied.headline_loss(run.champion))}.")
    if summary["average_forgetting"].notna().any():
        parts.append("Forgot: rise in loss on past regimes.")
    return " ".join(parts)


def _cells(values: pd.Series, spec: str) -> list[str]:
    return ["-" if pd.isna(value) else cell(value, spec) for value in values]
