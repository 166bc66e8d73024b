"""A change as the sum of its parts."""

import pandas as pd
import plotly.graph_objects as go

from regimecl.views.charts.theme import BLUE, GREY, RED, styled
from regimecl.wording import cell


def parts_figure(parts: pd.Series, label: str, spec: str) -> go.Figure:
    """A bar per part and one for their sum, each with its value beside its name. A rise is orange."""
    bars = pd.concat([parts, pd.Series({"in all": parts.sum()})])
    names = [f"{name}  <b>{cell(value, spec)}</b>" for name, value in bars.items()]
    colours = [*(RED if value > 0 else BLUE for value in parts), GREY]
    figure = styled(x=label, x_format="+.3~%" if spec.endswith("%") else "+,.3~r", height=320)
    figure.add_bar(x=bars.tolist(), y=names, orientation="h", marker_color=colours, name="Change", hoverinfo="y")
    figure.update_yaxes(type="category", autorange="reversed", showgrid=False, ticks="")
    return figure.update_layout(margin_t=8, xaxis_nticks=5)
