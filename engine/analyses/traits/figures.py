"""The module-trait heat map, the data behind its strongest cells, and the genes behind those."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coexa.engine.figures import heat, style
from coexa.engine.methods.traits.association import FDR
from coexa.engine.methods.traits.model import Trait
from coexa.engine.methods.traits.regression import Floats

_MAX_ROWS, _MAX_COLUMNS, _MAX_GROUPS, _NAMED_GENES = 30, 26, 12, 4
_PANELS_IN_A_ROW = 3


class ProfilePanel(NamedTuple):
    """`values` are those of all samples."""

    label: str
    values: Floats
    trait_name: str
    trait: Trait
    effect: float
    p_adjusted: float


class GenePanel(NamedTuple):
    """`genes` has each member's kME or weight and its gene significance, by its name."""

    title: str
    trait_name: str
    genes: pd.DataFrame


@style.styled()
def heat_map(
    tests: pd.DataFrame, groups: Mapping[str, Sequence[str]], labels: Mapping[str, str]
) -> Figure:
    """`tests` has each `name` and `trait`, the strongest first. `groups` are by trait."""
    # Every trait's best comes before any trait's second best, so that one cannot fill the map.
    turns = tests.groupby("trait").cumcount() + len(tests) * (tests["p_adjusted"] > FDR)
    rows = tests["name"].take(np.argsort(turns.to_numpy(), kind="stable")).unique()[:_MAX_ROWS]
    columns = tests["trait"].unique()[:_MAX_COLUMNS]
    shown = tests[tests["name"].isin(rows) & tests["trait"].isin(columns)]
    effects = shown.pivot(index="name", columns="trait", values="effect")
    effects = effects.iloc[heat.clustered(effects)[0], heat.clustered(effects.T)[0]]

    width = min(style.WIDTH, 3.3 + 0.42 * len(columns))
    figure = style.new_figure(max(0.16 * len(rows), 1.0) + 1.2, width)
    axes = figure.subplots()
    named = effects.rename(index=labels, columns=lambda name: _trait_label(name, groups[name]))
    heat.colour_bar(heat.labelled_heat_map(axes, named, -1, 1), "Correlation")
    style.slant(axes)
    passed = shown[shown["p_adjusted"] <= FDR]
    x = effects.columns.get_indexer(pd.Index(passed["trait"])).tolist()
    y = effects.index.get_indexer(pd.Index(passed["name"])).tolist()
    is_narrow = len(columns) > 14
    for column, row, effect in zip(x, y, passed["effect"], strict=True):
        text = f"{effect:.2f}".replace("0.", "." if is_narrow else "0.").replace("-", "\u2212")
        colour, size = "white" if abs(effect) > 0.6 else style.INK, 5 if is_narrow else 6.5
        axes.text(column, row, text, c=colour, size=size, ha="center", va="center", in_layout=False)
    return figure


@style.styled()
def profiles(panels: Sequence[ProfilePanel]) -> Figure:
    figure, grid = _grid(len(panels), 2.15)
    for axes, panel in zip(grid, panels, strict=True):
        trait, values = panel.trait, panel.values[panel.trait.samples]
        is_adjusted = len(trait.design.sizes) > 1 or trait.design.covariates.shape[1] > 0
        if is_adjusted:
            values = trait.design.residuals(values[None])[0]
        axes.set_ylabel(style.short(panel.label, 24) + ", adjusted" * is_adjusted)
        if trait.groups:
            _by_group(axes, values, trait.values, panel.trait_name)
        else:
            x = trait.design.residuals(trait.matrix.T)[0] if is_adjusted else trait.matrix[:, 0]
            _against_number(axes, x, values)
            axes.set_xlabel(style.short(panel.trait_name, 26) + ", adjusted" * is_adjusted)
        symbol = "R" if len(trait.groups) > 2 else "r"
        title = f"{symbol} = {panel.effect:.2f}, adjusted p = {panel.p_adjusted:.1g}"
        axes.set_title(title.replace("= -", "= \u2212"), weight="normal", size=7.5)
    return figure


@style.styled()
def genes(panels: Sequence[GenePanel], membership: str) -> Figure:
    figure, grid = _grid(len(panels), 2.4)
    for axes, panel in zip(grid, panels, strict=True):
        table = panel.genes.dropna()
        x, y = table.to_numpy(float).T
        axes.scatter(x, y, 7, style.BLUE, alpha=0.5, lw=0, rasterized=len(x) > 500)
        best = np.argsort(-np.abs(x * y), kind="stable")[:_NAMED_GENES]
        axes.scatter(x[best], y[best], 10, style.VERMILION, lw=0)
        # The candidates lie close together, so their names are listed in a corner.
        is_rising = not len(y) or y[best].mean() > 0
        names = "\n".join(style.short(name, 18) for name in table.index[best])
        low, high = axes.get_ylim()
        room = 0.35 * (high - low)
        axes.set_ylim((low - room, high) if is_rising else (low, high + room))
        height, side = (0.02, "bottom") if is_rising else (0.98, "top")
        look: dict[str, Any] = {"size": 6.5, "color": style.VERMILION, "ha": "right", "va": side}
        axes.text(0.99, height, names, transform=axes.transAxes, **look)
        axes.set(title=style.short(panel.title, 28), xlabel=membership)
        axes.set_ylabel(f"Gene significance for\n{style.short(panel.trait_name, 26)}")
        axes.locator_params(nbins=5)
    return figure


def _trait_label(name: str, groups: Sequence[str]) -> str:
    if len(groups) == 2:
        return (
            f"{style.short(name, 14)}: {style.short(groups[1], 12)} vs {style.short(groups[0], 12)}"
        )
    return style.short(name, 24) + f" ({len(groups)} groups)" * bool(groups)


def _grid(count: int, row_height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, _PANELS_IN_A_ROW)
    rows = -(-count // columns)
    figure = style.new_figure(row_height * rows, max(3.2, style.WIDTH * columns / _PANELS_IN_A_ROW))
    return figure, [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def _against_number(axes: Axes, x: Floats, y: Floats) -> None:
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    axes.scatter(x, y, 8, style.BLUE, alpha=0.6, lw=0, rasterized=len(x) > 500)
    ends = np.array([x.min(), x.max()])
    axes.plot(ends, np.polynomial.Polynomial.fit(x, y, 1)(ends), color=style.INK, lw=0.9)
    axes.locator_params(nbins=4)


def _by_group(axes: Axes, y: Floats, groups: "pd.Series[str]", name: str) -> None:
    """Of many groups, the highest and the lowest."""
    means = pd.Series(y, groups.index).groupby(groups, observed=True).mean().dropna()
    label = style.short(name, 26)
    if len(means) > _MAX_GROUPS:
        label = f"{style.short(name, 18)} ({_MAX_GROUPS} of {len(means)} groups)"
        falling = means.sort_values(ascending=False)
        means = pd.concat([falling.head(_MAX_GROUPS // 2), falling.tail(_MAX_GROUPS // 2)])
    places = pd.Index(means.index.tolist()).get_indexer(pd.Index(groups.tolist()))
    x, y = places[places >= 0], y[places >= 0]
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(x))
    axes.scatter(x + jitter, y, 8, style.BLUE, alpha=0.6, lw=0, rasterized=len(x) > 500)
    centres = np.arange(len(means))
    axes.hlines(means.to_numpy(), centres - 0.35, centres + 0.35, style.INK, lw=1.2)
    names = [style.short(group, 14) for group in means.index]
    style.name_ticks(axes.xaxis, names)
    if len(names) * max(map(len, names)) > 26:
        style.slant(axes)
    axes.set(xlabel=label, xlim=(-0.6, len(means) - 0.4))
    axes.locator_params("y", nbins=4)
