"""A chart, built from pandas series as the plain data that Plotly draws.

Only `figure` imports Plotly's classes, whose checks take longer than all else that a report does. Options are Plotly's,
with its underscores for nesting: `yaxis_rangemode="tozero"`.

Backgrounds are transparent, and the page sets the colour of text. Margins are wide enough for the usual labels, as a
browser draws the whole chart again for each margin that has to grow.
"""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from regimecl.schema import nested
from regimecl.views.blocks import Captioned
from regimecl.views.theme import BLUE, GREY, RED, SERIES, Style, faded
from regimecl.wording import cell

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

LEAST_SPAN = 0.05
"""An axis of relative changes reaches at least so far, so that it never magnifies a gap too small to matter."""

_BETTER_TO_WORSE = [(0, BLUE), (0.47, faded(BLUE, 0.13)), (0.5, faded(GREY, 0.12)), (0.53, faded(RED, 0.13)), (1, RED)]
"""A diverging colour scale, whose middle fades into the page."""
_CLEAR = "rgba(0,0,0,0)"
_LAYOUT = {
    "template": {},
    "paper_bgcolor": _CLEAR,
    "plot_bgcolor": _CLEAR,
    "colorway": SERIES,
    "font": {"size": 13, "family": '"Source Sans", system-ui, "Segoe UI", Roboto, Helvetica, Arial, sans-serif'},
    "hoverlabel": {"namelength": -1, "bgcolor": "#232A35", "bordercolor": GREY, "font": {"color": "white"}},
    "modebar": {"bgcolor": _CLEAR, "color": GREY, "activecolor": BLUE},
    "showlegend": True,
    "legend_orientation": "h",
    "legend_traceorder": "normal",
    "legend_x": 0,
    "legend_y": 1.01,
    "legend_yanchor": "bottom",
    "margin_l": 76,
    "margin_r": 30,
    "margin_t": 46,
}
_AXIS = {
    "automargin": True,
    "gridcolor": faded(GREY, 0.2),
    "zerolinecolor": faded(GREY, 0.6),
    "ticklabelstandoff": 4,
    "ticklabeloverflow": "allow",  # or the browser measures every label
    "title_font_size": 13,
    "title_standoff": 8,
}
_UNNESTED = ("paper_bgcolor", "plot_bgcolor", "error_y")


@dataclass
class Chart(Captioned):
    note: str = ""
    """How to read it."""
    y: str = ""
    """The title of an axis, with its unit."""
    y_format: str = ""
    """Of a value under the pointer. Ticks have as many decimals as they need."""
    x: str = ""
    x_format: str = ""
    name: str = ""
    """What a result's `plot` calls it, which is a promise for good. By default it is made from the title."""
    height: int = 360
    least_width: int = 0
    """In pixels. On a narrower screen it scrolls sideways."""
    least_places: int = 2
    """With fewer places along it, it would be a dot or a slab, and a page leaves it out."""

    def __post_init__(self) -> None:
        self.traces: list[dict] = []
        self.places: set = set()
        """The first few and the last of each series."""
        self.layout: dict = _LAYOUT | {"shapes": [], "annotations": [], "margin_b": 58 if self.x else 44}
        self.axis("xaxis", self.x, self.x_format).axis("yaxis", self.y, self.y_format)

    def __bool__(self) -> bool:
        return len(self.places) >= self.least_places

    def set_layout(self, **layout: Any) -> Self:
        self.layout |= layout
        return self

    def axis(self, name: str, title: str = "", spec: str = "", **options: Any) -> Self:
        """Set up the axis `yaxis2`, say."""
        text = plain(title) or None  # an empty title would still take its room
        options = _AXIS | {"title_text": text, "hoverformat": spec, "tickformat": _ticks(spec)} | options
        return self.set_layout(**{f"{name}_{key}": value for key, value in options.items()})

    def line(self, values: pd.Series, name: str, style: Style | str, width: float = 1.3, **look: Any) -> None:
        """`style` is a model's, or a colour. The series' index goes across."""
        colour, dash, _ = Style(style) if isinstance(style, str) else style
        self._add(values, name, line_color=colour, line_dash=dash, line_width=width, **{"mode": "lines"} | look)

    def dots(self, values: pd.Series, name: str, style: Style | str, size: int = 9, **look: Any) -> None:
        colour, _, symbol = Style(style) if isinstance(style, str) else style
        self._add(values, name, mode="markers", marker_color=colour, marker_symbol=symbol, marker_size=size, **look)

    def bars(self, values: pd.Series, name: str, colour: str | Sequence[str], **look: Any) -> None:
        self._add(values, name, "bar", marker_color=colour, **look)

    def heatmap(self, cells: pd.DataFrame, hover: str, **look: Any) -> None:
        """On the scale that `colour_scale` sets."""
        self.places.update(cells.columns)
        grid = {"x": _coordinates(cells.columns), "y": _coordinates(cells.index), "z": _numbers(cells)}
        look |= {"coloraxis": "coloraxis", "hovertemplate": hover + "<extra></extra>", "hoverongaps": False}
        self.traces.append({"type": "heatmap", **grid, **look})

    def colour_scale(self, changes: pd.DataFrame, spec: str) -> None:
        """From better to worse, and wide enough for all but the largest few of the `changes`."""
        limit = np.fmax(LEAST_SPAN, changes.stack().abs().quantile(0.95))
        bar = {"tickformat": _ticks(spec), "thickness": 11, "outlinewidth": 0, "xpad": 4, "ticklabeloverflow": "allow"}
        scale = {"colorscale": _BETTER_TO_WORSE, "cmin": -limit, "cmax": limit, "colorbar": bar}
        self.set_layout(margin_r=100, coloraxis=scale)

    def shape(self, **options: Any) -> None:
        """By default a rectangle behind the data."""
        self.layout["shapes"].append(_nested({"type": "rect", "layer": "below", "line_width": 0, **options}))

    def rule(self, y: float) -> None:
        """A dashed line across."""
        self.shape(type="line", xref="paper", x0=0, x1=1, y0=y, y1=y, line_width=1.3, line_color=GREY, line_dash="dash")

    def label(self, text: str, **place: Any) -> None:
        self.layout["annotations"].append(_nested({"text": plain(text), "showarrow": False, "font_size": 12, **place}))

    def panels(self, titles: Sequence[str], columns: int, x: Mapping, y: Mapping) -> Iterator[dict[str, Any]]:
        """Split it into plots on one vertical scale, each `height` high. It yields what puts a series in each.

        `x` and `y` are options of every panel's axes.
        """
        rows = -(-len(titles) // columns)
        self.height *= rows
        self.least_width = 100 + 230 * columns if columns > 1 else 0
        self.set_layout(grid={"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.08, "ygap": 0.26})
        for place, title in enumerate(titles):
            number = place + 1 if place else ""
            leftmost = place % columns == 0
            self.axis(f"xaxis{number}", **x)
            self.axis(f"yaxis{number}", self.y * leftmost, self.y_format, showticklabels=leftmost, matches="y", **y)
            self.label(
                title, xref=f"x{number} domain", yref=f"y{number} domain", y=1, yanchor="bottom", font_weight=600
            )
            yield {"xaxis": f"x{number}", "yaxis": f"y{number}"}

    @property
    def spec(self) -> dict[str, Any]:
        return {"data": list(map(_nested, self.traces)), "layout": _nested(self.layout | {"height": self.height})}

    @property
    def config(self) -> dict[str, object]:
        buttons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]]  # none that sends a figure anywhere
        return {"displaylogo": False, "modeBarButtons": buttons, "toImageButtonOptions": {"filename": self.file_stem}}

    @cached_property
    def figure(self) -> "Figure":
        from plotly.graph_objects import Figure

        return Figure(self.spec)

    def _add(self, values: pd.Series, name: str, kind: str = "scatter", /, **look: Any) -> None:
        """A series whose values are all missing is left out, and one with no name stays out of the legend."""
        if len(values) and not values.count():
            return
        places = values.index
        along, up = "yx" if look.get("orientation") == "h" else "xy"
        self.places.update(places[:3], places[-1:])
        if isinstance(places, pd.DatetimeIndex):
            self.layout.setdefault("hovermode", "x unified")
        elif places.inferred_type == "string":
            self.layout[f"{along}axis_type"] = "category"
        trace = {"type": kind, along: _coordinates(places), up: _numbers(values), "showlegend": bool(name)}
        self.traces.append({"name": plain(name), **trace, **look})
        if (named := sum(trace.get("showlegend", 0) for trace in self.traces)) > 6:  # a long legend needs room
            self.least_width = max(self.least_width, 760)
            self.layout["margin_t"] = 46 + 20 * (named // 5)


def ranking(chart: Chart, values: pd.Series, name: str, colour: str | Sequence[str]) -> Chart:
    """Draw bars across, from the top down."""
    chart.bars(values, name, colour, orientation="h", width=min(0.7, 0.1 * len(values)))
    room = min(24 + 7 * max(map(len, values.index), default=0), 200)
    chart.set_layout(yaxis_dtick=1)  # or Plotly may name only every other bar
    return chart.set_layout(yaxis_autorange="reversed", yaxis_showgrid=False, hovermode="y unified", margin_l=room)


def sum_of_parts(chart: Chart, parts: pd.Series, spec: str) -> Chart:
    """Draw a bar per part and one for their sum, each with its value beside its name. A rise is orange."""
    bars = pd.concat([parts, pd.Series({"in all": parts.sum()})])
    bars.index = [f"{name}: {cell(value, spec)}" for name, value in bars.items()]
    ranking(chart, bars, "", [*(RED if part > 0 else BLUE for part in parts), GREY])
    return chart.set_layout(hovermode=False, xaxis_showticklabels=False, xaxis_showgrid=False, margin_t=8)


def plain(text: object) -> str:
    """`text` for anywhere inside a figure, where Plotly would read tags, `%{fields}` and `$TeX$`."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def _ticks(spec: str) -> str:
    return re.sub(r"\.\d", "~", spec)


def _coordinates(places: pd.Index) -> list:
    """Dates are ISO text, which no browser shifts by its time zone."""
    if isinstance(places, pd.DatetimeIndex):
        return np.datetime_as_string(places, "D").tolist()
    return [plain(place) if isinstance(place, str) else place for place in places.tolist()]


def _numbers(values: pd.Series | pd.DataFrame) -> np.ndarray:
    """In single precision, which halves what a page carries."""
    return values.to_numpy("float32", na_value=np.nan)


def _nested(options: Mapping[str, Any]) -> dict[str, Any]:
    """`{"line": {"width": 1}}` for `{"line_width": 1}`."""
    return nested({key if key in _UNNESTED else key.replace("_", "."): value for key, value in options.items()})
