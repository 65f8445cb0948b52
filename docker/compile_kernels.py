"""Fill numba's cache, by running every analysis on the example. It fails if a kernel is missed."""

import importlib
import logging
import pkgutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import coexa
from coexa.engine.example import write_example
from coexa.engine.methods.network.scores import SCORES
from coexa.kernels import cpu
from coexa.kernels.nmf import Solver


def analyse(folder: Path) -> None:
    example = write_example(folder)
    study = coexa.import_study(example.tables, folder / "study", samples=example.samples)
    for score in SCORES:
        coexa.network(study, score=score, name=score, device="cpu")
    coexa.network(study, only=study.info()["experiment"].tolist()[1:], device="cpu")
    coexa.robustness(coexa.modules(study, name="entropy", fluff=0.2), repeats=1)
    coexa.modules(study)
    coexa.robustness(study, repeats=1)
    coexa.validate(study, permutations=10)
    coexa.compare(study, by="tissue", groups=["leaf", "root"], device="cpu")
    for solver in get_args(Solver):
        coexa.metagenes(study, ranks=[6], restarts=2, solver=solver, force=True, device="cpu")
    coexa.enrich(study, example.annotation, permutations=20)
    coexa.evaluate(study, example.annotation)


def uncompiled() -> Iterator[str]:
    for found in pkgutil.iter_modules(cpu.__path__, f"{cpu.__name__}."):
        for kernel in vars(importlib.import_module(found.name)).values():
            if hasattr(kernel, "dispatcher") and not kernel.dispatcher.signatures:
                yield f"{kernel.__module__}.{kernel.__name__}"


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        analyse(Path(scratch))
    if missed := sorted(set(uncompiled())):
        sys.exit(f"No analysis in {__file__} uses the kernels {', '.join(missed)}: add one")
