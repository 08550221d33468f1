import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shards.locate import open_shards
from shards.manifest import Manifest
from shards.support.errors import InputError

junk = st.sampled_from(
    [None, True, -1, 0, 7, 10**30, 1.5, "", "x", "\ud800", [], [[]], {}, {"a": 1}]
)


@pytest.fixture(scope="module")
def victim(toy_build, tmp_path_factory):
    return shutil.copytree(toy_build, tmp_path_factory.mktemp("fuzz") / "build")


@settings(max_examples=300)
@given(st.data())
def test_a_changed_manifest_gives_samples_or_a_message(toy_build, victim, data):
    node = values = json.loads((toy_build / "manifest.json").read_bytes())
    if data.draw(st.booleans()):
        node = values["splits"]
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = data.draw(junk)
    (victim / "manifest.json").write_text(json.dumps(values))
    try:
        assert all(split[len(split) - 1].key for split in open_shards(victim).splits.values())
    except InputError as error:
        assert str(victim) in str(error)


@given(st.binary() | st.sampled_from([b"[" * 100_000, b"[]", b'{"format_version": "1"}']))
def test_other_bytes_are_refused(data):
    with pytest.raises(InputError, match="here"):
        Manifest.parse(data, "here")


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        Manifest.parse(b'{"format_version": 99, "new": 1}', "here")


def test_a_shard_cannot_lie_outside_the_build(toy_build):
    text = (toy_build / "manifest.json").read_bytes().replace(b"val/val-", b"../val/val-")
    with pytest.raises(InputError, match=r"splits\.val\.shards\.0\.path"):
        Manifest.parse(text, "here")
