import importlib.util

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import roc_auc_score

import coexa
from coexa.engine.core.compute import Compute
from coexa.engine.io.annotation import membership
from coexa.engine.methods.prediction.voting import NeighbourVoting
from tests.network.cases import planted


@pytest.fixture(scope="module")
def study():
    study = coexa.import_study(planted(genes=1500, experiments=6))
    coexa.network(study, score="entropy")
    coexa.network(study, score="mutual-rank", max_edges=30_000, name="ranks")
    return study


@pytest.fixture(scope="module")
def terms(study):
    """Some genes' best partners, diluted with random genes."""
    rng, hubs = np.random.default_rng(0), coexa.Network.load(study, "ranks").edges.gene_a[:400:20]
    return {
        f"T{at}": [
            *coexa.gene(study, hub, name="ranks", top=25).partners.gene,
            *rng.choice(study.genes, 25),
        ]
        for at, hub in enumerate(hubs)
    }


def test_aurocs_equal_scikit_learns_on_dense_votes():
    rng = np.random.default_rng(0)
    weights = np.triu(rng.choice([0, 0.5, 1], (70, 70), p=[0.94, 0.03, 0.03]), 1)
    labels, (first, second) = rng.random((70, 6)) < 0.2, np.nonzero(weights)
    voting = NeighbourVoting(scipy.sparse.csr_array(labels), 0, Compute.choose("cpu"))
    found = voting.aurocs(first, second, weights[first, second])
    weights += weights.T
    folds = np.split(voting._folds, labels.sum(axis=0).cumsum())
    for term, is_member in enumerate(labels.T):
        by_fold = []
        for fold in range(3):
            shown = np.isin(np.arange(70), np.flatnonzero(is_member)[folds[term] != fold])
            votes = weights @ shown / np.maximum(weights.sum(axis=1), 1e-30)
            by_fold.append(roc_auc_score(is_member[~shown], votes[~shown]))
        assert found.voting[term] == pytest.approx(np.mean(by_fold))
        assert found.degree[term] == pytest.approx(roc_auc_score(is_member, weights.sum(axis=1)))


def test_the_better_network_is_recommended_at_a_threshold_that_gives_those_edges(study, terms):
    result = coexa.evaluate(study, terms)
    networks = result.networks.set_index("network")
    assert (networks.equal_edges == networks.edges.min()).all()
    assert networks.auroc["ranks"] > 0.65 > networks.degree_auroc["ranks"]
    assert result.recommendation.startswith("Use the network ranks (`score='mutual-rank'`)")
    step = result.thresholds.query("network == 'ranks'").iloc[2]
    scores = coexa.Network.load(study, "ranks").edges.score
    assert (scores > step.min_score + 1e-12).sum() == step.edges


def test_a_tiny_network_does_not_sway_the_recommendation(terms):
    study = coexa.import_study(planted(genes=1500, experiments=6))
    coexa.network(study, score="mutual-rank", max_edges=30_000)
    alone = coexa.evaluate(study, terms).recommendation
    coexa.network(study, score="mutual-rank", max_edges=20, name="tiny")
    assert coexa.evaluate(study, terms).recommendation == alone


def test_terms_of_random_genes_are_not_predicted(study):
    rng = np.random.default_rng(1)
    result = coexa.evaluate(study, {f"T{at}": rng.choice(study.genes, 60) for at in range(150)})
    assert result.networks.auroc.tolist() == pytest.approx([0.5, 0.5], abs=0.015)
    assert result.recommendation.startswith("No network predicts")


def test_evidence_from_expression_is_left_out_unless_asked_for(cli, tmp_path, terms):
    study = coexa.import_study(planted(genes=1500, experiments=6), tmp_path / "s").path
    cli("network", study)
    rows = [
        (g, t, "IEP" if t in ("T0", "T1") else "IDA") for t, genes in terms.items() for g in genes
    ]
    pd.DataFrame(rows, columns=["gene", "term", "evidence"]).to_csv(tmp_path / "a.csv", index=False)
    command = ("evaluate", study, "--annotation", tmp_path / "a.csv", "--force")
    assert "over 18 terms" in cli(*command).stdout
    assert "over 20 terms" in cli(*command, "--exclude-evidence", "").stdout
    assert "over 2 terms" in cli(*command, "--evidence", "IEP").stdout
    assert "change --min-size" in cli(*command, "--min-size", 500, exit_code=1).stderr
    assert (study / "evaluation/terms.tsv").exists()
    cli("network", study, "--min-score", 0.9, "--force")
    assert not (study / "evaluation/terms.tsv").exists()


def test_a_repeat_reads_no_annotation_unless_it_has_changed(study, terms, tmp_path, monkeypatch):
    def write(names):
        file.write_text("".join("\t".join([name, "", *terms[name]]) + "\n" for name in names))

    file = tmp_path / "terms.gmt"
    write(terms)
    first = coexa.evaluate(study, file)
    with monkeypatch.context() as patch:
        patch.delattr(membership, "assignments")
        assert coexa.evaluate(study, file).statistics == first.statistics
    write(["T0", "T1", "T2"])
    assert coexa.evaluate(study, file).statistics.terms == 3


def test_a_network_older_than_an_experiment_is_judged_with_a_warning(tmp_path, caplog):
    study = coexa.import_study(planted(), tmp_path / "s")
    coexa.network(study)
    halves = {"even": study.genes[::2], "odd": study.genes[1::2]}
    before = coexa.evaluate(study, halves).networks
    assert "replaced" not in caplog.text
    coexa.import_study(planted(experiments=1, seed=5), study.path, force=True)
    assert coexa.evaluate(study.path, halves).networks.equals(before)
    assert "before an experiment was replaced: main" in caplog.text


def test_real_data_agrees_with_the_independent_judge(shared):
    spec = importlib.util.spec_from_file_location("voting", shared / "yardstick/voting.py")
    voting = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(voting)
    folder = shared / "data/ath-rnaseq-a"
    network = coexa.network(
        coexa.import_study(sorted(folder.glob("GSE*"))), score="mutual-rank", max_edges=1_500_000
    )
    genes = voting.expressed_genes(voting.log_cpm(folder))
    expected = voting.auroc(network.edges, genes, *voting.go_labels(genes))
    result = coexa.evaluate(
        network,
        shared / "data/go/arabidopsis_tair_2015.tsv.gz",
        ontology=shared / "data/go/go-2015-07-11.cut.obo.gz",
        genes=genes,
        max_edges=50 * len(genes),
    )
    assert expected > 0.695
    assert result.networks.auroc[0] == pytest.approx(expected, abs=0.005)
