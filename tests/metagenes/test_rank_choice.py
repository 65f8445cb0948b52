"""Choosing the number of metagenes by held-out error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

import coexa
from bench import metagenes as benchmark
from bench.workloads import nmf_matrix
from coexa.engine.core.checkpoints import MemoryCheckpoints
from coexa.engine.core.compute import Compute
from coexa.engine.methods.nmf import anls, restarts
from coexa.engine.methods.nmf.rank_choice import choose_rank
from coexa.engine.methods.nmf.rank_search import fine_search
from tests.metagenes.cases import on_cpu, planted, prepared, study_of


def test_held_out_error_equals_a_plain_bi_cross_validation(monkeypatch):
    from sklearn.decomposition import NMF

    # Factors with many zeros are unique, so two solvers can be compared.
    values, rng = prepared(study_of(planted())).matrix.astype(float), np.random.default_rng([0, 0])
    genes, samples = (rng.permutation(size) % 3 == 0 for size in values.shape)
    model = NMF(3, tol=1e-9, max_iter=5000)
    w, h = model.fit_transform(values[~genes][:, ~samples]), model.components_
    new_w = np.array([nnls(h.T, row)[0] for row in values[genes][:, ~samples]])
    new_h = np.array([nnls(w, column)[0] for column in values[~genes][:, samples].T])
    unseen = values[genes][:, samples]
    expected = np.linalg.norm(unseen - new_w @ new_h.T) / np.linalg.norm(unseen)
    fits = restarts.Factoriser(
        values, MemoryCheckpoints(), Compute.choose("cpu"), "cd", 0, anls.Stopping()
    )
    monkeypatch.setattr(restarts, "loosened", lambda _: anls.Stopping(1e-6))
    assert_allclose(fits.held_out("", [3], 1)[3], expected, rtol=1e-5)


@pytest.mark.parametrize("prepare", ["none", "default"])
@pytest.mark.parametrize("rank", [4, 9])
@pytest.mark.parametrize("options", [{"ranks": "2:13", "restarts": 1}, {"restarts": None}])
def test_auto_finds_a_planted_rank(rank, prepare, options):
    study = study_of([nmf_matrix(700, 120, rank, seed=77)])
    found = on_cpu(study, prepare=prepare, **options)
    # Clipping bends the weaker programs that lie beneath, and one of those may then be counted.
    assert found.rank in {"none": [rank], "default": [rank, rank + 1]}[prepare]


@pytest.mark.parametrize("rank", [3, 8])
def test_auto_counts_sparse_programs_exactly(rank):
    study = study_of([benchmark.sparse_programs(1000, 80, rank, seed=77)])
    found = on_cpu(study, ranks="2:11", restarts=2)
    assert found.summary["members"].tolist() == [20] * rank


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("prepare", ["none", "default"])
@pytest.mark.parametrize("options", [{"ranks": "2:5"}, {"restarts": None}])
def test_shuffled_values_have_no_structure(axis, prepare, options, caplog):
    values = np.random.default_rng(0).permuted(nmf_matrix(400, 60, 4), axis=axis)
    assert not on_cpu(study_of([values]), prepare=prepare, **options).statistics.has_structure
    assert "No structure was found" in caplog.text


@pytest.mark.parametrize(
    ("gains", "ranks", "rank", "reason"),
    [
        ([30, 20, 2, 0.5, 0.5], range(2, 7), 3, "20.0% or more"),
        ([9, 5, 3, 2, 1.2, 0.8, 0.6], range(2, 9), 6, "add under 1% each"),
        ([9, 8, 7, 6], range(2, 6), 5, "a higher one may be better"),
        ([30, 0.2, 0.2, 0.2, 0.2, 0.2], [5, 7], 5, "fewer may do"),
    ],
)
def test_the_choice_of_rank_says_why(gains, ranks, rank, reason):
    errors = dict(enumerate(np.sqrt(1 - np.cumsum([0, *gains]) / 100), 1))
    choice = choose_rank(list(ranks), errors)
    assert choice.rank == rank and reason in choice.reason


@pytest.mark.parametrize("gain", [0.007, 0.02])
@pytest.mark.parametrize("later", [-0.001, 0.001])
def test_the_search_finds_a_step_wherever_it_is(gain, later):
    ranks = list(range(2, 46))
    for step in range(2, 45):
        gains = [gain if rank <= step else later for rank in ranks]
        errors = dict(enumerate(np.sqrt(1 - np.cumsum([0, *gains])), 1))
        tried = fine_search(ranks, lambda some, errors=errors: {k: errors[k] for k in some})
        assert choose_rank(list(tried)[1:], tried).rank == choose_rank(ranks, errors).rank == step
        assert len(tried) <= step + 9


def test_by_default_only_the_rank_that_a_full_sweep_chooses_gets_restarts(fitted):
    study = study_of([benchmark.sparse_programs(500, 80, 5, seed=77)])
    found = on_cpu(study, restarts=None)
    assert {rank for batch in fitted for rank, _ in batch} == {found.fitted_rank}
    swept = on_cpu(study, restarts=1, name="swept")
    assert found.rank == swept.rank == 5 and len(found.ranks) < len(swept.ranks)
    assert swept.restarted_ranks == list(range(2, 17))
    assert found.consensus().shape == (80, 80) and len(found.plot_ranks().axes) == 1
    with pytest.raises(coexa.CoexaError, match="rank 2 was not fitted from many starts"):
        found.consensus(2)
