"""An axis as plain artists.

Matplotlib gives each tick five artists, and finds and measures them all again about ten times for
a figure: that would be a third of a report's time.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.transforms import offset_copy


def freeze(axis: Axis) -> None:
    """Replace a finished axis by its major ticks and its label, as they now stand."""
    axes, is_x = axis.axes, axis is axis.axes.xaxis
    places = np.asarray(axis.get_majorticklocs())
    names = np.array(axis.get_major_formatter().format_ticks(places.tolist()), object)
    low, high = sorted(axis.get_view_interval())
    is_inside = np.abs(places - places.clip(low, high)) <= 1e-9 * (high - low)
    places, names = places[is_inside], names[is_inside]
    (tick,) = axis.get_major_ticks(1)
    axis.set_visible(False)

    labels: list[Text] = []
    for mark, model in ((tick.tick1line, tick.label1), (tick.tick2line, tick.label2)):
        if mark.get_visible() and mark.get_markersize() and len(places):
            sides = np.full(len(places), mark.get_xydata()[0][int(is_x)])  # type: ignore[index]
            mark.set_data((places, sides) if is_x else (sides, places))
            axes.add_artist(mark).set(clip_on=False, in_layout=False)
        model.set(clip_on=False, in_layout=False)
        for place, name in zip(places, names, strict=True) if model.get_visible() else ():
            labels.append(label := copy(model))
            label.set_text(name)
            (label.set_x if is_x else label.set_y)(place)
            axes.add_artist(label)
    boxes = np.array([artist.get_window_extent().extents for artist in (axes, *labels)])
    # Only the outermost can decide the layout.
    for at in {*boxes[:, :2].argmin(axis=0), *boxes[:, 2:].argmax(axis=0)} - {0}:
        labels[at - 1].set_in_layout(True)
    if axis.label.get_text():
        _add_label(axis, [*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)])


def _add_label(axis: Axis, ticked: Sequence[float]) -> None:
    """Just outside `ticked`, the extents of the axes with this axis's ticks."""
    axes, figure = axis.axes, axis.get_figure(root=True)
    assert figure is not None
    left, bottom, right, _ = np.subtract(ticked, axes.bbox.extents) * 72 / figure.dpi
    position, shift = {
        "left": ((0, 0.5), (left - axis.labelpad, 0)),
        "right": ((1, 0.5), (right + axis.labelpad, 0)),
        "bottom": ((0.5, 0), (0, bottom - axis.labelpad)),
    }[axis.get_label_position()]
    beside = offset_copy(axes.transAxes, figure, *shift, units="points")
    axes.add_artist(axis.label).set(position=position, transform=beside, clip_on=False)
