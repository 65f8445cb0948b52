"""The figures, and the report's files."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.sparse.csgraph import shortest_path

import coexa
from coexa.engine.analyses.enrichment.parents import parent_terms
from coexa.engine.analyses.registry import ANALYSES
from coexa.engine.analyses.results import Results
from coexa.engine.figures import layout, style
from coexa.engine.figures.labels import name_points
from coexa.engine.figures.samples import sample_heat_map
from coexa.engine.store.study import store_of
from tests.report.cases import DANGEROUS, planted

FIGURES = (
    "network thresholds support experiments evaluation modules module-expression random-modules "
    "activity activity-by-experiment ranks consensus weights batch-check module-terms nes "
    "metagene-network overlaps"
)


def test_every_figure_is_a_picture_whose_names_are_text(hostile):
    folder = hostile.run.study.path / "figures"
    modules = coexa.Modules.load(hostile.run.study)
    of_modules = [f"module-{name}" for name in modules.names[:3]]
    names = [*FIGURES.split(), *of_modules, *["hierarchy"] * (len(modules.links) > 0)]
    expected = {f"{name}.{kind}" for name in names for kind in ("svg", "png")}
    assert {path.name for path in folder.iterdir()} == expected | {"captions.tsv"}
    texts = {}
    for name in names:
        assert np.asarray(Image.open(folder / f"{name}.png").reduce(4)).std() > 5
        root = ElementTree.parse(folder / f"{name}.svg").getroot()
        assert not [element for element in root.iter() if element.tag.endswith(("script", "img"))]
        texts[name] = "\n".join(root.itertext())
    assert all(term in texts["nes"] for term in hostile.terms)
    assert DANGEROUS[3] + DANGEROUS[4] in texts["experiments"]
    assert all(gene in "".join(texts[name] for name in of_modules) for gene in DANGEROUS[2:])
    assert sorted(path.name for path in hostile.folder.iterdir()) == [
        "sheet.tsv", "study", "terms.tsv", "values.tsv"
    ]  # fmt: skip


def test_the_page_tells_the_account_but_not_where_the_files_are(hostile):
    text = hostile.run.report.path.read_text()
    assert "Warning: sheet.tsv lists samples that the data lacks: absent" in text
    assert str(hostile.folder) not in text


def test_figures_show_the_results_numbers(hostile):
    store = store_of(hostile.run.study)
    shown = ANALYSES["network"].figures(Results.of(store, "paper"))
    figures = {figure.name: figure.draw() for figure in shown}
    table = coexa.Network.load(hostile.run.study, "paper").experiments
    shares = [bar.get_width() for bar in figures["experiments"].axes[1].patches]
    assert shares == pytest.approx(sorted(table["significant_pairs"] / table["tested_pairs"])[::-1])
    held = np.array([e.gene_flags().expressed for e in store.experiments], int)
    together = (held.T @ held)[np.ix_(*[held.any(axis=0)] * 2)]
    counts = np.bincount(together[np.triu_indices(len(together), 1)])
    heights = [bar.get_height() for bar in figures["support"].axes[0].patches]
    assert heights == pytest.approx(counts / counts.sum(), abs=0.005)


def test_one_metagene_of_one_signed_experiment_can_be_drawn():
    study = coexa.import_study(planted())
    coexa.metagenes(study, rank=1, restarts=1, prepare="paper")
    figures = list(ANALYSES["metagenes"].figures(Results.of(store_of(study))))
    assert [figure.name for figure in figures] == ["activity", "metagene-network", "weights"]
    for figure in figures:
        figure.draw().draw_without_rendering()


def test_terms_collapse_to_the_narrowest_parent_of_the_most(tmp_path):
    links = {"stress": "root", "biotic": "stress", "fungus": "biotic", "virus": "biotic"}
    links |= {"growth": "root", "leaf": "growth"} | {f"filler{n}": "root" for n in range(60)}
    stanzas = [f"[Term]\nid: {t}\nname: to {t}\nis_a: {parent}\n" for t, parent in links.items()]
    (tmp_path / "a.obo").write_text("default-namespace: p\n[Term]\nid: root\n" + "".join(stanzas))
    leading = pd.DataFrame({"term": ["fungus", "virus", "leaf", "new"], "namespace": "p", "nes": 2})
    found = parent_terms(leading, tmp_path / "a.obo").set_index("term")
    assert found["parent_name"].to_dict() == {
        "fungus": "to biotic",
        "virus": "to biotic",
        "leaf": "to leaf",
    }


def test_the_widest_name_and_not_the_longest_makes_room_for_itself():
    names = ["WWWWWWWWWW", "iiiiiiiiiiii", "a"]
    samples = pd.DataFrame({"experiment": names, "sample": names})
    with style.styled():
        figure = sample_heat_map(pd.DataFrame(np.eye(3), list("abc")), samples, "z", (0, 1))
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 6
    assert all(0 <= box.y0 < box.y1 <= figure.bbox.height for box in boxes)


def test_crowded_labels_cover_no_other():
    names, points = [f"AT{at}G12345" for at in range(12)], np.linspace(0, 0.05 + 0.02j, 12)
    with style.styled():
        axes = style.new_figure(3, 3).add_axes((0, 0, 1, 1), xlim=(-1, 1), ylim=(-1, 1))
        name_points(axes, names, points, 108 + 108j, 6)
        boxes = [text.get_window_extent() for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 12


def test_long_names_that_begin_alike_can_be_told_apart():
    names = [f"antigen processing and presentation of peptide antigen via {end}" for end in "AB"]
    with style.styled():
        axis = style.new_figure(2).subplots().yaxis
        style.name_ticks(axis, names)
    assert [label.get_text()[-5:] for label in axis.get_ticklabels()] == ["via A", "via B"]


def test_layouts_keep_clusters_together():
    cluster = np.repeat(np.arange(3), 20)
    linked = (cluster[:, None] == cluster) & ~np.eye(60, dtype=bool)
    for points in (layout.by_distance(linked), layout.by_forces(60, *np.nonzero(np.triu(linked)))):
        distances = np.abs(points[:, None] - points)
        assert distances[linked].min() > 0.003
        assert 2 * distances[linked].mean() < distances[cluster[:, None] != cluster].mean()
        assert np.abs(points).max() < 1.2


@pytest.mark.parametrize("density", [0, 0.02, 0.3])
def test_path_lengths_are_scipys(density):
    linked = np.triu(np.random.default_rng(0).random((41, 41)) < density, 1)
    expected = shortest_path(linked, directed=False, unweighted=True)
    expected[np.isinf(expected)] = expected[np.isfinite(expected)].max() + 1
    np.testing.assert_array_equal(layout._path_lengths(linked | linked.T), expected)


def test_mistakes_are_refused_before_anything_is_drawn(cli, hostile, tmp_path):
    def refusal(*options):
        return cli("report", hostile.run.study.path, *options, exit_code=1).stderr

    assert "the network has 0.2-1, 0.2-2" in refusal("--network", "paper", "--module", "0.2:99")
    assert "main, " in refusal("--network", "other")
    (tmp_path / "report.html").write_text("mine")
    assert "--force" in refusal("--out", tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
