"""The steps of a run, in turn and side by side."""

import time
from concurrent.futures import CancelledError
from threading import Barrier, Event
from types import SimpleNamespace

import pandas as pd
import pytest

import coexa
from coexa.engine import pipeline, steps
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core import messages
from coexa.engine.core.compute import Compute
from coexa.engine.store.study import store_of
from tests.report.cases import planted, write_hostile
from tests.report.conftest import without_rendering

_PATIENCE = 20  # seconds, after which a step that should have begun counts as never beginning


def side_by_side(*listed, device="cpu"):
    context = SimpleNamespace(skipped={}, compute=lambda **_: Compute(device, 10**9, 2))
    steps.side_by_side(listed, context)
    return context


def test_a_run_gives_the_same_files_and_messages_either_way(tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "coexa")
    case, said = write_hostile(tmp_path), {}
    for overlaps in (False, True):
        monkeypatch.setattr(pipeline, "gains_by_overlap", lambda _, answer=overlaps: answer)
        caplog.clear()
        with without_rendering():
            coexa.run(case.table, tmp_path / str(overlaps), **case.options)
        said[overlaps] = caplog.messages
    assert said[True] == said[False]
    in_turn, together = (coexa.Study(tmp_path / name) for name in ("False", "True"))
    pd.testing.assert_frame_equal(together.results, in_turn.results)
    files = [path.relative_to(in_turn.path) for path in in_turn.path.rglob("*.tsv")]
    assert len(files) > 25
    for file in files:
        assert (together.path / file).read_text() == (in_turn.path / file).read_text(), file


def test_independent_steps_meet_and_their_messages_keep_the_order(caplog):
    both, second_has_spoken = Barrier(2, timeout=_PATIENCE), Event()

    def first(context):
        both.wait()
        assert second_has_spoken.wait(_PATIENCE)
        messages.warn("first")
        context.skipped["first"] = "why"

    def second(context):
        both.wait()
        messages.warn("second")
        context.skipped["second"] = "why"
        second_has_spoken.set()

    context = side_by_side(Step("a", first, after=()), Step("b", second, after=()))
    assert caplog.messages == list(context.skipped) == ["first", "second"]


@pytest.mark.parametrize(
    "waits", [{"after": ("a",)}, {"after": None}, {"after": (), "on_device": True}]
)
def test_a_step_waits_for_what_it_needs_and_for_the_device(waits):
    order = []

    def slow(_):
        time.sleep(0.05)
        order.append("a")

    first = Step("a", slow, after=(), on_device=True)
    side_by_side(first, Step("b", lambda _: order.append("b"), **waits), device="gpu")
    assert order == ["a", "b"]


@pytest.mark.parametrize("error", [coexa.CoexaError("wrong"), KeyboardInterrupt()])
def test_a_failure_stops_the_other_steps(error):
    has_begun, ends = Event(), []

    def failing(_):
        assert has_begun.wait(_PATIENCE)
        raise error

    def endless(_):
        has_begun.set()
        try:
            for _ in range(100 * _PATIENCE):
                Compute.choose("cpu").map(None, time.sleep, [0.01, 0.01])
        except CancelledError:
            ends.append("stopped")
            raise

    later = Step("c", ends.append, after=("a",))
    with pytest.raises(type(error)):
        side_by_side(Step("a", failing, after=()), Step("b", endless, after=()), later)
    assert ends == ["stopped"]


@pytest.mark.parametrize(
    ("memory", "workers", "overlaps"), [("8GB", 4, True), ("1GB", 4, False), ("8GB", 2, False)]
)
def test_steps_overlap_only_on_a_whole_machine_with_memory_to_spare(
    monkeypatch, memory, workers, overlaps
):
    monkeypatch.setattr(steps, "cores", lambda: 4)
    store = store_of(coexa.import_study({"a": planted()}))
    context = RunContext(store, SimpleNamespace(memory=memory, workers=workers))
    assert steps.gains_by_overlap(context) == overlaps
