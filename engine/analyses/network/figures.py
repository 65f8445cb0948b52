"""Figures of a network and its experiments, as in Atias et al. 2009."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from coexa.engine.figures import style
from coexa.engine.figures.labels import name_points
from coexa.engine.figures.layout import Ends, by_forces

EDGES_PLACED, EDGES_DRAWN = 300_000, 15_000
R_BINS = np.linspace(-1, 1, 81)

_CENTRE_CANDIDATES = 100


@style.styled()
def whole_network(ends: Ends, groups: Sequence[tuple[str, str, Ends]] = ()) -> Figure:
    """`ends` is (edges, 2), strongest first. A coloured group has a name, a term and genes."""
    genes, ends = np.unique(ends[:EDGES_PLACED], return_inverse=True)
    points, drawn = by_forces(len(genes), *ends.T), ends[:EDGES_DRAWN]
    figure = style.new_figure(4.8)
    axes = figure.subplots()
    style.draw_lines(axes, points[drawn], "#8894a0", 0.2, min(0.6, 22 / np.sqrt(len(drawn))))
    size, keys, centres = np.clip(10_000 / len(genes), 0.5, 14), [], {}
    style.draw_dots(axes, points, "#7b8794", size)
    for (name, term, members), colour in zip(groups, style.CATEGORIES, strict=False):
        own = points[np.isin(genes, members)]
        style.draw_dots(axes, own, colour, size + (4 if len(own) < 200 else 1))
        label = style.short(f"{name}  {term}", 38)
        keys.append(Line2D([], [], color=colour, marker="o", ms=5, ls="", label=label))
        if len(own):
            # Where it is densest: the middle of a module that lies in clumps may be empty.
            near = np.abs(own[:_CENTRE_CANDIDATES, None] - own) < 0.1
            centres[name] = own[near.sum(axis=1).argmax()]
    reach = 1.03 * np.abs(points).max()
    unit = (160 + 160j) / reach
    name_points(axes, list(centres), np.array(list(centres.values())), unit, 7.5, weight="bold")
    if keys:
        figure.legend(handles=keys, loc="outside right center", title="Module", alignment="left")
    style.bare(axes)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    return figure


@style.styled()
def thresholds(table: pd.DataFrame, used: float) -> Figure:
    panels = {"edges": "Edges", "nodes": "Genes", "clusters": "Modules"}
    panels = {column: label for column, label in panels.items() if column in table}
    figure = style.new_figure(2.1)
    grid = figure.subplots(1, len(panels))
    for axes, letter, (column, label) in zip(grid, "abc", panels.items(), strict=False):
        known = table.dropna(subset=column)
        is_log = column == "edges" and bool(known[column].any())
        known = known[known[column] > 0] if is_log else known
        axes.plot(known["min_score"], known[column].astype(float), color=style.BLUE)
        axes.axvline(used, color=style.INK, ls="--", lw=0.7)
        axes.set(title=letter, xlabel="Score threshold", ylabel=label, xlim=(0, 1))
        if is_log:
            axes.set_yscale("log")
        else:
            axes.set_ylim(bottom=0)
        style.count_axis(axes.yaxis, is_log=is_log)
    return figure


@style.styled()
def support(of_pairs: NDArray[Any], edges: pd.DataFrame, experiments: int, needed: int) -> Figure:
    """`of_pairs` counts, for some random pairs, the experiments that express both genes."""
    both = "Experiments expressing both genes"
    panels: tuple[tuple[Any, str, str, str], ...] = (
        (of_pairs, both, "Pairs of genes", style.GREY),
        (edges["experiments"], both, "Edges", style.BLUE),
        (edges["significant"], "Experiments with a significant r", "Edges", style.BLUE),
    )
    figure = style.new_figure(2.1)
    for axes, letter, (values, x, y, colour) in zip(
        figure.subplots(1, 3), "abc", panels, strict=True
    ):
        shares = np.bincount(values, minlength=experiments + 1) / max(len(values), 1)
        axes.bar(np.arange(len(shares)), shares, color=colour)
        axes.set(title=letter, xlabel=x, ylabel=y, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_formatter(style.percent)
    for axes in figure.axes[:2]:
        axes.axvline(needed - 0.5, color=style.INK, ls="--", lw=0.7)
    return figure


@style.styled()
def experiments(table: pd.DataFrame, histograms: Mapping[str, NDArray[Any]]) -> Figure:
    """`table` is the network's, with each experiment's `critical_r`. Histograms have `R_BINS`."""
    table = table.assign(share=table["significant_pairs"] / table["tested_pairs"].clip(lower=1))
    table = table.sort_values("share", ascending=False, kind="stable", ignore_index=True)
    figure = style.new_figure(0.7 + min(0.3 * len(table) + 0.3, 8.3))
    widths = (2, 1, 1) if table["weight"].nunique() > 1 else (2, 1)
    ridges, *others = figure.subplots(1, len(widths), sharey=True, width_ratios=widths)
    middles, names = (R_BINS[1:] + R_BINS[:-1]) / 2, []
    for row, (name, samples, critical, share) in enumerate(
        table[["experiment", "samples", "critical_r", "share"]].to_numpy()
    ):
        base = row + 0.4
        tops = base - 0.85 * histograms[name] / max(histograms[name].max(), 1)
        ridges.fill_between(middles, base, tops, color="#c9d1d9", lw=0)
        if share:
            beyond = (np.abs(middles) >= critical).tolist()
            ridges.fill_between(middles, base, tops, where=beyond, color=style.BLUE, lw=0)
        names.append(f"{style.short(name, 28)} ({samples})")
    style.name_ticks(ridges.yaxis, names, most=90)
    ridges.set(title="a", xlabel="Correlation (r)", xlim=(-1, 1), ylim=(len(table) - 0.4, -0.6))
    ridges.set_xticks([-1, -0.5, 0, 0.5, 1])
    ridges.spines["left"].set_visible(False)
    bars = (
        ("b", table["share"], "Significant pairs", style.BLUE),
        ("c", table["weight_share"].fillna(0), "Share of the weight", style.ORANGE),
    )
    for axes, (letter, values, label, colour) in zip(others, bars, strict=False):
        drawn = axes.barh(table.index, values, 0.6, color=colour)
        if len(table) <= 60:
            labels = [style.percent(value, digits=2) for value in values]
            axes.bar_label(drawn, labels, padding=2, size=6.5)
        axes.set(title=letter, xlabel=label, xlim=(0, 1.25 * values.max() or 1))
        axes.tick_params(left=False)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter(style.percent)
    return figure
