"""The verdict, and the tests behind it, over all assets."""

import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, Notes, ReportSection, Subject, Table, notices, scope_of
from regimecl.views.charts.theme import BLUE, RED, VIOLET, legend_width, line_of, tinted
from regimecl.views.charts.timeline import add_line, mark_in_sample, name_crises, over_time
from regimecl.views.columns import RESULTS
from regimecl.views.glossary import explained, models_explained
from regimecl.views.validation import scores
from regimecl.wording import P_VALUE, cell, listed, loss_name

_MOST_POINTS = 1500
_DATES = "Here a forecast is dated by the close at which it was made, and is scored on the sessions after that day."


def verdict_section(run: Run, title: str = "Verdict") -> ReportSection:
    answer, *findings = (line for line in run.verdict().splitlines() if not line.startswith("Notice: "))
    warnings = [finding for finding in findings if finding.startswith("Warning: ")]
    in_sample = f"In-sample: the settings were tuned on data up to {run.settings.tuned_until}. Charts mark those days."
    blocks: list[Block] = [
        Notes(warnings, RED),
        Notes([in_sample] * bool(run.summary()["in_sample_days"].any()), VIOLET),
        Notes([finding for finding in findings if finding not in warnings] + [_DATES] * (not run.methods)),
        notices(run.notices),
        scores.scoreboard(run),
        _typical_asset(run),
    ]
    terms = explained(*scores.loss_words(run), "Diebold-Mariano") | models_explained(run.models, run.settings)
    return ReportSection(title, answer, blocks, terms)


def models_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss, against = loss or scores.long_loss(run), against or run.reference
    summary, subject = run.summary().reset_index(), Subject(scope_of(run.assets))
    blocks: list[Block] = [_coverage(run, summary, subject), _confidence_set(run, summary, subject)]
    if against and summary["days"].any() and loss in run.supplied.losses(run.champion, against):
        blocks.insert(0, _cumulative(run, loss, against))
    kept, level = summary[f"mcs_{loss}"], f"{1 - run.settings.validation.confidence_set_size:.0%}"
    answer = f"There are too few days or models for a model confidence set on {loss_name(loss)}."
    if loss not in scores.losses_of(run):
        answer = f"{run.champion} gives no figure that a loss can score, so there is no model confidence set."
    elif kept.notna().any():
        best = summary[kept.fillna(False)].sort_values(f"mcs_{loss}_p", ascending=False)["model"]
        answer = f"On {loss_name(loss)}, the {level} model confidence set holds {listed(best, 6)}."
    terms = explained("confidence set", "Diebold-Mariano")
    return ReportSection("Between models", answer, [*blocks, *_duels(run, subject)], terms)


def _typical_asset(run: Run) -> Table:
    summary = run.summary().query("model != @run.reference and assets_compared > 1").reset_index()
    headings = {
        f"{loss}_{figure}": f"{loss_name(loss).removesuffix(' QLIKE')} {figure}"
        for loss in scores.losses_of(run)
        for figure in ("median", "won")
    }
    note = (
        f"Against {run.reference}, on {summary['assets_compared'].max():,.0f} assets. A win above is marked only if it "
        "holds on most of them, and without the best one."
    )
    formats = {name: ",d" for name in headings if name.endswith("won")}
    return Table(
        "The median asset, and the assets won", summary[["model", *headings]], formats, note, headings=headings
    )


def _cumulative(run: Run, loss: str, against: str) -> Chart:
    models = [model for model in run.models if loss in run.supplied.losses(model)]
    losses = run.daily_losses().pivot(index="date", columns="model", values=loss)[models].dropna()
    lead = losses.rsub(losses[against], axis=0).cumsum().drop(columns=against)
    lead = lead.iloc[:: -(len(lead) // _MOST_POINTS + 1)].iloc[::-1]
    figure = over_time(f"Cumulative {loss_name(loss)} saved", hover=".3g", height=400)
    # A dozen lines hide each other, and the losses of `historical` would flatten the rest.
    prominent = {run.champion, "finetune", "joint", "har", *run.supplied.partial} if len(models) > 6 else set(models)
    for model, saved in lead.items():
        visible = model in prominent - {"historical"} or "legendonly"
        add_line(figure, saved, model, line_of(model, 2.6 if model == run.champion else 1.5), visible=visible)
    name_crises(figure, run.crises, lead.index)
    mark_in_sample(figure, run.settings.tuned_until, lead.index)
    note = f"A line rises while its model beats {against}. Click a name in the legend to show or hide it."
    title = f"Cumulative loss difference from {against}: {loss_name(loss)}, {scope_of(run.assets)}"
    return Chart(title, figure, note, name="cumulative-loss", least_width=legend_width(figure), sparse=lead.size < 2)


def _coverage(run: Run, summary: pd.DataFrame, subject: Subject) -> Table:
    rates, tests = scores.breach_rates_of(run), scores.tests_of(run, "_pass")
    more = {"green_share": "Green", "movement": "Daily move", "peak_to_trough": "Peak / trough"}
    headings = scores.own_columns(run, summary, rates | tests | more)
    note = (
        "The rate of breaches, and the share of assets that pass each test, which a right model leaves at "
        f"{1 - run.settings.validation.significance:.0%} or more on average."
    ) + " A right model spends 89% of its time in the green Basel zone." * ("green_share" in headings)
    frame = summary[["model", "forecasts", *headings] if headings else []]
    formats = dict.fromkeys(rates, ".2%") | dict.fromkeys(tests, ".0%")
    return Table("Coverage", frame, formats, note, headings=headings, subject=subject)


def _confidence_set(run: Run, summary: pd.DataFrame, subject: Subject) -> Table:
    headings = scores.own_columns(run, summary, {f"mcs_{loss}_p": loss_name(loss) for loss in scores.losses_of(run)})
    size = run.settings.validation.confidence_set_size
    return Table(
        "Model confidence set",
        summary[["model", *headings] if headings else []],
        dict.fromkeys(headings, P_VALUE),
        f"P-values. From {size:.2f} up, a model is shaded: it cannot be told from the best.",
        half=True,
        tints={name: tinted(summary[name] >= size, BLUE) for name in headings},
        headings=headings,
        subject=subject,
    )


def _duels(run: Run, subject: Subject) -> list[Table]:
    tests = run.comparisons()
    tests = tests[tests["loss"].isin(scores.losses_of(run))].assign(loss=lambda rows: rows["loss"].map(loss_name))
    own = tests[(tests["model"] == run.champion) & (tests["kind"] == "all")]
    columns, tints = {"against": own["against"].unique()}, {}
    for loss, rows in own.groupby("loss", sort=False):
        columns[loss] = [f"{row.result} ({cell(row.p, P_VALUE)})" for row in rows.itertuples()]
        tints[loss] = list(rows["result"].map(RESULTS))
    title, note = f"Diebold-Mariano tests of {run.champion}", "Over the whole run, with the two-sided p-value."
    brief = Table(title, pd.DataFrame(columns), note=note, half=True, tints=tints, subject=subject)
    note = "Every model against each challenger, and the champion in each named crisis."
    every, formats = tests.drop(columns="kind"), {"difference": "+.3g", "statistic": "+.2f"}
    return [brief, Table("All Diebold-Mariano tests", every, formats, note, folded=True, subject=subject)]
