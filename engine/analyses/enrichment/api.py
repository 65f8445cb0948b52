"""`coexa.enrich`."""

from collections.abc import Collection, Sequence

from coexa.engine.analyses.annotations import GivenAnnotation, sorted_codes
from coexa.engine.analyses.enrichment.result import Enrichment, EnrichmentParameters
from coexa.engine.analyses.enrichment.testing import (
    TermTester,
    overlap_with_lists,
    overlap_with_modules,
)
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.modules.api import ModulesLike
from coexa.engine.analyses.modules.given import given_modules
from coexa.engine.analyses.subjects import modules_and_metagenes
from coexa.engine.core import messages
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError, optional_whole, require_whole
from coexa.engine.core.files import PathLike
from coexa.engine.io.annotation.source import AnnotationLike

_DEFAULTS = EnrichmentParameters()


def enrich(
    study: ModulesLike | Metagenes,
    annotation: AnnotationLike | None = None,
    *,
    ontology: PathLike | None = None,
    evidence: Collection[str] | None = _DEFAULTS.evidence,
    exclude_evidence: Collection[str] | None = None,
    modules: AnnotationLike | None = None,
    gene_lists: AnnotationLike | Sequence[PathLike] | None = None,
    name: str = "main",
    network: str | None = None,
    alpha: float = _DEFAULTS.alpha,
    min_size: int | None = _DEFAULTS.min_size,
    max_size: int | None = _DEFAULTS.max_size,
    min_overlap: int = _DEFAULTS.min_overlap,
    permutations: int = _DEFAULTS.permutations,
    seed: int = _DEFAULTS.seed,
    force: bool = False,
    memory: int | str | None = None,
    workers: int | None = None,
) -> Enrichment:
    """Find the annotation terms that are enriched in each module and metagene.

    Modules, and the members of metagenes, get hypergeometric tests against the analysed genes,
    with a resampled family-wise correction and a redundancy filter, as in TANGO. Metagenes also get
    preranked GSEA on their weights, and are tested for overlap with the modules. The results for
    different annotations are kept side by side.

    Args:
        study: A `Study` or its folder; or only its `Network`, `Modules` or `Metagenes`; or,
            with no study, a table of your own modules.
        annotation: Genes and their terms: a GAF, a GMT, TAIR's GO table, or any table with a gene
            and a term in each row. From Python, also a DataFrame or a mapping of term to genes.
        ontology: An OBO file. Genes then also count for the broader terms above their own.
        evidence: Keep only annotations with these evidence codes, such as IDA and IMP.
        exclude_evidence: Leave out annotations with these evidence codes. Unless `evidence` is
            given, the default is IEP, HEP and RCA for GO terms, as these may rest on expression.
        modules: Your own modules, to test in place of the network's: a table with the columns gene
            and module, or a GMT. From Python, also a DataFrame or a mapping of module to genes.
        gene_lists: Your own gene lists, to test for overlap with the metagenes.
        name: The name of the network and of the metagenes to test.
        network: The name of the network, if it differs from that of the metagenes.
        alpha: Largest adjusted p-value at which a term is reported.
        min_size: Smallest term size to test, in analysed genes. By default 5, and 15 for GSEA.
        max_size: Largest term size to test. By default 3,000, and 500 for GSEA.
        min_overlap: Smallest number of genes that a module must share with a term, and that
            a term's leading edge must have in GSEA.
        permutations: Number of random gene sets that each test is compared with.
        seed: The same seed gives the same result, with any number of workers.
        force: Replace a result for this annotation that was made with other options.
        memory: The memory to plan for, in bytes or as "2GB". By default what is free.
        workers: Number of tasks to run at once. By default one for each core.

    Returns:
        The tables of enriched terms, of GSEA and of overlaps.

    Example:
        found = coexa.enrich("study", "tair.gaf.gz", ontology="go-basic.obo")
        print(found.modules[["module", "name", "p_adjusted"]].head())
    """
    given = None if annotation is None else GivenAnnotation(annotation, ontology)
    if exclude_evidence is None:
        exclude_evidence = _DEFAULTS.exclude_evidence if evidence is None else ()
    parameters = EnrichmentParameters(
        ontology=given.ontology_name if given else None,
        evidence=sorted_codes(evidence) or None,
        exclude_evidence=sorted_codes(exclude_evidence),
        alpha=_checked_alpha(alpha, require_whole("permutations", permutations, 1)),
        min_size=optional_whole("min_size", min_size, 1),
        max_size=optional_whole("max_size", max_size, 1),
        min_overlap=require_whole("min_overlap", min_overlap, 1),
        permutations=int(permutations),
        seed=require_whole("seed", seed, 0),
    )
    compute, lists = Compute.choose("cpu", memory, workers), _lists(gene_lists)
    own = given_modules(study, modules, compute, force=force)
    found, metagenes = (own, None) if own else modules_and_metagenes(study, name, network, compute)
    if lists and metagenes is None:
        raise CoexaError(
            "gene lists are compared with metagenes: run `coexa.metagenes` first. "
            "To compare them with modules, give them as the `annotation`"
        )
    if given is None and (ontology or not (lists or (found and metagenes))):
        raise CoexaError("give an `annotation`: a GAF, a GMT, or a table of genes and terms")

    with messages.without_repeats():
        with_lists = overlap_with_lists(metagenes, lists, force) if metagenes and lists else None
        tester = TermTester(given, parameters, compute, force) if given else None
        return Enrichment(
            tester.of_modules(found) if tester and found else None,
            tester.of_metagenes(metagenes) if tester and metagenes else None,
            overlap_with_modules(metagenes, found, force) if metagenes and found else None,
            with_lists,
        )


def _checked_alpha(alpha: float, permutations: int) -> float:
    if not 0 < alpha <= 1:
        raise CoexaError(f"`alpha` is {alpha}; it must be above 0 and at most 1")
    if alpha < 1 / (1 + permutations):
        raise CoexaError(
            f"`permutations={permutations}` cannot give an adjusted p of {alpha}: "
            f"use {round(1 / alpha)} or more"
        )
    return float(alpha)


def _lists(given: AnnotationLike | Sequence[PathLike] | None) -> list[GivenAnnotation]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return [GivenAnnotation(each) for each in given]
    return [] if given is None else [GivenAnnotation(given)]
