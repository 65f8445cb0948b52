"""Files and folders: finding them, reading them, and joining single samples."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from coexa.engine.compute import Compute
from coexa.engine.errors import CoexaError, some_of
from coexa.engine.importing.intake import Intake
from coexa.engine.importing.naming import DATA_EXTENSION, experiment_names, folder_of, stem_of
from coexa.engine.importing.samples import Sheet, described_by
from coexa.engine.reading.formats import Role, read_matrices, role_of
from coexa.engine.reading.matrix import Matrix, Note, NoValuesError, side_by_side
from coexa.engine.reading.sample_sheet import read_sample_sheet
from coexa.engine.store.catalogue import STORE

_NOT_DATA = re.compile(
    r"(?i)(samples|(.*[._-])?(readme|idf|adf|filelist|sample_?sheet|metadata|coldata))\."
)
# What tools call their result, in a folder for each sample.
_IN_SAMPLE_FOLDER = ("quant", "abundance")


def import_files(
    given: Sequence[Path],
    intake: Intake,
    compute: Compute,
    *,
    cdf: Path | None,
    samples_in_rows: bool,
) -> None:
    passed_over: list[Path] = []
    valueless: list[str] = []
    by_role: dict[Role, list[Path]] = {"values": [], "cel": [], "cdf": [], "sdrf": []}
    for path in _files(given, intake, passed_over):
        by_role[role_of(path)].append(path)
    sdrfs = [Sheet(read_sample_sheet(path)) for path in by_role["sdrf"]]
    names = experiment_names(by_role["values"])

    def add(name: str, matrix: Matrix) -> None:
        metadata = described_by(sdrfs, matrix.source, matrix.samples)
        intake.add_table(name, matrix.with_metadata(metadata))

    def read(path: Path) -> Matrix | None:
        """Returns a single sample, which must wait for the others."""
        try:
            matrices = read_matrices(path, samples_in_rows=samples_in_rows)
        except NoValuesError as error:
            if path in given:
                raise
            valueless.append(str(error))
            return None
        if len(matrices) == 1 == len(matrices[0].samples):
            return matrices[0]
        for matrix in matrices:
            add(f"{names[path]}-{matrix.part}" if matrices[1:] else names[path], matrix)
        return None

    # After the check for outliers, BLAS's own threads would spin on the cores that parse.
    with threadpool_limits(1, "blas"):
        returned = zip(names, compute.map("Importing", read, names), strict=True)
    singles = {path: matrix for path, matrix in returned if matrix is not None}
    for name, matrix in _joined(singles, names, intake.sheet is not None and intake.sheet.splits):
        add(name, matrix)
    if by_role["cel"]:
        from coexa.engine.importing.arrays import Scans, import_arrays

        import_arrays(Scans(by_role["cel"], by_role["cdf"], cdf), sdrfs, intake, compute)
    if not intake.account.by_experiment:
        if valueless:
            raise CoexaError(min(valueless))
        raise CoexaError(
            f"there are no expression values in {some_of(given)}: give tables, or CEL files. "
            "An SDRF or a CDF goes with the files that it describes"
        )
    notes = intake.account.general
    notes += [Note(f"Left out: {why}", True) for why in sorted(valueless)]
    notes += [
        Note(f"{s.path} describes none of the samples", True) for s in sdrfs if not s.is_used()
    ]
    if passed_over:
        notes.append(Note(f"Files that are not expression data: {some_of(sorted(passed_over))}"))


def _files(given: Sequence[Path], intake: Intake, passed_over: list[Path]) -> list[Path]:
    """Each file once, however often it is given."""
    found = {}
    for path in given:
        for file in _inside(path, passed_over) if path.is_dir() else [path]:
            found[file.resolve()] = file
    if intake.sheet is not None:
        found.pop(intake.sheet.path.resolve(), None)
    # A probe map may also be data, as a GDS file is; then it is named twice.
    if (probes := intake.rules.probes) is not None and probes.map.path not in given:
        found.pop(probes.map.path.resolve(), None)
    return list(found.values())


def _inside(folder: Path, passed_over: list[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$", "__")) or (path / STORE).exists():
            continue
        if path.is_dir() and not path.is_symlink() and not (folder / STORE).exists():
            yield from _inside(path, passed_over)
        elif path.is_file() and DATA_EXTENSION.search(path.name) and not _NOT_DATA.match(path.name):
            yield path
        else:
            passed_over.append(path)


def _joined(
    singles: dict[Path, Matrix], names: dict[Path, str], as_one: bool
) -> Iterator[tuple[str, Matrix]]:
    """By GEO series and platform, or else by folder; or all as one, for a sheet to split."""
    groups: dict[tuple[str, str, Path], dict[Path, Matrix]] = {}
    headings = Counter(matrix.samples[0] for matrix in singles.values())
    for path, matrix in singles.items():
        folder, sample = path.parent, names[path]
        if stem_of(path) in _IN_SAMPLE_FOLDER:
            folder, sample = folder_of(path).parent, folder_of(path).name
        # A heading that other files have too, such as count, names no sample.
        if not matrix.samples[0] or headings[matrix.samples[0]] > 1:
            matrix = replace(matrix, samples=[sample])
        series = matrix.metadata.get("series_id", [""])[0].partition(";")[0]
        key = (series or folder.resolve().name, matrix.part, folder)
        groups.setdefault(next(iter(groups), key) if as_one else key, {})[path] = matrix
    platforms = Counter(name for name, _, _ in groups)
    for (name, platform, folder), members in groups.items():
        if len(members) == 1:
            yield from ((names[path], matrix) for path, matrix in members.items())
        else:
            matrix = side_by_side(str(folder), list(members.values()))
            name += f"-{platform}" if platform and platforms[name] > 1 else ""
            yield name, matrix.noting(Note(f"joined from {len(members):,} files of one sample"))
