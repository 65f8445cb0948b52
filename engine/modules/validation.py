"""Whether modules hold in experiments that did not build them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coexa.engine.annotation.matching import checked_positions, positions_in
from coexa.engine.compute import Compute
from coexa.engine.enrichment.significance import benjamini_hochberg
from coexa.engine.errors import CoexaError, require_whole, some_of
from coexa.engine.importing.study_like import StudyLike, as_study
from coexa.engine.modules.analysis import Modules, ModulesLike, as_modules, builders
from coexa.engine.modules.expression import Profiles, log_values, row_means
from coexa.engine.store.experiment import Experiment
from coexa.engine.store.keys import key_of
from coexa.engine.store.stage import Stage, Tables
from coexa.engine.store.study import Study

log = logging.getLogger(__name__)

_VERSION = 1
_FEWEST_SAMPLES = 3
_ROUNDS_A_TASK = 50
_ALPHA = 0.05


@dataclass(frozen=True, repr=False)
class Validation:
    """`coherence` has a row for each module; `expression` one for each module and sample group."""

    experiments: list[str]
    coherence: pd.DataFrame
    expression: pd.DataFrame

    def __repr__(self) -> str:
        held, modules = self.coherence["holds"].sum(), len(self.coherence)
        return f"<Validation: {held:,} of {modules:,} modules hold in {some_of(self.experiments)}>"


def validate(
    study: ModulesLike,
    *,
    name: str = "main",
    against: StudyLike | None = None,
    only: Sequence[str] | None = None,
    by: Sequence[str] = ("experiment",),
    permutations: int = 1000,
    seed: int = 0,
    workers: int | None = None,
) -> Validation:
    """Test each module in experiments that did not build the network.

    A module's coherence is the mean correlation of its pairs of genes within those experiments,
    after turning over the genes that ran against its eigengene. It is compared with that of random
    sets of as many analysed genes.

    Args:
        study: A study, its folder, or its `Network` or `Modules`.
        name: Which of the study's networks.
        against: Another study, or DataFrames, to test in. By default the study's own experiments
            that the network did not use.
        only: The names of the experiments to test in.
        by: The sample-sheet columns to give each module's mean expression by.
        permutations: How many random sets each module is compared with.
        seed: The same seed gives the same result, with any number of workers.
        workers: How many tasks run at once. By default one for each core.
    """
    require_whole("permutations", permutations, 1)
    require_whole("seed", seed, 0)
    compute = Compute.choose("cpu", workers=workers)
    found = as_modules(study, name, compute)
    other = found.study if against is None else as_study(against)
    experiments = _independent(found, other, [only] if isinstance(only, str) else only)
    groups = _groups(experiments, [by] if isinstance(by, str) else by)
    genes = pd.Index(found.nodes["gene"])
    rows = positions_in(other.genes, genes)
    checked_positions(genes, other.genes, "the experiments to test in")

    def make() -> Tables:
        signs, labels = _signs(found, genes), found.summary[["cutoff", "module", "genes"]]
        profiles = Profiles.read(experiments, rows, compute)
        tests = _test(signs, profiles, permutations, seed, compute)
        coherence = pd.concat([labels, tests], axis=1)
        coherence["p_adjusted"] = coherence.groupby("cutoff")["p"].transform(benjamini_hochberg)
        coherence["holds"] = coherence["p_adjusted"] <= _ALPHA
        means = _mean_expression(signs, experiments, rows, groups, compute)
        expression = labels[["cutoff", "module"]].merge(means, left_index=True, right_index=True)
        return {"validation": coherence, "validation_expression": expression.reset_index(drop=True)}

    inputs = [(e.name, e.values_key, e.rows_key) for e in experiments]
    names = [e.name for e in experiments]
    options = {"experiments": names, "permutations": int(permutations), "seed": int(seed)}
    digest = key_of(_VERSION, found.key, inputs, rows, groups.to_dict("list"), options)
    _, tables = Stage(found.study, found.folder, "validation").produce(
        digest, make, [found.source], {"options": options}
    )
    return Validation(names, tables["validation"], tables["validation_expression"])


def _independent(found: Modules, other: Study, only: Sequence[str] | None) -> list[Experiment]:
    used = builders(found.network) if found.network else []
    # The same samples under other names, as in a GEO SuperSeries, are no test either.
    used_samples = set().union(*(_sample_digests(found.study, e) for e in used))
    offered = other.experiments if only is None else other.experiments_named(only)
    circular = [e.name for e in offered if _sample_digests(other, e) & used_samples]
    if circular and only is not None:
        raise CoexaError(f"{some_of(circular)} built the network, and so cannot test its modules")
    if repeated := [name for name in circular if name not in {e.name for e in used}]:
        log.info(f"Left out, as their samples built the network: {some_of(repeated)}")
    if small := [e.name for e in offered if len(e.samples) < _FEWEST_SAMPLES]:
        log.info(f"Left out, with fewer than {_FEWEST_SAMPLES} samples: {some_of(small)}")
    experiments = [e for e in offered if e.name not in (*circular, *small)]
    if not experiments:
        raise CoexaError(
            "there is no experiment that did not build the network. Import more, give another "
            "study with --against, or hold some back with `coexa network --only E1,E2,...`"
        )
    return experiments


def _sample_digests(study: Study, experiment: Experiment) -> set[str]:
    by_name = study.genes[experiment.rows()].argsort()
    return {key_of(sample) for sample in experiment.values_as_read()[by_name].T if sample.any()}


def _groups(experiments: Sequence[Experiment], by: Sequence[str]) -> pd.DataFrame:
    """Each sample's value in each of those columns, or ""."""
    sheet = pd.concat(
        pd.DataFrame({**e.metadata, "experiment": e.name, "sample": e.samples}) for e in experiments
    )
    titles = pd.Index(sheet.columns, dtype=str)
    found = positions_in(titles, pd.Index(by, dtype=str))
    if not len(by) or (found < 0).any():
        unknown = [column for column, at in zip(by, found, strict=True) if at < 0]
        raise CoexaError(
            f"the samples to test in have no column {some_of(unknown) or 'to group by'}; they have "
            f"{some_of(titles, 20)}. `coexa import --samples SHEET` adds more"
        )
    return sheet[titles[pd.unique(found)]].fillna("").reset_index(drop=True)


def _signs(found: Modules, genes: "pd.Index[str]") -> "csr_array[np.float32]":
    """Modules x genes: 1 for a member, or -1 if it runs against the eigengene."""
    members = found.members
    is_opposed = members.get("eigengene_r", pd.Series(1.0, members.index)).to_numpy() < 0
    bounds = np.append(0, found.summary["genes"].cumsum())
    entries = (np.where(is_opposed, -1, 1), genes.get_indexer(pd.Index(members["gene"])), bounds)
    return csr_array(entries, (len(bounds) - 1, len(genes)), dtype=np.float32)


def _test(
    signs: "csr_array[np.float32]", profiles: Profiles, rounds: int, seed: int, compute: Compute
) -> pd.DataFrame:
    # A gene of few experiments would make its module noisier than the random sets.
    usable = np.flatnonzero(2 * profiles.varies.sum(axis=1) >= profiles.varies.shape[1])
    values, varies = profiles.values[usable], profiles.varies[usable].astype(np.float32)
    signs = signs[:, usable]
    tested = np.diff(signs.indptr)
    real = _coherence(signs @ values, abs(signs) @ varies)
    sizes, size_of = np.unique(tested, return_inverse=True)
    largest = sizes.max(initial=0)

    def draw(first: int) -> NDArray[np.float64]:
        """The sets of one round are nested, so each gene's profile is added only once."""
        null = []
        for at in range(first, min(first + _ROUNDS_A_TASK, rounds)):
            chosen = np.random.default_rng([seed, at]).choice(len(usable), largest, replace=False)
            steps = (np.ones(largest, np.float32), chosen, np.append(0, sizes))
            added = csr_array(steps, (len(sizes), len(usable)))
            null.append(_coherence((added @ values).cumsum(0), (added @ varies).cumsum(0)))
        return np.array(null)

    null = np.concatenate(compute.map("Random sets", draw, range(0, rounds, _ROUNDS_A_TASK)))
    null = np.nan_to_num(null)
    as_high = np.array([np.sum(null[:, at] >= r) for at, r in zip(size_of, real, strict=True)])
    mean, spread = null.mean(axis=0)[size_of], null.std(axis=0)[size_of]
    columns = {"coherence": real, "random": mean, "z": _ratio(real - mean, spread)}
    table = pd.DataFrame({"tested_genes": tested, **columns}).round(6)
    return table.assign(p=np.where(np.isnan(real), np.nan, (1 + as_high) / (1 + rounds)))


def _coherence(sums: NDArray[Any], counts: NDArray[Any]) -> NDArray[np.float64]:
    """The squared length of a sum of n unit profiles is n plus all of its pairs' correlations."""
    sums, counts = sums.astype(np.float64), counts.astype(np.float64)
    return _ratio((sums**2).sum(axis=1) - counts.sum(axis=1), (counts * (counts - 1)).sum(axis=1))


def _mean_expression(
    signs: "csr_array[np.float32]",
    experiments: Sequence[Experiment],
    rows: NDArray[np.intp],
    groups: pd.DataFrame,
    compute: Compute,
) -> pd.DataFrame:
    """A row for each module, whose place is the index, and each group of samples."""

    def totals(experiment: Experiment) -> NDArray[np.float64]:
        logs = log_values(experiment, rows)
        level, change = np.nan_to_num(logs), np.nan_to_num(logs - row_means(logs))
        return np.array([abs(signs) @ ~np.isnan(logs), abs(signs) @ level, signs @ change])

    by_sample = np.concatenate(compute.map("Mean expression", totals, experiments), axis=2)
    parts = []
    for column, cells in groups.items():
        for value, samples in cells[cells != ""].groupby(cells).groups.items():
            count, level, change = by_sample[:, :, np.asarray(samples)].sum(axis=2)
            means = _ratio(np.array([level, change]), count).round(6) + 0  # never -0
            group = {"column": column, "value": value, "samples": len(samples)}
            parts.append(pd.DataFrame({**group, "expression": means[0], "change": means[1]}))
    return pd.concat(parts).sort_index(kind="stable")


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(above / np.where(below > 0, below, np.nan))
