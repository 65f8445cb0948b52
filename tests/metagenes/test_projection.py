import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

import coexa
from bench.workloads import as_frames
from tests.metagenes.cases import on_cpu, planted, read, study_of

NAMES = ["M1", "M2", "M3"]


@pytest.fixture(scope="module")
def found():
    return on_cpu(study_of(planted()), rank=3)


@pytest.fixture
def new():
    return as_frames(planted([14, 12, 10, 8]))["E003"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"negatives": "split"},
        {"negatives": "shift"},
        {"correction": "none"},
        {"prepare": "none"},
    ],
)
def test_the_studys_own_samples_get_their_activities_back(options):
    found = on_cpu(study_of(planted()), rank=3, **options)
    projected = coexa.project(found, found.study).set_index("sample")
    assert_allclose(projected[NAMES], found.activity, atol=2e-4 * found.activity.max().max())


def test_genes_are_matched_by_id_and_gaps_are_left_out(found, new):
    new.iloc[3, 2] = np.nan
    new = new.iloc[:-20].sample(frac=1, random_state=0)
    new.loc["unknown"] = np.arange(8.0)
    projected = coexa.project(found, {"new": new}).set_index("sample")
    for sample, values in new.sub(new.mean(axis=1), axis=0).drop("unknown").items():
        values = values.dropna().clip(0)
        activity, residual = nnls(found.weights.loc[values.index], values)
        row = projected.loc[sample, [*NAMES, "error", "genes"]].astype(float)
        assert_allclose(row, [*activity, residual / np.linalg.norm(values), len(values)], atol=1e-9)
    assert set(projected["reference"]) == {"its own mean"}


def test_each_reference_is_what_it_says(found, new):
    everything = np.hstack(planted())
    for options, centre, label in [
        ({"reference": "study"}, everything.mean(axis=1), "the study's mean"),
        ({"reference": "E001"}, planted()[1].mean(axis=1), "the mean of E001"),
        ({"controls": "E003_S03"}, new["E003_S03"], "the mean of E003_S03"),
    ]:
        first = coexa.project(found, new, **options).iloc[0]
        expected = nnls(found.weights, (new.iloc[:, 0] - centre).clip(0))[0]
        assert_allclose(first[NAMES].astype(float), expected, atol=1e-9)
        assert first["reference"] == label


def test_a_lone_sample_needs_a_reference(cli, tmp_path):
    study, file = tmp_path / "study", tmp_path / "lone.tsv"
    found = on_cpu(study_of(planted(), study), rank=3)
    found.study.expression("E001").iloc[:, :1].to_csv(file, sep="\t")
    assert "would be centred to zero" in cli("project", study, file, exit_code=1).stderr
    shown = cli("project", study, file, "--reference", "E001")
    assert "centred on the mean of E001" in shown.stderr
    table = read(io.StringIO(shown.stdout), index_col=0)
    assert_allclose(table[NAMES], found.activity.loc[["E001_S00"]], atol=1e-3)


def test_a_sample_with_few_genes_has_no_activities(found, new, caplog):
    new.iloc[50:, 1] = np.nan
    assert coexa.project(found, new)["M1"].isna().tolist() == [False, True] + [False] * 6
    assert "for lack of half of the genes: E003_S01" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "E9"}, "no experiment is called E9"),
        ({"controls": ["mock"]}, "no new sample is called mock"),
        ({"controls": ["E003_S00"], "reference": "own"}, "not both"),
    ],
)
def test_bad_references_get_a_message(found, new, options, message):
    with pytest.raises(coexa.CoexaError, match=message):
        coexa.project(found, new, **options)


def test_other_ids_get_a_message(found, new):
    with pytest.raises(coexa.CoexaError, match=r"0 of the 160 factorised genes.*pG000000"):
        coexa.project(found, new.rename(index="p{}".format))


def test_new_values_stay_unlogged_if_the_studys_did(cli, tmp_path):
    study, file = tmp_path / "study", tmp_path / "new.tsv"
    found = on_cpu(study_of([2**x for x in planted([12])], study), rank=3, prepare="none")
    found.study.expression("E000").to_csv(file, sep="\t")
    printed = read(io.StringIO(cli("project", study, file).stdout))
    for table in (printed, coexa.project(study, file)):
        assert_allclose(table[NAMES], found.activity, atol=1e-4 * found.activity.max().max())
    refused = cli("project", study, file, "--values", "linear", exit_code=1)
    assert "need --values log" in refused.stderr
