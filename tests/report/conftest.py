import os
from contextlib import contextmanager
from threading import Lock
from types import SimpleNamespace

import pytest

import coexa
from bench.report import browser_at, find_chromium
from coexa.engine.figures.rendering import Rendered
from tests.cells.cases import simulated
from tests.report.cases import write_hostile, write_planted, write_with_traits

_BLANK = Rendered(b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 504 216"/>', b"")


@contextmanager
def without_rendering(*, is_drawn=False):
    """Rendering is most of a small run's time. If `is_drawn`, the figures are still made."""

    @contextmanager
    def renderer(_):
        lock = Lock()

        def render(draw):
            with lock:
                assert not is_drawn or draw().axes
            return _BLANK

        yield SimpleNamespace(render=render)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coexa.engine.report.writing.renderer", renderer)
        yield


@pytest.fixture
def undrawn():
    with without_rendering():
        yield


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A whole run on a small compendium in which every kind of name is dangerous.

    Beside the run's own results it has the network "paper", with MCODE's modules.
    """
    folder = tmp_path_factory.mktemp("hostile")
    case = write_hostile(folder)
    study = coexa.import_study(case.table, folder / "study", samples=case.options["samples"])
    paper = coexa.modules(coexa.network(study, min_score=0.5, name="paper"))
    coexa.enrich(paper, case.options["annotation"])
    with pytest.MonkeyPatch.context() as patch:
        # For the renderer's processes: such as that a figure's labels do not fit.
        patch.setenv("PYTHONWARNINGS", "error::UserWarning,error::RuntimeWarning")
        case.run = coexa.run(case.table, folder / "study", **case.options)
    return case


@pytest.fixture(scope="session")
def with_traits(tmp_path_factory):
    """A run on one experiment, with metadata for its samples and names for its genes."""
    folder = tmp_path_factory.mktemp("traits")
    case = write_with_traits(folder)
    with without_rendering(is_drawn=True):
        case.run = coexa.run(case.table, folder / "study", rank=3, restarts=2, **case.options)
    with without_rendering():
        coexa.compare(case.run.study, by="tissue")
        coexa.report(case.run.study)
    return case


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    file = write_planted(folder, "noise", programs=0)
    with without_rendering(is_drawn=True):
        return SimpleNamespace(run=coexa.run(file, folder / "study", rank=3, restarts=2))


@pytest.fixture(scope="session")
def cells(tmp_path_factory):
    """Single cells: a report of their metagenes `alone`, and that of a whole run."""
    folder, data, options = (
        tmp_path_factory.mktemp("cells"),
        simulated(900),
        {"rank": 4, "restarts": 2},
    )
    data.var_names = [f"g{at:03}" for at in range(data.n_vars)]
    with without_rendering():
        study = coexa.import_study(data, folder / "study")
        alone = coexa.report(coexa.metagenes(study, **options).study, folder / "alone")
        return SimpleNamespace(data=data, alone=alone, run=coexa.run(data, study.path, **options))


@pytest.fixture(scope="session")
def browser():
    if (path := find_chromium()) is None:
        assert not os.environ.get("CI"), "Chromium is missing"
        pytest.skip("needs Chromium")
    with browser_at(path) as started:
        yield started


@pytest.fixture
def open_report(browser):
    """Opens a report's page. Any console message, error or request for more fails the test."""
    contexts, problems = [], []

    def opened(path, address="", *, on_phone=False):
        phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
        contexts.append(browser.new_context(**phone if on_phone else {}))
        page, own = contexts[-1].new_page(), (path.as_uri(), "data:", "blob:")
        page.set_default_timeout(20_000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda asked: asked.url.startswith(own) or problems.append(asked.url))
        page.goto(path.as_uri() + address)
        page.wait_for_selector("#search:enabled")
        return page

    yield opened
    for context in contexts:
        assert context.pages[0].evaluate("window.hacked") is None
        context.close()
    assert problems == []
