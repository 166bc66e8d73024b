"""What each method forgot of past regimes. All of it is hindsight, on days that were mostly trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.forgetting import UNTRAINED
from regimecl.evaluation.backtesting.gains import NEVER_LEARNING, SMALLEST_GAIN, groups_of, method_of
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import ReportSection, Table, scope_of
from regimecl.views.charts.chart import LEAST_SPAN, Chart
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.theme import RED, style_of
from regimecl.views.validation.scores import long_loss
from regimecl.wording import above_or_below, counted, day, loss_name, sentence

_TITLE = "Past regimes"
_MOST_TICKS = 4


def forgetting_section(run: Run, methods: Sequence[str] = ()) -> ReportSection:
    table = run.forgetting().drop(columns="past_regimes").filter(methods or run.methods, axis=0)
    forgetting = table["average_forgetting"].dropna()
    if forgetting.empty:
        return ReportSection(_TITLE, "No regime has been followed by another yet, so there is nothing to forget.")
    blocks = (
        _matrices(run, forgetting.index),
        _trade_off(run, forgetting) if len(forgetting) > 1 else None,
        Table(
            "Forgetting and transfer",
            table.rename(lambda method: called(method, run.settings)).reset_index(names="model"),
            "Forgetting is a rise in loss, so low is good. Backward and forward transfer are falls, so high is good.",
            {name: name.replace("forgetting_of_", "Of ") for name in table.filter(like="forgetting_of_")},
            "+.1%",
        ),
    )
    terms = explained("forgetting", "regime") | models_explained(table.index, run.settings)
    return ReportSection(_TITLE, _answer(run, forgetting), blocks, terms)


def change_since_learnt(matrix: pd.DataFrame) -> pd.DataFrame:
    """Each loss over the first one after its regime was learnt, minus 1; missing before that."""
    learnt = matrix.where(np.greater_equal.outer(matrix.index.to_numpy(), matrix.columns.to_numpy()))
    return learnt / learnt.bfill().iloc[0] - 1


def _answer(run: Run, forgetting: pd.Series) -> str:
    """Each group is ranked by itself. A net that never learns forgets nothing, so it is not ranked."""
    first = called(forgetting.index[0], run.settings)
    findings = [f"on past regimes, the loss of the {first} is {above_or_below(forgetting.iloc[0])} its best"]
    for group in groups_of(run, list(forgetting.index)):
        rises = forgetting[[name for name in group.methods if method_of(name, run.settings) not in NEVER_LEARNING]]
        if len(rises) > 1:
            least, most = (called(name, run.settings) for name in (rises.idxmin(), rises.idxmax()))
            words = f"the {least} forgets least ({rises.min():+z.1%}), and the {most} most ({rises.max():+z.1%})"
            if np.ptp(rises) < SMALLEST_GAIN:
                words = "none forgets more than another by enough to matter"
            findings.append(f"{group.opening}of the {counted(len(rises), 'method')} that keep learning, {words}")
    return " ".join(map(sentence, findings))


def _matrices(run: Run, methods: Sequence[str]) -> Chart:
    shown = [change_since_learnt(run.forgetting_matrix(method).drop(UNTRAINED, errors="ignore")) for method in methods]
    note = (
        f"Read a column downwards: how the {loss_name(long_loss(run))} on one regime changed as later ones were "
        "learnt. Orange is forgetting. An orange year marks a crisis regime."
    )
    chart = Chart(
        "The forgetting matrix",
        note,
        "Last regime learnt",
        name="forgetting",
        height=280,
        least_places=3,
        subject=scope_of(run.assets),
    )
    chart.colour_scale(pd.concat(shown), "+.1%")

    names = run.regimes["state"] + ", " + run.regimes["start"].map(day)
    ticks = _year_ticks(run.regimes)
    axis = {"type": "category", "tickvals": list(names[ticks.index]), "ticktext": list(ticks), "showgrid": False}
    titles = [called(method, run.settings) for method in methods]
    panels = chart.panels(titles, min(len(titles), 4), axis | {"tickangle": 0}, axis | {"autorange": "reversed"})
    for axes, matrix in zip(panels, shown, strict=True):
        chart.heatmap(matrix.rename(index=names, columns=names), "Weights after %{y}<br>on %{x}<br>%{z:+.1%}", **axes)
    chart.places = set(shown[0].index)  # with fewer than three rows it is a slab
    return chart


def _year_ticks(regimes: pd.DataFrame) -> pd.Series:
    """By regime, the labels of a few: of crises, if there are several."""
    years = regimes["start"].dt.strftime("%Y" if len(regimes) > 6 else "%b %Y")
    crises = regimes["state"] == "crisis"
    ticks = (years[crises] if crises.sum() > 1 else years).drop_duplicates()
    return ticks.mask(crises, f"<span style='color:{RED}'>" + ticks + "</span>")[:: -(len(ticks) // _MOST_TICKS + 1)]


def _trade_off(run: Run, forgetting: pd.Series) -> Chart:
    loss = long_loss(run)
    errors = run.summary()[relative_column(loss) if run.reference else loss]
    chart = Chart(
        "Adaptation against retention",
        "The lower left is best. A net that stops learning forgets nothing, so read the two together.",
        "Retention: average forgetting",
        ".1%",
        f"Adaptation: walk-forward {loss_name(loss)}" + (f" over {run.reference}'s" if run.reference else ""),
        ".3f",
        "trade-off",
        440,
        least_places=1,
    )
    for method, rise in forgetting.items():
        chart.dots(pd.Series({errors[method]: rise}), called(method, run.settings), style_of(method), 13)
    span = errors[run.champion] * (1 + np.array([-LEAST_SPAN, LEAST_SPAN]))
    return chart.set_layout(xaxis_autorangeoptions_include=span, yaxis_autorangeoptions_include=(0, LEAST_SPAN))
