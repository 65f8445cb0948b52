"""Explaining a study's modules and metagenes."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from coexa.engine.annotation.membership import Annotation, load_annotation
from coexa.engine.annotation.source import AnnotationLike, evidence_codes
from coexa.engine.compute import Compute
from coexa.engine.enrichment.comparisons import generality, overlaps
from coexa.engine.enrichment.gene_sets import GeneSets
from coexa.engine.enrichment.gsea import gsea
from coexa.engine.enrichment.over_representation import Criteria, over_represented
from coexa.engine.errors import CoexaError, require_whole, some_of
from coexa.engine.importing.study_like import as_study
from coexa.engine.metagenes.result import STAGE as METAGENES_STAGE
from coexa.engine.metagenes.result import Metagenes
from coexa.engine.modules.analysis import Modules, ModulesLike, as_modules
from coexa.engine.network.result import Network
from coexa.engine.store.keys import key_of
from coexa.engine.store.records import Facts
from coexa.engine.store.stage import Stage, Tables
from coexa.engine.store.study import PathLike

log = logging.getLogger(__name__)

STAGE = "enrichment"
_VERSION = 1
# TANGO's limits on a term's size, and those of the Broad Institute's GSEA.
_TERM_SIZES, _GSEA_SIZES = (5, 3000), (15, 500)
_BY_MODULE = ["cutoff", "module"]


@dataclass(frozen=True, repr=False)
class Enrichment:
    """The tables of `enrich`. One that there was nothing to make from is None.

    `modules` and `metagenes` have the over-represented terms that are not redundant.
    """

    modules: pd.DataFrame | None = None
    modules_redundant: pd.DataFrame | None = None
    generality: pd.DataFrame | None = None
    metagenes: pd.DataFrame | None = None
    metagenes_redundant: pd.DataFrame | None = None
    gsea: pd.DataFrame | None = None
    module_overlap: pd.DataFrame | None = None
    list_overlap: pd.DataFrame | None = None

    def __repr__(self) -> str:
        sizes = (f"{name} ({len(t):,} rows)" for name, t in vars(self).items() if t is not None)
        return f"<Enrichment: {', '.join(sizes)}>"


def enrich(
    study: ModulesLike | Metagenes,
    annotation: AnnotationLike | None = None,
    *,
    ontology: PathLike | None = None,
    evidence: Collection[str] | None = None,
    exclude_evidence: Collection[str] = (),
    gene_lists: AnnotationLike | Sequence[PathLike] | None = None,
    name: str = "main",
    network: str | None = None,
    alpha: float = Criteria.alpha,
    min_size: int | None = None,
    max_size: int | None = None,
    min_overlap: int = Criteria.min_overlap,
    permutations: int = Criteria.permutations,
    seed: int = 0,
    memory: int | str | None = None,
    workers: int | None = None,
) -> Enrichment:
    """Find the terms that describe each module and metagene, and how those overlap.

    Modules, and the members of metagenes, get hypergeometric tests against the analysed genes,
    with a resampled family-wise correction and a redundancy filter after TANGO. Metagenes also get
    preranked GSEA on their weights.

    Args:
        study: A study or its folder; or only its `Network`, `Modules` or `Metagenes`.
        annotation: A GAF, GMT, TAIR or gene-and-term file, or a mapping of term to genes.
        ontology: An OBO file, over whose is_a and part_of links the annotation is propagated.
        evidence: The only evidence codes to keep.
        exclude_evidence: Evidence codes to drop, such as IEA.
        gene_lists: Files, or a mapping of name to genes, to overlap the metagenes with.
        name: Which of the study's network and metagenes.
        network: The network, if its name is another.
        alpha: The largest adjusted p of an over-represented term.
        min_size: The fewest analysed genes in a term. By default 5, and 15 for GSEA.
        max_size: The most. By default 3,000, and 500 for GSEA.
        min_overlap: The fewest genes that a module must share with a term.
        permutations: How many random sets each test is compared with.
        seed: The same seed gives the same result, with any number of workers.
        memory: The memory to plan for, in bytes or as "2GB". By default what is free.
        workers: How many tasks run at once. By default one for each core.
    """
    criteria = _criteria(alpha, min_overlap, permutations, seed)
    compute = Compute.choose("cpu", memory, workers)
    modules, metagenes = _results(study, name, network, compute)
    if gene_lists is not None and metagenes is None:
        raise CoexaError(
            "gene lists are compared with metagenes: run `coexa metagenes` first. "
            "To compare them with modules, give them as the --annotation"
        )
    if annotation is None and gene_lists is None and not (modules and metagenes):
        raise CoexaError("give --annotation FILE: a GAF, a GMT, or a table of genes and terms")
    analysed = pd.Index(modules.nodes["gene"] if modules else [], dtype=str)
    weights = metagenes.weights.sort_index() if metagenes else pd.DataFrame(index=analysed[:0])
    lists = None if gene_lists is None else _gene_lists(gene_lists, weights.index)

    tables: dict[str, pd.DataFrame] = {}
    if annotation is not None:
        known = load_annotation(
            annotation,
            pd.Index(sorted({*analysed.tolist(), *weights.index.tolist()}), dtype=str),
            ontology=ontology,
            evidence=evidence,
            exclude_evidence=exclude_evidence,
        )
        limits = (min_size, max_size)
        options = asdict(criteria) | {
            "annotation": _file_name(annotation),
            "ontology": _file_name(ontology),
            "evidence": sorted(evidence_codes(evidence)) or None,
            "exclude_evidence": sorted(evidence_codes(exclude_evidence)),
            "min_size": min_size and int(min_size),
            "max_size": max_size and int(max_size),
        }
        if modules:
            terms = _testable(known, analysed, limits, _TERM_SIZES, "the modules")
            tables |= _of_modules(modules, terms, criteria, options, compute)
        if metagenes:
            terms = _testable(known, weights.index, limits, _TERM_SIZES, "the metagenes' members")
            ranked = _testable(known, weights.index, limits, _GSEA_SIZES, "GSEA")
            tables |= _of_metagenes(metagenes, weights, terms, ranked, criteria, options, compute)
    if metagenes and modules:
        sets = GeneSets.of(modules.members, _BY_MODULE, weights.index)
        tables |= _overlap("module_overlap", metagenes, weights.index, sets, modules)
    if metagenes and lists:
        tables |= _overlap("list_overlap", metagenes, weights.index, lists, None)
    return Enrichment(**tables)


def _criteria(alpha: float, min_overlap: int, permutations: int, seed: int) -> Criteria:
    require_whole("min_overlap", min_overlap, 1)
    require_whole("permutations", permutations, 1)
    require_whole("seed", seed, 0)
    if not 0 < alpha <= 1:
        raise CoexaError(f"alpha is {alpha}; it must be above 0 and at most 1")
    if alpha < 1 / (1 + permutations):
        raise CoexaError(
            f"{permutations:,} permutations cannot give an adjusted p of {alpha}: "
            f"use {round(1 / alpha):,} or more"
        )
    return Criteria(float(alpha), int(min_overlap), int(permutations), int(seed))


def _file_name(source: AnnotationLike | None) -> str | None:
    return None if source is None or isinstance(source, Mapping) else Path(source).name


def _results(
    source: ModulesLike | Metagenes, name: str, network: str | None, compute: Compute
) -> tuple[Modules | None, Metagenes | None]:
    if isinstance(source, Modules | Network):
        return as_modules(source, name, compute), None
    if isinstance(source, Metagenes):
        return as_modules(source.study, network, compute) if network else None, source
    study = as_study(source)
    networks, factorised = study.folders("networks"), study.folders("metagenes")
    modules = as_modules(study, network or name, compute) if network or name in networks else None
    metagenes = Metagenes.load(study, name) if name in factorised else None
    if not (modules or metagenes):
        others = sorted({*networks, *factorised})
        way_out = (
            f"it has {some_of(others)}"
            if others
            else "run `coexa network` or `coexa metagenes` first"
        )
        raise CoexaError(f"the study has no network or metagenes called {name}: {way_out}")
    return modules, metagenes


def _gene_lists(given: AnnotationLike | Sequence[PathLike], genes: "pd.Index[str]") -> GeneSets:
    sources = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
    parts = []
    for source in sources:
        lists = load_annotation(source, genes)
        gene, term = lists.membership.nonzero()
        parts.append(pd.DataFrame({"list": lists.terms["term"].array[term], "gene": genes[gene]}))
    names = pd.concat(part["list"].drop_duplicates() for part in parts)
    if repeated := names[names.duplicated()].tolist():
        raise CoexaError(f"two gene lists are called {some_of(repeated)}: rename one")
    return GeneSets.of(pd.concat(parts).sort_values("list", kind="stable"), ["list"], genes)


def _testable(
    known: Annotation,
    genes: "pd.Index[str]",
    limits: tuple[int | None, int | None],
    defaults: tuple[int, int],
    purpose: str,
) -> Annotation:
    """A term that holds every gene tells nothing."""
    least, most = (d if limit is None else limit for limit, d in zip(limits, defaults, strict=True))
    require_whole("min_size", least, 1)
    require_whole("max_size", most, 1)
    terms = known.among(genes, least, min(most, len(genes) - 1))
    if terms.terms.empty:
        log.warning(
            f"no term has from {least:,} to {most:,} of the genes, so there is nothing to test for "
            f"{purpose}: change --min-size or --max-size"
        )
    return terms


def _split_redundant(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    stands = table["redundant_with"] == ""
    return {
        "enrichment": table[stands].drop(columns="redundant_with").reset_index(drop=True),
        "enrichment_redundant": table[~stands].reset_index(drop=True),
    }


def _named(tables: Tables, subject: str) -> dict[str, pd.DataFrame]:
    return {name.replace("enrichment", subject): table for name, table in tables.items()}


def _of_modules(
    modules: Modules, terms: Annotation, criteria: Criteria, options: Facts, compute: Compute
) -> Tables:
    def make() -> Tables:
        sets = GeneSets.of(modules.members, _BY_MODULE, terms.genes)
        tables = _split_redundant(over_represented(sets, terms, criteria, compute))
        if terms.terms["descendants"].notna().any():
            tables["generality"] = generality(modules.summary, tables["enrichment"])
        return tables

    digest = key_of(_VERSION, modules.key, terms.key, options)
    stage = Stage(modules.study, modules.folder, STAGE)
    return _named(stage.produce(digest, make, [modules.source], {"options": options})[1], "modules")


def _of_metagenes(
    metagenes: Metagenes,
    weights: pd.DataFrame,
    terms: Annotation,
    ranked: Annotation,
    criteria: Criteria,
    options: Facts,
    compute: Compute,
) -> Tables:
    def make() -> Tables:
        sets = GeneSets.of(metagenes.members, ["metagene"], terms.genes)
        tables = _split_redundant(over_represented(sets, terms, criteria, compute))
        tables["gsea"] = gsea(weights, ranked, criteria.permutations, criteria.seed, compute)
        return tables

    digest = key_of(_VERSION, metagenes.key, terms.key, ranked.key, options)
    stage = Stage(metagenes.study, metagenes.folder, STAGE)
    made_from = [(metagenes.folder, METAGENES_STAGE, metagenes.key)]
    return _named(stage.produce(digest, make, made_from, {"options": options})[1], "metagenes")


def _overlap(
    name: str, metagenes: Metagenes, genes: "pd.Index[str]", sets: GeneSets, modules: Modules | None
) -> Tables:
    def make() -> Tables:
        return {name: overlaps(GeneSets.of(metagenes.members, ["metagene"], genes), sets)}

    made_from = [(metagenes.folder, METAGENES_STAGE, metagenes.key)]
    made_from += [modules.source] if modules else []
    content = (sets.labels.to_dict("list"), sets.holds.indptr, sets.holds.indices)
    digest = key_of(_VERSION, made_from, *content)
    return Stage(metagenes.study, metagenes.folder, name).produce(digest, make, made_from)[1]
