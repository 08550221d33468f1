"""Other people's tools read our shards, and we read theirs."""

import json
import re

import numpy as np
import pytest

from tests.toy import toy_sample
from timdata import open_shards, webdataset_pipeline


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_stock_webdataset_reads_a_build(toy_build):
    import webdataset

    url = f"{toy_build}/train/train-{{000000..000002}}.tar"
    samples = list(webdataset.WebDataset(url, shardshuffle=False).decode("rgb8"))
    assert len(samples) == 250
    assert samples[7]["instruction.txt"] == toy_sample(unit=7).instruction
    assert samples[7]["json"]["op"] == "remove"
    assert np.array_equal(samples[7]["target.png"], toy_sample(unit=7, rgb=True).target)


def test_the_cards_snippet_keeps_label_ids(toy_build, monkeypatch):
    snippet = re.search(r"```python\n(.*?)```", (toy_build / "README.md").read_text(), re.S)[1]
    monkeypatch.chdir(toy_build)
    exec(snippet, names := {})
    assert np.array_equal(next(iter(names["samples"]))["target.png"], toy_sample().target)


def test_stock_datasets_reads_a_build(toy_build, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    loaded = datasets.load_dataset(str(toy_build), cache_dir=str(tmp_path))
    assert loaded.num_rows == {"train": 250, "val": 10, "test": 20}
    row = loaded["train"][7]
    assert np.array_equal(row["target.png"], toy_sample(unit=7).target)
    assert json.loads(row["json"]["extra"])["weight"] == 1.5


def test_shards_from_webdatasets_writer_are_read(tmp_path):
    import webdataset

    sample = toy_sample(rgb=True)
    with webdataset.TarWriter(str(tmp_path / "a.tar")) as writer:
        images = {"source.png": sample.source, "target.jpg": sample.target}
        writer.write({"__key__": "a/b", "instruction.txt": "go", "x.pyd": [1], **images})
    (back,) = open_shards(tmp_path).split("train")
    assert (back.key, back.instruction, back.mask.shape) == ("a/b", "go", (16, 32))
    assert np.array_equal(back.source, sample.source)


def test_the_pipeline_keeps_label_ids_and_the_stored_order(toy_build):
    samples = list(webdataset_pipeline(toy_build, "val"))
    assert [sample["__key__"] for sample in samples] == [f"val_{n:07}_000" for n in range(10)]
    assert np.array_equal(samples[3]["target"], toy_sample("val", 3).target)
    assert samples[3]["meta"]["op"] == "remove"


def test_one_shard_feeds_every_node(toy_build, monkeypatch):
    shares = []
    monkeypatch.setenv("WORLD_SIZE", "4")
    for rank in range(4):
        monkeypatch.setenv("RANK", str(rank))
        shares.append({s["__key__"] for s in webdataset_pipeline(toy_build, "test", shuffle=True)})
    assert [len(share) for share in shares] == [5] * 4
    assert len(set.union(*shares)) == 20


def test_loader_workers_give_each_sample_once_in_a_new_order(toy_build):
    from torch.utils.data import DataLoader

    loader = DataLoader(webdataset_pipeline(toy_build, "test", shuffle=True), 5, num_workers=2)
    first, second = ([key for batch in loader for key in batch["__key__"]] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == [f"test_{n:07}_000" for n in range(20)]
