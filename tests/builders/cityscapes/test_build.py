from collections import Counter

import numpy as np

from shards.images.pixels import resize

GOLDEN = {"cityscapes-edits-v1": "f593e7fdf60ab9f2"}


def test_the_benchmark_is_frozen(frames, build):
    """If this fails, undo the change, or give `BENCHMARK` a new version and add its row here."""
    manifest, _ = build(frames / "val")
    assert manifest.splits["test"].fingerprint == GOLDEN[manifest.benchmark]


def test_training_options_change_only_the_training_split(few, build):
    usual, other = build(few)[0], build(few, seed=5, edits_per_frame=9)[0]
    assert (other.benchmark, other.splits["test"]) == (usual.benchmark, usual.splits["test"])
    assert (usual.splits["train"].samples, other.splits["train"].samples) == (14, 18)
    assert build(few, seed=5)[0].splits["train"] != usual.splits["train"]


def test_a_smaller_size_has_the_same_edits_under_no_benchmark_name(few, build):
    (_, large), (manifest, small) = build(few), build(few, size="128x64")
    assert manifest.benchmark is None
    for big, little in zip(large["train"], small["train"], strict=True):
        assert big.instruction == little.instruction
        assert np.array_equal(resize(big.target, (128, 64)), little.target)


def test_a_larger_size_is_drawn_at_that_size(few, build):
    target = build(few, size="1024x512")[1]["train"][0].target
    assert target.shape == (512, 1024)
    assert not np.array_equal(target[::2], target[1::2])


def test_the_paper_recipe_only_pastes(few, build):
    _, samples = build(few, recipe="paper")
    assert {s.meta.origin for split in samples.values() for s in split} == {"pasted"}


def test_a_large_quota_is_met_with_balance_and_no_duplicates(frames, build):
    _, samples = build(frames / "train", edits_per_frame=60, size="128x64")
    train = samples["train"]
    assert len(train) == 60 * len({s.meta.scene for s in train})
    assert min(Counter(s.meta.op for s in train).values()) > 0.22 * len(train)
    assert len({s.source.tobytes() + s.target.tobytes() for s in train}) == len(train)
    assert len({s.instruction for s in train}) > 0.9 * len(train)
