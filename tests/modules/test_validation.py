import numpy as np
import pandas as pd
import pytest

import coexa
from coexa.engine.store.experiment import Experiment
from tests.modules import cases


@pytest.fixture(scope="module")
def modules():
    return coexa.modules(cases.network(), cutoffs=[0.2])


def turned_over(frame):
    return frame.mul(np.where(frame.index.isin(cases.OPPOSED), -1, 1), axis=0)


def test_only_modules_that_recur_hold(modules):
    result = coexa.validate(modules)
    assert result.experiments == ["e3", "e4"]
    assert result.coherence.holds.tolist() == [True, True, False]
    assert result.coherence.p.min() == 1 / 1001
    pd.testing.assert_frame_equal(
        result.coherence, coexa.validate(cases.network(), workers=1).coherence.head(3)
    )


def test_coherence_is_the_mean_correlation_of_pairs_within_experiments(modules):
    data = {name: cases.frames()[name] for name in ("e3", "e4")}
    data["e4"] = data["e4"].drop(["g007", "g031"])
    data["e3"].loc["g032"] = 7.1
    table = coexa.validate(modules, against=data).coherence

    def coherence(genes, frames):
        matrices = [frame.reindex(genes).T.corr().to_numpy() for frame in frames]
        return np.nanmean([r[np.triu_indices(len(genes), 1)] for r in matrices])

    oriented = [turned_over(frame) for frame in data.values()]
    expected = [coherence(genes, oriented) for genes in cases.PLANTED]
    np.testing.assert_allclose(table.coherence, expected, atol=1e-5)
    assert table.random[0] == pytest.approx(coherence(cases.GENES, data.values()), abs=0.003)


def test_unrelated_experiments_confirm_about_one_module_in_twenty():
    rng = np.random.default_rng(0)
    genes = [f"g{gene}" for gene in range(2000)]
    pairs = [(genes[a], genes[b]) for a in range(2000) for b in range(a - a % 5, a)]
    cliques = coexa.modules(pd.DataFrame(pairs), cutoffs=[0.2])
    values = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=(2000, 12))
    table = coexa.validate(cliques, against=pd.DataFrame(values + 9, genes)).coherence
    assert len(table) == 400
    assert 0.02 < (table.p <= 0.05).mean() < 0.08
    assert table.holds.sum() <= 1


def test_mean_expression_by_a_column_of_the_sample_sheet(cli, tmp_path):
    cases.network(tmp_path / "study")
    new = cases.frames()["e3"].rename(index=str.upper)
    tissue = pd.Series(["root", "leaf"] * 7, new.columns, name="tissue").rename_axis("sample")
    new.to_csv(tmp_path / "new.tsv", sep="\t")
    tissue.to_csv(tmp_path / "sheet.csv")
    cli(
        "import", tmp_path / "new.tsv", "--samples", tmp_path / "sheet.csv", "--out", tmp_path / "b"
    )
    command = ("validate", tmp_path / "study", "--against", tmp_path / "b", "--by")
    assert "Cutoff 0.2: 2 of 3" in cli(*command, "Tissue,experiment").stdout

    table = cases.read(tmp_path / "study/networks/main/validation_expression.tsv")
    row = table.query("cutoff == 0.2 and module == 1 and value == 'root'").squeeze()
    genes = cases.frames()["e3"].loc[cases.PLANTED[0]]
    change = turned_over(genes.sub(genes.mean(axis=1), axis=0))
    assert (row.column, row.samples) == ("tissue", 7)
    assert row.expression == pytest.approx(genes.iloc[:, ::2].mean(axis=None), abs=1e-5)
    assert row.change == pytest.approx(change.iloc[:, ::2].mean(axis=None), abs=1e-5)
    assert set(table.value) == {"root", "leaf", "new"}
    assert "no column organ; they have tissue" in cli(*command, "organ", exit_code=1).stderr


def test_experiments_that_built_the_network_never_test_it(modules):
    data = cases.frames()
    again = {"renamed": data["e0"], "part": data["e1"].iloc[::-1, ::-2], "new": data["e3"]}
    assert coexa.validate(modules, against=again).experiments == ["new"]
    with pytest.raises(coexa.CoexaError, match="e0 built the network"):
        coexa.validate(modules, only=["e0", "e3"])
    with pytest.raises(coexa.CoexaError, match="no experiment that did not build"):
        coexa.validate(coexa.network(coexa.import_study(data), min_score=0.7))


def test_a_repeat_reads_no_expression_and_new_values_are_a_new_result(modules, monkeypatch):
    data = cases.frames()
    other = coexa.import_study({"again": data["e0"], "new": data["e3"]})
    first = coexa.validate(modules, against=other)
    with monkeypatch.context() as patch:
        patch.setattr(Experiment, "values_as_read", None)
        assert coexa.validate(modules, against=other).experiments == first.experiments == ["new"]
    changed = coexa.validate(modules, against={"again": data["e0"], "new": data["e4"]})
    assert not changed.coherence.equals(first.coherence)


def test_another_organisms_genes_are_refused(modules):
    with pytest.raises(coexa.CoexaError, match=r"like xg.*like g"):
        coexa.validate(modules, against=cases.frames()["e3"].rename(index="x{}".format))
