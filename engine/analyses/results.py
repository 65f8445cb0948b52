"""The saved results that one report, or one export, is about."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, cast

from coexa.engine.core.errors import CoexaError, some_of
from coexa.engine.core.keys import key_of
from coexa.engine.store.catalogue import Place
from coexa.engine.store.result import R, Result, network_name, require_current
from coexa.engine.store.store import Store

MAIN = "main"
ModuleName = str | int | tuple[float, int]


@dataclass(frozen=True)
class Results:
    """Those of one `network` and of one set of `metagenes`, by name, and those of the whole study.

    A name is None if the study has no such result. `modules` are those that a user has chosen, to
    have figures or files of their own.
    """

    store: Store
    network: str | None
    metagenes: str | None
    modules: tuple[str, ...] = ()
    _loaded: dict[type, list[Result[Any, Any]]] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(
        store: Store,
        network: str | None = None,
        metagenes: str | None = None,
        modules: Iterable[ModuleName] = (),
    ) -> "Results":
        """With no name, the one called main, or else the first."""
        names = _name(store, "network", network), _name(store, "metagenes", metagenes)
        return Results(store, *names, module_names(modules))

    @property
    def key(self) -> str:
        """Changes with anything in the study that a report or an export could show."""
        saved = sorted((place, entry.key) for place, entry in self.store.entries.items())
        return key_of(self.data_key, saved, self.network, self.metagenes, self.modules)

    @property
    def data_key(self) -> str:
        """Changes with the values, the samples' metadata and the genes' names."""
        store = self.store
        return key_of([*store.catalogue.experiments, *store.cells], store.gene_names.key)

    def require_current(self) -> None:
        """Refuse if an experiment was replaced after the network or the metagenes were made."""
        for place, entry in self.store.entries.items():
            if (place.kind, place.name) in (
                ("network", self.network),
                ("metagenes", self.metagenes),
            ):
                inputs = self.store.provenance(place, entry.key).inputs
                require_current(self.store, place, inputs, place.kind)

    def covers(self, place: Place) -> bool:
        """False for what belongs to another network, or to other metagenes."""
        owners = {"networks": self.network, "metagenes": self.metagenes}
        return owners.get(place.folder.partition("/")[0], place.name) == place.name

    def all(self, kind: type[R]) -> list[R]:
        """Those of that class: several if they have labels, such as different annotations."""
        if kind not in self._loaded:
            self._loaded[kind] = [
                each for each in kind.all_in(self.store) if self.covers(each.place)
            ]
        return cast(list[R], self._loaded[kind])

    def first(self, kind: type[R]) -> R | None:
        return next(iter(self.all(kind)), None)


def made_from(kind: type[R], source: Result[Any, Any]) -> list[R]:
    """The saved results of that class that have `source` among their inputs."""
    saved = kind.all_in(source.store, source.name)
    return [each for each in saved if source.reference in each.provenance.inputs.results]


def module_names(given: ModuleName | Iterable[ModuleName]) -> tuple[str, ...]:
    """As text, each once. MCODE's (0.2, 7) is "0.2:7"."""
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    names = (f"{each[0]:g}:{each[1]}" if isinstance(each, tuple) else each for each in listed)
    return tuple(dict.fromkeys(map(str, names)))


def _name(store: Store, kind: str, asked: str | None) -> str | None:
    names = sorted(place.name for place in store.entries if place.kind == kind)
    if asked is None:
        return MAIN if MAIN in names else next(iter(names), None)
    asked = network_name(store, asked) if kind == "network" else asked
    if asked not in names:
        way_out = f"it has {some_of(names)}" if names else f"run `coexa.{kind}` first"
        raise CoexaError(f"the study has no {kind} called {asked}: {way_out}")
    return asked
