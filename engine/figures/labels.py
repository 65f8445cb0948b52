"""Naming points that crowd together."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from coexa.engine.figures import style
from coexa.engine.figures.layout import Points

_SIDES = (1j, -1j, 3 + 0.5j, -3 + 0.5j)
_BOX = style.LABEL_BOX | {"alpha": 0.8}


def name_points(
    axes: Axes, names: Sequence[str], points: Points, unit: complex, size: float, **look: Any
) -> None:
    """Each label moves out, on a line, until it covers no other label and none of these points.

    `unit` is about how many typographic points one unit of x, and one of y, takes in the figure.
    """
    places = points.real * unit.real + 1j * points.imag * unit.imag
    centres, halves = list(places), [2 + 2j] * len(places)
    for name, point, place in zip(names, points, places, strict=True):
        half = size * complex(0.55 * style.width_of(name) + 0.2, 0.62)
        reach, others = np.array(halves) + half, np.array(centres) - place
        for shift in (side * distance for distance in count(size + 1, 2) for side in _SIDES):
            apart = others - shift
            if not np.any((np.abs(apart.real) < reach.real) & (np.abs(apart.imag) < reach.imag)):
                break
        centres.append(place + shift)
        halves.append(half)
        end = point + complex(shift.real / unit.real, shift.imag / unit.imag)
        axes.plot(*style.xy(np.array([point, end])).T, color=style.INK, lw=0.4)
        axes.text(end.real, end.imag, name, size=size, ha="center", va="center", bbox=_BOX, **look)
