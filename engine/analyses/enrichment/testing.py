"""Testing a study's modules and metagenes for terms, and for overlaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from coexa.engine.analyses.annotations import (
    AnnotationIdentity,
    AnnotationParameters,
    GivenAnnotation,
    label_for,
)
from coexa.engine.analyses.enrichment.result import (
    EnrichmentParameters,
    GivenModuleTerms,
    ListOverlap,
    MetageneTerms,
    ModuleOverlap,
    ModuleTerms,
)
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.modules.given import GivenModules
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.core import messages
from coexa.engine.core.annotation import Annotation
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError, some_of
from coexa.engine.core.keys import key_of
from coexa.engine.methods.enrichment.comparisons import generality, overlaps
from coexa.engine.methods.enrichment.gene_sets import GeneSets
from coexa.engine.methods.enrichment.gsea import GSEA_SIZES, gsea, without_thin_edges
from coexa.engine.methods.enrichment.over_representation import TANGO_SIZES, over_represented
from coexa.engine.store.provenance import Inputs
from coexa.engine.store.result import Nothing, Output, cached
from coexa.engine.store.store import Store


@dataclass
class TermTester:
    """Tests `modules` and `metagenes`, either of which may be missing, on one annotation."""

    modules: Modules | None
    metagenes: Metagenes | None
    given: GivenAnnotation
    compute: Compute
    force: bool

    def __post_init__(self) -> None:
        analysed = self.modules.nodes["gene"].tolist() if self.modules else []
        factorised = self.metagenes.scores.index.tolist() if self.metagenes else []
        self._genes = pd.Index(sorted({*analysed, *factorised}), dtype=str)
        self._store = next(each.store for each in (self.modules, self.metagenes) if each)
        self._key = key_of(self.given.key_in(self._store), self._genes.tolist())

    def of_modules(self, parameters: EnrichmentParameters) -> ModuleTerms | None:
        if (modules := self.modules) is None:
            return None

        def test(_: str) -> Output[AnnotationIdentity]:
            genes = pd.Index(modules.nodes["gene"])
            terms = self._testable(genes, parameters, TANGO_SIZES, "the modules")
            sets = GeneSets.of(modules.members, modules.key_columns, genes)
            tables = self._over_represented(sets, terms, parameters)
            if "cutoff" in modules.key_columns and terms.terms["descendants"].notna().any():
                tables["generality"] = generality(modules.summary, tables["enrichment"])
            return Output(self.given.identity, tables)

        kind = GivenModuleTerms if isinstance(modules, GivenModules) else ModuleTerms
        place = self.given.place_of(kind, modules.store, modules.name)
        inputs = Inputs.of(results=[modules.reference], other=self._key)
        return cached(kind, modules.store, place, parameters, inputs, test, force=self.force)

    def of_metagenes(self, parameters: EnrichmentParameters) -> MetageneTerms | None:
        if (found := self.metagenes) is None:
            return None

        def test(_: str) -> Output[AnnotationIdentity]:
            weights = found.scores.sort_index()
            terms = self._testable(weights.index, parameters, TANGO_SIZES, "the metagenes' members")
            sets = GeneSets.of(found.members, ["metagene"], terms.genes)
            tables = self._over_represented(sets, terms, parameters)
            terms = self._testable(weights.index, parameters, GSEA_SIZES, "GSEA")
            scored = gsea(weights, terms, parameters.permutations, parameters.seed, self.compute)
            tables["gsea"] = without_thin_edges(scored, parameters.min_overlap)
            return Output(self.given.identity, tables)

        place = self.given.place_of(MetageneTerms, found.store, found.name)
        inputs = Inputs.of(results=[found.reference], other=self._key)
        return cached(MetageneTerms, found.store, place, parameters, inputs, test, force=self.force)

    def _over_represented(
        self, sets: GeneSets, terms: Annotation, parameters: EnrichmentParameters
    ) -> dict[str, pd.DataFrame]:
        table = over_represented(sets, terms, parameters.criteria, self.compute)
        stands = table["redundant_with"] == ""
        return {
            "enrichment": table[stands].drop(columns="redundant_with"),
            "enrichment_redundant": table[~stands],
        }

    def _testable(
        self,
        genes: "pd.Index[str]",
        parameters: EnrichmentParameters,
        default_sizes: tuple[int, int],
        purpose: str,
    ) -> Annotation:
        """The terms of a size to test. One that holds every gene tells nothing."""
        smallest = parameters.min_size or default_sizes[0]
        largest = parameters.max_size or default_sizes[1]
        annotation = self.given.load(self._store, genes, parameters)
        chosen = annotation.among(genes, smallest, min(largest, len(genes) - 1))
        if chosen.terms.empty:
            messages.warn(
                f"No term has from {smallest:,} to {largest:,} of the genes, so there is nothing "
                f"to test for {purpose}: change `min_size` or `max_size`"
            )
        return chosen


def overlap_with_modules(metagenes: Metagenes, modules: Modules, force: bool) -> ModuleOverlap:
    def test(_: str) -> Output[Nothing]:
        sets = GeneSets.of(modules.members, modules.key_columns, metagenes.scores.index)
        table = overlaps(_member_sets(metagenes), sets, family=modules.key_columns[0])
        return Output(Nothing(), {ModuleOverlap.KIND: table})

    place = ModuleOverlap.place_for(metagenes.name, modules.name)
    inputs = Inputs.of(results=[metagenes.reference, modules.reference])
    return cached(ModuleOverlap, metagenes.store, place, Nothing(), inputs, test, force=force)


def overlap_with_lists(
    metagenes: Metagenes, lists: Sequence[GivenAnnotation], force: bool
) -> ListOverlap:
    paths, contents = zip(
        *((g.identity.path_key, g.identity.content_key) for g in lists), strict=True
    )
    identity = AnnotationIdentity(key_of(paths), key_of(contents))

    def test(_: str) -> Output[AnnotationIdentity]:
        genes = metagenes.scores.index
        sets = GeneSets.of(_members_of_lists(lists, store, genes), ["list"], genes)
        return Output(identity, {ListOverlap.KIND: overlaps(_member_sets(metagenes), sets)})

    store, name = metagenes.store, some_of([given.name for given in lists], 3)
    label = label_for(name, identity, ListOverlap.all_in(store, metagenes.name))
    place = ListOverlap.place_for(metagenes.name, label)
    inputs = Inputs.of(
        results=[metagenes.reference], other=[given.key_in(store) for given in lists]
    )
    return cached(ListOverlap, store, place, Nothing(), inputs, test, force=force)


def _member_sets(metagenes: Metagenes) -> GeneSets:
    return GeneSets.of(metagenes.members, ["metagene"], metagenes.scores.index)


def _members_of_lists(
    lists: Sequence[GivenAnnotation], store: Store, genes: "pd.Index[str]"
) -> pd.DataFrame:
    """Each `list`, in order of name, and each `gene` of it that is among `genes`."""
    parts = []
    for given in lists:
        loaded = given.load(store, genes, AnnotationParameters())
        gene, term = loaded.membership.nonzero()
        parts.append(pd.DataFrame({"list": loaded.terms["term"].array[term], "gene": genes[gene]}))
    names = pd.concat(part["list"].drop_duplicates() for part in parts)
    if repeated := names[names.duplicated()].tolist():
        raise CoexaError(f"two gene lists are called {some_of(repeated)}: rename one")
    return pd.concat(parts).sort_values("list", kind="stable")
