"""Adding experiments to a study: all of them, or after an error none."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from coexa.engine.errors import CoexaError
from coexa.engine.store.catalogue import STORE
from coexa.engine.store.experiment import Experiment, Measurements, save_values
from coexa.engine.store.keys import key_of
from coexa.engine.store.study import Study
from coexa.engine.store.treatment import KindChoice


class Addition:
    """Collects experiments, from any thread. Their values go straight to the store."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._lock = threading.Lock()
        self._fields: dict[str, dict[str, object]] = {}
        self._genes: dict[str, pd.Index[str]] = {}
        self._last_genes: pd.Index[str] = pd.Index([], dtype=str)

    def add(self, measured: Measurements, kind: KindChoice) -> None:
        fields = save_values(self._study.records, measured, kind)
        with self._lock:
            if measured.name in self._fields:
                raise CoexaError(
                    f"{self._fields[measured.name]['source']} and {measured.source} would both be "
                    f"the experiment {measured.name}: rename one"
                )
            # Experiments mostly list the same genes: hold one copy, and look it up once.
            if not measured.genes.equals(self._last_genes):
                self._last_genes = measured.genes
            self._fields[measured.name], self._genes[measured.name] = fields, self._last_genes

    def genes(self) -> "dict[str, pd.Index[str]]":
        """The genes of each experiment added so far."""
        return dict(sorted(self._genes.items()))

    def respell(self, name: str, genes: "pd.Index[str]") -> None:
        """Give an added experiment's genes other spellings, in the same order."""
        self._genes[name] = genes

    def _commit(self, replace: bool) -> None:
        study, genes = self._study, self._study.genes
        experiments = {experiment.name: experiment for experiment in study.experiments}
        rows_keys: dict[int, str] = {}
        # In order of name, so that the gene index does not depend on which task ended first.
        for name, own in self.genes().items():
            if id(own) not in rows_keys:
                rows = genes.get_indexer(own).astype(np.int32)
                new = rows < 0
                rows[new] = np.arange(len(genes), len(genes) + np.count_nonzero(new))
                genes = genes.append(own[new]) if new.any() else genes
                rows_keys[id(own)] = f"rows/{key_of(rows)}"
                study.records.save(rows_keys[id(own)], {"rows": rows}, {})
            added = Experiment(
                **self._fields[name],  # type: ignore[arg-type]
                rows_key=rows_keys[id(own)],
                records=study.records,
            )
            old = experiments.get(name, added)
            if not replace and (old.values_key, old.rows_key) != (added.values_key, added.rows_key):
                raise CoexaError(
                    f"{added.source}: the study has an experiment {name} with other values. "
                    "Rename the new one, or replace the old one with --force"
                )
            if old.samples == added.samples:
                added.metadata.update(old.metadata | added.metadata)
            experiments[name] = added
        names = genes.to_numpy(dtype=object)
        genes_key = f"genes/{key_of(names.tolist())}"
        study.records.save(genes_key, {"genes": names}, {})
        study.list_experiments(list(experiments.values()), genes_key)


@contextmanager
def adding_to(study: Study, *, replace: bool = False) -> Iterator[Addition]:
    """The experiments added in this block join the study when it ends without an error."""
    folder_is_new = study.path is not None and not study.path.exists()
    store_is_new = study.path is not None and not (study.path / STORE).exists()
    try:
        with study.writing():
            try:
                addition = Addition(study)
                yield addition
                addition._commit(replace)
            finally:
                study.drop_unlisted_experiments()
    except BaseException:
        if study.path is not None and store_is_new and not study.experiments:
            shutil.rmtree(study.path if folder_is_new else study.path / STORE, ignore_errors=True)
        raise
