import os

import pytest

import coexa
from bench.report import browser_at, find_chromium
from tests.report.cases import write_hostile


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A whole run on a small study in which every kind of name is dangerous."""
    folder = tmp_path_factory.mktemp("hostile")
    case = write_hostile(folder)
    with pytest.MonkeyPatch.context() as patch:
        # For the painter: such as that a figure's labels do not fit.
        patch.setenv("PYTHONWARNINGS", "error::UserWarning,error::RuntimeWarning")
        case.run = coexa.run(case.table, folder / "study", **case.options)
    return case


@pytest.fixture(scope="session")
def browser():
    if (path := find_chromium()) is None:
        assert not os.environ.get("CI"), "Chromium is missing"
        pytest.skip("needs Chromium")
    with browser_at(path) as started:
        yield started
