"""What each method forgot. All of it is hindsight, on days that were mostly trained on."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from regimecl.evaluation.backtesting.forgetting import UNTRAINED
from regimecl.evaluation.backtesting.run import Run
from regimecl.views.blocks import Block, Chart, ReportSection, Subject, Table, scope_of
from regimecl.views.charts import theme
from regimecl.views.charts.theme import GREY, RED, VIOLET, faded, line_of, marker_of, plain, styled
from regimecl.views.charts.timeline import days, values
from regimecl.views.glossary import NEVER_LEARNING, explained, method_of, models_explained
from regimecl.views.validation import scores
from regimecl.wording import above_or_below, cell, counted, loss_name

_COLUMNS = 4


def forgetting_section(run: Run, methods: Sequence[str] | None = None, absolute: bool = False) -> ReportSection:
    """`absolute` draws the matrix's losses themselves, in place of their change since each regime was learnt."""
    table = run.forgetting()
    if table.empty:
        return ReportSection("Forgetting", "Forgetting is measured by a backtest of a method, and this holds none.")
    methods = [method for method in methods or table.index if method in table.index]
    crises = run.crisis_losses[run.crisis_losses["model"].isin(methods)].groupby("crisis", sort=False)
    blocks: list[Block] = [
        *_matrices(run, methods, absolute),
        *(_crisis(run, name, rows) for name, rows in crises),
        *_trade_off(run, methods),
        _measures(table.loc[methods]),
    ]
    terms = explained("QLIKE", "forgetting", "regime") | models_explained([*methods, run.reference], run.settings)
    return ReportSection("Forgetting", _answer(run, table["average_forgetting"].dropna()), blocks, terms)


def matrix_section(run: Run, absolute: bool = False) -> ReportSection:
    """The champion's matrix alone, which needs none of a run's tests."""
    answer = _answer(run, run.forgetting()["average_forgetting"].dropna())
    return ReportSection("Past regimes", answer, _matrices(run, [run.champion], absolute), explained("regime"))


def _answer(run: Run, forgetting: pd.Series) -> str:
    """A net that never learns forgets nothing, so it is not ranked."""
    champion = run.champion
    if champion not in forgetting:
        return "No regime has been followed by another yet, so there is nothing to forget."
    answer = f"On past regimes, {champion}'s loss is now {above_or_below(forgetting[champion])} its best"
    idle = [name for name in forgetting.index if method_of(name, run.settings) in NEVER_LEARNING]
    learning = forgetting.drop(idle)
    if (others := learning.drop(champion, errors="ignore")).empty:
        return f"{answer}."
    least = learning.idxmin()
    rival = least if least != champion else "finetune" if "finetune" in others else others.idxmax()
    among = f"Of the {counted(len(learning), 'method')}{' that keep learning' * bool(idle)}"
    place = f"; it ranks {(learning < learning[champion]).sum() + 1}" if champion in learning.drop(least) else ""
    return f"{among}, {least} forgets least. {answer}, and {rival}'s {above_or_below(others[rival])}{place}."


def change_since_learnt(matrix: pd.DataFrame) -> pd.DataFrame:
    """Each loss over the first one after its regime was learnt, minus 1; missing before that."""
    learnt = matrix.where(matrix.index.to_numpy()[:, None] >= matrix.columns.to_numpy())
    return learnt / learnt.bfill().iloc[0] - 1


def _matrices(run: Run, methods: list[str], absolute: bool) -> list[Chart]:
    losses = {method: run.forgetting_matrix(method).drop(index=UNTRAINED, errors="ignore") for method in methods}
    shown = {name: each if absolute else change_since_learnt(each) for name, each in losses.items() if each.size}
    if not shown:
        return []
    columns = min(len(shown), _COLUMNS if len(shown) not in (5, 6, 9) else 3)
    rows = math.ceil(len(shown) / columns)
    height = 75 + (250 if columns > 2 else 340) * rows
    gaps = {"horizontal_spacing": 0.02, "vertical_spacing": 48 / height}
    titles = [f"<b>{plain(method)}</b>" for method in shown]
    figure = make_subplots(rows, columns, shared_xaxes="all", shared_yaxes="all", subplot_titles=titles, **gaps)
    names = (run.regimes["state"] + ", " + run.regimes["start"].dt.strftime("%d %b %Y")).to_numpy()
    hover = "Weights after %{y}<br>on %{x}<br>%{z:" + (".3f" if absolute else "+.1%") + "}<extra></extra>"
    for place, matrix in enumerate(shown.values()):
        axes = {"xaxis": f"x{place + 1}", "yaxis": f"y{place + 1}", "coloraxis": "coloraxis"}
        cells = {"x": names[matrix.columns], "y": names[matrix.index], "z": values(matrix)}
        figure.add_heatmap(hovertemplate=hover, hoverongaps=False, **cells, **axes)
    first = next(iter(shown.values()))
    styled(figure, height=height).update_annotations(font_size=13, yshift=3)
    for update, regimes in ((figure.update_xaxes, first.columns), (figure.update_yaxes, first.index)):
        ticks = regimes[np.unique(np.linspace(0, len(regimes) - 1, 9).round().astype(int)[1::2])]
        years = list(run.regimes["start"].dt.strftime("%Y")[ticks])
        update(type="category", tickvals=names[ticks], ticktext=years, showgrid=False, ticks="", tickfont_size=12)
    _mark_crises(figure, run, first, len(shown))
    figure.update_xaxes(title_text="Regime tested", row=rows)
    figure.update_yaxes(autorange="reversed").update_yaxes(title_text="Last regime learnt", col=1)
    every = pd.Series(np.concatenate([matrix.to_numpy().ravel() for matrix in shown.values()])).dropna()
    loss = loss_name(scores.long_loss(run))
    if absolute:
        scale = {"colorscale": [(0, faded(GREY, 0.08)), (1, VIOLET)], "cmin": every.min(), "cmax": every.quantile(0.97)}
        note = f"{loss}; a stronger colour is worse. On and under the diagonal, the days had been trained on."
    else:
        limit = max(0.02, every.abs().quantile(0.97))
        scale = {"colorscale": theme.BETTER_TO_WORSE, "cmin": -limit, "cmax": limit}
        note = (
            f"Read a column downwards: how the error ({loss}) on one regime changed as later ones were learnt. "
            "Orange is forgetting. These days were trained on, so this measures memory, not skill."
        )
    figure.update_layout(coloraxis=scale | {"colorbar": theme.colour_bar(".2f" if absolute else "+.2~%")})
    note += " A bar on top marks a crisis regime, and a named crisis is framed."
    title = "The forgetting matrix" + " of each method, on one scale" * (len(shown) > 1)
    subject = Subject(scope_of(run.assets), None if len(shown) > 1 else next(iter(shown)), run.headline_horizon)
    width = 110 + 195 * columns if columns > 1 else 0
    return [Chart(title, figure, note, name="forgetting", least_width=width, subject=subject)]


def _mark_crises(figure: go.Figure, run: Run, matrix: pd.DataFrame, panels: int) -> None:
    """One path a panel, as Plotly takes long over each shape. A category's place is its number."""
    regimes = run.regimes.loc[matrix.columns].reset_index(drop=True)
    stormy = regimes[regimes["state"] == "crisis"]
    bars = "".join(f"M{place - 0.5},1H{place + 0.5}" for place in stormy.index)
    frames = {}
    for crisis in run.crises[run.crises["named"]].itertuples():
        during = regimes[(regimes["start"] <= crisis.end) & ~(regimes["end"] < crisis.start)]
        if len(places := during.index.intersection(stormy.index)):
            frames[crisis.name] = places[0] - 0.5, places[-1] + 0.5
    outlines = "".join(f"M{left},0V1H{right}V0Z" for left, right in frames.values())
    shapes, labels = [], []
    for number in ("", *range(2, panels + 1)):
        axes = {"xref": f"x{number}", "yref": f"y{number} domain"}
        paths = {bars: {"color": RED, "width": 5}, outlines: {"color": GREY, "width": 1}}
        shapes += [axes | {"type": "path", "path": path, "line": line} for path, line in paths.items() if path]
        for name, (left, _) in frames.items():
            label = {"text": plain(name), "x": left, "y": 0.98, "xanchor": "right", "yanchor": "top", "textangle": -90}
            labels.append(axes | label | {"showarrow": False, "font": {"size": 11}, "borderpad": 0})
    figure.update_layout(shapes=shapes)
    figure.layout.annotations += tuple(labels)


def _crisis(run: Run, name: str, losses: pd.DataFrame) -> Chart:
    crisis = run.crises[run.crises["name"] == name]
    # The last weights before the crisis show what there was to learn; earlier ones would flatten the rest.
    before = losses.loc[losses["date"] < crisis["start"].min(), "date"].max()
    losses = losses[~(losses["date"] < before)].sort_values("date", kind="stable")
    loss = loss_name(scores.long_loss(run))
    figure = styled(x="Date of the weights", y=f"{loss} on its days", height=370)
    for method, rows in losses.groupby("model", sort=False):
        line = line_of(method, 2.8 if method == run.champion else 1.5)
        figure.add_scatter(x=days(rows["date"]), y=values(rows["loss"]), mode="lines", name=plain(method), line=line)
    for row in crisis[crisis["end"] >= losses["date"].min()].itertuples():
        band = {"x0": row.start, "x1": row.end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        figure.add_shape(band, type="rect", fillcolor=faded(RED, 0.15), line_width=0)
    figure.update_layout(hovermode="x unified", showlegend=True, yaxis_hoverformat=".3f", xaxis_hoverformat="%d %b %Y")
    note = "The crisis is shaded, and is trained on from then on. A line that climbs back is forgetting it."
    if "source" in losses and (losses["source"] == "base").all():
        note = "These prices lack the crisis, so this is the base's memory of it. A line that climbs is forgetting it."
    subject = Subject(model=losses["model"].iloc[0] if losses["model"].nunique() == 1 else None)
    title = f"The loss on {name} in {loss}, through the years after"
    return Chart(title, figure, note, half=True, least_width=theme.legend_width(figure), subject=subject)


def _trade_off(run: Run, methods: list[str]) -> list[Chart]:
    summary, loss = run.summary().loc[methods], scores.long_loss(run)
    error = scores.relative(summary, loss) if run.reference else summary[loss]
    points = pd.DataFrame({"error": error, "forgetting": summary["average_forgetting"]}).dropna()
    if points.empty:
        return []
    spec = "+.1%" if run.reference else ".3f"
    x = f"Adaptation: walk-forward {loss_name(loss)}" + (f" against {plain(run.reference)}" if run.reference else "")
    figure = styled(
        x=x, y="Retention: average forgetting", x_format=spec.replace(".1%", ".2~%"), y_format=".1~%", height=400
    )
    for (method, point), side in zip(points.iterrows(), _label_sides(points), strict=True):
        figure.add_scatter(
            x=[point["error"]],
            y=[point["forgetting"]],
            mode="markers+text",
            text=plain(method),
            textposition=side,
            cliponaxis=False,
            name=plain(method),
            marker=marker_of(method, 17 if method == run.champion else 12),
            hovertext=f"{plain(method)}: error {cell(point['error'], spec)}, forgetting {point['forgetting']:+z.1%}",
            hoverinfo="text",
        )
    figure.update_layout(showlegend=False, margin={"r": 40, "t": 20}, xaxis_nticks=7)
    note = "The lower left is best. A net that stops learning forgets nothing, so read the two together."
    return [Chart("Adaptation against retention", figure, note, half=True, name="trade-off")]


def _label_sides(points: pd.DataFrame) -> list[str]:
    """For each point, the side on which its label is furthest from the other points and labels."""
    offsets = {"top center": (0, 1), "middle right": (1, 0), "bottom center": (0, -1), "middle left": (-1, 0)}
    places = ((points - points.min()) / (points.max() - points.min())).fillna(0).to_numpy() * (14, 18)
    taken, sides = list(places), []
    for number, place in enumerate(places):
        others = np.array(taken[:number] + taken[number + 1 :]).reshape(-1, 2)
        room = {side: np.abs(others - place - step).max(axis=1).min(initial=1.5) for side, step in offsets.items()}
        sides.append(max(room, key=room.__getitem__))
        taken.append(place + offsets[sides[-1]])
    return sides


def _measures(table: pd.DataFrame) -> Table:
    names = {
        "average_forgetting": "Average",
        "crisis_forgetting": "Crises",
        **{name: f"Of {name.removeprefix('forgetting_of_')}" for name in table if name.startswith("forgetting_of_")},
        "backward_transfer": "Backward",
        "forward_transfer": "Forward",
    }
    frame = table[list(names)].rename(columns=names).reset_index(names="Method")
    note = "Forgetting is a rise in loss, so low is good. Backward and forward transfer are falls, so high is good."
    return Table("Forgetting and transfer", frame, dict.fromkeys(names.values(), "+.1%"), note, half=True)
