"""Heat maps whose columns are samples, with the samples' names and bars of their metadata."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from coexa.engine.figures import heat, style

MOST_NAMED_ROWS = 50

_BAR_HEIGHT, _INCHES_A_LETTER, _INCHES_A_NAME = 0.11, 0.052, 0.075
_MOST_NAMED_EXPERIMENTS = 36
_COLOURS = (*style.CATEGORIES, *style.SERIES)


def sample_heat_map(
    table: pd.DataFrame,
    samples: pd.DataFrame,
    label: str,
    limits: tuple[float, float],
    above: float = 0,
) -> Figure:
    """Samples are grouped by experiment, and then in order of the first bar.

    Args:
        table: Named rows x samples.
        samples: Each column's `experiment` and `sample`, and a further column for each bar.
        label: Of the colour scale.
        limits: Where the colours end.
        above: The height in inches of a panel above it, which is then the figure's first axes.
    """
    samples = samples.reset_index(drop=True)
    samples["experiment"] = samples["experiment"].astype("category")
    bars = samples.drop(columns=["experiment", "sample"])
    order = samples.sort_values(["experiment", *bars.columns[:1]], kind="stable").index
    samples, bars = samples.loc[order], bars.loc[order]
    names = [style.short(name, 20) for name in samples["sample"]]
    has_experiments = samples["experiment"].nunique() > 1
    colours, keys = _bar_colours(bars)
    bar_names = [_bar_name(column) for _, column in bars.items()]

    heights = [above, _BAR_HEIGHT * bars.shape[1], max(0.115 * min(len(table), 45), 1.3)]
    heights = [height for height in heights if height]
    margins = 0.35 + _INCHES_A_LETTER * max(map(len, names)) + 0.55 * has_experiments
    figure = style.new_figure(sum(heights) + margins + 0.16 * -(-len(keys) // 4))
    figure.set_layout_engine("constrained", h_pad=0.02, hspace=0)
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    axes, top = panels[-1], panels[int(above > 0)]
    heat.colour_bar(heat.heat_map(axes, table.to_numpy()[:, order], *limits), label)
    style.name_ticks(axes.yaxis, table.index.tolist(), most=MOST_NAMED_ROWS)
    row_names = [*table.index[: MOST_NAMED_ROWS * (len(table) <= MOST_NAMED_ROWS)], *bar_names]
    inches = style.WIDTH - 1.1 - _INCHES_A_LETTER * max(map(len, row_names), default=0)
    step = int(np.ceil(len(names) * _INCHES_A_NAME / max(inches, 3)))
    _names(axes, names[::step], np.arange(len(names))[::step], is_above=False)
    axes.set_xticks([])
    if bars.shape[1]:
        top.imshow((255 * colours[..., :3]).round().astype(np.uint8), aspect="auto")
        style.name_ticks(top.yaxis, bar_names)
        top.set_xticks([])
        top.spines[:].set_visible(False)
    if has_experiments:
        _mark_experiments(axes, top, samples["experiment"].value_counts(sort=False))
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=4, fontsize=6, handlelength=1)
    return figure


def _bar_colours(bars: pd.DataFrame) -> tuple[Any, list[Patch]]:
    """Bars x samples x RGBA, and the legend of the categories."""
    rows, keys, palette = [], [], cycle(_COLOURS)
    for name, column in bars.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            own = dict(zip(column.cat.categories, palette, strict=False))
            rows.append(to_rgba_array([*own.values(), "white"])[column.cat.codes])
            keys += [
                Patch(color=colour, label=f" {style.short(name, 16)}: {style.short(level, 20)}")
                for level, colour in own.items()
            ]
        else:
            shares = (column - column.min()) / (column.max() - column.min())
            shades = colormaps["Purples"](0.1 + 0.9 * shares.to_numpy(float))
            rows.append(np.where(column.isna().to_numpy()[:, None], to_rgba("white"), shades))
    return np.array(rows), keys


def _bar_name(column: "pd.Series[Any]") -> str:
    name = style.short(column.name, 22)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return name
    low, high = (f"{float(f'{end:.3g}'):g}" for end in (column.min(), column.max()))
    return f"{name} ({low} to {high})"


def _mark_experiments(axes: Axes, top: Axes, sizes: "pd.Series[int]") -> None:
    """Divide the columns, and name as many of the experiments as there is room for."""
    ends, named = sizes.cumsum().to_numpy() - 0.5, [0]
    middles = ends - sizes.to_numpy() / 2
    for at, middle in enumerate(middles):
        if middle - middles[named[-1]] > sizes.sum() / _MOST_NAMED_EXPERIMENTS:
            named.append(at)
    width = min(0.7, 14 / len(ends))
    axes.vlines(ends[:-1], 0, 1, "black", lw=width, transform=axes.get_xaxis_transform())
    _names(top, [style.short(sizes.index[at], 18) for at in named], middles[named], is_above=True)


def _names(axes: Axes, names: list[str], places: Any, *, is_above: bool) -> None:
    """Plain text costs a tenth of what ticks do. Only the widest and the last shape the layout."""
    figure = axes.get_figure(root=True)
    beside = offset_copy(axes.get_xaxis_transform(), figure, 0, 2 if is_above else -2, "points")
    look: dict[str, Any] = (
        {"rotation": 45, "ha": "left", "va": "bottom", "size": 6.5}
        if is_above
        else {"rotation": 90, "ha": "right", "va": "center", "size": 5 + (len(names) < 45)}
    )
    widest = {max(names, key=style.width_of), names[-1]}
    for name, place in zip(names, places, strict=True):
        text = axes.text(place, is_above, name, transform=beside, rotation_mode="anchor", **look)
        text.set_in_layout(name in widest)
