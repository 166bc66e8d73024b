"""The verdict, and the tests behind it, over all assets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, Notes, ReportSection, Subject, Table, notices, scope_of
from regimecl.views.charts.theme import BLUE, VIOLET, ZONES, legend_width, line_of, plain, styled, tinted
from regimecl.views.charts.timeline import days, mark_in_sample, name_crises, span_of, values
from regimecl.views.glossary import explained, models_explained
from regimecl.views.validation import scores
from regimecl.wording import P_VALUE, cell, listed, loss_name

_MOST_POINTS = 1500
_DATES = "Here a forecast is dated by the close at which it was made, and is scored on the sessions after that day."


def verdict_section(run: Run, title: str = "Verdict") -> ReportSection:
    answer, *findings = (line for line in run.verdict().splitlines() if not line.startswith("Notice: "))
    warnings = [finding for finding in findings if finding.startswith("Warning: ")]
    blocks: list[Block] = [
        Notes(warnings, ZONES["red"]),
        notices(run.notices),
        Notes(scores.in_sample_lines(run), VIOLET),
        Notes([finding for finding in findings if finding not in warnings] + [_DATES] * (not run.methods)),
        _scoreboard(run),
        *_by_assets(run),
    ]
    terms = explained(*scores.loss_words(run), "Diebold-Mariano") | models_explained(run.models, run.settings)
    return ReportSection(title, answer, blocks, terms)


def models_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss, against = loss or scores.long_loss(run), against or run.reference
    summary, subject = run.summary().reset_index(), Subject(scope_of(run.assets))
    blocks: list[Block] = [_coverage(run, summary), _confidence_set(run, summary), *_duels(run)]
    if against and summary["days"].any() and loss in run.supplied.losses(run.champion, against):
        blocks.insert(0, _cumulative(run, loss, against))
    blocks = [replace(block, subject=subject) if isinstance(block, Table) else block for block in blocks]
    kept, level = summary[f"mcs_{loss}"], f"{1 - run.settings.validation.confidence_set_size:.0%}"
    answer = f"There are too few days or models for a model confidence set on {loss_name(loss)}."
    if loss not in scores.losses_of(run):
        answer = f"{run.champion} gives no figure that a loss can score, so there is no model confidence set."
    elif kept.notna().any():
        best = summary[kept.fillna(False)].sort_values(f"mcs_{loss}_p", ascending=False)["model"]
        answer = f"On {loss_name(loss)}, the {level} model confidence set holds {listed(best, 6)}."
    return ReportSection("Between models", answer, blocks, explained("confidence set", "Diebold-Mariano"))


def _scoreboard(run: Run) -> Table:
    summary = run.summary().reset_index()
    frame, formats, tints = scores.relative_losses(run, summary)
    frame.insert(0, "Model", summary["model"])
    if scores.gives(run, "var_99"):
        frame["99% breaches"] = summary["breach_rate_99"]
    elif scores.gives(run, "var_975"):
        frame["97.5% breaches"] = summary["breach_rate_975"]
    if summary["average_forgetting"].notna().any():
        frame["Forgetting"] = summary["average_forgetting"]
    if "movement" in summary and scores.gives(run, "var_99"):
        frame["Daily move"], frame["Peak / trough"] = summary["movement"], summary["peak_to_trough"]
    formats |= {"Daily move": ".1%", "Peak / trough": ".1f", "Forgetting": "+.1%"}
    formats |= dict.fromkeys(["99% breaches", "97.5% breaches"], ".2%")
    return Table("Every model, over all assets", frame, formats, scores.relative_note(run), tints=tints)


def _by_assets(run: Run) -> list[Table]:
    summary = run.summary().reset_index()
    summary = summary[summary["model"] != run.reference]
    assets = max(summary["assets_compared"], default=0)
    if assets < 2:
        return []
    columns, formats = {"Model": summary["model"]}, dict[str, str]()
    for loss in scores.losses_of(run):
        median, won = (f"{scores.short_name(loss)} {figure}" for figure in ("median", "won"))
        columns |= {median: summary[f"{loss}_median"] - (loss != "fz0"), won: summary[f"{loss}_won"]}
        formats |= {median: scores.relative_format(loss), won: ",d"}
    note = (
        f"Against {run.reference}, on {assets:,} assets. A win above is shaded only if it holds on most of them, and "
        "without the best one."
    )
    return [Table("The median asset, and the assets won", pd.DataFrame(columns), formats, note)]


def _cumulative(run: Run, loss: str, against: str) -> Chart:
    models = [model for model in run.models if loss in run.supplied.losses(model)]
    losses = run.daily_losses().pivot(index="date", columns="model", values=loss)[models].dropna()
    lead = losses.rsub(losses[against], axis=0).cumsum()
    lead = lead.iloc[::-1].iloc[:: len(lead) // _MOST_POINTS + 1].iloc[::-1]
    figure = styled(y=f"Cumulative {loss_name(loss)} saved", height=400)
    # A dozen lines hide each other, and the losses of `historical` would flatten the rest.
    prominent = {run.champion, "finetune", "joint", "har", *run.supplied.partial} if len(models) > 6 else set(models)
    for model in (model for model in models if model != against):
        figure.add_scatter(
            x=days(lead.index),
            y=values(lead[model]),
            mode="lines",
            name=plain(model),
            line=line_of(model, 2.6 if model == run.champion else 1.5),
            visible=True if model in prominent - {"historical"} else "legendonly",
        )
    if len(lead):
        name_crises(figure, run.crises, span_of(lead.index))
        mark_in_sample(figure, run.settings.tuned_until, span_of(lead.index))
    figure.update_layout(hovermode="x unified", showlegend=True, yaxis_hoverformat=".3g", xaxis_hoverformat="%d %b %Y")
    note = f"A line rises while its model beats {against}. Click a name in the legend to show or hide it."
    title = f"Cumulative loss difference from {against}: {loss_name(loss)}, {scope_of(run.assets)}"
    return Chart(title, figure, note, name="cumulative-loss", least_width=legend_width(figure))


def _coverage(run: Run, summary: pd.DataFrame) -> Table:
    rates, tests = scores.breach_rates_of(run), {f"{test}_pass": name for test, name in scores.tests_of(run).items()}
    names = {"model": "Model", "forecasts": "Forecasts"} | rates | tests
    if not scores.gives(run, "var_99"):
        formats = dict.fromkeys(rates.values(), ".2%") | dict.fromkeys(tests.values(), ".0%")
        rows = summary[list(names)].rename(columns=names)[: len(summary) if tests else 0]
        return Table("Coverage", rows, formats, "The rate of breaches, and the share of assets that pass each test.")
    names["green_share"] = "Green"
    note = (
        f"The rate of 99% breaches, which should be 1%; the share of assets that pass each test, which a right model "
        f"leaves at {1 - run.settings.validation.significance:.0%} or more on average; and the time spent in the green "
        "Basel zone, which is 89% for a right model."
    )
    formats = dict.fromkeys(rates.values(), ".2%") | dict.fromkeys([*tests.values(), "Green"], ".0%")
    return Table("Coverage", summary[list(names)].rename(columns=names), formats, note)


def _confidence_set(run: Run, summary: pd.DataFrame) -> Table:
    losses = {loss: loss_name(loss) for loss in scores.losses_of(run)}
    p_values = {name: summary[f"mcs_{loss}_p"] for loss, name in losses.items()}
    frame = pd.DataFrame({"Model": summary["model"]} | p_values if p_values else {})
    tints = {name: tinted(summary[f"mcs_{loss}"].fillna(False), BLUE) for loss, name in losses.items()}
    size = run.settings.validation.confidence_set_size
    note = f"P-values. From {size:.2f} up, a model is shaded: it cannot be told from the best."
    return Table("Model confidence set", frame, dict.fromkeys(p_values, P_VALUE), note, half=True, tints=tints)


def _duels(run: Run) -> list[Table]:
    tests = run.comparisons()
    tests = tests[tests["loss"].isin(scores.losses_of(run))]
    own = tests[(tests["model"] == run.champion) & (tests["kind"] == "all")]
    columns, tints = {"Against": own["against"].unique()}, {}
    for loss, rows in own.groupby("loss", sort=False):
        results = zip(rows["result"], rows["p"], strict=True)
        columns[loss_name(loss)] = [
            result if np.isnan(p) else f"{result} ({cell(p, P_VALUE)})" for result, p in results
        ]
        tints[loss_name(loss)] = [scores.RESULT_COLOURS.get(result) for result in rows["result"]]
    every = tests.drop(columns="kind").assign(loss=tests["loss"].map(loss_name)).rename(columns=str.title)
    note = "Against each other model over the whole run, with the two-sided p-value."
    brief = Table(f"Diebold-Mariano tests of {run.champion}", pd.DataFrame(columns), note=note, half=True, tints=tints)
    note = "Every model against each challenger, and the champion in each named crisis."
    formats = {"Difference": "+.3g", "Statistic": "+.2f", "P": P_VALUE}
    tints = {"Result": [scores.RESULT_COLOURS.get(result) for result in tests["result"]]}
    return [brief, Table("All Diebold-Mariano tests", every, formats, note, tints=tints, folded=True)]
