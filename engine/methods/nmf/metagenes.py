"""Metagenes by consensus NMF (Brunet et al. 2004; Wilson et al. 2012).

    V (genes x samples)  ~  W (genes x k)  H (k x samples),    W >= 0,  H >= 0

Each column of W is a metagene's weights, and each row of H its activity. One rank k is chosen by
held-out error, and the best of its fits from many random starts is described.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.core.checkpoints import Checkpoints
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import counted, some_of
from coexa.engine.methods.nmf.anls import Floats, Stopping
from coexa.engine.methods.nmf.background import is_background
from coexa.engine.methods.nmf.description import Description, describe
from coexa.engine.methods.nmf.options import Options
from coexa.engine.methods.nmf.preparation import Prepared
from coexa.engine.methods.nmf.rank_choice import MIN_STRUCTURE, Choice, choose_rank, has_structure
from coexa.engine.methods.nmf.rank_sweep import RankFitter, full_sweep, searched
from coexa.engine.methods.nmf.restarts import Factoriser
from coexa.engine.methods.nmf.spectra import consensus_fit


@dataclass(frozen=True)
class Factorisation:
    """`ranks` has a row for each rank that was tried, and `clusters` one for each sample.

    `labels` is the ranks that had restarts x restarts x samples: each sample's most active
    component. `background` has the weights of the factors that are not counted as metagenes.
    """

    choice: Choice
    error: float
    has_structure: bool
    description: Description
    ranks: pd.DataFrame
    clusters: pd.DataFrame
    labels: NDArray[np.uint8]
    background: Floats


def find_metagenes(
    prepared: Prepared, options: Options, checkpoints: Checkpoints, compute: Compute
) -> Factorisation:
    """Fits that are in the checkpoints already, from any earlier call, are not repeated."""
    ranks, restarts = options.plan(*prepared.expression.shape)
    stopping = Stopping(options.tolerance, options.max_steps)
    factoriser = Factoriser(
        prepared.matrix, checkpoints, compute, options.solver, options.seed, stopping
    )
    fitter = RankFitter(factoriser, restarts, options.scale)
    tried = f"ranks {ranks[0]} to {ranks[-1]}" if len(ranks) > 1 else f"rank {ranks[0]}"
    if options.searches:
        messages.info(f"Searching {tried}, then fitting the best with {restarts} restarts")
        found, control = searched(fitter, ranks)
        ranks = sorted(found.held_out.keys() - {1})
    else:
        messages.info(f"Fitting {tried}, with {counted(restarts, 'restart')}")
        found, control = full_sweep(fitter, ranks)
    structured = ranks == [1] or has_structure(found.held_out, control.held_out)
    if not structured:
        messages.warn(
            "No structure was found: beyond one overall pattern, no rank predicts even "
            f"{MIN_STRUCTURE:.0%} more of the held-out variation than it does with each gene's "
            "values shuffled. Treat the metagenes as noise"
        )
    if options.rank != "auto":
        choice = Choice(options.rank, "as asked")
    elif len(ranks) == 1:
        choice = Choice(ranks[0], "the only one tried")
    elif structured:
        choice = choose_rank(ranks, found.held_out)
    else:
        choice = Choice(ranks[0], "the lowest tried, since there is no structure")

    if options.searches:
        found = found._replace(agreements=fitter.agreements([choice.rank]))
    compared = control.table(ranks).drop(columns=["median_error", "unconverged"])
    table = found.table(ranks).join(compared.add_prefix("shuffled_")).reset_index()
    if (stopped := table[table["unconverged"] > 0]).size:
        messages.warn(
            f"{stopped['unconverged'].sum():,} of {restarts * len(found.agreements):,} fits hit "
            f"the limit of {options.max_steps:,} steps, at rank {some_of(stopped['rank'])}: raise "
            "`max_steps`"
        )

    chosen = found.agreements[choice.rank]
    if options.consensus:
        (w, stability, *_), h, error = consensus_fit(factoriser, choice.rank, restarts)
    else:
        (w, h, error), stability = factoriser.refine(chosen.h), chosen.stability
    has_floor = options.recipe.centres and options.recipe.negatives != "signed"
    is_flat = is_background(w, h, prepared) & has_floor
    # A rank that was asked for gives that many metagenes, whatever they are.
    is_automatic = options.rank == "auto" and len(ranks) > 1 and structured
    kept = ~(is_flat & (is_automatic and not is_flat.all()))
    if kept.all():
        messages.info(f"Rank {choice.rank}: {choice.reason}")
    else:
        messages.info(
            f"Rank {kept.sum()}, without the background that all genes share. With it, the fit "
            f"has rank {choice.rank}: {choice.reason}"
        )
    described = describe(w[kept], h[kept], stability[kept], is_flat[kept], prepared, options)
    _warn_of_doubtful_metagenes(described.summary, described.is_flat)
    most_active = described.summary["metagene"].to_numpy()[described.activity.argmax(axis=1)]
    clusters = prepared.samples.assign(metagene=most_active)
    clusters.insert(1, "cluster", chosen.clusters)
    labels = np.stack([agreed.labels for agreed in found.agreements.values()])
    background = np.ascontiguousarray(w[~kept].T)
    return Factorisation(choice, error, structured, described, table, clusters, labels, background)


def _warn_of_doubtful_metagenes(summary: pd.DataFrame, is_flat: NDArray[np.bool_]) -> None:
    if (driven := summary[summary["one_sample"]]).size:
        pairs = some_of(driven["metagene"] + " (" + driven["top_sample"] + ")")
        subject = f"Metagenes {pairs} are each" if len(driven) > 1 else f"Metagene {pairs} is"
        messages.warn(f"{subject} driven by one sample, which may be an outlier")
    names, is_empty = summary["metagene"], summary["top_sample_share"].isna()
    if is_empty.any():
        messages.warn(
            f"{some_of(names[is_empty])} found nothing to fit: lower the rank or, if most values "
            "are negative, centre them with another `prepare`"
        )
    if is_flat.any():
        verb = "is" if is_flat.sum() == 1 else "are"
        messages.info(
            f"{some_of(names[is_flat])} {verb} background that all genes share, not a program"
        )
    if (diffuse := names[(summary["members"] == 0) & ~is_empty & ~is_flat]).size:
        messages.info(
            f"No gene weighs enough to be a member of {some_of(diffuse)}, as happens when a "
            "metagene has a tenth of the genes or more: `min_weight` sets the limit"
        )
