"""The independent audit: on real frames if $CITYSCAPES_DATASET is a folder, else generated ones."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import timdata
from tests.builders.cityscapes.audit import Audit, triples

REAL_FRAMES = 420


@pytest.fixture(scope="module")
def root(frames, tmp_path_factory):
    if not (real := os.environ.get("CITYSCAPES_DATASET")) or not Path(real).is_dir():
        return frames
    root = tmp_path_factory.mktemp("real")
    paths = [
        p for s in ("train", "val") for p in sorted(Path(real).rglob(f"{s}/*/*_instanceIds.png"))
    ]
    for path in paths[:: max(len(paths) // REAL_FRAMES, 1)]:
        (root / path.parts[-3]).mkdir(exist_ok=True)
        (root / path.parts[-3] / path.name).symlink_to(path.absolute())
    return root


@pytest.fixture(scope="module")
def built(root, tmp_path_factory):
    out = tmp_path_factory.mktemp("audited")
    timdata.build_cityscapes(root, out, workers=1)
    return list(triples(out))


def test_under_one_percent_of_edits_break_any_rule(root, built):
    broken = list(filter(None, map(Audit(root).broken, built)))
    assert len(broken) < 0.01 * len(built), Counter(map(tuple, broken))


def test_operations_classes_and_origins_are_balanced(built):
    ops, classes = (Counter(t.meta[key] for t in built) for key in ("op", "object"))
    assert len(ops) == 4 and min(ops.values()) > 0.21 * len(built)
    assert len(classes) >= 6 and classes["car"] < 0.4 * len(built)
    assert np.mean([t.meta["origin"] == "native" for t in built if t.meta["op"] != "add"]) >= 1 / 3


def test_pasted_objects_come_from_the_same_split(built):
    homes = {t.meta["scene"]: t.split for t in built}
    for t in built:
        for pasted in (t.extra, *t.extra.get("bystanders", [])):
            assert homes.get(pasted.get("donor", "").split("#")[0], t.split) == t.split


def test_unseen_wordings_are_a_modest_share_of_test_alone(built):
    marked = Counter(t.split for t in built if t.extra.get("unseen_wording"))
    assert set(marked) == {"test"}
    assert 0.05 < marked["test"] / sum(t.split == "test" for t in built) < 0.3


def test_no_common_word_tells_pasted_from_native(built):
    origins = defaultdict(Counter)
    for t in built:
        for word in re.findall(r"\w+", t.text.lower()) if t.meta["op"] != "add" else ():
            origins[word][t.meta["origin"]] += 1
    assert not [word for word, seen in origins.items() if seen.total() > 40 and len(seen) < 2]


def test_the_audit_notices_broken_edits(root, built):
    audit = Audit(root)
    added = [t for t in built if t.meta["op"] == "add" and t.label == 26][:10]
    removed = [t for t in built if (t.meta["op"], t.meta["origin"]) == ("remove", "native")][:10]

    def share(rule, spoilt):
        return np.mean([rule in audit.broken(t) for t in spoilt])

    def repainted(t, where, label):
        return replace(t, target=np.where(where, label, t.target))

    assert share("border_and_ego", [repainted(t, t.target == 1, 7) for t in added]) == 1
    assert share("support", [repainted(t, np.isin(t.target, (7, 9)), 22) for t in added]) == 1
    assert share("fill", [repainted(t, t.mask > 0, 16) for t in removed]) > 0.8
    assert share("instruction", [replace(t, text="add a bus ahead") for t in added]) == 1
    cars = [replace(t, text="remove the car") for t in built if t.meta["op"] != "add"][:20]
    assert share("instruction", cars) > 0.8
