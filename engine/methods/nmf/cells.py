"""Metagenes of single cells, by the consensus NMF of cNMF (Kotliar et al. 2019).

    X (cells x genes)  ~  usages (cells x k)  spectra (k x genes)

X is the counts of the overdispersed genes, each divided by its SD. Beyond `max_cells`, the restarts
are fitted on a priority sample (Duffield et al. 2007) that favours the cells of large norm, as
those of a rare program are. Each is weighted so that the squared error estimates that of all cells.
The consensus is then fitted on to all cells.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.core.cells import Counts, scaled
from coexa.engine.core.checkpoints import Checkpoints
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError, TooLittleDataError, counted
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.methods.cells.batches import without_batches
from coexa.engine.methods.cells.embedding import principal_components
from coexa.engine.methods.cells.genes import (
    GeneStatistics,
    Values,
    gene_statistics,
    overdispersed,
    usable_genes,
)
from coexa.engine.methods.cells.stream import Part, Stream
from coexa.engine.methods.nmf import cell_rank
from coexa.engine.methods.nmf.anls import Floats, Stopping, padded_length
from coexa.engine.methods.nmf.options import Options
from coexa.engine.methods.nmf.rank_choice import Choice
from coexa.engine.methods.nmf.restarts import Factoriser, Restarts
from coexa.engine.methods.nmf.spectra import Consensus, consensus_of
from coexa.engine.methods.nmf.usages import (
    ScaledGenes,
    final_usages,
    fitted_to_all,
    on_all_genes,
    squared_lengths,
)

RESTARTS = 20

_FEWEST = 6  # cells and genes: a third of each is held out, and rank 2 is tried
_FEWEST_SAMPLED, _RANK_CELLS, _FOLDS = 2000, 6000, 3
_RANK_TOLERANCE = 1e-3
_COPIES = 5  # of the sample, as the fits plan for them


@dataclass(frozen=True)
class CellPrograms:
    """Programs are in falling order of their summed share of usage.

    `cells` are the positions of those that have counts. `genes` are those of the genes that were
    kept, and the columns of `scores` and `tpm_spectra`. `factorised` are positions among these,
    and the columns of `spectra` and `tpm_sd`.
    """

    choice: Choice
    error: float
    has_structure: bool
    restarts: int
    fitted_cells: int
    ranks: pd.DataFrame
    cells: NDArray[np.intp]
    genes: NDArray[np.intp]
    factorised: NDArray[np.intp]
    spectra: Floats
    stability: Floats
    scores: Floats
    tpm_spectra: Floats
    tpm_sd: Values
    usages: NDArray[np.float32]


def find_programs(
    stream: Stream, batches: NDArray[np.integer[Any]] | None, options: Options
) -> CellPrograms:
    """`batches` numbers each cell's. Fits that the stream has saved are not repeated."""
    stream, statistics, cells, genes = _prepared(stream, batches, options)
    chosen = overdispersed(statistics, genes, options.recipe.top_genes or len(genes))
    columns, count = ScaledGenes(chosen, statistics.count_sd[chosen]), len(cells)
    messages.info(
        f"Factorising the {len(chosen):,} most overdispersed of {len(genes):,} genes, in "
        f"{count:,} cells"
    )
    size = _sample_size(options, count, len(chosen), stream.compute)
    sample = _sample(stream, columns, size, options.seed)
    with one_blas_thread():
        choice, structured, table, consensus = stream.compute.shrinking(
            lambda compute: _fitted(sample, options, stream.checkpoints, compute)
        )
    fitted_cells, spectra = len(sample), consensus.spectra
    sample = sample[:0].copy()
    if fitted_cells < count:
        spectra = fitted_to_all(stream, columns, spectra)
    found = on_all_genes(stream, columns, spectra, statistics)
    order = np.argsort(-found.shares, kind="stable")
    tpm_spectra, tpm_sd = found.tpm_spectra[order], statistics.tpm_sd[chosen]
    usages = final_usages(stream, ScaledGenes(chosen, tpm_sd), tpm_spectra[:, chosen]).usages
    return CellPrograms(
        choice=choice,
        error=found.error,
        has_structure=structured,
        restarts=options.restarts or RESTARTS,
        fitted_cells=fitted_cells,
        ranks=table,
        cells=cells,
        genes=genes,
        factorised=np.searchsorted(genes, chosen),
        spectra=spectra[order],
        stability=consensus.stability[order],
        scores=found.scores[order][:, genes],
        tpm_spectra=tpm_spectra[:, genes],
        tpm_sd=tpm_sd,
        # cNMF divides the cells' TPM by the SD of divisor n - 1, and the spectra by that of n.
        usages=usages * np.float32(np.sqrt((count - 1) / count)),
    )


def _prepared(
    stream: Stream, batches: NDArray[np.integer[Any]] | None, options: Options
) -> tuple[Stream, GeneStatistics, NDArray[np.intp], NDArray[np.intp]]:
    """Without empty cells and batch effects, and with the cells and the genes that are kept."""
    statistics = gene_statistics(stream)
    has_counts, genes = statistics.totals > 0, usable_genes(statistics, options.min_cells)
    if min(has_counts.sum(), len(genes)) < _FEWEST:
        raise TooLittleDataError(
            f"metagenes need {_FEWEST} cells and {_FEWEST} genes, and there are "
            f"{counted(int(has_counts.sum()), 'cell')} with counts, and "
            f"{counted(len(genes), 'gene')} seen in {options.min_cells} of them (`min_cells`)"
        )
    if not has_counts.all():
        messages.info(f"Left out {counted(int((~has_counts).sum()), 'cell')} with no counts")
        stream = stream.of(stream.cells.select(has_counts), "with counts")
    if batches is not None:
        components = principal_components(stream, statistics, genes, options.seed)
        own = np.unique(batches[has_counts], return_inverse=True)[1]
        stream = without_batches(stream, components, own, options.seed)
        statistics = gene_statistics(stream)
        genes = usable_genes(statistics, options.min_cells)
    return stream, statistics, np.flatnonzero(has_counts), genes


def _sample_size(options: Options, cells: int, genes: int, compute: Compute) -> int:
    """All cells, or `max_cells`, or as many as the memory holds."""
    wanted, memory = min(cells, options.max_cells), compute.for_tasks.memory
    row = 4 * (padded_length(genes) + 64)
    # Choosing the rank takes two more copies, of fewer cells.
    room = max(memory // row // (_COPIES + 2), (memory // row - 2 * _RANK_CELLS) // _COPIES)
    if room < (least := min(wanted, _FEWEST_SAMPLED)):
        raise CoexaError(
            f"fitting {least:,} cells needs {(_COPIES + 2) * row * least / 1e6:,.1f} MB of memory, "
            f"and there are {memory / 1e6:,.1f} MB: raise `memory`"
        )
    size = min(wanted, room)
    if (highest := max(_asked(options), default=0)) > min(size, genes):
        raise CoexaError(
            f"rank {highest} needs as many genes and as many cells, and there are {genes:,} genes "
            f"and {size:,} cells: use ranks up to {min(size, genes)}"
        )
    if size < cells:
        limit = "`max_cells`" if size == wanted else "as many as `memory` allows"
        messages.info(
            f"The restarts are fitted on {size:,} cells ({limit}), and their consensus on all"
        )
    return size


def _asked(options: Options) -> list[int]:
    return sorted({*(options.ranks or ()), *(() if options.rank == "auto" else (options.rank,))})


def _sample(stream: Stream, columns: ScaledGenes, size: int, seed: int) -> Floats:
    """Cells x genes, dense, since the restarts then share quick products."""
    weights = np.ones(len(stream.cells))
    if len(weights) > size:

        def lengths(counts: Counts, _: slice) -> Part:
            return Part(rows=(squared_lengths(columns.of(counts)),))

        (squares,) = stream.over("Weighing cells", lengths, columns.genes).rows
        weights = sampling_weights(squares, size, seed)

    def gathered(counts: Counts, rows: slice) -> Part:
        own = np.flatnonzero(weights[rows])
        return Part(rows=(scaled(columns.of(counts[own]), rows=weights[rows][own]).toarray(),))

    return stream.over("Gathering cells", gathered, columns.genes, weights).rows[0]


def sampling_weights(squares: Values, size: int, seed: int) -> Values:
    """For `size` of the cells 1 / sqrt(the chance of being taken), and 0 for the rest."""
    if len(squares) <= size:
        return np.ones(len(squares))
    importance = squares + squares.mean()
    priorities = importance / (1 - np.random.default_rng(seed).random(len(squares)))
    threshold = np.partition(priorities, -size - 1)[-size - 1]
    return np.where(priorities > threshold, np.sqrt(np.maximum(threshold / importance, 1)), 0)


def _fitted(
    sample: Floats, options: Options, checkpoints: Checkpoints, compute: Compute
) -> tuple[Choice, bool, pd.DataFrame, Consensus]:
    """The rank, whether there is structure, the table of ranks, and that rank's consensus."""
    # With cells for rows, the factor that each fit saves is its spectra.
    stopping = Stopping(options.tolerance, options.max_steps)
    factoriser = Factoriser(sample, checkpoints, compute, options.solver, options.seed, stopping)
    ranks, restarts = _asked(options), options.restarts or RESTARTS
    errors = {} if len(ranks) == 1 else _held_out(factoriser, ranks)
    if options.rank != "auto":
        choice = Choice(options.rank, "as asked")
    elif len(ranks) == 1:
        choice = Choice(ranks[0], "the only one tried")
    else:
        choice = cell_rank.choose_rank(errors, ranks or sorted(errors)[1:])
    if not (structured := not errors or cell_rank.has_structure(errors)):
        messages.warn(
            "No structure was found: no rank predicts held-out counts better than one overall "
            "pattern does. Treat the metagenes as noise"
        )
    messages.info(f"Rank {choice.rank}: {choice.reason}")

    fits, rows, found = factoriser.fit("Fitting", ranks or [choice.rank], restarts), {}, {}
    for rank, own in fits.items():
        found[rank] = consensus_of(Restarts.read(checkpoints, {rank: own})[rank].h)
        rows[rank] = {
            "best_error": min(fit.error for fit in own),
            "median_error": float(np.median([fit.error for fit in own])),
            "silhouette": found[rank].silhouette,
            "stability": float(found[rank].stability.mean()),
            "outliers": found[rank].outliers,
            "unconverged": sum(not fit.converged for fit in own),
        }
    if stopped := sum(row["unconverged"] for row in rows.values()):
        messages.warn(
            f"{stopped:,} of {restarts * len(fits):,} fits hit the limit of {options.max_steps:,} "
            "steps: raise `max_steps`"
        )
    table = pd.DataFrame.from_dict(rows, "index").reindex(sorted({*rows, *errors}))
    table["held_out_error"] = pd.Series(errors, dtype=float)
    return choice, structured, table.reset_index(names="rank"), found[choice.rank]


def _held_out(factoriser: Factoriser, ranks: list[int]) -> dict[int, float]:
    """Of rank 1 and these ranks, or with none of those that a search tries."""
    values = factoriser.values
    squares = np.einsum("ij,ij->i", values, values, dtype=np.float64)
    weights = sampling_weights(squares, _RANK_CELLS, factoriser.seed).astype(np.float32)
    tolerance = max(factoriser.stopping.tolerance, _RANK_TOLERANCE)
    fewer = replace(
        factoriser,
        values=values[weights > 0] * weights[weights > 0, None],
        stopping=factoriser.stopping._replace(tolerance=tolerance),
    )

    def errors_of(tried: Any) -> dict[int, float]:
        return fewer.held_out("Choosing the rank", sorted(set(tried)), _FOLDS)

    if ranks:
        return errors_of([1, *ranks])
    return cell_rank.searched(errors_of, min(fewer.values.shape) // 3)
