"""The verdict, and the tests behind it, over all assets."""

from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Notes, ReportSection, Table, notices, scope_of
from regimecl.views.charts.chart import Chart
from regimecl.views.charts.timeline import mark_in_sample, name_crises
from regimecl.views.glossary import explained, models_explained
from regimecl.views.theme import RED, VIOLET, style_of
from regimecl.views.validation.scores import (
    breach_rates_of,
    by_model,
    long_loss,
    loss_words,
    losses_of,
    scoreboard,
    tests_of,
)
from regimecl.wording import listed, loss_name

_MOST_POINTS = 750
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
    )
    terms = explained(*loss_words(run), "Diebold-Mariano") | models_explained(run.models, run.settings)
    return ReportSection(title, answer, blocks, terms)


def models_section(run: Run, loss: str | None = None, against: str | None = None) -> ReportSection:
    loss = loss or long_loss(run)
    against = against or run.reference
    summary = run.summary().reset_index()
    size = run.settings.validation.confidence_set_size
    if loss not in losses_of(run):
        answer = f"{run.champion} gives no figure that a loss can score, so there is no model confidence set."
    elif len(best := summary[summary[f"mcs_{loss}_p"] >= size].sort_values(f"mcs_{loss}_p", ascending=False)):
        answer = f"On {loss_name(loss)}, the {1 - size:.0%} model confidence set holds {listed(best['model'], None)}."
    else:
        answer = f"There are too few days or models for a model confidence set on {loss_name(loss)}."

    more = {"green_share": "Green", "movement": "Daily move", "peak_to_trough": "Peak / trough"}
    note = (
        "The rate of breaches, and the share of assets that pass each test, which a right model leaves at "
        f"{1 - run.settings.validation.significance:.0%} or more on average. It is green in 89% of Basel's windows."
    )
    headings = {"forecasts": "Forecasts", **breach_rates_of(run), **tests_of(run, "_pass"), **more}
    tables = by_model(run, "Coverage", summary, note, headings, subject=scope_of(run.assets)), _duels(run)
    compared = summary["days"].any() and loss in run.supplied.losses(run.champion, against)
    chart = _cumulative(run, loss, against) if against and compared else None
    return ReportSection("Between models", answer, [chart, *tables], explained("confidence set", "Diebold-Mariano"))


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
    hidden = {"historical", *run.settings.variants} - {run.champion}
    for model, saved in lead.iloc[:: -(len(lead) // _MOST_POINTS + 1)].sort_index().items():
        visible = model not in hidden or "legendonly"
        chart.line(saved, model, style_of(model), 2.6 if model == run.champion else 1.5, visible=visible)
    name_crises(chart, run)
    mark_in_sample(chart, run)
    return chart


def _duels(run: Run) -> Table:
    tests = run.comparisons().drop(columns="kind")
    tests = tests[tests["loss"].isin(losses_of(run))].assign(loss=lambda rows: rows["loss"].map(loss_name))
    note = "Every model against each challenger, and the champion in each named crisis. P-values are two-sided."
    formats = {"difference": "+.3g", "statistic": "+.2f"}
    return Table("Diebold-Mariano tests", tests, note, formats=formats, folded=True, subject=scope_of(run.assets))
