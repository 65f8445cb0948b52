"""From files of values to experiments: each file by itself, and single samples joined."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coexa.engine.core.compute import Compute
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.core.messages import Message
from coexa.engine.io.importing.builder import Added, ExperimentBuilder
from coexa.engine.io.importing.cache import ImportCache, Job, SingleSample, TableSamples
from coexa.engine.io.importing.naming import experiment_names
from coexa.engine.io.importing.samples import Sheet, described_by
from coexa.engine.io.importing.single_samples import Group, groups_of, joined
from coexa.engine.io.reading.formats import read_matrices
from coexa.engine.io.reading.matrix import (
    Matrix,
    NoValuesError,
    OnlyResultsError,
    UnmatchedOptionError,
)
from coexa.engine.store.experiment import ImportOptions

# One file stands for all of its kind, and the others may be much leaner.
_SURE_SHARE = 0.5


class Tables:
    """Imports `paths`. `valueless` then says why any that were not `given` by name had nothing."""

    def __init__(
        self,
        paths: Sequence[Path],
        given: Sequence[Path],
        sdrfs: Sequence[Sheet],
        builder: ExperimentBuilder,
        cache: ImportCache,
    ) -> None:
        self.valueless: dict[Path, str] = {}
        self.auxiliary: list[Path] = []
        self._names, self._given, self._sdrfs = experiment_names(paths), set(given), sdrfs
        self._builder, self._cache = builder, cache
        self._sdrf_keys = [sdrf.digest() for sdrf in sdrfs]
        self._singles: dict[Path, SingleSample] = {}
        self._waiting: dict[Path, Matrix] = {}
        self._unread_bytes: Counter[str] = Counter()
        self._unmatched: dict[Path, UnmatchedOptionError] = {}

    def add_all(self, compute: Compute) -> None:
        found = compute.map("Checking files", self._is_known, self._names)
        unread = [path for path, is_in in zip(self._names, found, strict=True) if not is_in]
        known = {experiment.name for experiment in self._builder.addition.study.experiments}
        for path in unread:
            if path.is_file() and self._names[path] not in known:
                self._unread_bytes[path.suffix] += path.stat().st_size
        # After the check for outliers, BLAS's own threads would spin on the cores that parse.
        with one_blas_thread():
            compute.map("Importing", self._read, unread)
        if self._unmatched and len(self._unmatched) == len(self._names):
            raise self._unmatched[min(self._unmatched)]
        singles = {path: self._singles[path] for path in self._names if path in self._singles}
        # Programs leave files of their own in folders beside a sample's result.
        beside = {path.parent for path in singles} - self._given
        self.auxiliary = [path for path in self.valueless if path.parent.parent in beside]
        self.valueless = {
            p: why for p, why in self.valueless.items() if p.parent.parent not in beside
        }
        sheet = self._builder.sheet
        for group in groups_of(singles, self._names, as_one=sheet is not None and sheet.splits):
            self._join(group, compute)

    def _options(self, path: Path) -> ImportOptions:
        """Earlier options hold, unless the file itself is named and is to be replaced."""
        builder = self._builder
        if builder.addition.force and path in self._given:
            return builder.options
        return builder.history.options_for(self._cache.sources([path]), builder.options)

    def _job(self, path: Path) -> Job:
        return Job([path], self._options(path), [self._sdrf_keys, self._names[path]])

    def _is_known(self, path: Path) -> bool:
        return self._stays([path]) or self._add_cached(self._job(path))

    def _stays(self, paths: Sequence[Path]) -> bool:
        is_replaced = self._builder.addition.force and self._given.issuperset(paths)
        return not is_replaced and self._builder.keeps(self._cache.sources(paths))

    def _add_cached(self, job: Job, parts: Sequence[Job] = ()) -> bool:
        if (cached := self._cache.get(job, parts)) is None:
            return False
        if cached.single is not None:
            self._singles[job.files[0]] = cached.single
        # The sheets must still learn which of their rows were of use.
        for name, source, samples in cached.tables:
            described_by(self._sdrfs, source, samples)
            if self._builder.sheet is not None:
                self._builder.sheet.parts(name, source, samples)
        return True

    def _read(self, path: Path) -> None:
        try:
            matrices = self._matrices(path)
        except NoValuesError as error:
            # A pattern such as *.csv catches the results that lie beside the counts.
            if path in self._given and not isinstance(error, OnlyResultsError):
                raise
            self.valueless[path] = str(error)
            return
        self._require_disk(path, sum(matrix.values.nbytes for matrix in matrices))
        name, first = self._names[path], matrices[0]
        if len(matrices) == 1 == len(first.samples):
            series = first.metadata.get("series_id", [""])[0].partition(";")[0]
            self._singles[path] = SingleSample(first.samples[0], series, first.part)
            self._waiting[path] = first
            self._cache.put(self._job(path), [], single=self._singles[path])
        else:
            tables = [(f"{name}-{m.part}" if matrices[1:] else name, m) for m in matrices]
            self._add(self._job(path), tables)

    def _matrices(self, path: Path) -> list[Matrix]:
        """Among several files, an option that does not fit this one may be meant for another."""
        options = self._builder.for_readers(self._options(path))
        try:
            return read_matrices(path, options)
        except UnmatchedOptionError as error:
            if len(self._names) == 1:
                raise
            self._unmatched[path] = error
            note = Message(f"read without the option, since {error}", is_warning=True)
        plain = replace(options, id_column=None, columns=(), measure=None)
        return [matrix.noting(note) for matrix in read_matrices(path, plain)]

    def _require_disk(self, path: Path, nbytes: int) -> None:
        """Judge by the first file with each extension how much room those like it will take."""
        if unread := self._unread_bytes.pop(path.suffix, 0):
            share = _SURE_SHARE * self._builder.rules.least_share_kept
            estimate = share * nbytes * unread / (path.stat().st_size or unread)
            self._builder.addition.study.require_disk(estimate, "this import")

    def _add(self, job: Job, tables: list[tuple[str, Matrix]], parts: Sequence[Job] = ()) -> None:
        added: list[Added] = []
        files = self._cache.sources(job.files)
        for name, matrix in tables:
            metadata = described_by(self._sdrfs, matrix.source, matrix.samples)
            described = matrix.with_metadata(metadata)
            added += self._builder.add_table(name, described, job.options, files)
        listed = [TableSamples(name, matrix.source, matrix.samples) for name, matrix in tables]
        self._cache.put(job, added, parts, tables=listed)

    def _join(self, group: Group, compute: Compute) -> None:
        paths, parts = list(group.samples), [self._job(path) for path in group.samples]
        context = [self._sdrf_keys, group.name, str(group.folder), list(group.samples.values())]
        job = Job(paths, parts[0].options, [context, [part.options for part in parts]])
        if self._stays(paths) or self._add_cached(job, parts):
            return
        if unread := [path for path in paths if path not in self._waiting]:
            read = compute.map("Importing", lambda path: self._matrices(path)[0], unread)
            self._waiting.update(zip(unread, read, strict=True))
        matrix = joined(group, [self._waiting.pop(path) for path in paths])
        self._add(job, [(group.name, matrix)], parts)
