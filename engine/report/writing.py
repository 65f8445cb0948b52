"""`coexa.report`: the page and the figures' files."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from coexa.engine.analyses.analysis import Finding, ReportFigure
from coexa.engine.analyses.enrichment.parents import save_parent_terms
from coexa.engine.analyses.output import origin_of
from coexa.engine.analyses.results import ModuleName, Results
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError
from coexa.engine.core.files import Origin, OutputFolder, PathLike, Writer
from coexa.engine.core.keys import key_of
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.core.tsv import save_tsv
from coexa.engine.figures.rendering import Rendered, Renderer, renderer
from coexa.engine.io.importing.study_like import as_store
from coexa.engine.report.contents import Contents, findings_of
from coexa.engine.store.store import Store
from coexa.engine.store.study import Study

PAGE, FIGURES = "report.html", "figures"
_CAPTIONS = f"{FIGURES}/captions.tsv"
_MOST_RENDERERS = 4  # which one process can keep busy
_BYTES_PER_RENDERER = 300_000_000
_FIGURES_AHEAD = 8  # are made and wait for a renderer, which then stays busy during a slow one


@dataclass(frozen=True, repr=False)
class Report:
    """The page's `path`, the SVG and PNG files of the `figures`, and the `findings` it opens on."""

    path: Path
    figures: list[Path]
    findings: list[Finding]

    def __repr__(self) -> str:
        return f"<Report at {self.path}: {', '.join(f.headline for f in self.findings)}>"


def report(
    study: Study | PathLike,
    out: PathLike | None = None,
    *,
    network: str | None = None,
    metagenes: str | None = None,
    modules: Sequence[ModuleName] = (),
    ontology: PathLike | None = None,
    title: str | None = None,
    force: bool = False,
) -> Report:
    """Write a study's results as report.html, which works offline, with figures/ beside it.

    It shows whatever has been run in the study. Only the figures that have changed are drawn again.

    Args:
        study: A `Study` or its folder.
        out: The folder to write in. By default the study's. A study in memory needs one.
        network: The network whose modules and figures are shown. By default main, or the first.
        metagenes: The metagenes to show. By default main, or the first.
        modules: The modules that get a figure of their own, such as Mod3, or 0.2:7 for
            MCODE's seventh at cutoff 0.2. By default the first three with different terms.
        ontology: An OBO file, to group the metagenes' terms under broader ones in their pies.
        title: The report's heading. By default the name of the study's folder.
        force: Replace files that coexa did not write, or a report in `out` that was made with
            other options or from another study.

    Returns:
        The paths of the page and the figures, and the findings of the first page.

    Example:
        written = coexa.report("study", title="Stress experiments")
        print(written.path, written.findings)
    """
    store = as_store(study)
    # A report for another folder leaves the study as it is, which may be read-only.
    with store.writing() if _is_own(store, out) or ontology else nullcontext():
        results = Results.of(store, network, metagenes, modules)
        return write_report(results, out, ontology=ontology, title=title, force=force)


def require_writable(store: Store, *, force: bool = False) -> None:
    """Refuse now, before any analysis, if the study's own report would be refused at the end."""
    assert store.path is not None
    # Writing lists the report of a study that is still in an older format.
    with nullcontext() if store.is_empty else store.writing():
        folder = OutputFolder(store.path, force=force)
        folder.require_replaceable([PAGE, _CAPTIONS, *_own_figures(folder)], Origin())


def renderer_for(compute: Compute) -> AbstractContextManager[Renderer]:
    return renderer(min(compute.within(_BYTES_PER_RENDERER).workers, _MOST_RENDERERS))


def write_report(
    results: Results,
    out: PathLike | None = None,
    *,
    ontology: PathLike | None = None,
    title: str | None = None,
    force: bool = False,
    compute: Compute | None = None,
    started: Renderer | None = None,
) -> Report:
    if (path := results.store.path if out is None else Path(out)) is None:
        raise CoexaError("a study in memory has no folder for its report: give `out`")
    results.require_current()
    if ontology is not None:
        save_parent_terms(results, Path(ontology))
    folder = OutputFolder(path, force=force)
    origin = origin_of(results, path, results.network, results.metagenes, results.modules, title)
    if _is_own(results.store, out):
        # It is only a view of the study's results, so one with other options may replace it.
        origin = Origin(inputs=key_of(origin))
    if (figures := _current_figures(folder, origin)) is not None:
        return Report(path / PAGE, [path / name for name in figures], findings_of(results))
    folder.require_replaceable([PAGE, _CAPTIONS], origin)
    heading = title or (results.store.path or path).resolve().name
    compute = compute or Compute.choose("cpu")
    # Its processes start first, to load matplotlib while this one does.
    with nullcontext(started) if started else renderer_for(compute) as started:
        figures, findings = _write(folder, origin, results, heading, started, compute)
    return Report(path / PAGE, [path / name for name in figures], findings)


def _is_own(store: Store, out: PathLike | None) -> bool:
    return store.path is not None and Path(out or store.path).resolve() == store.path.resolve()


def _current_figures(folder: OutputFolder, origin: Origin) -> list[str] | None:
    """None unless the whole report is there, and up to date.

    The captions are written before the figures and the page after them, so both vouch for those.
    """
    if not (folder.is_current(PAGE, origin) and folder.is_current(_CAPTIONS, origin)):
        return None
    files = _files_of(pd.read_csv(folder.path / _CAPTIONS, sep="\t")["figure"].tolist())
    return files if all(map(folder.is_unedited, files)) else None


def _write(
    folder: OutputFolder,
    origin: Origin,
    results: Results,
    heading: str,
    started: Renderer,
    compute: Compute,
) -> tuple[list[str], list[Finding]]:
    from coexa.engine.report.html import page
    from coexa.engine.report.payload import payload

    contents = Contents.of(results)
    names = [figure.name for figure in contents.figures]
    folder.require_replaceable(files := _files_of(names), origin)
    origins = [_origin_of_figure(figure, origin, results) for figure in contents.figures]

    def picture(figure: ReportFigure, own: Origin) -> Rendered:
        pair = _files_of([figure.name])
        if all(folder.is_current(name, own) for name in pair):
            return Rendered(*((folder.path / name).read_bytes() for name in pair))
        return started.render(figure.draw)

    tasks: list[Callable[[], Any]] = [partial(payload, results, contents.tables)]
    tasks += [partial(picture, *each) for each in zip(contents.figures, origins, strict=True)]
    # The last figures are the quickest to make, so they give the renderers work soonest.
    with one_blas_thread():
        threads = replace(compute, workers=_FIGURES_AHEAD)
        data, *drawn = threads.map("Figures", lambda task: task(), tasks[::-1])[::-1]
    text = page(heading, contents, dict(zip(names, drawn, strict=True)), data)

    captions = [(figure.name, figure.title, figure.caption) for figure in contents.figures]
    table = pd.DataFrame(captions, columns=["figure", "title", "caption"])
    folder.write({_CAPTIONS: partial(save_tsv, table)}, origin)
    for name, rendered, own in zip(names, drawn, origins, strict=True):
        folder.write(dict(zip(_files_of([name]), map(_writer, rendered), strict=True)), own)
    folder.remove(set(_own_figures(folder)) - {*files, _CAPTIONS})
    folder.write({PAGE: _writer(text.encode())}, origin)
    return files, contents.findings


def _origin_of_figure(figure: ReportFigure, of_report: Origin, results: Results) -> Origin:
    if not figure.inputs:
        return of_report
    return replace(of_report, inputs=key_of(version("coexa"), results.data_key, figure.inputs))


def _files_of(figures: list[str]) -> list[str]:
    return [f"{FIGURES}/{name}.{kind}" for name in figures for kind in Rendered._fields]


def _own_figures(folder: OutputFolder) -> list[str]:
    return [name for name in folder.names() if name.startswith(f"{FIGURES}/")]


def _writer(content: bytes) -> Writer:
    return lambda path: path.write_bytes(content)
