"""An OBO ontology, as far as propagation needs it."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array

from coexa.engine.errors import CoexaError
from coexa.engine.reading.text import read_text

_LINE = re.compile(
    r"^[ \t]*(\[|(?:id|name|namespace|default-namespace|alt_id|is_a|is_obsolete|replaced_by):"
    r"|relationship:[ \t]*(?:part_of|BFO:0000050)(?=[ \t]))[ \t]*(\S.*)",
    re.MULTILINE,
)
_COMMENT = re.compile(r"\s+(!|\{[^}]*=).*")
_ESCAPED = re.compile(r"\\(.)")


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
    names: dict[str, str] = {}
    namespaces: dict[str, str] = {}
    successors: dict[str, str] = {}
    obsolete: set[str] = set()
    links: list[tuple[str, str]] = []
    term, default_namespace, in_term = "", "", False
    for tag, value in _LINE.findall(read_text(path)):
        word = value.split(None, 1)[0]
        if tag == "[":
            in_term = word == "Term]"
        elif tag == "default-namespace:":
            default_namespace = word
        elif not in_term:
            continue
        elif tag == "id:":
            term = word
            names.setdefault(term, "")
        elif tag == "name:":
            names[term] = _ESCAPED.sub(r"\1", _COMMENT.sub("", value)).strip()
        elif tag == "namespace:":
            namespaces[term] = word
        elif tag == "alt_id:":
            successors[word] = term
        elif tag == "replaced_by:":
            successors[term] = word
        elif tag != "is_obsolete:":
            links.append((term, word))
        elif word == "true":
            obsolete.add(term)

    ids = sorted(names.keys() - obsolete)
    if not ids:
        raise CoexaError(f"{path} has no [Term]: the ontology must be an OBO file, like go.obo")
    current = {term: at for at, term in enumerate(ids)}
    current = {old: _follow(old, successors, current) for old in (*obsolete, *successors)} | current
    namespace = [namespaces.get(term, default_namespace) for term in ids]
    pairs = ((current.get(child, -1), current.get(parent, -1)) for child, parent in links)
    kept = [(c, p) for c, p in pairs if c >= 0 and p >= 0 and namespace[c] == namespace[p]]
    ancestors = _closure(kept, len(ids))
    columns = {
        "name": [names[term] for term in ids],
        "namespace": namespace,
        "descendants": np.bincount(ancestors.indices) - 1,
    }
    return Ontology(pd.DataFrame(columns, pd.Index(ids, name="term")), ancestors, current)


def _follow(term: str, successors: dict[str, str], positions: dict[str, int]) -> int:
    seen = set()
    while term not in positions and term not in seen:
        seen.add(term)
        term = successors.get(term, term)
    return positions.get(term, -1)


def _closure(links: list[tuple[int, int]], terms: int) -> "csr_array[np.bool_]":
    child, parent = np.array(links, np.int32).reshape(-1, 2).T
    direct = csr_array((np.ones(len(child), bool), (child, parent)), shape=(terms, terms))
    reach: csr_array[np.bool_] = direct + eye_array(terms, dtype=bool, format="csr")
    while (further := reach @ reach).nnz > reach.nnz:
        reach = further
    return reach
