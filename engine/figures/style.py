"""What all figures share: their size, their colours, and how users' names are written."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import (
    FixedFormatter,
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
)
from matplotlib.transforms import offset_copy

WIDTH = 7.2  # inches: two columns of a journal

# Okabe and Ito's colours and Paul Tol's muted ones: colour-blind readers can tell each set apart.
BLUE, ORANGE, VERMILION, GREEN, SKY = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#56b4e9"
SERIES = (BLUE, VERMILION, GREEN, ORANGE, "#cc79a7", SKY, "#000000")
CATEGORIES = (
    *("#332288", "#cc6677", "#117733", "#ddcc77", "#88ccee"),
    *("#882255", "#44aa99", "#999933", "#aa4499"),
)
INK, GREY, PALE = "#222222", "#888888", "#dddddd"
DIVERGING, SEQUENTIAL = "RdBu_r", "Blues"
LABEL_BOX: dict[str, Any] = {"boxstyle": "square,pad=0.1", "fc": "white", "ec": "none"}

_LAYERS = 6
_MOST_VECTOR_LINES = 2000
_NOTEBOOK_DPI = 130

_SETTINGS: dict[str, Any] = {
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # or every drawing measures the ticks to place it
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.facecolor": "none",
    "axes.formatter.useoffset": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "image.interpolation": "none",
    "text.parse_math": False,  # a $ in a name is a $
    "text.hinting": "no_hinting",  # which is slow, and of no use at this resolution
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "coexa",
}


@contextmanager
def styled() -> Iterator[None]:
    """coexa's settings, as a block or a decorator. The user's own are neither used nor changed."""
    with matplotlib.style.context(["default", _SETTINGS]):
        yield


class StyledFigure(Figure):
    """A figure that keeps its style whenever it is drawn, and that a notebook can display.

    pyplot does not know of it, so it opens no window and need not be closed.
    """

    def draw(self, renderer: RendererBase) -> None:
        with matplotlib.style.context(_SETTINGS):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.style.context(_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png", dpi=_NOTEBOOK_DPI)
        return png.getvalue()


def new_figure(height: float, width: float = WIDTH) -> Figure:
    """In inches. Call it, and fill the figure, within `styled`."""
    return StyledFigure(figsize=(width, height), layout="constrained")


def short(text: object, most: int = 44) -> str:
    """On one line, and with no character that XML forbids."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return shown if len(shown) <= most else f"{shown[: most - 1]}…"


def width_of(text: str) -> float:
    """In ems, and without kerning. Each letter is measured only once."""
    return sum(map(_width_of_letter, text))


@cache
def _width_of_letter(letter: str) -> float:
    font = get_font(findfont(FontProperties()))
    font.set_size(100, 72)
    return font.load_glyph(font.get_char_index(ord(letter))).linearHoriAdvance / 65536 / 100


def _compact(number: float, _: int) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:g}{unit}"
    return f"{number:g}"


def percent(share: float, _: int = 0, *, digits: int = 4) -> str:
    return f"{np.format_float_positional(100 * share, digits, fractional=False, trim='-')}%"


def count_axis(axis: Axis, *, is_log: bool = False) -> None:
    """Whole numbers, as 20k or 1M. Matplotlib's own labels for a log axis are formulas."""
    axis.set_major_formatter(FuncFormatter(_compact))
    axis.set_minor_locator(NullLocator())
    low, high = axis.get_view_interval()
    if is_log:
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=12)
        )
    else:
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=(1, 2, 5, 10)))


def name_ticks(
    axis: Axis, names: Sequence[object], at: Iterable[float] | None = None, most: int = 70
) -> None:
    """A label at each of 0, 1, ... or of `at`; none if there are too many to read."""
    places = list(range(len(names)) if at is None else at)
    if len(names) > most:
        places, names = [], []
    axis.set_major_locator(FixedLocator(places))
    axis.set_major_formatter(FixedFormatter(_told_apart(names)))
    axis.set_tick_params(length=0, labelsize=7 if len(names) < 0.6 * most else 5.5)


def _told_apart(names: Sequence[object], most: int = 44) -> list[str]:
    """Long names that begin alike, as GO's often do, lose their middles and not their ends."""
    whole = [short(name, 1000) for name in names]
    beginnings = Counter(short(name, most) for name in set(whole))
    return [
        f"{name[: most // 3]}…{name[most // 3 + 1 - most :]}"
        if beginnings[short(name, most)] > 1
        else short(name, most)
        for name in whole
    ]


def slant(axes: Axes) -> None:
    """Turn the labels of the x axis by 45 degrees."""
    for text in axes.get_xticklabels():
        text.set(rotation=45, ha="right", rotation_mode="anchor")


def bare(axes: Axes) -> None:
    """For a graph, whose coordinates mean nothing."""
    axes.set_axis_off()
    axes.set_aspect("equal")


def label(axes: Axes, text: str, point: complex, shift: complex, **look: Any) -> None:
    """`shift` is in typographic points."""
    beside = offset_copy(
        axes.transData, axes.get_figure(root=True), shift.real, shift.imag, "points"
    )
    axes.text(point.real, point.imag, text, transform=beside, **look)


def xy(points: Any) -> Any:
    """Complex positions, with x and y along a further axis."""
    return np.stack([points.real, points.imag], axis=-1)


def draw_lines(axes: Axes, ends: Any, colour: str, width: float, alpha: float = 1) -> None:
    """Many lines, from (lines, 2) complex points, as a few paths.

    Only lines of different paths darken where they cross. Thousands are a picture in an SVG too.
    """
    for layer in range(min(len(ends), _LAYERS)):
        own = ends[layer::_LAYERS]
        path = Path(xy(own.ravel()), np.tile([Path.MOVETO, Path.LINETO], len(own)))
        look: dict[str, Any] = {"ec": colour, "lw": width, "alpha": alpha}
        axes.add_artist(PathPatch(path, fill=False, snap=False, zorder=0, in_layout=False, **look))
    if len(ends) > _MOST_VECTOR_LINES:
        axes.set_rasterization_zorder(0.5)


def draw_dots(axes: Axes, points: Any, colour: Any, area: Any, **look: Any) -> None:
    """From complex points, beneath other markers. `area` is in square typographic points."""
    axes.scatter(points.real, points.imag, area, colour, lw=0, zorder=0.2, **look)
