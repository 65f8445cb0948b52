"""What `report` and `export` write over, and what they leave alone."""

import re
import shutil
from html import unescape

import pytest

import coexa
from coexa.engine.io.writing import expression
from tests.report.cases import planted, write_planted

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def study(tmp_path):
    made = coexa.import_study({"a": planted()}, tmp_path / "study")
    coexa.network(made, min_score=0.5)
    coexa.network(made, min_score=0.5, correlation="spearman", name="ranks")
    return made.path


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("[!.]*.*")}


@pytest.mark.parametrize("name", ["report.html", "figures/captions.tsv", "figures/network.png"])
def test_a_users_own_file_needs_force(study, name):
    (study / "figures").mkdir()
    (study / name).write_text("mine")
    with pytest.raises(coexa.CoexaError, match=f"{name}, a file that coexa did not write"):
        coexa.report(study)
    assert [path.read_text() for path in [*study.glob("*.html"), *study.glob("figures/*")]] == [
        "mine"
    ]
    coexa.report(study, force=True)
    assert (study / name).read_bytes() != b"mine"


def test_a_run_refuses_a_users_own_report_before_it_imports(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(coexa.CoexaError, match="force=True"):
        coexa.run(write_planted(tmp_path, "a"), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tsv", "report.html"]


def test_the_studys_report_is_redrawn_only_when_it_would_differ(study):
    first = coexa.report(study)
    before = dates(study)
    assert coexa.report(study) == first
    assert dates(study) == before
    first.figures[0].unlink()
    assert coexa.report(study).figures[0].exists()
    assert "Mine" in coexa.report(study, title="Mine", network="ranks").path.read_text()
    (study / "figures/network.svg").write_text("edited")
    with pytest.raises(coexa.CoexaError, match="edited"):
        coexa.report(study)


@pytest.mark.parametrize("write", [coexa.report, coexa.export])
def test_files_of_other_options_or_of_another_study_need_force(study, tmp_path, write):
    out, other = tmp_path / "out", shutil.copytree(study, tmp_path / "other")
    write(study, out)
    before = dates(out)
    for source, options in ((study, {"network": "ranks"}), (other, {})):
        with pytest.raises(coexa.CoexaError, match="other options or from other data"):
            write(source, out, **options)
    assert dates(out) == before
    coexa.modules(study)
    write(study, out)  # new results of the same study need none
    assert dates(out) != before
    write(other, out, network="ranks", force=True)


def test_an_interrupted_export_resumes(study, monkeypatch):
    def interrupted(*arguments):
        arguments[-1].write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("coexa.engine.io.writing.graphs.write_sif", interrupted)
        coexa.export(study)
    before = dates(study / "export")
    assert sorted(path.name for path in before) == [
        "expression.tsv",
        "network.graphml",
        "samples.tsv",
    ]
    monkeypatch.setattr(expression, "write_matrix", interrupted)
    assert all(file.exists() for file in coexa.export(study))
    assert before.items() < dates(study / "export").items()


def test_every_saved_warning_and_every_annotation_reaches_the_page(study, tmp_path):
    empty = coexa.network(study, min_score=0.5, min_experiments=2, name="empty")
    coexa.modules(study)
    for name, first in (("one", 0), ("two", 14)):
        genes = planted().index
        lines = [[f"term {name}", "na", *genes[first : first + 14]], ["rest", "na", *genes[50:80]]]
        (file := tmp_path / f"{name}.gmt").write_text("\n".join(map("\t".join, lines)))
        coexa.enrich(study, file)
        coexa.evaluate(study, file, networks=["main"], min_size=5)
    written = coexa.report(study)
    page = written.path.read_text()
    first_page = page[page.index('id="warnings"') : page.index("data-view>")]
    assert "about the study&#39;s other networks" in first_page and " open" not in first_page
    assert any("`" in warning for warning in empty.warnings)
    for warning in empty.warnings:
        assert warning.replace("`", "") in unescape(re.sub("</?code>", "", first_page))
    details = [finding.detail for finding in written.findings]
    assert [sum(f"{name}.gmt" in detail for detail in details) for name in ("one", "two")] == [2, 2]
    assert {"evaluation", "evaluation-2", "module-terms-2"} <= {f.stem for f in written.figures}


@pytest.mark.parametrize(
    "folder",
    ["unpublished/trial", "./my unpublished/trial 2", "../unpublished", "Unpublished, 2/trial b"],
)
def test_no_folder_reaches_the_page(tmp_path, monkeypatch, folder):
    (home := tmp_path / "home").mkdir()
    (home / folder).mkdir(parents=True)
    monkeypatch.chdir(home)
    file, sheet = write_planted(home / folder, "a").relative_to(home), f"{folder}/sheet.tsv"
    (home / sheet).write_text("sample\tkind\ns0_0\tx\ns0_1\ty\nabsent\ty\n")
    (home / folder / "terms").write_text("\n".join(["gene", *planted().index[:14]]))
    study = coexa.import_study(file, "study", samples=sheet)
    coexa.enrich(coexa.modules(coexa.network(study)), f"{folder}/terms")
    page = coexa.report(study).path.read_text()
    page = page[: page.index('id="payload"')]
    assert "sheet.tsv" in page and "terms has no column" in page
    assert "unpublished" not in page.lower() and "trial" not in page
