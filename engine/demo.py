"""A whole analysis of the planted example, held against what was planted."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from coexa.engine.compute import DeviceChoice
from coexa.engine.errors import CoexaError
from coexa.engine.example import write_example
from coexa.engine.importing.importer import import_study
from coexa.engine.network.analysis import network
from coexa.engine.network.result import Network
from coexa.engine.store.study import PathLike


@dataclass(frozen=True)
class Demo:
    """`recovery` has a row for each planted program."""

    network: Network
    recovery: pd.DataFrame


def demo(out: PathLike = "coexa-demo", *, seed: int = 0, device: DeviceChoice = "auto") -> Demo:
    """Write a seeded example to `out`/example, and analyse it in the study `out`."""
    folder = Path(out)
    marker = folder / "example" / ".demo"
    if folder.exists() and any(folder.iterdir()) and not marker.exists():
        raise CoexaError(f"{folder} holds something other than a demo: choose another --out")
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()
    example = write_example(marker.parent, seed)
    study = import_study(example.tables, folder, samples=example.samples, force=True)
    built = network(study, device=device)
    edges, rows = built.edges, []
    for name, genes in example.programs.items():
        inside = (edges["gene_a"].isin(genes) & edges["gene_b"].isin(genes)).sum()
        rows.append((name, len(genes), round(2 * inside / (len(genes) * (len(genes) - 1)), 3)))
    return Demo(built, pd.DataFrame(rows, columns=["program", "genes", "pairs_linked"]))
