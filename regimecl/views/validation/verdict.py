"""The verdict, and the tests behind it, over all assets."""

from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Notes, ReportSection, Table, notices, scope_of, tinted
from regimecl.views.charts.chart import Chart
from regimecl.views.charts.timeline import mark_in_sample, name_crises
from regimecl.views.columns import RESULTS
from regimecl.views.glossary import explained, models_explained
from regimecl.views.selection import where
from regimecl.views.theme import BLUE, RED, VIOLET, style_of
from regimecl.views.validation.scores import (
    breach_rates_of,
    by_model,
    long_loss,
    loss_words,
    losses_of,
    scoreboard,
    short_name,
    tests_of,
)
from regimecl.wording import P_VALUE, cell, listed, loss_name

_MOST_POINTS = 1500
_DATES = "Here a forecast is dated by the close at which it was made, and is scored on the sessions after that day."


def verdict_section(run: Run, title: str = "Verdict") -> ReportSection:
    answer, *findings = (line for line in run.verdict().splitlines() if not line.startswith("Notice: "))
    warnings = [finding for finding in findings if finding.startswith("Warning: ")]
    in_sample = f"In-sample: the settings were tuned on data up to {run.settings.tuned_until}. Charts mark those days."
    blocks = (
        Notes(warnings, RED),
        Notes([in_sample], VIOLET) if run.summary()["in_sample_days"].any() else None,
        Notes([*(finding for finding in findings if finding not in warnings), "" if run.methods else _DATES]),
        notices(run.notices),
        scoreboard(run),
        _typical_asset(run),
    )
    terms = explained(*loss_words(run), "Diebold-Mariano") | models_explained(run.models, run.settings)
    return ReportSection(title, answer, blocks, terms)


def models_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss, against = loss or long_loss(run), against or run.reference
    summary, size = run.summary().reset_index(), run.settings.validation.confidence_set_size
    if loss not in losses_of(run):
        answer = f"{run.champion} gives no figure that a loss can score, so there is no model confidence set."
    elif len(best := summary[summary[f"mcs_{loss}_p"] >= size].sort_values(f"mcs_{loss}_p", ascending=False)):
        answer = f"On {loss_name(loss)}, the {1 - size:.0%} model confidence set holds {listed(best['model'], 6)}."
    else:
        answer = f"There are too few days or models for a model confidence set on {loss_name(loss)}."

    more = {"green_share": "Green", "movement": "Daily move", "peak_to_trough": "Peak / trough"}
    note = (
        "The rate of breaches, and the share of assets that pass each test, which a right model leaves at "
        f"{1 - run.settings.validation.significance:.0%} or more on average. It is green in 89% of Basel's windows."
    )
    headings = {"forecasts": "Forecasts", **breach_rates_of(run), **tests_of(run, "_pass"), **more}
    coverage = by_model(run, "Coverage", summary, note, headings)

    headings = {f"mcs_{name}_p": loss_name(name) for name in losses_of(run)}
    note = f"P-values. From {size:.2f} up, a model is shaded: it cannot be told from the best."
    tints = {name: tinted(summary[name] >= size, BLUE) for name in headings}
    tables = [coverage, by_model(run, "Model confidence set", summary, note, headings, half=True, tints=tints)]
    tables += _duels(run)
    for table in tables:
        table.subject = scope_of(run.assets)
    compared = summary["days"].any() and loss in run.supplied.losses(run.champion, against)
    chart = _cumulative(run, loss, against) if against and compared else None
    return ReportSection("Between models", answer, [chart, *tables], explained("confidence set", "Diebold-Mariano"))


def _typical_asset(run: Run) -> Table:
    summary = run.summary().query("model != @run.reference and assets_compared > 1").reset_index()
    headings = {f"{loss}_{kind}": f"{short_name(loss)} {kind}" for loss in losses_of(run) for kind in ("median", "won")}
    note = (
        f"Against {run.reference}, on {summary['assets_compared'].max():,.0f} assets. A win above is marked only if it "
        "holds on most of them, and without the best one."
    )
    return by_model(run, "The median asset, and the assets won", summary, note, headings, folded=True)


def _cumulative(run: Run, loss: str, against: str) -> Chart:
    models = [model for model in run.models if loss in run.supplied.losses(model)]
    losses = run.daily_losses().pivot(index="date", columns="model", values=loss)[models].dropna()
    lead = losses.rsub(losses.pop(against), axis=0).cumsum()
    chart = Chart(
        f"Cumulative loss difference from {against}: {loss_name(loss)}, {scope_of(run.assets)}",
        f"A line rises while its model beats {against}. Click a name in the legend to show or hide it.",
        f"Cumulative {loss_name(loss)} saved",
        ".3g",
        name="cumulative-loss",
        height=420,
    )
    # A dozen lines hide each other, and the losses of `historical` would flatten the rest.
    prominent = {run.champion, "finetune", "joint", "har", *run.supplied.partial} if len(models) > 6 else set(models)
    for model, saved in lead.iloc[:: -(len(lead) // _MOST_POINTS + 1)].sort_index().items():
        visible = model in prominent - {"historical"} or "legendonly"
        chart.line(saved, model, style_of(model), 2.6 if model == run.champion else 1.5, visible=visible)
    name_crises(chart, run)
    mark_in_sample(chart, run)
    return chart


def _duels(run: Run) -> tuple[Table, Table]:
    tests = run.comparisons()
    tests = tests[tests["loss"].isin(losses_of(run))].assign(loss=lambda rows: rows["loss"].map(loss_name))
    own = where(tests, model=run.champion, kind="all").set_index("against")
    brief, tints = own.groupby("against", sort=False).first()[[]], {}
    for loss, rows in own.groupby("loss", sort=False):
        brief[loss] = rows["result"] + rows["p"].map(lambda p: f" ({cell(p, P_VALUE)})")
        tints[loss] = rows["result"].reindex(brief.index).map(RESULTS)
    title, note = f"Diebold-Mariano tests of {run.champion}", "Over the whole run, with the two-sided p-value."
    return Table(title, brief.reset_index(), note, half=True, tints=tints), Table(
        "All Diebold-Mariano tests",
        tests.drop(columns="kind"),
        "Every model against each challenger, and the champion in each named crisis.",
        formats={"difference": "+.3g", "statistic": "+.2f"},
        folded=True,
    )
