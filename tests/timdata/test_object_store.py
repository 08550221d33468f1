import signal
import time

import pytest

from builders.base import Rejection
from tests.processes import Process
from tests.servers import KEY, SECRET
from tests.toy import Toy, contents
from timdata import InputError, build_shapes, open_shards, run_build, verify
from timdata.build.lease import Holder


@pytest.fixture
def stored(object_store, bucket):
    """Every object under the bucket's folder `build`."""
    root = f"{bucket.removeprefix('s3://')}/build/"
    return lambda: {
        path.removeprefix(root): object_store.cat_file(path) for path in object_store.find(root)
    }


def test_a_build_in_a_bucket_has_the_bytes_of_a_local_one(toy_build, bucket, stored):
    run_build(Toy(), f"{bucket}/build", workers=2)
    assert stored() == contents(toy_build)
    assert verify(f"{bucket}/build", workers=1).samples == 280
    assert len(open_shards(f"{bucket}/build/train/*.tar").split("train")) == 250


def test_resuming_mending_and_overwriting(toy_build, object_store, bucket, stored, tmp_path):
    out = f"{bucket}/build"
    with pytest.raises(ZeroDivisionError):
        run_build(Toy(twist=lambda _, unit: 1 / (unit - 230) and None), out, workers=1)
    with pytest.raises(InputError, match="unfinished"):
        open_shards(out)
    with pytest.raises(InputError, match="seed was 0, now 1"):
        run_build(Toy(seed=1), out)
    whole = stored()["train/train-000001.tar"]
    object_store.pipe_file(f"{out}/train/train-000001.tar", b"?" + whole[1:])
    made = []
    run_build(Toy(twist=lambda *place: made.append(place)), out, workers=1)
    assert (made[0], stored()) == (("train", 100), contents(toy_build))

    object_store.pipe_file(f"{out}/train/mine.tar", b"a")
    gappy = Toy({"train": 150}, twist=lambda _, unit: unit < 100 and Rejection("blurred"))
    for place in (out, tmp_path / "local"):
        run_build(gappy, place, workers=1, overwrite=True)
    assert stored() == contents(tmp_path / "local") | {"train/mine.tar": b"a"}


def test_a_second_writer_is_refused_until_the_first_is_killed(bucket, stored, tmp_path):
    words = "timdata", "build", "shapes", "--size=32x32", "--samples=150", "--workers=1", "--out"
    first = Process(*words, f"{bucket}/build", pause_at="train-000001.tar").paused()
    assert "train/train-000000.tar" in stored()
    assert "another command is writing" in Process(*words, f"{bucket}/build").ends(1).stderr
    first.signal(signal.SIGKILL).ends(-signal.SIGKILL)
    assert f"in {bucket}/build" in Process(*words, f"{bucket}/build").ends().stdout
    build_shapes(tmp_path / "local", size="32x32", train_samples=150, test_samples=150, workers=1)
    assert stored() == contents(tmp_path / "local")


def test_the_claim_of_another_machine_expires(object_store, bucket):
    def claim(seconds):
        holder = Holder(host="elsewhere", process=1, until=time.time() + seconds)
        object_store.pipe_file(f"{bucket}/.lock", holder.model_dump_json().encode())

    claim(60)
    with pytest.raises(InputError, match="another command is writing"):
        run_build(Toy({"train": 3}), bucket)
    claim(-1)
    assert run_build(Toy({"train": 3}), bucket).splits["train"].samples == 3


@pytest.mark.parametrize(
    ("out", "change", "message"),
    [
        ("{}/a", {"AWS_SECRET_ACCESS_KEY": SECRET + "?"}, "Check the credentials"),
        ("{}/a", {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "credentials"),
        ("{}-absent/a", {}, "bucket does not exist"),
        (f"s3://{KEY}:{SECRET}@bucket/a", {}, "takes no keys in the URL"),
        ("http://127.0.0.1/a", {}, "cannot build to"),
    ],
)
def test_a_wrong_bucket_or_key_is_one_message_that_holds_no_key(bucket, out, change, message):
    build = Process("timdata", "build", "shapes", "--out", out.format(bucket), env=change).ends(1)
    assert message in build.stderr
    assert KEY not in build.stderr
    assert SECRET not in build.stderr


def test_a_url_is_never_taken_for_a_folder_name(toy_build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export = Process("timdata", "export", toy_build, "--format", "folders", "--out", "s3://a/b")
    assert "folder on disk, not a s3:// URL" in export.ends(1).stderr
    assert not list(tmp_path.iterdir())
