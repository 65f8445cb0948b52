"""The metagenes' paragraph of the Methods."""

import numpy as np

from coexa.engine.analyses.analysis import Paragraph
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.selection import in_words
from coexa.engine.core.errors import counted

_REFERENCES = {
    "Brunet": "Brunet JP, Tamayo P, Golub TR, Mesirov JP (2004). Metagenes and molecular pattern "
    "discovery using matrix factorization. PNAS 101:4164-4169.",
    "Johnson": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray "
    "expression data using empirical Bayes methods. Biostatistics 8:118-127.",
    "Wilson": "Wilson TJ, Lai L, Ban Y, Ge SX (2012). Identification of metagenes and their "
    "interactions through large-scale analysis of Arabidopsis gene expression data. BMC Genomics "
    "13:237.",
}
_CORRECTIONS = {
    "centre": "Each gene was centred within each experiment",
    "combat": "Differences between experiments were removed with ComBat (Johnson et al. 2007)",
    "none": "Differences between experiments were not removed",
}
_NEGATIVES = {
    "clip": "negative values were set to zero",
    "signed": "negative values were kept",
    "split": "each gene's positive and negative values were placed in separate rows",
    "shift": "a constant was added to remove negative values",
}
_SOLVERS = {"cd": "coordinate descent", "pg": "projected gradient"}


def methods_of(found: Metagenes) -> Paragraph:
    chosen, recipe, ranks = found.parameters, found.parameters.recipe, found.ranks["rank"].tolist()
    genes = f"{len(found.array('genes')):,} " + "most variable " * (
        len(found.array("genes")) == recipe.top_genes
    )
    runs = np.split(ranks, np.flatnonzero(np.diff(ranks) > 1) + 1)
    tried = ", ".join(f"{r[0]} to {r[-1]}" if len(r) > 2 else ", ".join(map(str, r)) for r in runs)
    kept = f", keeping the effects of {', '.join(recipe.covariates)}" * bool(recipe.covariates)
    scale = "Each metagene's weights were scaled to unit length. " * (chosen.scale == "unit")
    if chosen.consensus:
        scale = f"The restarts' weights were clustered, and each cluster's median taken. {scale}"
    fitted = f"Ranks {tried} were each" if len(ranks) > 1 else f"Rank {tried} was"
    if len(found.restarted_ranks) < len(ranks):
        fitted = f"Ranks {tried} were compared by bi-cross-validation, and the chosen one was"
    text = (
        "Metagenes were found by consensus non-negative matrix factorisation (Brunet et al. 2004; "
        f"Wilson et al. 2012) of the {genes}genes in {len(found.activity):,} samples"
        f"{in_words(chosen.where)}. "
        f"{_CORRECTIONS[recipe.correction]}{kept}, and {_NEGATIVES[recipe.negatives]}. "
        f"{fitted} fitted from "
        f"{counted(found.statistics.restarts, 'random start')} by alternating non-negative least "
        f"squares with {_SOLVERS[chosen.solver]} (tolerance {chosen.tolerance:g}, at most "
        f"{chosen.max_steps:,} steps, seed {chosen.seed}). Rank {found.fitted_rank} was chosen "
        f"({found.statistics.reason}). {background_sentence(found)}"
        f"{scale}A metagene's members are the genes whose weight "
        f"exceeds {membership_rule(found)}."
    )
    return Paragraph(text, tuple(full for author, full in _REFERENCES.items() if author in text))


def background_sentence(found: Metagenes) -> str:
    """Empty if no factor was set aside."""
    count = found.statistics.background_factors
    return (
        f"With {counted(count, 'factor')} set aside as background, for being nearly constant over "
        f"genes and samples, that leaves {counted(found.rank, 'metagene')}. "
    ) * bool(count)


def membership_rule(found: Metagenes) -> str:
    if (least := found.parameters.min_weight) is not None:
        return f"{least:g}"
    rule = "the metagene's mean weight by three standard deviations"
    if found.parameters.prepare == "default":
        return f"{rule} (or, if none does, half of its highest weight)"
    return rule
