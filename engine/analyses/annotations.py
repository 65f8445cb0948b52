"""The annotation that an analysis is given, and the label under which its result is saved."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast

import pandas as pd

from coexa.engine.core import messages
from coexa.engine.core.annotation import Annotation
from coexa.engine.core.files import PathLike
from coexa.engine.core.gene_ids import numbered
from coexa.engine.core.gene_matching import GeneMatcher
from coexa.engine.core.keys import key_of
from coexa.engine.io.annotation.source import (
    EXPRESSION_EVIDENCE,
    AnnotationLike,
    annotation_key,
    evidence_codes,
    is_gaf_file,
)
from coexa.engine.store.catalogue import Place
from coexa.engine.store.naming import save_names
from coexa.engine.store.result import Result
from coexa.engine.store.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class AnnotationParameters:
    """How an annotation is read. `ontology` is the name of its file."""

    ontology: str | None = None
    evidence: tuple[str, ...] | None = None
    exclude_evidence: tuple[str, ...] = ()

    def methods_text(self, annotation: str) -> str:
        text = f"The terms came from {annotation}"
        if self.ontology:
            text += f", and were propagated over the ontology {self.ontology}"
        if self.evidence:
            text += f". Only the evidence codes {', '.join(self.evidence)} were used"
        if self.exclude_evidence:
            which = "GO annotations" if self.exclude_evidence == EXPRESSION_EVIDENCE else "Any"
            codes = ", ".join(self.exclude_evidence)
            text += f". {which} with the evidence codes {codes} were left out"
        return f"{text}."


@dataclass(frozen=True)
class AnnotationIdentity:
    """Digests of an annotation's path and of its content. Either tells that it is the same one."""

    path_key: str = ""
    content_key: str = ""


def sorted_codes(evidence: Collection[str] | None) -> tuple[str, ...]:
    return tuple(sorted(evidence_codes(evidence)))


@dataclass(frozen=True)
class GivenAnnotation:
    """It is read once, and only when a result has to be made."""

    annotation: AnnotationLike
    ontology: PathLike | None = None
    _loaded: dict[str, tuple[object, list[messages.Message]]] = field(default_factory=dict)
    _loading: Lock = field(default_factory=Lock)

    @property
    def path(self) -> Path | None:
        return Path(self.annotation) if isinstance(self.annotation, str | os.PathLike) else None

    @property
    def name(self) -> str:
        return self.path.name if self.path else "gene sets"

    @property
    def ontology_name(self) -> str | None:
        return None if self.ontology is None else Path(self.ontology).name

    @cached_property
    def identity(self) -> AnnotationIdentity:
        content = annotation_key(self.annotation)
        return AnnotationIdentity(
            key_of(str(self.path.resolve())) if self.path else content, content
        )

    @cached_property
    def key(self) -> str:
        """Changes with the content of either file."""
        return key_of(self.identity.content_key, annotation_key(None, self.ontology))

    def key_in(self, store: Store) -> str:
        """Also changes with the study's gene names, by which an annotation may go.

        A GAF adds to those names, so it does that first.
        """
        self._share_names(store)
        names = store.gene_names.key
        return key_of(self.key, names) if names else self.key

    def _share_names(self, store: Store) -> None:
        """A record marks that it has been done, so that a saved result is found without parsing."""

        def mark() -> str:
            study = store.catalogue.genes_key, store.gene_names.key
            return f"annotations/{key_of(self.identity.content_key, study)}"

        path = self.path
        if not (path and len(store.genes) and is_gaf_file(path)) or store.records.has(mark()):
            return
        from coexa.engine.io.annotation.gene_table import names_in_gaf

        with store.writing():
            found = names_in_gaf(path, GeneMatcher(store.genes, store.gene_names))
            save_names(store, store.gene_names.completed_by(found))
            store.records.save(mark(), {}, {})

    def load(
        self, store: Store, genes: "pd.Index[str]", parameters: AnnotationParameters
    ) -> Annotation:
        """The terms of some of the study's genes, or of an edge list's, which has no study."""
        from coexa.engine.io.annotation import membership

        # All are matched, so that no gene is given the terms of one that is not analysed.
        known, names = store.genes if len(store.genes) else genes, store.gene_names
        key = key_of(known.tolist(), names.key)
        reading = partial(membership.assignments, self.annotation, known, names, self.ontology)
        read, codes = self._once(key, reading), (parameters.evidence, parameters.exclude_evidence)
        return self._once(key_of(key, codes), partial(read.annotation, *codes)).among(genes)

    def _once(self, key: str, make: Callable[[], T]) -> T:
        """Its messages are shown once, and saved with every result."""
        with self._loading:
            if key not in self._loaded:
                with messages.collecting() as said:
                    self._loaded[key] = make(), said
        made, said = self._loaded[key]
        with messages.diverted(lambda _: None):
            for message in said:
                messages.say(message)
        return cast(T, made)

    def place_of(self, kind: type[Result[Any, Any]], store: Store, name: str = "main") -> Place:
        return kind.place_for(name, label_for(self.name, self.identity, kind.all_in(store, name)))


def label_for(name: str, identity: AnnotationIdentity, saved: Sequence[Result[Any, Any]]) -> str:
    """The label that this annotation has among the saved results, or else one that none has.

    Another file of the same name is another annotation, and must not replace this one's results.
    """
    for result in saved:
        is_readable = result.store.records.has(result.key)
        known: AnnotationIdentity = result.statistics if is_readable else AnnotationIdentity()
        is_same = identity.path_key == known.path_key or identity.content_key == known.content_key
        if is_same or (result.label == name and not known.path_key):
            return result.label
    return numbered([*(result.label for result in saved), name])[-1]
