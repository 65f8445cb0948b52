import pandas as pd

from bench import network


def test_the_benchmark_runs_and_finds_the_answers_equal(tmp_path):
    network.main(tmp_path, quick=True)
    table = pd.read_csv(tmp_path / "network.tsv", sep="\t")
    assert table.note.str.contains("agree").sum() >= 4
    assert (tmp_path / "network.png").stat().st_size
