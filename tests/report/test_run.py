"""`coexa run` and `coexa demo`."""

import shutil

import numpy as np
import pytest

import coexa
from bench import report as bench
from coexa.engine.analyses.network import page as network_page
from coexa.engine.store.study import store_of
from tests.report.cases import planted, write_planted

QUICK = {"rank": 3, "restarts": 2}


def dates(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in files}


def test_the_demo_recovers_what_was_planted(tmp_path, undrawn, caplog):
    caplog.set_level("INFO", "coexa")
    found = coexa.demo(tmp_path / "demo", device="cpu")
    recovery = found.recovery
    assert len(recovery) == 6
    assert recovery[["module_match", "metagene_match"]].min(axis=None) >= 0.9
    assert recovery["module_term"].tolist() == recovery["program"].tolist()
    assert not found.run.skipped
    assert not [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert len(set(caplog.messages)) == len(caplog.messages)
    assert "can be excluded" not in caplog.text


def test_a_second_run_redoes_only_what_changed(hostile, tmp_path, undrawn, monkeypatch):
    study = shutil.copytree(hostile.run.study.path, tmp_path / "study")
    before = dates(study)
    with monkeypatch.context() as patch:
        patch.setattr("coexa.engine.io.annotation.membership.read_assignments", None)
        again = coexa.run(hostile.table, study, **hostile.options)
    assert again.report.findings == hostile.run.report.findings
    assert {f for f, date in dates(study).items() if before.get(f) != date} <= {
        "store.zarr/zarr.json"
    }

    (study / "networks/main/enrichment.tsv").unlink()
    (study / "figures/mine.svg").touch()
    fewer = tmp_path / "terms.tsv"
    fewer.write_text(hostile.options["annotation"].read_text().replace("=SUM(A1)\n", "renamed\n"))
    coexa.run(hostile.table, study, **hostile.options | {"annotation": fewer})
    after = dates(study)
    for kept in (
        "networks/main/edges.tsv",
        "networks/main/modules.tsv",
        "metagenes/main/weights.tsv",
    ):
        assert after[kept] == before[kept]
    assert "renamed" in (study / "networks/main/enrichment.tsv").read_text()
    assert after["report.html"] != before["report.html"]

    coexa.report(study, network="paper", modules=[(0.1, 2)])
    assert [path.name for path in sorted(study.glob("figures/m[io][dn]*[e0-9].svg"))] == [
        "mine.svg", "module-0.1-2.svg"
    ]  # fmt: skip


def test_an_edited_file_replaces_its_experiment_but_another_file_does_not(tmp_path, undrawn):
    file, study = write_planted(tmp_path, "a", samples=6), tmp_path / "study"
    coexa.run(file, study, **QUICK)
    write_planted(tmp_path, "a", samples=7)
    assert len(coexa.run(file, study, **QUICK).study.samples) == 7
    (tmp_path / "other").mkdir()
    with pytest.raises(coexa.CoexaError, match="force=True"):
        coexa.run(write_planted(tmp_path / "other", "a", samples=8), study, **QUICK)
    coexa.import_study(write_planted(tmp_path, "b", samples=6), study)
    with pytest.raises(coexa.CoexaError, match="force=True"):
        coexa.run([file, write_planted(tmp_path, "b", samples=9)], study, **QUICK)


def test_steps_that_the_data_cannot_support_are_skipped_with_the_reason(cli, tmp_path, undrawn):
    file, study = write_planted(tmp_path, "tiny", samples=2), tmp_path / "study"
    said = " ".join(cli("run", file, "--out", study).stdout.split())
    page = (study / "report.html").read_text()
    for text in (said, page):
        assert "Skipped the network: no experiment" in text
        assert "has the 4 samples" in text
        assert "Skipped the modules" in text
        assert "Skipped the metagenes" in text
    assert f"Open {study / 'report.html'}" in said
    assert str(tmp_path) not in page


def test_a_limit_of_the_machine_fails_the_run(cli, tmp_path):
    command = ("run", write_planted(tmp_path, "a"), "--out", tmp_path / "s", "--memory", "1kB")
    assert "--memory" in cli(*command, exit_code=1).stderr
    assert not (tmp_path / "s/report.html").exists()


def test_noise_gives_a_report_that_says_so(noise):
    data, *found = noise.run.report.findings
    assert not data.is_warning
    assert found and all(finding.is_warning for finding in found)
    assert "Treat them as noise" in found[-1].detail


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--ranks", "9:2"), "lower rank comes first"),
        (("--memory", "lots"), "such as 2GB"),
        (("--annotation", "missing.gaf"), "missing.gaf is not a file"),
        (("--ontology", "go.obo"), "give --annotation too"),
    ],
)
def test_a_mistaken_option_stops_the_run_at_once(cli, tmp_path, options, message):
    file, study = write_planted(tmp_path, "a"), tmp_path / "study"
    assert message in cli("run", file, "--out", study, *options, exit_code=1).stderr
    assert not study.exists()


def test_the_wrong_annotation_is_refused_before_any_analysis(tmp_path):
    (tmp_path / "yeast.gmt").write_text("set\tna\tYAL001C\tYAL002W\n")
    file, annotation = write_planted(tmp_path, "a"), tmp_path / "yeast.gmt"
    with pytest.raises(coexa.CoexaError, match=r"yeast\.gmt"):
        coexa.run(file, tmp_path / "s", annotation=annotation, workers=1)
    assert not (tmp_path / "s/networks").exists()
    with pytest.raises(coexa.CoexaError, match=r"yeast\.gmt"):  # beside the first steps
        coexa.run(file, tmp_path / "s", annotation=annotation)


def test_reports_and_exports_never_mix_results_with_other_values(tmp_path, undrawn):
    study = tmp_path / "study"
    coexa.network(coexa.import_study({"a": planted()}, study), name="old")
    coexa.metagenes(study, **QUICK)
    coexa.import_study({"a": planted(1)}, study, force=True)
    assert len(coexa.export(study, tmp_path / "values", formats="tsv")) == 2
    for step, options in (("network", {}), ("metagenes", QUICK)):
        for write in (coexa.report, coexa.export):
            with pytest.raises(coexa.CoexaError, match=f"run `coexa.{step}` again"):
                write(study)
        getattr(coexa, step)(study, **options)
    assert not (study / "export").exists()
    assert "“old”" not in coexa.report(study).path.read_text()


def test_a_report_for_another_folder_does_not_write_in_the_study(tmp_path, undrawn):
    study = coexa.import_study({"a": planted()}, tmp_path / "study")
    with store_of(study).writing():
        before = dates(study.path)
        assert coexa.report(study.path, tmp_path / "shared").path.exists()
        assert dates(study.path) == before


def test_a_threshold_that_was_given_is_reported_in_full():
    assert coexa.network(planted(), min_score=0.99999).threshold_text == "0.99999"


def test_a_large_study_keeps_each_genes_best_edges(hostile, monkeypatch):
    monkeypatch.setattr(network_page, "_MOST_EDGES", 120)
    network = coexa.Network.load(hostile.run.study)
    (held,) = network_page.page_data([network]).values["networks"]
    first, second, scores = network.edge_arrays()
    assert len(held["first"]) == 120 < len(first)
    for gene in {*first, *second}:
        best = held["thousandths"][(held["first"] == gene) | (held["second"] == gene)].max()
        assert best == round(1000 * scores[(first == gene) | (second == gene)].max())


def test_of_tied_edges_the_first_are_not_those_of_the_first_genes():
    built = coexa.network(planted(programs=1, size=60), min_score=0.5)
    order, ends = built.strongest_first
    assert len(set(built.edges["score"][order[:100]])) == 1
    assert np.bincount(ends[:100].ravel()).max() < 15


def test_the_strongest_edges_come_first(hostile):
    built = coexa.Network.load(hostile.run.study)
    scores = built.edge_arrays()[2]
    shuffled = np.random.default_rng(0).permutation(len(scores))
    expected = shuffled[np.argsort(-scores[shuffled], kind="stable")]
    np.testing.assert_array_equal(built.strongest_first[0], expected)


def test_the_benchmark_times_the_page(hostile, browser):
    assert [timing.case for timing in bench.in_browser(hostile.run.study.path, browser, 2)] == [
        "page", "search", "search"
    ]  # fmt: skip
