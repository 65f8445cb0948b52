"""`coexa.run`: import, every analysis in turn, and the report."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from coexa.engine.analyses.annotations import AnnotationParameters, GivenAnnotation
from coexa.engine.analyses.network.result import NetworkParameters, checked_min_score
from coexa.engine.analyses.registry import ANALYSES
from coexa.engine.analyses.running import RunContext, RunLog, RunOptions, RunStatistics, Step
from coexa.engine.core import messages
from coexa.engine.core.allocator import release_memory, reusing_freed_memory
from coexa.engine.core.compute import Compute, DeviceChoice
from coexa.engine.core.errors import CoexaError, optional_whole, require_whole, some_of
from coexa.engine.core.files import PathLike
from coexa.engine.core.keys import key_of
from coexa.engine.core.workers import keeping_workers
from coexa.engine.io.annotation.source import EXPRESSION_EVIDENCE, AnnotationLike
from coexa.engine.io.importing.importer import import_study
from coexa.engine.methods.network.scores import SCORES
from coexa.engine.methods.nmf.options import parse_rank, parse_ranks
from coexa.engine.report.writing import Report, renderer_for, require_writable, write_report
from coexa.engine.steps import gains_by_overlap, in_turn, side_by_side
from coexa.engine.store.provenance import Inputs
from coexa.engine.store.records import reading_once
from coexa.engine.store.result import Nothing, Output, cached
from coexa.engine.store.store import Store
from coexa.engine.store.study import Study, store_of


@dataclass(frozen=True, repr=False)
class Run:
    """The `study`, its `report`, and the reason for each step that was `skipped`."""

    study: Study
    report: Report
    skipped: dict[str, str]

    def __repr__(self) -> str:
        return repr(self.report).replace("Report", "Run, with a report", 1)


def run(
    files: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    annotation: AnnotationLike | None = None,
    ontology: PathLike | None = None,
    score: Annotated[str, SCORES] | None = None,
    min_samples: int | None = None,
    min_score: float | None = None,
    ranks: Iterable[int] | str | None = None,
    rank: int | str = "auto",
    restarts: int | None = None,
    title: str | None = None,
    force: bool = False,
    seed: int = 0,
    device: DeviceChoice = "auto",
    memory: int | str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **import_options: Any,
) -> Run:
    """Import files, run every analysis and write the report.

    Run again, it redoes only what has changed, and keeps the options of any result that you have
    tuned. A step that the data cannot support is skipped with a warning, and so is what depends
    on it.

    Args:
        files: Expression files or folders of them, or whatever else `coexa.import_study` takes.
        out: The study's folder, which gets report.html.
        annotation: Genes and their terms, for enrichment and evaluation: a GAF, a GMT, TAIR's GO
            table, or any table with a gene and a term in each row.
        ontology: An OBO file. Genes then also count for the broader terms above their own.
        score: The score of the main network, as for `coexa.network`. By default mutual-rank, with
            an entropy network beside it if there are three experiments of 12 samples.
        min_samples: Smallest experiment to use in the networks, as for `coexa.network`.
        min_score: Threshold of the main network. With no `score`, that is then the network of
            Atias et al. 2009.
        ranks: Numbers of metagenes to try, such as 5:45. By default chosen by the data's size.
        rank: Number of metagenes to keep, or "auto" to choose it from the data.
        restarts: Number of NMF fits at each rank. By default chosen by the data's size.
        title: The report's heading. By default the name of the study's folder.
        force: Replace results that were made with other options, experiments that came from other
            files, and files in the way of the report.
        seed: The same seed gives the same result.
        device: Where to compute. "auto" takes a GPU if there is one.
        memory: The memory to plan for, in bytes or as "2GB". By default what is free.
        workers: Number of tasks to run at once. By default one for each core.
        scheduler: The address of a Dask cluster that shares the study's folder.
        import_options: `samples`, `probes`, `values` and the rest of `coexa.import_study`'s.

    Returns:
        The study, its report, and the steps that were skipped.

    Example:
        done = coexa.run("downloads", "study", annotation="tair.gaf.gz", ontology="go-basic.obo")
        print(done.report.path, done.study.results)
    """
    # A mistaken option must not wait for its step.
    Compute.choose(device, memory, workers, scheduler)
    _require_files(annotation, ontology)
    options = RunOptions(
        annotation=None if annotation is None else GivenAnnotation(annotation, ontology),
        score=NetworkParameters.of(score, min_score, None).score,
        min_samples=optional_whole("min_samples", min_samples, 1),
        min_score=checked_min_score(min_score),
        ranks=parse_ranks(ranks),
        rank=None if rank == "auto" else parse_rank(rank),
        restarts=optional_whole("restarts", restarts, 1),
        seed=require_whole("seed", seed, 0),
        force=force,
        device=device,
        memory=memory,
        workers=workers,
        scheduler=scheduler,
    )
    before = Store(out, create=True)
    require_writable(before, force=force)
    with messages.without_repeats(), ExitStack() as stack:
        store, log = _import(files, before, options, import_options)
        stack.enter_context(store.writing())
        key = options.annotation.key_in(store) if options.annotation else log.annotation
        steps = [step for each in ANALYSES.values() for step in each.steps()]
        if key != log.annotation:
            steps.insert(0, Step("annotation", _check_annotation, after=()))
        context, renderer = RunContext(store, options), None
        if overlaps := gains_by_overlap(context):
            # These start on the core that is idle while the first steps load their libraries.
            renderer = stack.enter_context(renderer_for(context.compute()))
            steps.append(Step("matplotlib", _load_matplotlib, after=("modules",)))
            stack.enter_context(reading_once())
            stack.enter_context(reusing_freed_memory())
        with keeping_workers():
            (side_by_side if overlaps else in_turn)(steps, context)
        _save(store, replace(log, annotation=key, skipped=context.skipped))
        messages.show(messages.Message("Report"))
        if not overlaps:
            release_memory()  # for the processes that draw the figures
        written = write_report(
            context.results,
            ontology=ontology,
            title=title,
            force=force,
            compute=context.compute(),
            started=renderer,
        )
    return Run(Study(store), written, context.skipped)


def _require_files(annotation: AnnotationLike | None, ontology: PathLike | None) -> None:
    if annotation is None and ontology is not None:
        raise CoexaError("an ontology is of use only with an annotation: give `annotation` too")
    for file in (annotation, ontology):
        # Not a pipe either, as several steps read it.
        if isinstance(file, str | os.PathLike) and not Path(file).is_file():
            raise CoexaError(f"{file} is not a file: check its name")


def _import(
    data: Any, before: Store, options: RunOptions, import_options: dict[str, Any]
) -> tuple[Store, RunStatistics]:
    """With the log of the last run, brought up to date.

    A file that has been edited replaces its experiment, if all that the study holds came from
    files that are given again: then nothing can be lost.
    """
    messages.show(messages.Message("Import"))
    if isinstance(data, str | os.PathLike | list | tuple | Iterator):
        data = [data] if isinstance(data, str | os.PathLike) else list(data)
    paths = (
        [path for path in data if isinstance(path, str | os.PathLike)]
        if isinstance(data, list)
        else []
    )
    given = {key_of(str(Path(path).resolve())) for path in paths}
    logs = [each for each in RunLog.all_in(before) if before.records.has(each.key)]
    log = logs[0].statistics if logs else RunStatistics()
    is_own = before.is_empty or (
        log.imported == _contents(before) and bool(given) and given.issuperset(log.files)
    )
    force = options.force or is_own
    study = import_study(data, before.path, force=force, workers=options.workers, **import_options)
    store, earlier = store_of(study), {e.name: e.values_key for e in before.experiments}
    now = {experiment.name: experiment.values_key for experiment in store.experiments}
    if changed := [name for name, key in now.items() if earlier.get(name, key) != key]:
        messages.info(f"Replaced, as the values have changed: {some_of(changed)}")
    if not given.issuperset(log.files):
        messages.info(
            f"{study.path} keeps its earlier experiments, and all {len(store.cells or now)} are "
            "analysed. For these files alone, choose another `out`"
        )
    imported = _contents(store) if is_own and given else None
    log = replace(log, imported=imported, files=tuple(sorted(given)))
    _save(store, log)
    return store, log


def _check_annotation(context: RunContext) -> None:
    """Refuse the wrong file now, and not after minutes of other work."""
    if given := context.options.annotation:
        parameters = AnnotationParameters(exclude_evidence=EXPRESSION_EVIDENCE)
        given.load(context.store, context.store.genes, parameters)


def _load_matplotlib(_: RunContext) -> None:
    """While other steps are in their kernels, and leave the interpreter free."""
    import_module("coexa.engine.figures.style")


def _contents(store: Store) -> str:
    if store.cells:
        return key_of([(entry.name, entry.key) for entry in store.cells])
    return key_of([(e.name, e.values_key, e.rows_key) for e in store.experiments])


def _save(store: Store, log: RunStatistics) -> None:
    inputs = Inputs.of(other=log)
    cached(RunLog, store, RunLog.place_for(), Nothing(), inputs, lambda _: Output(log), force=True)
