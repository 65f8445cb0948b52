"""What each analysis is given for its step in `coexa.run`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, NamedTuple, TypeVar

import msgspec

from coexa.engine.analyses.annotations import AnnotationParameters, GivenAnnotation
from coexa.engine.analyses.results import MAIN, Results
from coexa.engine.core import messages
from coexa.engine.core.compute import Compute, DeviceChoice
from coexa.engine.core.errors import TooLittleDataError
from coexa.engine.store.catalogue import Place
from coexa.engine.store.records import DamagedError
from coexa.engine.store.result import Nothing, P, Result, differences
from coexa.engine.store.store import Store

A = TypeVar("A", bound=AnnotationParameters)


@dataclass(frozen=True)
class RunOptions:
    """As `coexa.run` describes them. None leaves the choice to the analysis."""

    annotation: GivenAnnotation | None
    score: str
    min_samples: int | None
    min_score: float | None
    ranks: tuple[int, ...] | None
    rank: int | None
    restarts: int | None
    seed: int
    force: bool
    device: DeviceChoice
    memory: int | str | None
    workers: int | None
    scheduler: str | None


@dataclass(frozen=True)
class RunStatistics:
    """What one run notes for the next, and for the report.

    `files` are digests of the paths that it was given. `imported` is a digest of the experiments,
    if all came from those files. `annotation` is the key of one that was found to fit the study.
    """

    files: tuple[str, ...] = ()
    imported: str | None = None
    annotation: str | None = None
    skipped: dict[str, str] = field(default_factory=dict)


class RunLog(Result[Nothing, RunStatistics]):
    KIND, FOLDER, FUNCTION = "steps", "run", "run"
    PARAMETERS, STATISTICS = Nothing, RunStatistics


@dataclass
class RunContext:
    """`skipped` gives the reason for each step that the data could not support."""

    store: Store
    options: RunOptions
    skipped: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Read now, since a step unlists the results that were made from the one it replaces.
        self._earlier: dict[Place, dict[str, Any]] = {}
        for place, entry in self.store.entries.items():
            with suppress(DamagedError):
                self._earlier[place] = self.store.provenance(place, entry.key).parameters

    @property
    def results(self) -> Results:
        """What the steps so far have made: the network and the metagenes called main."""
        made = {place.kind for place in self.store.entries if place.name == MAIN}
        network, metagenes = (MAIN if kind in made else None for kind in ("network", "metagenes"))
        return Results(self.store, network, metagenes)

    def compute(self, *, on_device: bool = False) -> Compute:
        """For one step, with the memory that is free now."""
        options = self.options
        if on_device:
            return Compute.choose(
                options.device, options.memory, options.workers, options.scheduler
            )
        return Compute.choose("cpu", options.memory, options.workers)

    def parameters(
        self, kind: type[Result[P, Any]], place: Place, asked: P, default: P | None = None
    ) -> P:
        """`asked`; or those of a result that a user has tuned, unless the run contradicts them.

        `default` is what a run with no options asks for, if that depends on the data.
        """
        if self.options.force or place not in self._earlier:
            return asked
        tuned = msgspec.convert(self._earlier[place], kind.PARAMETERS)
        if tuned == asked or not _keeps_choices(tuned, asked, default or kind.PARAMETERS()):
            return asked
        text = (
            f"Kept the options of the {place} ({differences(tuned, asked)}). "
            "`force=True` replaces them with this run's"
        )
        messages.show(messages.Message(text))
        return tuned

    def annotation_parameters(
        self, given: GivenAnnotation, kind: type[Result[A, Any]], asked: A
    ) -> A | None:
        """None if a saved result must stay as it is, since this run lacks its ontology."""
        place = given.place_of(kind, self.store)
        chosen = self.parameters(kind, place, asked)
        if chosen.ontology == asked.ontology:
            return chosen
        return None if self.store.key_at(place) else replace(chosen, ontology=None)

    @contextmanager
    def announcing(self, name: str) -> Iterator[None]:
        """Announce a step, and skip the rest of it if the data turn out not to support it."""
        messages.show(messages.Message(name.capitalize()))
        try:
            yield
        except TooLittleDataError as error:
            self.skip(name, str(error))

    def skip(self, name: str, reason: str) -> None:
        messages.warn(f"Skipped the {name}: {reason}")
        self.skipped[name] = reason


class Step(NamedTuple):
    """A part of `coexa.run`. It may run beside others, once the steps named in `after` are done.

    None names all earlier steps. Steps `on_device` take turns, if there is a GPU or a cluster.
    """

    name: str
    run: Callable[[RunContext], None]
    after: tuple[str, ...] | None = None
    on_device: bool = False


def _keeps_choices(tuned: object, asked: object, default: object) -> bool:
    """Whether `tuned` has every value in which `asked` departs from the default."""
    if is_dataclass(asked) and type(tuned) is type(asked) is type(default):
        return all(
            _keeps_choices(*(vars(p)[n] for p in (tuned, asked, default))) for n in vars(asked)
        )
    return asked in (default, tuned)
