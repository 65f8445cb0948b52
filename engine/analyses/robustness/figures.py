"""Real against random modules, as in figure 3 of Atias et al. 2009."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coexa.engine.figures import style

_LOOKS = (
    ("Real network", style.VERMILION, "o"),
    ("Scores shuffled", style.GREY, "s"),
    ("Edges swapped", style.BLUE, "^"),
)


@style.styled()
def against_random(
    modules: pd.DataFrame, networks: pd.DataFrame, models: tuple[str, ...]
) -> Figure:
    """Both tables begin with the level. `models` are the real, the shuffled and the swapped."""
    column = networks.columns[0]
    levels = networks[column][networks["model"] != models[0]].unique()
    figure = style.new_figure(2.7)
    dots, counts = figure.subplots(1, 2, width_ratios=(3, 2))
    for at, (model, (label, colour, marker)) in enumerate(zip(models, _LOOKS, strict=True)):
        own = modules[(modules["model"] == model) & (modules[column] == levels[0])]
        look = {"marker": marker, "alpha": 0.75, "lw": 0, "label": label, "zorder": 3 - at}
        dots.scatter(own["genes"], own["clustering"], 13, colour, **look)
        found = networks[networks["model"] == model].groupby(column)["modules"].agg(["mean", "std"])
        means, spreads = found.reindex(levels).fillna(0).to_numpy().T
        places = np.arange(len(levels)) + 0.27 * (at - 1)
        counts.bar(places, means, 0.26, color=colour, yerr=spreads, error_kw={"lw": 0.6})
    dots.set(title="a", xlabel="Genes in the module", ylabel="Clustering coefficient")
    dots.set(xscale="log", ylim=(-0.04, 1.04), xlim=(2.5, max(110, 1.4 * modules["genes"].max())))
    style.count_axis(dots.xaxis, is_log=True)
    style.count_axis(counts.yaxis)
    style.name_ticks(counts.xaxis, [f"{level:g}" for level in levels])
    counts.set(title="b", xlabel=column.capitalize(), ylabel="Modules", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=3, markerscale=1.5)
    return figure
