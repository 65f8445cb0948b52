"""The networks as the report's script reads them."""

import numpy as np

from coexa.engine.analyses.analysis import PageData
from coexa.engine.analyses.network.evidence import pair_evidence
from coexa.engine.analyses.network.result import Network
from coexa.engine.analyses.page_values import signed_bytes, small
from coexa.engine.core.statistics import stable_order

# These bound the page's size, whatever the study's. The first network has a double share of them.
_MOST_NETWORKS, _MOST_EDGES, _MOST_CORRELATIONS = 3, 330_000, 1_800_000
_CORRELATIONS = {"pearson": "Pearson's r", "spearman": "Spearman's rho", "biweight": "Biweight r"}


def page_data(networks: list[Network]) -> PageData:
    shown = networks[:_MOST_NETWORKS]
    by_degree = [
        np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
        for degrees in (network.degrees() for network in shown)
    ]
    genes = np.concatenate(by_degree) if shown else None
    shares = [(1 + (at == 0)) / (len(shown) + 1) for at in range(len(shown))]
    return PageData({"networks": list(map(_network, shown, shares))}, genes)


def _network(network: Network, share: float) -> dict[str, object]:
    """Every gene's best edge comes first, then its second best: what does not fit is the end.

    Each edge has its rank in the lists of both its genes, which shows where a list has a gap.
    """
    order, ends = network.strongest_first
    degrees, ranks = network.degrees(), np.empty(ends.shape, np.int64)
    by_gene = stable_order(ends.ravel().astype(np.int64))
    ranks.ravel()[by_gene] = np.arange(ends.size) - np.repeat(degrees.cumsum() - degrees, degrees)
    # With the gene that ranks it higher first, and in order of that gene, the edges pack well.
    is_reversed = (ranks[:, 0] > ranks[:, 1])[:, None]
    ends, ranks = (np.where(is_reversed, both[:, ::-1], both) for both in (ends, ranks))
    kept = np.argsort(ranks[:, 0] * len(degrees) + ends[:, 0])[: round(share * _MOST_EDGES)]
    experiments = network.experiments
    with_evidence = ends[kept[: round(share * _MOST_CORRELATIONS) // len(experiments)]]
    names, *columns = zip(*pair_evidence(network, with_evidence), strict=True)
    r, shared, significant = map(np.column_stack, columns)
    samples, rows, pooled = (
        experiments["samples"].to_numpy(),
        order[kept],
        network.edge_correlations(),
    )
    return {
        "name": network.name,
        "correlation": _CORRELATIONS[network.parameters.correlation],
        "threshold": network.threshold_text,
        "min_experiments": network.statistics.min_experiments,
        "degrees": small(degrees),
        "analysed": small(np.isin(np.arange(len(degrees)), network.analysed_genes())),
        "first": small(ends[kept, 0]),
        "second": small(ends[kept, 1]),
        "first_rank": small(ranks[kept, 0]),
        "second_rank": small(ranks[kept, 1]),
        "thousandths": np.rint(1000 * network.array("score")[rows]).astype(np.int16),
        "pooled_r": None if pooled is None else signed_bytes(100 * pooled[rows]),
        "is_negative": np.packbits(network.edge_signs()[rows] < 0, bitorder="little"),
        **{
            name: small(network.array(name)[rows])
            for name in ("experiments", "positive", "negative")
        },
        "experiment_names": names,
        "samples": samples.tolist(),
        "weight_shares": experiments["weight_share"].fillna(0).tolist(),
        "percent_r": signed_bytes(100 * r),
        "lacking": small((samples - shared) * ~np.isnan(r)),
        "significant": np.packbits(significant, bitorder="little"),
    }
