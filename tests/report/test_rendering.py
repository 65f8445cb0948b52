"""The processes that turn figures into files."""

import io

import numpy as np
import psutil
import pytest
from PIL import Image

import coexa
from coexa.engine.figures import style
from coexa.engine.figures.png import as_png
from coexa.engine.figures.rendering import Renderer, render, renderer
from tests.report.cases import planted


def named_bars():
    figure = style.new_figure(1, 2)
    figure.subplots().bar(["$a$", "b"], [1, 2])
    return figure


def test_another_process_gives_the_same_files_and_says_if_it_fails(capfd):
    with style.styled():
        expected = render(named_bars())
    assert b"$a$" in expected.svg
    with renderer(1) as started:
        assert started.render(named_bars) == expected
        for broken in ("no figure", bytes(10**6)):  # more than a pipe holds
            with pytest.raises(coexa.CoexaError, match="ended with code 1"):
                started.render(lambda broken=broken: broken)
    assert "AttributeError" in capfd.readouterr().err


def test_the_processes_end_with_an_interrupted_report():
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt), renderer(2):
        started = set(psutil.Process().children()) - before
        raise KeyboardInterrupt
    assert [process.is_running() for process in started] == [False, False]


def test_a_png_holds_its_pixels_and_its_resolution():
    pixels = np.random.default_rng(0).integers(256, size=(37, 53, 4), dtype=np.uint8)
    Image.open(io.BytesIO(png := as_png(pixels, 300))).verify()
    image = Image.open(io.BytesIO(png))
    np.testing.assert_array_equal(image, pixels)
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_only_changed_figures_are_drawn_again_and_the_report_is_a_fresh_ones(tmp_path, monkeypatch):
    drawn, draw = [], Renderer.render
    monkeypatch.setattr(Renderer, "render", lambda *given: drawn.append(1) or draw(*given))
    study, genes = coexa.import_study({"a": planted()}, tmp_path / "study"), planted().index
    coexa.modules(coexa.network(study))
    terms = {"first": genes[:14], "rest": genes[50:80]}
    changes = [
        lambda: coexa.metagenes(study, rank=3, restarts=2),
        lambda: coexa.enrich(study, terms),
        lambda: coexa.modules(study, method="mcode", force=True),
    ]
    coexa.report(study)
    for change in changes:
        change()
        drawn.clear()
        written = coexa.report(study)
        assert 0 < len(drawn) < len(written.figures) // 2
        fresh = coexa.report(study, tmp_path / f"fresh{changes.index(change)}", title="study")
        for file, expected in zip(written.figures, fresh.figures, strict=True):
            assert file.read_bytes() == expected.read_bytes(), file.name
        assert written.path.read_text() == fresh.path.read_text()
    drawn.clear()
    coexa.report(study, title="Another")
    assert not drawn
