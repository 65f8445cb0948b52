"""A network for Cytoscape and other graph programs."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from coexa.engine.export.files import as_word
from coexa.engine.network.result import Network
from coexa.engine.results import Results, degrees_of

_EDGES_AT_ONCE = 1 << 16
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Or a reader would make spaces of them.
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}


def node_table(results: Results, network: Network) -> pd.DataFrame:
    """Each gene with an edge: its degree, its module at each cutoff, and its metagenes."""
    degrees = degrees_of(network)
    linked = np.flatnonzero(degrees)
    nodes = pd.DataFrame({"degree": degrees[linked]}, results.study.genes[linked]).sort_index()
    if results.modules:
        nodes["node_score"] = results.modules.nodes.set_index("gene")["node_score"]
        members = results.modules.members.merge(
            results.module_summary[["cutoff", "module", "term"]]
        )
        for cutoff, level in members.groupby("cutoff", sort=False):
            # Fluff may put a gene in several modules: the best one stands for them.
            best = level.drop_duplicates("gene").set_index("gene")
            nodes[f"module_{cutoff}"] = best["module"].astype("Int64")
            if (best["term"] != "").any():
                nodes[f"term_{cutoff}"] = best["term"][best["term"] != ""]
    if results.metagenes:
        nodes["metagenes"] = results.metagenes.members.groupby("gene")["metagene"].agg(" ".join)
    return nodes.reset_index(names="name")


def write_graphml(nodes: pd.DataFrame, network: Network, path: Path) -> None:
    edges = network.edges.drop(columns=["gene_a", "gene_b"])
    ids = np.array([_xml(gene) for gene in network.study.genes], object)
    first, second, _ = network.edge_arrays()
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for owner, table in (("node", nodes), ("edge", edges)):
            for name, column in table.items():
                kind = {"i": "int", "u": "int", "f": "double"}.get(column.dtype.kind, "string")
                file.write(
                    f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
                )
        file.write(f'<graph id="{_xml(network.name)}" edgedefault="undirected">\n')
        file.writelines(_nodes(nodes))
        data = "".join(f'<data key="{name}">%s</data>' for name in edges)
        line = f'<edge source="%s" target="%s">{data}</edge>\n'
        for start in range(0, len(edges), _EDGES_AT_ONCE):
            some = slice(start, start + _EDGES_AT_ONCE)
            columns = [
                ids[first[some]],
                ids[second[some]],
                *edges.iloc[some].to_dict("series").values(),
            ]
            file.writelines(map(line.__mod__, zip(*(c.tolist() for c in columns), strict=True)))
        file.write("</graph>\n</graphml>\n")


def write_sif(network: Network, path: Path) -> None:
    """The interaction is the sign of most of an edge's significant correlations."""
    names = np.array([as_word(gene) for gene in network.study.genes], object)
    first, second, _ = network.edge_arrays()
    edges = network.edges
    signs = np.sign(edges["positive"] - edges["negative"]).to_numpy()
    kinds = np.array(["mixed", "positive", "negative"], object)[signs]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(map("{}\t{}\t{}\n".format, names[first], kinds, names[second]))


def _nodes(nodes: pd.DataFrame) -> Iterator[str]:
    for row in nodes.to_dict("records"):
        known = {name: _xml(value) for name, value in row.items() if not pd.isna(value)}
        data = "".join(f'<data key="{name}">{value}</data>' for name, value in known.items())
        yield f'<node id="{known["name"]}">{data}</node>\n'


def _xml(value: Any) -> str:
    return escape(_NOT_XML.sub(" ", str(value)), _ENTITIES)
