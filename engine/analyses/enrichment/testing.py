"""Testing a study's modules and metagenes for terms, and for overlaps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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
from coexa.engine.store.result import Nothing, Output, R, cached
from coexa.engine.store.store import Store


@dataclass
class TermTester:
    """Tests modules or metagenes on one annotation."""

    given: GivenAnnotation
    parameters: EnrichmentParameters
    compute: Compute
    force: bool

    def of_modules(self, modules: Modules) -> ModuleTerms:
        def test(_: str) -> Output[AnnotationIdentity]:
            genes = pd.Index(modules.nodes["gene"])
            terms = self._testable(modules.store, genes, TANGO_SIZES, "the modules")
            sets = GeneSets.of(modules.members, modules.key_columns, genes)
            tables = self._over_represented(sets, terms)
            if "cutoff" in modules.key_columns and terms.terms["descendants"].notna().any():
                tables["generality"] = generality(modules.summary, tables["enrichment"])
            return Output(self.given.identity, tables)

        kind = GivenModuleTerms if isinstance(modules, GivenModules) else ModuleTerms
        return self._cached(kind, modules, test)

    def of_metagenes(self, found: Metagenes) -> MetageneTerms:
        parameters, store = self.parameters, found.store

        def test(_: str) -> Output[AnnotationIdentity]:
            weights = found.scores.sort_index()
            terms = self._testable(store, weights.index, TANGO_SIZES, "the metagenes' members")
            sets = GeneSets.of(found.members, ["metagene"], terms.genes)
            tables = self._over_represented(sets, terms)
            terms = self._testable(store, weights.index, GSEA_SIZES, "GSEA")
            scored = gsea(weights, terms, parameters.permutations, parameters.seed, self.compute)
            tables["gsea"] = without_thin_edges(scored, parameters.min_overlap)
            return Output(self.given.identity, tables)

        return self._cached(MetageneTerms, found, test)

    def _cached(
        self, kind: type[R], subject: Modules | Metagenes, test: Callable[[str], Output[Any]]
    ) -> R:
        store, key = subject.store, self.given.key_in(subject.store)
        place = self.given.place_of(kind, store, subject.name)
        inputs = Inputs.of(results=[subject.reference], other=key)
        return cached(kind, store, place, self.parameters, inputs, test, force=self.force)

    def _over_represented(self, sets: GeneSets, terms: Annotation) -> dict[str, pd.DataFrame]:
        table = over_represented(sets, terms, self.parameters.criteria, self.compute)
        stands = table["redundant_with"] == ""
        return {
            "enrichment": table[stands].drop(columns="redundant_with"),
            "enrichment_redundant": table[~stands],
        }

    def _testable(
        self,
        store: Store,
        genes: "pd.Index[str]",
        default_sizes: tuple[int, int],
        purpose: str,
    ) -> Annotation:
        """The terms of a size to test. One that holds every gene tells nothing."""
        smallest = self.parameters.min_size or default_sizes[0]
        largest = self.parameters.max_size or default_sizes[1]
        annotation = self.given.load(store, genes, self.parameters)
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
