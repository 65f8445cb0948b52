"""Studies that earlier releases wrote. Never remake one to pass these tests."""

import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import coexa
from coexa.engine.store.catalogue import FORMAT_VERSION
from tests.importing.helpers import contents

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def study(request, tmp_path):
    with tarfile.open(HERE / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return coexa.Study(tmp_path / "study")


def assert_shown(table, file):
    shown = pd.read_csv(file, sep="\t")
    assert len(shown)
    pd.testing.assert_frame_equal(table[shown.columns].astype(shown.dtypes), shown, rtol=1e-12)


def as_imported(study, name):
    return pd.read_csv(study.path.parent / f"{name}.csv", index_col=0).rename_axis("gene")


def test_it_opens_whole(study):
    before = contents(study.path)
    assert all(map(study.records.has, set(study.records.unchecked()) - study.unlisted()))
    assert study.info()["values"].tolist() == ["log", "linear", "log"]
    assert study.experiments[2].metadata == {"tissue": ["root"] * 12}
    pd.testing.assert_frame_equal(study.expression("salt"), as_imported(study, "salt"))
    for name in ("main", "mutual-rank"):
        network = coexa.Network.load(study, name)
        assert_shown(network.edges, study.path / network.folder / "edges.tsv")
    modules, metagenes = coexa.Modules.load(study), coexa.Metagenes.load(study)
    assert_shown(modules.tables["modules"], study.path / "networks/main/modules.tsv")
    for file in ("weights.tsv", "activity.tsv", "clusters.tsv"):
        assert_shown(metagenes.tables()[file], study.path / "metagenes/main" / file)
    assert contents(study.path) == before


def test_it_can_be_added_to(study):
    coexa.import_study({"new": as_imported(study, "salt") + 1}, study.path)
    assert len(coexa.network(study.path).experiments) == 4


def test_the_manuals_recipe_for_plain_zarr_reads_it(study, monkeypatch):
    manual, names = (HERE.parents[1] / "docs/store.md").read_text(), {}
    monkeypatch.chdir(study.path.parent)
    exec(re.search(r"(?s)```python\n(.*?)```", manual)[1], names)
    pd.testing.assert_frame_equal(names["values"], study.expression("cold"), check_names=False)
    edges = coexa.Network.load(study).edges[["gene_a", "gene_b", "score"]]
    assert names["edges"].to_numpy().tolist() == edges.to_numpy().tolist()
    assert_shown(names["modules"], study.path / "networks/main/modules.tsv")
