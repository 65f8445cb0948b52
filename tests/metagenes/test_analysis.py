import tracemalloc
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

import coexa
from bench import metagenes as benchmark
from bench.workloads import as_frames, nmf_matrix
from coexa.engine.core.checkpoints import MemoryCheckpoints
from coexa.engine.core.compute import Compute
from coexa.engine.example import write_example
from coexa.engine.methods.nmf import anls, restarts
from coexa.engine.methods.nmf.consensus import agreement
from coexa.engine.methods.nmf.options import Options, parse_ranks
from coexa.engine.store import format1
from coexa.engine.store.study import store_of
from coexa.kernels.nmf import width_for
from tests.metagenes.cases import on_cpu, planted, prepared, read, study_of


@pytest.fixture(scope="module")
def found():
    return on_cpu(study_of(planted()), restarts=8)


@pytest.mark.parametrize("solver", ["cd", "pg"])
def test_leukaemia(shared, cli, tmp_path, solver):
    source = shared / "data/leukemia"
    cli("import", source / "expression.tsv.gz", "--values", "log", "--out", tmp_path)
    truth, folder = read(source / "samples.tsv", index_col=0), tmp_path / "metagenes/main"
    for rank, column, right in ((2, "class", 36), (3, "subtype", 37)):
        flags = ("--prepare", "none", "--ranks", "2:5", "--restarts", 50, "--solver", solver)
        cli("metagenes", tmp_path, *flags, "--rank", rank, "--force")
        clusters = read(folder / "clusters.tsv", index_col=0)["cluster"]
        assert pd.crosstab(clusters, truth[column]).max(axis=1).sum() == right
    errors = read(folder / "ranks.tsv")["best_error"]
    assert_allclose(errors, [0.556367, 0.502698, 0.457759, 0.431979], atol=2e-6, rtol=0)


def test_planted_programs_are_found(found):
    members = found.members.groupby("metagene")["gene"].apply(sorted)
    assert sorted(members) == [[f"G{g:06d}" for g in range(p * 8, p * 8 + 8)] for p in range(3)]
    assert found.statistics.has_structure and found.summary["stability"].min() > 0.99
    assert not found.summary["one_sample"].any()


def test_the_tables_hold_the_best_fit_in_the_papers_order(found):
    matrix, w, h = prepared(found.study).matrix, found.weights, found.activity
    error = np.linalg.norm(matrix - w @ h.T) / np.linalg.norm(matrix)
    assert_allclose(found.ranks.set_index("rank").loc[3, "best_error"], error, atol=1e-5)
    assert_allclose(found.statistics.error, error, atol=2e-6)
    assert_allclose(np.linalg.norm(w, axis=0), 1)
    assert w.sum().is_monotonic_decreasing
    assert_array_equal(found.summary["members"], (w > w.mean() + 3 * w.std()).sum())
    assert_array_equal(found.clusters["metagene"], h.idxmax(axis=1))


def test_consensus_measures_follow_their_definitions(found):
    row, consensus = found.ranks.iloc[-1], found.consensus(10).to_numpy()
    distances = squareform(1 - consensus)
    assert row["rank"] == 10 and row["dispersion"] < 1
    assert_allclose(row["cophenetic"], cophenet(linkage(distances, "average"), distances)[0])
    assert_allclose(row["dispersion"], np.mean(4 * (consensus - 0.5) ** 2))
    assert row["shuffled_held_out_error"] > row["held_out_error"] > row["best_error"]


def test_agreement_ignores_the_order_and_scale_of_components():
    h = np.random.default_rng(0).random((3, 30))
    lengths = np.array([[1, 1, 1], [100, 1, 0.01], [1, 1, 1]])
    other = np.vstack([h[:2], np.random.default_rng(1).random(30)])
    stack = np.stack([h, h[::-1] / lengths[1][:, None], other])
    fits = [restarts.Fit(error, 1, True, "", 0) for error in (0.100001, 0.1, 0.2)]
    agreed = agreement(restarts.Restarts(fits, stack, lengths), "unit")
    assert_array_equal(agreed.labels[:2], [h.argmax(0), 2 - h.argmax(0)])
    assert_allclose(agreed.stability, [1, 1, (1 + np.corrcoef(h[2], other[2])[0, 1]) / 2])
    assert_array_equal(agreed.h, h)


def test_series_and_network_follow_the_papers_equations(found):
    h, series = found.activity, found.clusters["experiment"].to_numpy()
    for row in found.network.itertuples():
        assert_allclose([row.rho, row.p], stats.spearmanr(h[row.metagene_a], h[row.metagene_b]))
    stored = {name: found.study.expression(name) for name in set(series)}
    for row in found.series.itertuples():
        ranks, n = stats.rankdata(h[row.metagene]), row.samples
        excess = ranks[series == row.experiment].mean() - ranks.mean()
        assert_allclose(row.z, excess / np.sqrt(37 * (36 / n - 1) / 12))
        genes = found.members.query("metagene == @row.metagene")["gene"]
        assert_allclose(row.spread, stored[row.experiment].loc[genes].mean().std(), rtol=1e-5)


def test_batches_and_workers_do_not_change_the_result(fitted, monkeypatch):
    def run(**options):
        fitted.clear()
        study = study_of([nmf_matrix(400, 260, 5)])
        return on_cpu(study, prepare="none", ranks="4:7", rank=7, **options), len(fitted)

    first, batches = run(workers=1)
    monkeypatch.setattr(restarts, "_MAX_ROWS", 12)
    second, more = run(workers=3, memory="20MB")
    assert batches == 1 and more >= 8
    assert_allclose(first.weights, second.weights, atol=1e-5)
    assert_allclose(first.ranks["median_error"], second.ranks["median_error"], atol=1e-6)
    pd.testing.assert_frame_equal(first.clusters, second.clusters)


def test_the_gpu_finds_the_same_metagenes(gpu):
    options = {"ranks": [3], "restarts": 2, "top_genes": 60}
    on_gpu, expected = (on_cpu(study_of(planted()), **options, device=d) for d in (gpu, "cpu"))
    assert_allclose(on_gpu.weights, expected.weights, atol=1e-5)
    assert_allclose(on_gpu.ranks, expected.ranks, atol=1e-3)


def test_batches_stay_within_the_memory_budget():
    values, budget = nmf_matrix(2000, 64, 3).astype(np.float32), 6_000_000
    compute = Compute.choose("cpu", budget, workers=2)
    fits = restarts.Factoriser(values, MemoryCheckpoints(), compute, "cd", 0, anls.Stopping(1e-3))
    fits.fit("", [2], 1)
    tracemalloc.start()
    fits.fit("", [6, 8], 40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < budget - 2 * values.nbytes


@given(st.lists(st.integers(1, 70), min_size=1, max_size=40), st.integers(0, 300))
def test_batches_hold_each_job_once_within_their_limit(ranks, rows):
    jobs = [(rank, restart) for restart, rank in enumerate(ranks)]
    batches = restarts._batches(jobs, rows)
    assert sorted(job for batch in batches for job in batch) == sorted(jobs)
    for batch in batches:
        assert len(batch) == 1 or sum(rank for rank, _ in batch) <= rows
        assert len({width_for(rank) for rank, _ in batch}) == 1


def test_more_ranks_and_restarts_add_to_the_saved_fits(fitted, tmp_path):
    study_of(planted(), tmp_path)
    on_cpu(tmp_path, ranks="2:3", restarts=2)
    fitted.clear()
    added = on_cpu(tmp_path, ranks="3:4", restarts=3, force=True)
    assert sorted(job for batch in fitted for job in batch) == [(3, 2), (4, 0), (4, 1), (4, 2)]
    afresh = on_cpu(study_of(planted()), ranks="3:4", restarts=3)
    assert_allclose(added.ranks, afresh.ranks, atol=1e-4)
    assert_allclose(added.weights, afresh.weights, atol=1e-5)


def test_a_cluster_finds_the_same_metagenes(found, tmp_path):
    from distributed import LocalCluster

    study = study_of(planted(), tmp_path)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        spread = on_cpu(study, restarts=8, scheduler=cluster.scheduler_address)
    assert_allclose(spread.weights, found.weights, atol=1e-5)
    assert_allclose(spread.ranks, found.ranks, atol=1e-4)
    assert not store_of(study).records.under("matrices")


def test_running_out_of_memory_keeps_the_finished_fits(found, fitted, monkeypatch, caplog):
    factorise = anls.factorise

    def failing(*arguments):
        if len(fitted) == 1 and "Out of memory" not in caplog.text:
            raise MemoryError
        return factorise(*arguments)

    monkeypatch.setattr(anls, "factorise", failing)
    monkeypatch.setattr(restarts, "_MAX_ROWS", 12)
    retried = on_cpu(study_of(planted()), rank=3, restarts=8, workers=1)
    assert "Out of memory" in caplog.text and sum(map(len, fitted)) == 8
    assert_allclose(retried.weights, found.weights, atol=1e-5)


def test_the_command_writes_its_tables_and_a_repeat_fits_nothing(cli, fitted, tmp_path):
    frames = as_frames(planted())
    frames["E001"] = frames["E001"].rename(columns={"E001_S00": "E000_S00"})
    study_of(frames, tmp_path)
    first, folder = cli("metagenes", tmp_path, "--restarts", 3), tmp_path / "metagenes/main"
    assert "Rank 3: metagenes up to it" in first.stderr and str(folder) in first.stdout
    for file, columns in {
        "ranks": ["rank", "best_error", "cophenetic"],
        "weights": ["gene", "M1", "M2", "M3"],
        "activity": ["sample", "M1", "M2", "M3"],
        "clusters": ["sample", "cluster"],
        "members": ["metagene", "gene"],
    }.items():
        assert list(read(folder / f"{file}.tsv"))[: len(columns)] == columns
    samples = read(folder / "activity.tsv")["sample"]
    assert samples[[0, 1, 14]].tolist() == ["E000/E000_S00", "E000_S01", "E001/E000_S00"]
    fitted.clear()
    (folder / "weights.tsv").unlink()
    assert cli("metagenes", tmp_path, "--restarts", 3).output == first.output.replace(
        "Using the CPU\n", ""
    )
    assert not fitted and (folder / "weights.tsv").exists()


def test_a_metagene_that_one_sample_drives_is_flagged(caplog):
    matrices = planted()
    matrices[1][100:108, 3] += 9
    summary = on_cpu(study_of(matrices), rank=4).summary
    assert summary.loc[summary["one_sample"], "top_sample"].tolist() == ["E001_S03"]
    assert "(E001_S03)" in caplog.text


def test_the_floor_that_clipping_leaves_is_not_counted_as_a_program(tmp_path):
    example = write_example(tmp_path)
    study, sizes = coexa.import_study(example.tables), sorted(map(len, example.programs.values()))
    found = on_cpu(study, ranks="5:8", restarts=2)
    assert (found.rank, found.fitted_rank, sorted(found.summary["members"])) == (6, 7, sizes)
    projected = coexa.project(found, study).set_index("sample").query("genes == 2000")
    assert len(projected) > 50  # the samples with no gaps, which the fit had filled
    assert_allclose(projected.filter(regex="^M"), found.activity.loc[projected.index], atol=1e-3)

    asked = on_cpu(study, rank=7, restarts=2)
    assert sorted(asked.summary["members"]) == [0, *sizes]
    assert "M1 is background" in asked.provenance.messages[-1].text


def test_a_program_of_a_fifth_of_the_genes_has_them_as_members():
    values = benchmark.sparse_programs(1000, 80, 2, seed=0)
    values[800:] += 3 * np.random.default_rng(0).random(80) ** 3
    study = coexa.import_study(as_frames([values]), values="log")
    members = coexa.metagenes(study).members.groupby("metagene")["gene"].agg(set)
    assert sorted(map(len, members)) == [20, 20, 200]
    assert set(study.genes[800:]) in members.tolist()


def test_one_restart_has_no_consensus():
    ranks = on_cpu(study_of(planted()), ranks="2:4", restarts=1).ranks
    assert ranks.filter(regex="cophenetic|dispersion|stability").isna().all(axis=None)
    assert ranks["best_error"].notna().all()


def test_among_lone_samples_the_top_experiment_is_the_most_active():
    study = study_of(np.hsplit(planted([8])[0], 8))
    found = on_cpu(study, correction="none", rank=3)
    assert found.series["spread"].isna().all()
    assert found.summary["top_series"].tolist() == found.summary["top_sample"].str[:4].tolist()


def test_metagenes_older_than_an_experiment_know_it(tmp_path):
    on_cpu(study_of(planted(), tmp_path), rank=3).require_current()
    study_of(planted([14], seed=1), tmp_path, force=True)
    with pytest.raises(
        coexa.CoexaError, match="E000 was replaced or removed after the metagenes in"
    ):
        coexa.Metagenes.load(tmp_path).require_current()


def test_fits_at_the_step_limit_are_reported(caplog):
    assert on_cpu(study_of(planted()), rank=5, max_steps=2).ranks["unconverged"].tolist() == [4]
    assert "4 of 4 fits hit the limit of 2 steps, at rank 5" in caplog.text


def test_split_genes_have_signed_weights():
    matrices = [np.vstack([x[:4], -x[4:8], x[8:]]) for x in planted(programs=1)]
    members = on_cpu(study_of(matrices), negatives="split", rank=2).members.sort_values("gene")
    signs = sorted(np.sign(members["weight"]).groupby(members["metagene"]).apply(list))
    assert signs == [[-1] * 4 + [1] * 4, [1] * 4 + [-1] * 4]


def test_the_papers_scale_and_cutoff_give_the_same_product(found):
    raw = on_cpu(found.study, rank=3, scale="raw", min_weight=0.2, name="raw")
    assert_allclose(raw.weights @ raw.activity.T, found.weights @ found.activity.T, atol=1e-4)
    assert len(raw.members) == np.count_nonzero(raw.weights > 0.2)
    assert np.abs(np.linalg.norm(raw.weights, axis=0) - 1).min() > 0.01


def test_zero_rows_and_columns_in_one_experiment_get_zeros():
    values = nmf_matrix(60, 20, 3)
    values[[0, 17]], values[:, 4] = 0, 0
    found = on_cpu(study_of([values]), prepare="none", rank=3)
    assert not found.weights.iloc[[0, 17]].to_numpy().any() and not found.activity.iloc[4].any()
    assert found.series["z"].isna().all() and found.series["spread"].notna().any()


@pytest.mark.parametrize("solver", ["cd", "pg"])
def test_a_rank_that_the_values_cannot_fill(solver):
    values = np.outer(np.arange(12.0), np.arange(6.0))
    found = on_cpu(study_of([values]), prepare="none", rank=6, solver=solver)
    assert_allclose(found.weights @ found.activity.T, values, atol=1e-3)


def test_an_empty_metagene_is_reported(caplog):
    values = -np.ones((12, 6))
    values[0, 0] = 1e-3
    assert not on_cpu(study_of([values]), prepare="none", rank=2).members.size
    assert "M1, M2 found nothing to fit" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rank 37", "160 genes and 36 samples: use ranks up to 36"),
        ("--ranks 5:45", "rank 45 needs as many genes and as many samples"),
        ("--ranks 2:99999999999", "the highest that coexa fits is 256"),
        ("--ranks 9:3", "the lower rank comes first"),
        ("--ranks two", "give FIRST:LAST"),
        ("--rank 0", "--rank is 0"),
        ("--rank 2.5", "--rank is '2.5'"),
        ("--restarts 0", "--restarts is 0"),
        ("--tolerance nan", "--tolerance is nan"),
        ("--covariates lab", "add --correction combat"),
        ("--only E9", "no experiment is called E9"),
        ("--name ../x", "cannot be a folder's"),
        ("--memory 10kB", "raise --memory"),
    ],
)
def test_bad_options_get_a_message(cli, tmp_path, flags, message):
    study_of(planted(), tmp_path)
    assert message in cli("metagenes", tmp_path, *flags.split(), exit_code=1).stderr
    assert not (tmp_path / "metagenes").exists()


@pytest.mark.parametrize(
    ("values", "prepare", "message"),
    [
        (np.ones((9, 6)), "default", "9 that do not vary"),
        (np.zeros((9, 6)), "none", "nothing to factorise"),
        (np.eye(9)[:, :2], "none", "at least 3 samples"),
    ],
)
def test_values_with_nothing_to_find_get_a_message(values, prepare, message):
    with pytest.raises(coexa.CoexaError, match=message):
        on_cpu(study_of([values]), prepare=prepare)


def test_ranks_as_typed():
    typed = Options(ranks=parse_ranks("2, 5:15:5,3-4"), rank=7)
    assert typed.plan(99, 99)[0] == [2, 3, 4, 5, 7, 10, 15]
    assert parse_ranks(np.arange(2, 4)) == (2, 3)
    assert Options(rank=4).plan(99, 99)[0] == [4]


def test_metagenes_with_other_options_are_replaced_only_by_force(tmp_path):
    on_cpu(study_of(planted(), tmp_path), rank=3, only=["E001", "E000"])
    with pytest.raises(coexa.CoexaError, match=r"other options \(`only="):
        on_cpu(tmp_path, rank=3)
    assert len(on_cpu(tmp_path, rank=3, only=["E000", "E001"]).activity) == 26
    assert len(on_cpu(tmp_path, rank=3, force=True).activity) == 36


@pytest.mark.parametrize("prepare", ["default", "paper", "none"])
@pytest.mark.parametrize(("genes", "samples"), [(160, 36), (7000, 171), (9, 500)])
def test_defaults_that_format_1_had_filled_in_are_defaults_again(prepare, genes, samples):
    asked = Options(prepare=prepare)
    filled = dict(zip(("ranks", "restarts"), asked.plan(genes, samples), strict=True))
    options = filled | {"rank": None, "recipe": asdict(asked.recipe)}
    saved = {"options": options, "tables": {"clusters": {"sample": [""] * samples}}}
    assert Options(**format1._metagene_options(saved, genes)) == asked


def test_as_anndata(found):
    data = found.to_anndata()
    pd.testing.assert_frame_equal(data.to_df(), found.activity, check_names=False)
    assert_array_equal(data.varm["weights"].T, found.weights)
    assert data.obs["experiment"].tolist() == found.clusters["experiment"].tolist()


def test_the_benchmark_runs(tmp_path):
    benchmark.main(tmp_path, quick=True)
    notes = read(tmp_path / "metagenes.tsv")["note"]
    assert set(notes[-3:]) == {"1 of 1 exact, 1 within 1; shuffled values have no structure"}
