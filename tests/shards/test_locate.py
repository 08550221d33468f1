import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pytest

from shards import shard_file as storage
from shards.labels import cityscapes
from shards.locate import open_shards
from shards.support.errors import InputError
from tests.toy import contents, toy_files, write_tar

WHOLE = {"train": 250, "val": 10, "test": 20}


def counted(shards):
    splits = open_shards(shards).splits
    return {name: sum(1 for _ in split.records()) for name, split in splits.items()}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TIMDATA_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    "name", ["plain", "a#b c", "c:d", "{1..2}", "run[1]", "pipe:touch x", "é*"]
)
@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("", WHOLE),
        ("/", WHOLE),
        ("/manifest.json", WHOLE),
        ("/*/*.tar", WHOLE),
        ("/**/*.tar", WHOLE),
        ("/val", {"val": 10}),
        ("/train/train-000002.tar", {"train": 50}),
        ("/train/train-{000000..000001}.tar", {"train": 200}),
        ("/{val,test}/*.tar", {"val": 10, "test": 20}),
    ],
)
def test_every_way_of_naming_shards(toy_build, tmp_path, monkeypatch, name, tail, expected):
    (tmp_path / name).symlink_to(toy_build)
    monkeypatch.chdir(tmp_path)
    assert counted(name + tail) == counted(f"{tmp_path}/{name}{tail}") == expected
    assert open_shards(name + tail).manifest.source == "toy"
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_shard_named_twice_counts_once(toy_build):
    assert counted([toy_build, toy_build / "val", toy_build / "val" / ".." / "test"]) == WHOLE


@pytest.mark.parametrize("tail", ["nothing", "*.zip", "train/train-{000002..000003}.tar", "{a"])
def test_no_match_is_an_error(toy_build, tail):
    with pytest.raises(InputError, match="no shards at"):
        open_shards(f"{toy_build}/{tail}")


def test_a_pipe_is_never_run(tmp_path):
    with pytest.raises(InputError, match="no shards at"):
        open_shards(f"pipe:touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


def test_without_a_manifest_names_give_the_split_and_the_palette_the_labels(tmp_path):
    for name in ("latest-0.tar", "validation/0.tar", "x_test_0.tar"):
        write_tar(tmp_path / name, toy_files())
    assert counted(tmp_path) == {"train": 3, "val": 3, "test": 3}
    assert open_shards(tmp_path).label_space == cityscapes()


def test_labels_and_rgb_do_not_mix(toy_build, tmp_path):
    with pytest.raises(InputError, match="mixes RGB and cityscapes labels"):
        open_shards([toy_build, write_tar(tmp_path / "a.tar", toy_files(rgb=True))])


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path, data: path.write_bytes(data[: 40 * 512]), "is cut short"),
        (lambda path, data: path.write_bytes(data[:600] + b"?" + data[601:]), "is damaged"),
        (lambda path, data: path.unlink(), "is missing"),
    ],
)
def test_a_bad_shard_is_named_before_it_is_read(toy_copy, harm, message):
    shard = toy_copy / "train" / "train-000001.tar"
    harm(shard, shard.read_bytes())
    with pytest.raises(InputError, match=f"train-000001.tar {message}"):
        open_shards(toy_copy).split("train").check()


@pytest.fixture(params=["file", "memory", "http"])
def publish(request, tmp_path):
    """Gives the URL of a folder under `tmp_path`."""
    if request.param == "file":
        yield lambda folder: f"file://{folder}"
    elif request.param == "memory":

        def upload(folder):
            fsspec.filesystem("memory").pipe(
                {f"{folder}/{n}": d for n, d in contents(folder).items()}
            )
            return f"memory://{folder}"

        yield upload
    else:
        pytest.importorskip("aiohttp")
        handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            yield lambda folder: f"http://127.0.0.1:{server.server_port}/{folder.name}"
            server.shutdown()


def test_urls(toy_copy, publish):
    url = publish(toy_copy)
    assert counted(url) == counted(f"{url}/manifest.json") == WHOLE
    assert counted(f"{url}/train/train-{{000000..000001}}.tar") == {"train": 200}
    assert counted(f"{url}/test/*.tar") == {"test": 20}
    with pytest.raises(InputError, match="nowhere"):
        open_shards(f"{url}/nowhere")


def test_a_remote_shard_is_checked_on_arrival(toy_copy, publish, tmp_path):
    (toy_copy / "val" / "val-000000.tar").write_bytes(b"short")
    (toy_copy / "test" / "test-000000.tar").unlink()
    data = open_shards(publish(toy_copy))
    with pytest.raises(InputError, match=r"://.*val-000000\.tar is cut short"):
        data.split("val")[0]
    with pytest.raises((InputError, OSError), match=r"://.*test-000000\.tar"):
        data.split("test")[0]
    assert not list((tmp_path / "cache").rglob("*.tar"))


def test_a_replaced_remote_tar_is_fetched_again(tmp_path, publish):
    for count in (2, 9):
        storage._version.cache_clear()
        write_tar(tmp_path / "theirs" / "a.tar", toy_files(count))
        assert counted(publish(tmp_path / "theirs")) == {"train": count}


def test_an_unknown_protocol_gets_a_message():
    with pytest.raises(InputError, match="cannot read nothing://x"):
        open_shards("nothing://x")


def test_a_build_can_be_moved(toy_copy, tmp_path):
    assert counted(shutil.move(toy_copy, tmp_path / "test")) == WHOLE
