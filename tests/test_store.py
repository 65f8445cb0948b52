"""The study on disk: whole, checked, and held by one writer."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal

import coexa
from coexa.engine.core import messages
from coexa.engine.core.checkpoints import MemoryCheckpoints
from coexa.engine.core.compute import Compute
from coexa.engine.core.tsv import write_tsv
from coexa.engine.io.normalisation import _lower_quartile
from coexa.engine.store.records import ZarrRecords, reading_once
from coexa.engine.store.study import store_of
from tests.network.cases import planted


@pytest.fixture
def study(tmp_path):
    return coexa.import_study(planted(genes=100, experiments=2), tmp_path / "s")


@pytest.mark.parametrize("on_disk", [False, True])
def test_records_come_back_as_saved(tmp_path, on_disk):
    records = ZarrRecords(tmp_path / "store") if on_disk else MemoryCheckpoints()
    arrays = {
        "zeros": np.zeros((3, 2), np.int32),
        "none": np.empty((0, 5)),
        "gaps": np.array([np.nan, 1e-300]),
        "text": np.array(["", "α\t1"], object),  # noqa: RUF001
    }
    records.save("kind/a", arrays, {"n": [1, None]})
    records.save("kind/b", {}, {})
    for name, values in arrays.items():
        assert_array_equal(records.array("kind/a", name), values, strict=True)
    assert records.attributes("kind/a", dict) == {"n": [1, None]}
    records.remove("kind/b")
    assert records.under("kind") == ["kind/a"] and not records.has("kind/b")


def test_plain_zarr_reads_a_study(study):
    root = zarr.open_group(study.path / "store.zarr", mode="r")
    first = root.attrs["catalogue"]["experiments"][0]
    assert_array_equal(root[first["values_key"]]["values"], planted(100, 2)["E000"])


@pytest.mark.parametrize("damage", ["flipped", "cut", "lost"])
def test_a_damaged_chunk_is_reported(study, damage):
    chunk = study.path / "store.zarr" / store_of(study).experiments[0].values_key / "values/c.0.0"
    data = bytearray(chunk.read_bytes())
    data[100] ^= 1
    chunk.write_bytes(data[:50] if damage == "cut" else data)
    if damage == "lost":
        chunk.unlink()
    with pytest.raises(coexa.CoexaError, match="is damaged"):
        coexa.network(study.path)


def test_a_newer_format_is_refused_by_name(study):
    root = study.path / "store.zarr/zarr.json"
    metadata = json.loads(root.read_text())
    metadata["attributes"] |= {"coexa_format": 9, "written_by": {"coexa": "9.1"}}
    root.write_text(json.dumps(metadata))
    with pytest.raises(coexa.CoexaError, match=r"store format 9, from coexa 9\.1"):
        coexa.Study(study.path)


def test_a_second_writer_is_told_who_holds_the_study(study):
    with (
        store_of(study).writing(),
        pytest.raises(coexa.CoexaError, match=r"being written by process \d+ on"),
    ):
        coexa.network(study.path)
    assert len(coexa.network(study.path).edges)


def test_text_in_a_tsv_stays_text():
    names = ["=1+1", "@a", "-Fe", "-2", 'say "a"', "two\tcells", None, "plain"]
    file = io.BytesIO()
    write_tsv(pd.DataFrame({"=name": names, "x": [0.1 + 0.2, np.nan, *range(6)]}), file)
    table = pd.read_csv(io.BytesIO(file.getvalue()), sep="\t", dtype=str, keep_default_na=False)
    assert table["'=name"].tolist() == ["'=1+1", "'@a", "'-Fe", *names[3:6], "", "plain"]
    assert table["x"].tolist()[:3] == ["0.30000000000000004", "", "0"]


@pytest.mark.parametrize("size", range(1, 10))
def test_the_lower_quartile_is_numpys(size):
    values = np.random.default_rng(size).normal(size=size)
    assert _lower_quartile(values) == np.quantile(values, 0.25)


def test_tasks_begin_in_order_and_none_after_an_error():
    begun = []

    def task(item):
        begun.append(item)
        return 1 / (item - 12)

    with pytest.raises(ZeroDivisionError):
        Compute.choose("cpu", workers=1).map("", task, range(30))
    assert begun == list(range(13))


def test_maps_within_tasks_finish_and_carry_their_messages():
    compute = Compute.choose("cpu", workers=2)

    def total(numbers):
        messages.warn(f"{len(numbers)} numbers")
        return sum(compute.map(None, total, numbers) if np.ndim(numbers) > 1 else numbers)

    with messages.collecting() as said:
        assert total(np.ones((2, 3, 4, 5))) == 120
    assert {message.text for message in said} == {f"{n} numbers" for n in (2, 3, 4, 5)}


def test_arrays_that_are_read_once_are_copies_and_go_with_their_record(tmp_path):
    records = ZarrRecords(tmp_path / "store.zarr")
    records.root.mkdir()
    records.save("tasks/a/b", {"x": np.zeros(3)})
    with reading_once():
        records.array("tasks/a/b", "x")[:] = 5
        (records.root / "tasks/a/b/x/zarr.json").unlink()
        assert records.array("tasks/a/b", "x").tolist() == [0, 0, 0]
        records.remove("tasks/a")
        records.save("tasks/a/b", {"x": np.ones(3)})
        assert records.array("tasks/a/b", "x").tolist() == [1, 1, 1]
