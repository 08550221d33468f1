"""Past each limit comes one message, under a cap on memory and time. So do a million samples."""

import gzip
import json
import os
import struct
import tarfile
import tracemalloc
import zipfile
import zlib
from itertools import islice

import numpy as np
import pytest
from PIL import Image

from builders.base import Plan, Rejection
from builders.codraw.canvas import FILES
from shards.images.pixels import encode_png, open_image
from shards.order import batch_order
from tests.processes import Process
from tests.toy import Toy, toy_files, toy_sample, write_tar
from timdata import open_shards, run_build

MIB = 2**20
FRAME = "gtFine/train/a/a_000000_000019_gtFine_instanceIds.png"


def capped(*words, status=1, memory=400 * MIB):
    return Process("timdata", *words, memory=memory).ends(status, seconds=30)


def png_that_claims(width, height):
    png = encode_png(np.zeros((1, 1), np.uint8))
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def nested(depth):
    return b'{"extra":' + b'{"a":' * depth + b"1" + b"}" * (depth + 1)


@pytest.mark.parametrize(
    ("member", "data", "message"),
    [
        ("target.png", png_that_claims(11600, 11600), "the limit is 134,217,728 pixels"),
        ("mask.png", png_that_claims(10**6, 10**6), "the limit is 134,217,728 pixels"),
        ("instruction.txt", b"a" * 4001, "the limit is 4,000"),
        ("json", nested(10**5), "recursion limit"),
    ],
    ids=["image", "vast image", "instruction", "nesting"],
)
def test_a_member_past_its_limit(tmp_path, member, data, message):
    tar = write_tar(tmp_path / "a.tar", toy_files(rgb=True) | {f"s1.{member}": data})
    refusal = capped("verify", tar).stderr
    assert (message in refusal, "s1" in refusal, refusal.count("\n")) == (True, True, 1), refusal


def test_what_is_just_within_the_limits_is_read(tmp_path, recwarn):
    within = {"s0.instruction.txt": b"a" * 4000, "s0.json": nested(190)}
    sample = open_shards(write_tar(tmp_path / "a.tar", toy_files() | within)).split("train")[0]
    assert (len(sample.instruction), list(sample.meta.extra)) == (4000, ["a"])
    assert open_image(encode_png(np.zeros((9000, 12000), np.uint8)), "a photo").width == 12000
    assert not recwarn


def test_a_tar_member_past_its_limit(tmp_path):
    header = tarfile.TarInfo("a.source.png")
    header.size = 4096 * MIB
    (tmp_path / "a.tar").write_bytes(header.tobuf())
    os.truncate(tmp_path / "a.tar", header.size + 10240)
    assert "the limit is 256 MiB" in capped("verify", tmp_path / "a.tar").stderr


@pytest.fixture(scope="module")
def bomb(tmp_path_factory):
    path = tmp_path_factory.mktemp("bomb") / "gtFine.zip"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(FRAME, "w") as member,
    ):
        for _ in range(300):
            member.write(bytes(MIB))
    return path.read_bytes()


@pytest.mark.parametrize(("claimed", "message"), [(300 * MIB, "limit is 256 MiB"), (99, "damaged")])
def test_a_zip_that_expands_too_far_whatever_it_claims(bomb, tmp_path, claimed, message):
    sizes = (struct.pack("<I", size) for size in (300 * MIB, claimed))
    (tmp_path / "gtFine.zip").write_bytes(bomb.replace(*sizes))
    words = "build", "cityscapes", tmp_path / "gtFine.zip", "--out", tmp_path / "out"
    assert message in capped(*words, memory=250 * MIB).stderr


@pytest.fixture
def codraw(tmp_path):
    def build(name, data, **options):
        (tmp_path / name).write_bytes(data)
        (tmp_path / "Pngs").mkdir()
        for art in FILES:
            Image.new("RGBA", (8, 8), "red").save(tmp_path / "Pngs" / art)
        return capped("build", "codraw", tmp_path / name, "--out", tmp_path / "out", **options)

    return build


def test_deep_dialogues(codraw):
    assert "is not JSON" in codraw("CoDraw_1_0.json", nested(10**5)).stderr


def test_dialogues_that_expand_too_far(codraw):
    endless = gzip.compress(b" " * MIB) * 8192
    assert "past the limit" in codraw("CoDraw_1_0.json.gz", endless, memory=800 * MIB).stderr


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.jsonl", nested(10**5)), ("manifest.json", b"[" * MIB)],
    ids=["table", "manifest"],
)
def test_deep_json_elsewhere(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    table = "build", "folder", tmp_path / name, "--out", tmp_path / "out"
    assert name in capped(*(table if name == "a.jsonl" else ("verify", tmp_path))).stderr


@pytest.mark.parametrize("format", ["folders", "tim-gan"])
def test_names_in_an_archive_lead_nowhere_outside_the_output(tmp_path, format):
    files = toy_files(1, folder="../../") | toy_files(1, folder=f"{tmp_path}/escaped/")
    tar, out = write_tar(tmp_path / "a.tar", files), tmp_path / "a" / "b" / "out"
    Process("timdata", "export", tar, "--format", format, "--out", out).ends(0, 1)
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path != tar]
    assert all(out in path.parents for path in written)


class Million(Toy):
    """A million units, of which one in a thousand gives a sample. The rest are named rejections."""

    def plan(self, map):
        return Plan({"train": range(10**6)}, self.make, samples_per_unit=0.1)

    def make(self, split, unit):
        tracemalloc.stop()  # in the workers, which inherit it
        yield (
            Rejection("blurred", f"row {unit}", faulty=False)
            if unit % 1000
            else toy_sample(unit=unit)
        )


def test_a_build_holds_nothing_for_each_unit(tmp_path):
    tracemalloc.start()
    manifest = run_build(Million(), tmp_path, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (manifest.rejections, len(manifest.rejected)) == ({"blurred": 999_000}, 1000)
    assert peak < 5 * MIB


@pytest.fixture(scope="module")
def million(tmp_path_factory):
    """A thousand links to one shard of a thousand samples."""
    folder = tmp_path_factory.mktemp("million")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("timdata.build.jobs.MIN_SHARDS", 1)
        manifest = run_build(Toy({"train": 1000}), folder, workers=1).model_dump()
    train = manifest["splits"]["train"]
    first, *_ = train["shards"]
    train["shards"] = [first | {"path": f"train/train-{n:06}.tar"} for n in range(1000)]
    train["samples"] = 10**6
    for shard in train["shards"][1:]:
        os.link(folder / first["path"], folder / shard["path"])
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def test_a_million_samples_are_inspected_in_little_memory(million):
    report = capped("inspect", million, "--json", "--workers", 1, status=0, memory=300 * MIB)
    assert json.loads(report.stdout)["splits"]["train"]["samples"] == 10**6


def test_a_million_samples_come_once_each_and_well_mixed(million):
    split = open_shards(million).split("train")
    order = batch_order(split.counts, seed=0, batch=64, window=split.window)
    batches = np.stack(list(islice(order, 10**6 // 64)))
    assert len(np.unique(batches)) == 10**6
    shards = np.sort(batches // 1000)
    assert (np.diff(shards) > 0).sum(1).min() > 40
    assert abs(np.corrcoef(np.arange(10**6), batches.ravel())[0, 1]) < 0.1
    assert [split.record(n).key for n in batches[-1]] == [
        f"train_{n % 1000:07}_000" for n in batches[-1]
    ]
