"""Figures of modules, as in Atias et al. 2009. A table of modules has their `name` and `term`."""

from collections.abc import Sequence
from textwrap import wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from coexa.engine.analyses.samples import Z_LIMIT
from coexa.engine.figures import heat, style
from coexa.engine.figures.labels import name_points
from coexa.engine.figures.layout import Points, Subgraph
from coexa.engine.figures.samples import sample_heat_map

ON_SHEET, IN_HIERARCHY, IN_HEAT_MAP = 48, 20, 40
GENES_IN_HEAT_MAP, NAMED_GENES, NAMED_HUBS = 400, 40, 12

_ACROSS, _PITCH = 6, 2.9
_EDGE = "#667380"
_MOST_LEAVES = 60
# In the hierarchy, as shares of the distance between two levels.
_FIRST_GAP, _FORK = 0.25, 0.13


def row_labels(modules: pd.DataFrame) -> list[str]:
    pairs = zip(modules["name"], modules["term"], strict=True)
    return [f"{style.short(term, 34)}  {name}".strip() for name, term in pairs]


@style.styled()
def subgraph_sheet(modules: pd.DataFrame, graphs: Sequence[Subgraph]) -> Figure:
    rows = -(-len(modules) // _ACROSS)
    figure = style.new_figure(rows * style.WIDTH / _ACROSS)
    axes = figure.subplots()
    for at, (name, genes, term) in enumerate(modules[["name", "genes", "term"]].to_numpy()):
        x, y, graph = at % _ACROSS * _PITCH, -(at // _ACROSS) * _PITCH, graphs[at]
        points = complex(x, y) + graph.points * min(1, 0.35 + np.sqrt(genes) / 12)
        _draw_edges(axes, graph, points, 0.2)
        style.draw_dots(axes, points, style.BLUE, np.clip(260 / len(points), 2.5, 12))
        title = f"{name} ({genes:,} genes)"
        axes.text(x, y - 1.05, title, ha="center", va="top", weight="bold", size=6.5)
        lines = wrap(style.short(term, 200), 27, max_lines=2, placeholder="…")
        axes.text(x, y - 1.3, "\n".join(lines), ha="center", va="top", size=6)
    style.bare(axes)
    axes.set_rasterization_zorder(0.5)
    axes.set(xlim=np.array([-0.5, _ACROSS - 0.5]) * _PITCH, ylim=(1.05 - rows * _PITCH, 1.05))
    return figure


@style.styled()
def eigengenes(modules: pd.DataFrame, values: np.ndarray, samples: pd.DataFrame) -> Figure:
    table = pd.DataFrame(values, row_labels(modules)).iloc[heat.clustered(values)[0]]
    return sample_heat_map(table, samples, "Eigengene", (-Z_LIMIT, Z_LIMIT))


@style.styled()
def one_module(
    graph: Subgraph, names: Sequence[str], expression: pd.DataFrame, samples: pd.DataFrame
) -> Figure:
    """`names` are those of the graph's genes, the hub first. `expression` is genes x samples."""
    figure = sample_heat_map(expression, samples, "Expression (z)", (-Z_LIMIT, Z_LIMIT), above=2.7)
    axes, points = figure.axes[0], graph.points.real * 1.9 + 1j * graph.points.imag
    _draw_edges(axes, graph, points, 0.35)
    named = len(names) if len(names) <= NAMED_GENES else NAMED_HUBS
    size = np.clip(1800 / len(names), 14, 45)
    colours = [style.BLUE if at < named else style.SKY for at in range(len(names))]
    axes.scatter(points.real, points.imag, size, colours, ec="white", lw=0.4)
    name_points(
        axes, [style.short(name, 18) for name in names[:named]], points[:named], 80 + 88j, 5.5
    )
    axes.set_axis_off()
    axes.set(xlim=(-2.1, 2.1), ylim=(-1.08, 1.12))
    return figure


@style.styled()
def hierarchy(modules: pd.DataFrame, links: pd.DataFrame, level_column: str) -> Figure:
    """The first modules, and what descends from them. Links have `parent`, `child` and `share`."""
    modules, levels = modules.set_index("name", drop=False), modules[level_column].unique().tolist()
    roots = modules[modules[level_column] == levels[0]].head(IN_HIERARCHY)
    closest = links.sort_values("share", ascending=False, kind="stable").drop_duplicates("child")
    closest = closest.assign(genes=closest["child"].map(modules["genes"]))
    for most in (8, 4, 3, 2, 1):  # children of a module, the largest, until the figure has room
        kept = (
            closest.sort_values("genes", ascending=False, kind="stable")
            .groupby("parent")
            .head(most)
        )
        heights, end = _tree_heights(roots.index, kept)
        if end < _MOST_LEAVES:
            break
    nodes = modules.loc[list(heights)]
    # The first level's names are on the axis, and each other level needs room for its own.
    columns = np.append(0, _FIRST_GAP + np.arange(len(levels)))
    places = pd.Series(heights) * 1j + columns[nodes[level_column].map(levels.index)]
    shown = links[links["parent"].isin(nodes.index) & links["child"].isin(nodes.index)]
    figure = style.new_figure(min(1 + 0.17 * end, 9))
    axes = figure.subplots()
    parents, children = (places[shown[end]].to_numpy() for end in ("parent", "child"))
    forks = children.real - _FORK + 1j * parents.imag
    lines = style.xy(np.stack([parents, forks, children], 1))
    widths = (0.2 + 2 * shown["share"]).tolist()
    axes.add_collection(LineCollection(lines, colors="#b4bcc4", linewidths=widths, zorder=0))
    sizes, points = 12 + 170 * nodes["genes"] / nodes["genes"].max(), places.to_numpy()
    shares = nodes.get("term_share", pd.Series(0, nodes.index)).fillna(0)
    look = {"cmap": "Oranges", "vmin": 0, "vmax": 1, "ec": style.INK, "lw": 0.4}
    dots = axes.scatter(points.real, points.imag, sizes, shares, **look)  # type: ignore[arg-type]
    labels = nodes["module"].astype(str) + " " + nodes["term"]
    look = {"size": 5.5, "va": "center", "in_layout": False, "bbox": style.LABEL_BOX}
    for label, point, size in zip(labels, points.tolist(), sizes, strict=True):
        if point.real:
            text = style.short(label.strip(), int(72 / columns[-1]))
            style.label(axes, text, point, np.sqrt(size) / 2 + 1.5, **look)
    style.name_ticks(axes.yaxis, row_labels(roots), [heights[name] for name in roots.index])
    titles = [f"{level_column.capitalize()} {level:g}" for level in levels]
    style.name_ticks(axes.xaxis, titles, columns[:-1])
    axes.set(xlim=(-0.08, columns[-1] - _FORK), ylim=(end, -0.4))
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if shares.any():
        heat.colour_bar(dots, "Share of its genes in its commonest term")
    return figure


def _tree_heights(roots: "pd.Index[str]", links: pd.DataFrame) -> tuple[dict[str, float], float]:
    """Each module lies midway along its descendants. Also returns the height of them all."""
    children, heights = links.groupby("parent")["child"].agg(list), {}

    def place(name: str, top: float) -> float:
        bottom = top
        for child in children.get(name, []):
            bottom = place(child, bottom)
        bottom = max(bottom, top + 1)
        heights[name] = (top + bottom) / 2
        return bottom

    end = 0.0
    for name in roots:
        end = place(name, end) + 0.35
    return heights, end


def _draw_edges(axes: Axes, graph: Subgraph, points: Points, width: float) -> None:
    shade = min(0.8, 12 / np.sqrt(len(graph.edges) + 1))
    style.draw_lines(axes, points[graph.edges[~graph.is_negative]], _EDGE, width, shade)
    style.draw_lines(axes, points[graph.edges[graph.is_negative]], style.VERMILION, width, 0.9)
