"""An OBO ontology, as far as propagation needs it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from coexa.engine.errors import CoexaError
from coexa.engine.reading.gene_ids import as_arrow
from coexa.engine.reading.long_table import arrow_lines
from coexa.engine.reading.text import read_text

_OF_A_TERM = ("id", "name", "namespace", "is_obsolete", "replaced_by")
_TAGS = (*_OF_A_TERM, "alt_id", "is_a", "relationship", "default-namespace")
_PART_OF = r"^(?:part_of|BFO:0000050)\s+"
# An escaped character, or a comment or modifiers after a name.
_MARKUP = re.compile(r"\\(.)|\s+(?:!|\{[^}]*=).*")


@dataclass(frozen=True)
class Ontology:
    """`terms` are those in use, by ID, with their `name`, `namespace` and `descendants` count.

    `ancestors[i, j]` says that term j is term i or lies above it. `current` maps each ID, former
    ones included, to its term's position; an obsolete ID with no replacement maps to -1.
    """

    terms: pd.DataFrame
    ancestors: "csr_array[np.bool_]"
    current: dict[str, int]


def read_ontology(path: Path) -> Ontology:
    """Links are is_a and part_of, and only those that stay within a namespace count."""
    clauses = _clauses(read_text(path))
    last = {tag: clauses[tag][~clauses[tag].index.duplicated("last")] for tag in _OF_A_TERM}
    stanzas = pd.DataFrame(last, last["id"].index)
    is_obsolete = stanzas["is_obsolete"] == "true"
    live = stanzas[~is_obsolete].sort_values("id", kind="stable").drop_duplicates("id")
    if live.empty:
        raise CoexaError(f"{path} has no [Term]: the ontology must be an OBO file, like go.obo")
    default = "".join(clauses["default-namespace"].iloc[-1:])
    terms = live.set_index("id").rename_axis("term")[["name", "namespace"]]
    terms = terms.fillna({"name": "", "namespace": default})

    def pairs(values: "pd.Series[str]") -> Iterator[tuple[str, str]]:
        return zip(stanzas["id"].reindex(values.index).tolist(), values.tolist(), strict=True)

    def positions(ids: "pd.Series[str]") -> NDArray[np.int32]:
        return np.array([current.get(term, -1) for term in ids.tolist()], np.int32)

    successors = {old: term for term, old in pairs(clauses["alt_id"])}
    successors.update(pairs(clauses["replaced_by"]))
    current = {term: at for at, term in enumerate(terms.index.tolist())}
    former = [*stanzas["id"][is_obsolete].tolist(), *successors]
    current = {old: _follow(old, successors, current) for old in former} | current

    parents = pd.concat([clauses["is_a"], clauses["relationship"]])
    children = pd.Series(positions(stanzas["id"]), stanzas.index)
    links = np.c_[children.reindex(parents.index, fill_value=-1), positions(parents)]
    links = links[(links >= 0).all(axis=1)]
    child_namespace, parent_namespace = pd.factorize(terms["namespace"])[0][links.T]
    ancestors = _closure(links[child_namespace == parent_namespace], len(terms))
    return Ontology(
        terms.assign(descendants=np.bincount(ancestors.indices) - 1), ancestors, current
    )


def _clauses(text: str) -> "dict[str, pd.Series[str]]":
    """Each tag's values, by the number of their [Term] stanza. Relationships are only part_of."""
    lines, clauses = pc.utf8_trim_whitespace(arrow_lines(text)), {}
    opens = np.asarray(pc.starts_with(lines, "["))
    stanza = np.cumsum(opens)
    in_term = np.append(False, pc.starts_with(lines.filter(opens), "[Term]"))[stanza]
    for tag in _TAGS:
        chosen = np.asarray(pc.starts_with(lines, f"{tag}:"))
        chosen = chosen & (stanza == 0 if tag == "default-namespace" else in_term)
        values = pc.binary_replace_slice(lines.filter(chosen), 0, len(tag) + 1, "")
        values = pd.Series(pc.utf8_ltrim_whitespace(values), stanza[chosen], str)
        if tag == "relationship":
            values = values[values.str.contains(_PART_OF)].str.replace(_PART_OF, "", regex=True)
        clauses[tag] = _unmarked(values) if tag == "name" else _first_words(values)
    return clauses


def _unmarked(names: "pd.Series[str]") -> "pd.Series[str]":
    has_marks = names.str.contains(r"[!{\\]")
    names[has_marks] = [_MARKUP.sub(r"\1", name) for name in names[has_marks].tolist()]
    return names


def _first_words(values: "pd.Series[str]") -> "pd.Series[str]":
    words = pc.ascii_split_whitespace(as_arrow(pd.Index(values)), max_splits=1)
    return pd.Series(pc.list_element(words, 0), values.index, str)


def _follow(term: str, successors: dict[str, str], positions: dict[str, int]) -> int:
    seen = set()
    while term not in positions and term not in seen:
        seen.add(term)
        term = successors.get(term, term)
    return positions.get(term, -1)


def _closure(links: NDArray[np.int32], terms: int) -> "csr_array[np.bool_]":
    child, parent = links.T
    direct = csr_array((np.ones(len(child), bool), (child, parent)), shape=(terms, terms))
    reach: csr_array[np.bool_] = direct + eye_array(terms, dtype=bool, format="csr")
    while (further := reach @ reach).nnz > reach.nnz:
        reach = further
    return reach
