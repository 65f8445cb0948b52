"""The short cuts from a figure to its files, against matplotlib's own way."""

import io
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pytest
from matplotlib.colors import Normalize
from PIL import Image

import coexa
from coexa.engine.figures import painter, style
from coexa.engine.figures.cells import draw_cells
from coexa.engine.figures.rendering import render


@pytest.fixture(autouse=True)
def settings():
    with matplotlib.style.context(style.SETTINGS):
        yield


def saved(figure, kind):
    figure.savefig(file := io.BytesIO(), format=kind, dpi=300)
    return file.getvalue()


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), float)


def test_frozen_ticks_stand_where_matplotlibs_do():
    def drawn():
        figure = style.new_figure(2, 5)
        numbers, names = figure.subplots(1, 2)
        numbers.plot([0, 3e-7], [5, 9e4])
        numbers.set(xlabel="Across", ylabel="Up", yscale="log")
        numbers.locator_params("x", nbins=2)
        style.count_axis(numbers.yaxis, is_log=True)
        style.name_ticks(names.xaxis, ["outside", "first", "a much longer name"], [-1, 0.2, 0.9])
        style.slant(names)
        names.set(ylabel="On the right", yticks=[0.5, 0.6, 1], ylim=(1, 0))
        names.yaxis.tick_right()
        names.yaxis.set_label_position("right")
        return figure

    def texts(svg):
        return sorted(label.text for label in ElementTree.fromstring(svg).iterfind(".//{*}text"))

    ours, theirs = render(drawn()), drawn()
    for label in theirs.axes[1].get_xticklabels():
        label.set_rotation_mode("anchor")
    assert texts(ours["svg"]) == texts(saved(theirs, "svg"))
    differences = np.abs(pixels(ours["png"]) - pixels(saved(theirs, "png")))
    assert (differences > 128).sum() < 30  # a tick mark has about 80


def test_cells_are_coloured_as_by_imshow():
    values = np.random.default_rng(0).normal(size=(5, 9))
    figures = [style.new_figure(1, 2) for _ in range(2)]
    ours, theirs = (figure.subplots() for figure in figures)
    draw_cells(ours, values, "RdBu_r", Normalize(-2, 2))
    theirs.imshow(values, "RdBu_r", Normalize(-2, 2), aspect="auto")
    found, expected = (pixels(saved(figure, "png")) for figure in figures)
    # Only a border between cells may move, by a pixel.
    assert (np.abs(found - expected).max(axis=2) > 2).mean() < 0.02


def test_a_painter_that_fails_says_so(capfd):
    with painter.started() as started:
        started.paint("first", "no figure")
        started.paint("second", bytes(10**6))  # more than a pipe holds
        with pytest.raises(coexa.CoexaError, match="ended with code 1"):
            started.files()
    assert "AttributeError" in capfd.readouterr().err


def test_a_painter_ends_with_an_interrupted_report():
    with pytest.raises(KeyboardInterrupt), painter.started() as started:
        started.paint("first", bytes(10**6))
        raise KeyboardInterrupt
    assert started.process.poll() is not None
