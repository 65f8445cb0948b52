import importlib

import pandas as pd
import pytest


@pytest.mark.parametrize("area", ["network", "network_kernels", "prediction", "scale"])
def test_the_benchmark_runs(tmp_path, area):
    importlib.import_module(f"bench.{area}").main(tmp_path, quick=True)
    table = pd.read_csv(tmp_path / f"{area}.tsv", sep="\t")
    assert len(table) > 1 and table.seconds.notna().all()
    assert area != "network" or table.note.str.contains("agree").sum() == 4
    assert (tmp_path / f"{area}.png").stat().st_size
