"""One colour for each state, and one look for each model.

Colours are mid-tones, so that one figure serves a light page and a dark one. Hues come from Okabe and Ito's and Paul
Tol's colour-blind-safe palettes. No dozen hues are safe together, so each model also has a dash and a marker.
"""

import zlib
from typing import NamedTuple

from regimecl.settings import DEFAULT_METHOD

BLUE = "#1F77D0"
SKY = "#56B4E9"
GREEN = "#009E73"
ORANGE = "#E69F00"
RED = "#D55E00"
PINK = "#CC79A7"
VIOLET = "#8A6FE8"
OLIVE = "#999933"
TEAL = "#44AA99"
YELLOW = "#E6B800"
GREY = "#8B929C"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED, VIOLET, OLIVE)
"""For series that are neither models nor states, such as strategies or desks."""
STATES = {"calm": SKY, "normal": GREY, "crisis": RED}
ZONES = {"green": GREEN, "yellow": YELLOW, "red": RED}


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
    "har": Style("#A6761D", "dot", "square-open"),
    "ewma": Style("#CC6677", "dot", "diamond-open"),
    "historical": Style(TEAL, "dot", "circle-open"),
    "alone": Style(RED, "dash", "x"),
    "fedavg": Style(GREEN, "solid", "square"),
    "fedprox": Style(PINK, "solid", "diamond"),
    "fedcurv": Style(BLUE),
    "pooled": Style(OLIVE, "dash", "star"),
    DEFAULT_METHOD: Style(BLUE),
}
_SPARE = (
    ("#AA4499", "#2E9BB5", "#6B9E3A", "#7A8FB5", "#6677CC", "#A07BC9", "#3D8F7A"),
    ("solid", "longdash", "longdashdot"),
    ("triangle-left", "triangle-right", "hourglass", "bowtie", "star-diamond"),
)
"""The colours, dashes and markers of any other model."""


def style_of(model: str) -> Style:
    """A model's look. It depends on the name alone, so it is the same on every page and in every run."""
    method = model.removesuffix(" from scratch")
    code = zlib.crc32(model.encode(errors="replace"))
    style = _MODELS.get(method) or Style(*(choices[code % len(choices)] for choices in _SPARE))
    return style if method == model else Style(style.colour, "dot", style.symbol.removesuffix("-open") + "-open")


def faded(colour: str, opacity: float) -> str:
    """A `#rrggbb` colour, made translucent."""
    return f"rgba{(*bytes.fromhex(colour[1:]), opacity)}"
