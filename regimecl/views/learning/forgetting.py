"""What each method forgot of past regimes. All of it is hindsight, on days that were mostly trained on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regimecl.evaluation.backtesting.forgetting import UNTRAINED
from regimecl.evaluation.backtesting.gains import NEVER_LEARNING, SMALLEST_GAIN, groups_of, method_of
from regimecl.evaluation.backtesting.periods import relative_column
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, ReportSection, Subject, Table, scope_of
from regimecl.views.charts import theme
from regimecl.views.charts.theme import GREY, LEAST_SPAN, RED, VIOLET, faded, marker_of, plain, styled
from regimecl.views.charts.timeline import values
from regimecl.views.glossary import called, explained, models_explained
from regimecl.views.validation.scores import long_loss
from regimecl.wording import above_or_below, counted, loss_name, sentence

_TITLE = "Past regimes"


def forgetting_section(run: Run, methods: Sequence[str] = (), absolute: bool = False) -> ReportSection:
    """`absolute` draws the matrix's losses themselves, in place of their change since each regime was learnt."""
    table = run.forgetting().drop(columns="past_regimes")
    table = table.loc[[method for method in methods or run.methods if method in table.index]]
    forgetting = table["average_forgetting"].dropna()
    if forgetting.empty:
        return ReportSection(_TITLE, "No regime has been followed by another yet, so there is nothing to forget.")
    headings = {name: f"Of {name.removeprefix('forgetting_of_')}" for name in table.filter(like="forgetting_of_")}
    named = table.rename(index=lambda method: called(method, run.settings)).reset_index()
    note = "Forgetting is a rise in loss, so low is good. Backward and forward transfer are falls, so high is good."
    blocks: list[Block] = [
        _matrices(run, list(forgetting.index), absolute),
        *([_trade_off(run, forgetting)] if len(run.methods) > 1 else []),
        Table("Forgetting and transfer", named, dict.fromkeys(headings, "+.1%"), note, headings=headings),
    ]
    terms = explained("forgetting", "regime") | models_explained(table.index, run.settings)
    return ReportSection(_TITLE, _answer(run, forgetting), blocks, terms)


def change_since_learnt(matrix: pd.DataFrame) -> pd.DataFrame:
    """Each loss over the first one after its regime was learnt, minus 1; missing before that."""
    learnt = matrix.where(matrix.index.to_numpy()[:, None] >= matrix.columns.to_numpy())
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
            if rises.max() - rises.min() < SMALLEST_GAIN:
                words = "none forgets more than another by enough to matter"
            findings.append(f"{group.opening}of the {counted(len(rises), 'method')} that keep learning, {words}")
    return " ".join(map(sentence, findings))


def _matrices(run: Run, methods: list[str], absolute: bool) -> Chart:
    losses = [run.forgetting_matrix(method).drop(index=UNTRAINED, errors="ignore") for method in methods]
    shown = losses if absolute else list(map(change_since_learnt, losses))
    columns = min(len(shown), 3 if len(shown) in (5, 6, 9) else 4)
    figure = theme.panels([called(method, run.settings) for method in methods], columns, 260 if columns > 2 else 340)
    names = run.regimes["state"] + ", " + run.regimes["start"].dt.strftime("%d %b %Y")
    hover = "Weights after %{y}<br>on %{x}<br>%{z:" + (".3f" if absolute else "+.1%") + "}<extra></extra>"
    for place, matrix in enumerate(shown, 1):
        axes = {"xaxis": f"x{place}", "yaxis": f"y{place}", "coloraxis": "coloraxis"}
        cells = {"x": list(names[matrix.columns]), "y": list(names[matrix.index]), "z": values(matrix)}
        figure.add_heatmap(hovertemplate=hover, hoverongaps=False, **cells, **axes)
    years, crises = (
        run.regimes["start"].dt.strftime("%Y" if len(run.regimes) > 6 else "%b %Y"),
        run.regimes["state"] == "crisis",
    )
    ticks = years[crises if crises.sum() > 1 else slice(None)].drop_duplicates()
    ticks = ticks[:: -(len(ticks) // 5 + 1)]
    labels = ticks.mask(crises, f"<span style='color:{RED}'>" + ticks + "</span>")
    bare = {"type": "category", "tickvals": list(names[ticks.index]), "ticktext": list(labels), "showgrid": False}
    figure.update_xaxes(bare, tickangle=0).update_yaxes(bare, autorange="reversed")
    figure.update_yaxes(title_text="Last regime learnt", col=1)
    every, loss = pd.concat(shown).stack(), loss_name(long_loss(run))
    if absolute:
        scale = {"colorscale": [(0, faded(GREY, 0.08)), (1, VIOLET)], "cmin": every.min(), "cmax": every.quantile(0.97)}
        note = f"{loss} on each regime; a stronger colour is worse. On and under the diagonal, it had been trained on."
    else:
        limit = np.fmax(LEAST_SPAN[1], every.abs().quantile(0.97))
        scale = {"colorscale": theme.BETTER_TO_WORSE, "cmin": -limit, "cmax": limit}
        note = f"Read a column downwards: how the {loss} on one regime changed as later ones were learnt."
        note += " Orange is forgetting."
    figure.update_layout(coloraxis=scale | {"colorbar": theme.colour_bar(".2f" if absolute else "+.2~%")})
    note += " An orange year marks a crisis regime."
    subject = Subject(scope_of(run.assets), horizon=run.headline_horizon)
    width = 110 + 215 * columns if columns > 1 else 0
    return Chart(
        "The forgetting matrix",
        figure,
        note,
        name="forgetting",
        least_width=width,
        sparse=len(shown[0]) < 3,
        subject=subject,
    )


def _trade_off(run: Run, forgetting: pd.Series) -> Chart:
    loss = long_loss(run)
    errors = run.summary()[relative_column(loss) if run.reference else loss]
    x = f"Adaptation: walk-forward {loss_name(loss)}" + (f" over {plain(run.reference)}'s" if run.reference else "")
    span = {"xaxis_autorangeoptions_include": errors[run.champion] * np.add(1, LEAST_SPAN)}
    span["yaxis_autorangeoptions_include"] = (0, LEAST_SPAN[1])
    figure = styled(x, "Retention: average forgetting", x_format=".2f", y_format=".1~%", height=420, **span)
    for method, rise in forgetting.items():
        marker = marker_of(method, 17 if method == run.champion else 12)
        name = plain(called(method, run.settings))
        figure.add_scatter(x=[errors[method]], y=[rise], mode="markers", name=name, marker=marker)
    note = "The lower left is best. A net that stops learning forgets nothing, so read the two together."
    width = theme.legend_width(figure)
    return Chart(
        "Adaptation against retention", figure, note, name="trade-off", least_width=width, sparse=len(forgetting) < 2
    )
