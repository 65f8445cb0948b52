from bench import modules
from tests.modules.cases import read


def test_the_benchmark_runs_and_finds_the_scores_equal(tmp_path):
    modules.main(tmp_path, quick=True)
    assert "the same scores" in set(read(tmp_path / "modules.tsv").note)
