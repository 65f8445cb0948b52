"""The chosen fit as metagenes: members, activity by experiment and network (Wilson et al. 2012).

    member:  |w| > mean(w) + 3 SD(w), over the weights w of one metagene
             or by default, if a program is too broad for any gene to pass that, max|w| / 2
    z      = (mean rank in the experiment - (N + 1) / 2) / sqrt((N + 1) (N / n - 1) / 12)
    t      = rho sqrt((N - 2) / (1 - rho^2)), for Spearman's rho of two metagenes' activities

for N samples, n of them in the experiment. The last two are the paper's equations 4 and 3.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core.statistics import correlation_p
from coexa.engine.methods.nmf.anls import Floats
from coexa.engine.methods.nmf.consensus import centred_unit_rows
from coexa.engine.methods.nmf.options import Options
from coexa.engine.methods.nmf.preparation import Prepared

MEMBER_SDS = 3
_MAX_SAMPLE_SHARE = 0.5
_EDGE_RHO, _EDGE_P = 0.5, 0.01
_PAPER_EDGE_P = 1e-12


@dataclass(frozen=True)
class Description:
    """`weights` has a row for each row of the matrix, `members` one for each gene."""

    weights: Floats
    activity: Floats
    members: NDArray[np.bool_]
    summary: pd.DataFrame
    by_experiment: pd.DataFrame
    network: pd.DataFrame
    is_flat: NDArray[np.bool_]


def metagene_names(rank: int) -> list[str]:
    return [f"M{number}" for number in range(1, rank + 1)]


def by_gene(weights: NDArray[Any], genes: int) -> NDArray[Any]:
    """One row a gene. Where genes were split, the weight of the rise less that of the fall."""
    return weights if len(weights) == genes else weights[:genes] - weights[genes:]


def describe(
    w: Floats,
    h: Floats,
    stability: Floats,
    is_flat: NDArray[np.bool_],
    prepared: Prepared,
    options: Options,
) -> Description:
    """`w` is W transposed. Metagenes are put in falling order of their summed weights."""
    lengths = np.linalg.norm(w, axis=1, keepdims=True)
    alive = (lengths > 0) & h.any(axis=1, keepdims=True)
    norms = np.where(alive, lengths, 1) if options.scale == "unit" else 1
    w, h = w * alive / norms, h * alive * norms
    order = np.argsort(-w.sum(axis=1), kind="stable")
    weights, h, is_flat = np.ascontiguousarray(w[order].T), h[order], is_flat[order]
    names = metagene_names(len(h))

    signed = by_gene(weights, len(prepared.genes))
    cutoff = weights.mean(axis=0) + MEMBER_SDS * weights.std(axis=0, ddof=1)
    if options.prepare == "default":
        highest = np.abs(signed).max(axis=0)
        cutoff = np.where((highest <= cutoff) & ~is_flat, highest / 2, cutoff)
    members = np.abs(signed) > (cutoff if options.min_weight is None else options.min_weight)
    # A member that falls with the metagene counts with its sign reversed.
    averaging = np.sign(signed) * members / np.maximum(members.sum(axis=0), 1)
    profiles = averaging.T.astype(np.float32) @ prepared.expression
    profiles[~members.any(axis=0)] = np.nan
    by_experiment = _by_experiment(h, profiles, prepared.samples["experiment"])

    squares = h**2
    top_share = squares.max(axis=1) / np.where(h.any(axis=1), squares.sum(axis=1), np.nan)
    summary = {
        "metagene": names,
        "members": members.sum(axis=0),
        "stability": stability[order],
        "top_series": by_experiment.drop_duplicates("metagene")["experiment"].to_numpy(),
        "top_sample": prepared.samples["sample"].to_numpy()[h.argmax(axis=1)],
        "top_sample_share": top_share,
        "one_sample": top_share > _MAX_SAMPLE_SHARE,
    }
    activity = np.ascontiguousarray(h.T)
    tables = pd.DataFrame(summary), by_experiment, activity_network(h)
    return Description(weights, activity, members, *tables, is_flat)


def _by_experiment(h: Floats, profiles: Floats, of_samples: "pd.Series[str]") -> pd.DataFrame:
    """For each metagene its experiments, by falling SD of its `profiles` within them.

    Where there is no SD, for lack of members or of a second sample, the mean activity decides.
    """
    names, experiments = metagene_names(len(h)), of_samples.to_numpy()
    activity, expression = (pd.DataFrame(x.T, columns=names, dtype=float) for x in (h, profiles))
    total, sizes = len(activity), activity.groupby(experiments).size()
    # z is 0 / 0 if there is one experiment.
    deviations = np.sqrt((total + 1) * (total / sizes[sizes < total] - 1) / 12)
    excess = activity.rank().groupby(experiments).mean() - (total + 1) / 2
    measures = {
        "spread": expression.groupby(experiments).std(),
        "z": excess.div(deviations, axis=0).loc[sizes.index],
        "mean_activity": activity.groupby(experiments).mean(),
    }
    parts = [
        pd.DataFrame({"metagene": name, "experiment": sizes.index, "samples": sizes})
        .assign(**{measure: values[name] for measure, values in measures.items()})
        .sort_values(["spread", "mean_activity"], ascending=False, kind="stable")
        for name in names
    ]
    return pd.concat(parts, ignore_index=True)


def activity_network(h: Floats) -> pd.DataFrame:
    """Every pair of metagenes, the most strongly correlated first."""
    names, (first, second) = np.array(metagene_names(len(h))), np.triu_indices(len(h), 1)
    unit = centred_unit_rows(pd.DataFrame(h.T).rank().to_numpy().T)
    varies = unit.any(axis=1)
    rho = np.where(np.outer(varies, varies), np.clip(unit @ unit.T, -1, 1), np.nan)[first, second]
    p = correlation_p(rho, h.shape[1])
    table = pd.DataFrame({"metagene_a": names[first], "metagene_b": names[second]}).assign(
        rho=rho, p=p, edge=(abs(rho) >= _EDGE_RHO) & (p < _EDGE_P), paper_edge=p < _PAPER_EDGE_P
    )
    return table.sort_values("rho", key=lambda rho: -rho.abs(), kind="stable", ignore_index=True)
