"""Testing modules and metagenes against the samples' metadata, and saving the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.analyses.cells.selection import ChosenCells
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.modules.given import GivenModules
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.selection import Conditions, experiments_of, select_samples, with_samples
from coexa.engine.analyses.traits.donors import Units, units_of
from coexa.engine.analyses.traits.result import (
    GivenModuleTraits,
    MetageneTraits,
    ModuleTraits,
    TraitParameters,
    Traits,
    TraitStatistics,
    TraitTests,
)
from coexa.engine.core import messages
from coexa.engine.core.checkpoints import Arrays
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError, TooLittleDataError, some_of
from coexa.engine.methods.traits.association import (
    Associations,
    adjust,
    associate,
    gene_significance,
)
from coexa.engine.methods.traits.columns import Column, is_category, read_columns
from coexa.engine.methods.traits.model import CONFOUNDED, EXPLAINED, Model, build_model
from coexa.engine.methods.traits.regression import Floats
from coexa.engine.store.experiment import Experiment
from coexa.engine.store.provenance import Inputs
from coexa.engine.store.result import Output, Result, cached

_BYTES_PER_VALUE = 120  # for copies and fits of several traits at once, and to spare
_NAMED = 12


@dataclass(frozen=True)
class _Subject:
    """Modules or metagenes. `keys` identifies each, and `members` has their genes.

    `profiles` is samples x modules or metagenes, indexed by experiment and sample. Metagenes of
    single cells have `cells` for its rows, and no `experiments`.
    """

    kind: type[TraitTests]
    result: Result[Any, Any]
    experiments: list[Experiment]
    keys: pd.DataFrame
    profiles: pd.DataFrame
    members: pd.DataFrame
    cells: ChosenCells | None = None


@dataclass(frozen=True)
class _Sheet:
    """The metadata of some samples: its columns as they were read, and the model of them.

    For cells and metacells, the samples are `units`.
    """

    columns: dict[str, Column]
    model: Model
    units: Units | None


def cached_traits(
    modules: Modules | None,
    metagenes: Metagenes | None,
    parameters: TraitParameters,
    compute: Compute,
    *,
    force: bool = False,
) -> Traits:
    """The two are tested together, since they share one false discovery rate."""
    subjects = [_of_modules(modules, parameters.where)] if modules and len(modules.summary) else []
    subjects += [_of_metagenes(metagenes, parameters.where)] if metagenes else []
    if not subjects:
        raise TooLittleDataError("there are no modules or metagenes to test")
    metadata: list[object] = [[e.metadata for e in subject.experiments] for subject in subjects]
    metadata += [[e.table_key for e in s.cells.entries] for s in subjects if s.cells]
    shared = metadata, [subject.result.key for subject in subjects]

    @cache
    def tested() -> list[tuple[_Sheet, Associations]]:
        sheets: list[_Sheet] = []
        for subject in subjects:
            is_read = sheets and subject.experiments == subjects[0].experiments
            sheets.append(sheets[0] if is_read else _read_sheet(subject, parameters))
        _require_a_trait([sheet.model for sheet in sheets])
        pairs = zip(subjects, sheets, strict=True)
        found = [
            associate(_profiles(subject, sheet), sheet.model, compute) for subject, sheet in pairs
        ]
        return list(zip(sheets, adjust(found), strict=True))

    def output(at: int, _: str) -> Output[TraitStatistics]:
        (sheet, found), all_tests = tested()[at], sum(len(each.tests) for _, each in tested())
        _describe_columns(sheet, parameters)
        return _output(subjects[at], sheet, found, all_tests, compute)

    saved: dict[str, Any] = {}
    with messages.without_repeats():
        for at, subject in enumerate(subjects):
            kind, source = subject.kind, subject.result
            inputs = Inputs.of(results=[source.reference], other=shared)
            place, make = kind.place_for(source.name), partial(output, at)
            result = cached(kind, source.store, place, parameters, inputs, make, force=force)
            saved[kind.NOUN] = result
    return Traits(saved.get("module"), saved.get("metagene"))


def _of_modules(modules: Modules, where: Conditions) -> _Subject:
    modules.require_current()
    members = modules.members[[*modules.key_columns, "gene"]].assign(kme=modules.kme)
    nodes = modules.nodes[["gene"]]
    # Whole numbers stay whole beside the empty cells of the genes that are in no module.
    whole = dict.fromkeys(members[modules.key_columns].select_dtypes("integer"), "Int64")
    members = pd.concat([members.astype(whole), nodes[~nodes["gene"].isin(members["gene"])]])
    keys, profiles = modules.summary[modules.key_columns], modules.eigengene_matrix()
    covered = set(profiles.index)
    experiments = [
        with_samples(e, columns)
        for e in modules.store.experiments
        if (columns := [at for at, name in enumerate(e.samples) if (e.name, name) in covered])
    ]
    kind = GivenModuleTraits if isinstance(modules, GivenModules) else ModuleTraits
    return _Subject(kind, modules, select_samples(experiments, where), keys, profiles, members)


def _of_metagenes(metagenes: Metagenes, where: Conditions) -> _Subject:
    keys, members = metagenes.summary[["metagene"]], metagenes.members
    members = members[["metagene", "gene", "weight"]]
    if metagenes.is_of_cells:
        cells = metagenes.cells.where(where)
        usages = metagenes.activity[cells.is_chosen[metagenes.cells.is_chosen]]
        return _Subject(MetageneTraits, metagenes, [], keys, usages, members, cells)
    names = set(metagenes.clusters["experiment"])
    experiments = [each for each in experiments_of(metagenes) if each.name in names]
    profiles = metagenes.activity.set_axis(_samples_of(experiments))
    experiments = select_samples(experiments, where)
    return _Subject(MetageneTraits, metagenes, experiments, keys, profiles, members)


def _samples_of(experiments: Sequence[Experiment]) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples([(e.name, name) for e in experiments for name in e.samples])


def _read_sheet(subject: _Subject, parameters: TraitParameters) -> _Sheet:
    experiments, cells = subject.experiments, subject.cells
    tables = [pd.DataFrame(e.metadata, range(len(e.samples)), dtype=str) for e in experiments]
    metadata = cells.metadata if cells else pd.concat(tables, ignore_index=True)
    batches = np.repeat(np.arange(len(experiments)), [len(e.samples) for e in experiments])
    if units := units_of(metadata, cells or experiments, parameters):
        metadata, batches = units.metadata, units.blocks
    clusters = [cells.cell_type or ""] if cells else []  # which are often numbered
    columns = read_columns(metadata, [*parameters.categories, *clusters])
    if not columns:
        raise TooLittleDataError(
            "the samples have no traits: import them again with a sample sheet, as `samples`"
        )
    # The experiment is always allowed for.
    covariates = [name for name in parameters.covariates if name != "experiment"]
    named = [*(parameters.columns or ()), *covariates, *parameters.categories]
    if unknown := [name for name in named if name not in columns]:
        raise CoexaError(
            f"the samples have no column {some_of(unknown)}; they have {some_of(columns, 30)}"
        )
    if empty := [name for name in covariates if not columns[name].values.count()]:
        raise CoexaError(f"no sample has a value of {some_of(empty)}: take it out of `covariates`")
    return _Sheet(columns, build_model(columns, batches, parameters.columns, covariates), units)


def _profiles(subject: _Subject, sheet: _Sheet) -> Floats:
    aligned = subject.profiles
    if not subject.cells:
        aligned = aligned.reindex(_samples_of(subject.experiments))
    if sheet.units:
        return sheet.units.means(aligned.to_numpy().T)
    return np.ascontiguousarray(aligned.to_numpy(np.float64).T)


def _require_a_trait(models: Sequence[Model]) -> None:
    """A trait that is confounded is an answer too."""
    if not any(m.columns["skipped"].isin(["", CONFOUNDED, EXPLAINED]).any() for m in models):
        reasons = _with_reasons(models[0].columns)
        raise TooLittleDataError(f"no column of the samples' metadata can be tested: {reasons}")


def _with_reasons(columns: pd.DataFrame) -> str:
    by_reason = columns.groupby("skipped", sort=False)["column"]
    return "; ".join(f"{some_of(names)} ({reason})" for reason, names in by_reason)


def _describe_columns(sheet: _Sheet, parameters: TraitParameters) -> None:
    table, traits = sheet.model.columns, sheet.model.values.columns
    covariates = [sheet.columns[name] for name in parameters.covariates if name in sheet.columns]
    if sheet.units:
        sheet.units.describe()
    for column in covariates:
        values = column.values
        reading = f"{values.nunique()} groups" if is_category(values) else "a number"
        messages.info(f"The covariate {column.name} is read as {reading}")
        if lacking := values.isna().sum():
            messages.warn(f"Left out {lacking:,} of the samples, which lack {column.name}")
    for column in [*covariates, *(sheet.columns[name] for name in traits)]:
        if column.unread:
            messages.warn(
                f"{column.name} is read as numbers, so these count as missing: "
                + some_of(column.unread)
            )
    say = messages.warn if parameters.columns or traits.empty else messages.info
    if (confounded := table["column"][table["skipped"] == CONFOUNDED]).size:
        say(
            f"{some_of(confounded, _NAMED)} {CONFOUNDED}: within each experiment all samples have "
            "the same value, so any effect could be a batch effect. Not tested"
        )
    if (others := table[~table["skipped"].isin(["", CONFOUNDED, "a covariate"])]).size:
        say(f"Not tested: {_with_reasons(others)}")


def _values(
    subject: _Subject, units: Units | None, genes: NDArray[np.intp], compute: Compute
) -> Iterator[Floats]:
    """Genes x samples, in as few parts as the memory allows: each reads every experiment."""
    if units and subject.cells:
        yield units.mean_logs(subject.cells, genes)
        return
    expression = subject.result.store.expression(subject.experiments)
    count = len(genes) * sum(len(each.samples) for each in subject.experiments)
    cuts = min(_BYTES_PER_VALUE * count // compute.memory, len(genes))
    for some in np.array_split(genes, cuts + 1):
        values = expression.values_of(some)
        yield units.means(values) if units else values


def _output(
    subject: _Subject, sheet: _Sheet, found: Associations, all_tests: int, compute: Compute
) -> Output[TraitStatistics]:
    def with_keys(table: pd.DataFrame) -> pd.DataFrame:
        keys = subject.keys.take(table.index.to_numpy()).reset_index(drop=True)
        return keys.join(table.reset_index(drop=True))

    model, members, units = sheet.model, subject.members, sheet.units
    rows, genes = pd.factorize(subject.result.store.genes.get_indexer(pd.Index(members["gene"])))
    parts = [gene_significance(v, model, compute) for v in _values(subject, units, genes, compute)]
    significance = pd.concat(parts).take(rows).reset_index(drop=True)
    tables = {
        "traits": with_keys(found.tests),
        "trait_groups": with_keys(found.groups.sort_index(kind="stable")),
        "trait_columns": model.columns,
        "gene_significance": members.reset_index(drop=True).join(significance),
        "values": model.values,
    }
    arrays: Arrays = {
        "profiles": _profiles(subject, sheet),
        "experiments": model.design.experiments,
        "covariates": model.design.covariates,
    }
    names = subject.profiles.columns.tolist()
    unit = units.name if units else ""
    return Output(TraitStatistics(names, all_tests, len(subject.experiments), unit), tables, arrays)
