"""Doing the steps of a run: in turn, or side by side where one does not need the other."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from copy import copy
from importlib import import_module
from queue import SimpleQueue
from threading import Event, Semaphore

from coexa.engine.analyses.network.result import Network
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core import messages
from coexa.engine.core.compute import AMPLE_MEMORY, stopped_by
from coexa.engine.core.machine import cores, one_blas_thread
from coexa.engine.core.messages import Message
from coexa.engine.store.records import DamagedError

_AT_ONCE = 4
# The steps of a larger study keep every core busy by themselves, and may need all of the memory.
_MOST_VALUES = 20_000_000
# A thread can be handed a package that another has only half imported, so these come first.
_LIBRARIES = ("numba", "scipy.cluster.hierarchy", "scipy.optimize", "scipy.special")


def in_turn(steps: Sequence[Step], context: RunContext) -> None:
    for step in steps:
        step.run(context)


def gains_by_overlap(context: RunContext) -> bool:
    """Whether a small study has its work ahead, on a whole machine with memory to spare.

    Not with single cells, whose network adds metacells to the study.
    """
    store, compute, is_built = context.store, context.compute(), False
    with suppress(DamagedError):
        is_built = any(not each.replaced_experiments() for each in context.results.all(Network))
    values = sum(own.gene_count * len(own.samples) for own in store.experiments)
    has_room = compute.workers >= cores() > 1 and compute.memory >= AMPLE_MEMORY
    return has_room and values <= _MOST_VALUES and not (store.cells or is_built)


def side_by_side(steps: Sequence[Step], context: RunContext) -> None:
    """The results and the messages are those of `in_turn`, and come in the same order."""
    compute = context.compute(on_device=True)
    shares_device = compute.uses_gpu or bool(compute.scheduler)
    for name in _LIBRARIES:
        import_module(name)
    stop, places = Event(), Semaphore(_AT_ONCE)
    futures: dict[Step, Future[dict[str, str]]] = {}
    queues: dict[Step, SimpleQueue[Message | None]] = {step: SimpleQueue() for step in steps}

    def must_precede(earlier: Step, step: Step) -> bool:
        is_needed = step.after is None or earlier.name in step.after
        return is_needed or (shares_device and earlier.on_device and step.on_device)

    def run(step: Step, earlier: list[Future[dict[str, str]]]) -> dict[str, str]:
        own = copy(context)
        own.skipped = {}
        try:
            for future in earlier:
                future.result()
            with places, stopped_by(stop), messages.diverted(queues[step].put):
                step.run(own)
        finally:
            queues[step].put(None)
        return own.skipped

    with one_blas_thread(), ThreadPoolExecutor(len(steps)) as pool:
        try:
            for step in steps:
                earlier = [future for each, future in futures.items() if must_precede(each, step)]
                futures[step] = pool.submit(copy_context().run, run, step, earlier)
            for step, future in futures.items():
                for message in iter(queues[step].get, None):
                    messages.show(message)
                context.skipped |= future.result()
        finally:
            stop.set()
