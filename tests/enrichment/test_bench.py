from bench import enrichment
from tests.modules.cases import read


def test_the_benchmark_runs(tmp_path):
    enrichment.main(tmp_path, quick=True)
    assert read(tmp_path / "enrichment.tsv").method[0] == "coexa"
