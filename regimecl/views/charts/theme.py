"""One look for every figure: a colour per model and state, the layout, and users' text as text.

Backgrounds are transparent and colours are mid-tones, so that one figure serves a light page and a dark one. The
page sets the colour of text. Hues come from Okabe and Ito's and Paul Tol's colour-blind-safe palettes. No dozen hues
are safe together, so each model also has a dash and a marker.
"""

import html
import math
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from regimecl.settings import DEFAULT_METHOD

BLUE, SKY, GREEN, ORANGE, RED, PINK = "#1F77D0", "#56B4E9", "#009E73", "#E69F00", "#D55E00", "#CC79A7"
VIOLET, OLIVE, TEAL, BROWN, ROSE, GREY = "#8A6FE8", "#999933", "#44AA99", "#A6761D", "#CC6677", "#8B929C"

SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED, VIOLET, OLIVE)
"""For series that are neither models nor states, such as strategies or desks."""
GRID = "rgba(139,146,156,0.2)"
STATES = {"calm": SKY, "normal": GREY, "crisis": RED}
ZONES = {"green": GREEN, "yellow": "#E6B800", "red": RED}
BETTER_TO_WORSE = [
    (0.0, BLUE),
    (0.47, "rgba(31,119,208,0.13)"),
    (0.5, "rgba(139,146,156,0.12)"),
    (0.53, "rgba(213,94,0,0.13)"),
    (1.0, RED),
]
"""A diverging colour scale, whose middle fades into the page."""
TINT = 0.24
"""The opacity of a coloured cell."""
PLOT_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]],  # none that sends a figure anywhere
}

LEAST_SPAN = (-0.05, 0.05)
"""An axis of relative changes covers at least this, so that it never magnifies a gap that is too small to matter."""

_CLEAR = "rgba(0,0,0,0)"
_LAYOUT = {
    "template": "none",
    "margin": {"l": 8, "r": 12, "t": 28, "b": 8},
    "paper_bgcolor": _CLEAR,
    "plot_bgcolor": _CLEAR,
    "colorway": SERIES,
    "font": {"size": 13, "family": '"Source Sans", system-ui, "Segoe UI", Roboto, Helvetica, Arial, sans-serif'},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"},
    "hoverlabel": {"namelength": -1, "bgcolor": "#232A35", "bordercolor": GREY, "font": {"color": "white"}},
    "modebar": {"bgcolor": _CLEAR, "color": GREY, "activecolor": BLUE},
}


class Style(NamedTuple):
    colour: str
    dash: str = "solid"
    symbol: str = "circle"


_MODELS = {
    "ewc": Style(GREEN, "solid", "square"),
    "si": Style(SKY, "solid", "diamond"),
    "vcl": Style(PINK, "solid", "triangle-up"),
    "agem": Style(VIOLET, "dashdot", "triangle-down"),
    "si+agem": Style("#3F63C8", "longdash", "hexagram"),
    "replay": Style(TEAL, "dashdot", "pentagon"),
    "finetune": Style(RED, "dash", "x"),
    "joint": Style(OLIVE, "dash", "star"),
    "frozen": Style(GREY, "dot", "cross"),
    "base": Style("#5F7D95", "longdash", "hourglass"),
    "gjr-fhs": Style(ORANGE, "solid", "hexagon"),
    "har": Style(BROWN, "dot", "square-open"),
    "ewma": Style(ROSE, "dot", "diamond-open"),
    "historical": Style(TEAL, "dot", "circle-open"),
    "alone": Style(RED, "dash", "x"),
    "fedavg": Style(GREEN, "solid", "square"),
    "fedprox": Style(PINK, "solid", "diamond"),
    "fedcurv": Style(BLUE),
    "pooled": Style(OLIVE, "dash", "star"),
} | {DEFAULT_METHOD: Style(BLUE)}
_SPARE_COLOURS = ("#AA4499", "#2E9BB5", "#6B9E3A", "#7A8FB5", "#6677CC", "#A07BC9", "#3D8F7A")
_SPARE_DASHES = ("solid", "longdash", "longdashdot")
_SPARE_SYMBOLS = ("triangle-left", "triangle-right", "hourglass", "bowtie", "star-diamond")


def style_of(model: str) -> Style:
    """A model's look. It depends on the name alone, so it is the same on every page and in every run."""
    if (method := model.removesuffix(" from scratch")) != model:
        return style_of(method)._replace(dash="dot", symbol=style_of(method).symbol.removesuffix("-open") + "-open")
    code = zlib.crc32(model.encode(errors="replace"))
    spare = (choices[code % len(choices)] for choices in (_SPARE_COLOURS, _SPARE_DASHES, _SPARE_SYMBOLS))
    return _MODELS.get(model) or Style(*spare)


def line_of(model: str, width: float = 1.6) -> dict[str, Any]:
    style = style_of(model)
    return {"color": style.colour, "dash": style.dash, "width": width}


def solid(colour: str, width: float = 1.2) -> dict[str, Any]:
    return {"color": colour, "width": width}


def marker_of(model: str, size: float = 9) -> dict[str, Any]:
    style = style_of(model)
    return {"color": style.colour, "symbol": style.symbol, "size": size}


def faded(colour: str, opacity: float) -> str:
    """A `#rrggbb` colour, made translucent."""
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def tinted(flags: Iterable[bool], colour: str) -> list[str | None]:
    """A column of a table's `tints`."""
    return [colour if flag else None for flag in flags]


def plain(text: object) -> str:
    """`text` for anywhere inside a figure, where Plotly would read tags, `%{fields}` and `$TeX$`."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{").replace("$", "&#36;")


def styled(
    x: str = "", y: str = "", *, x_format: str = "", y_format: str = "", height: int = 340, **layout: Any
) -> go.Figure:
    """A new figure in the house layout. `x` and `y` name the axes with their units; formats are d3's."""
    axes = {"xaxis": _axis(x, x_format), "yaxis": _axis(y, y_format)}
    return go.Figure(layout=go.Layout(_LAYOUT | axes, height=height, **layout))


def panels(titles: list[str], columns: int, height: int) -> go.Figure:
    """A grid of plots on one vertical scale, each `height` pixels high. The nth, from 1, has the axes `xn` and `yn`."""
    rows = math.ceil(len(titles) / columns)
    gaps = {"horizontal_spacing": 0.025, "vertical_spacing": 60 / height / rows}
    names = [f"<b>{plain(title)}</b>" for title in titles]
    figure = make_subplots(rows, columns, shared_yaxes="all", subplot_titles=names, **gaps)
    figure.update_layout(_LAYOUT, height=75 + height * rows).update_annotations(font_size=13)
    return figure.update_xaxes(_axis("", "")).update_yaxes(_axis("", ""))


def _axis(title: str, tick_format: str) -> dict[str, Any]:
    axis = {"automargin": True, "ticklabelstandoff": 4, "gridcolor": GRID, "zerolinecolor": faded(GREY, 0.6)}
    return axis | {"title": {"text": title, "standoff": 10, "font": {"size": 13}}, "tickformat": tick_format}


def legend_width(figure: go.Figure) -> int:
    """The least width of a chart, under which a long legend would fall into one column and crowd out its lines."""
    return 560 * (len(figure.data) > 6)


def colour_bar(tick_format: str) -> dict[str, Any]:
    slim = {"thickness": 11, "outlinewidth": 0, "ticks": "", "xpad": 4, "ticklabeloverflow": "allow"}
    return {"tickformat": tick_format} | slim
