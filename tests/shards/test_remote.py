import base64
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shards.locate import open_shards
from shards.order import batch_order, window_for
from shards.remote import requests as remote
from shards.remote.streaming import check_cache_holds, read_ahead
from shards.remote.urls import split_secrets
from shards.support.errors import InputError, redacted
from shards.support.pools import parallel_map
from tests.processes import Process
from tests.servers import wait_for
from tests.toy import Toy, contents
from timdata import inspect, run_build, verify


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """A build of twelve shards."""
    folder = tmp_path_factory.mktemp("twelve")
    run_build(Toy({"train": 1200}), folder, workers=1)
    return folder


def members(split):
    return [record.members for record in split.records()]


def limit_cache(monkeypatch, split, shards):
    limit = shards * max(file.bytes for file in split.files)
    monkeypatch.setenv("TIMDATA_CACHE_GIB", str(limit / 2**30))
    return limit


def cached_bytes(tmp_path):
    return sum(path.stat().st_size for path in tmp_path.glob("cache/shards/*.tar"))


FAULTS = {
    "hangs up": lambda handler: True,
    "stops halfway": lambda handler: handler.send_part(lambda data: data[: len(data) // 2]),
    "is busy": lambda handler: handler.send_error(503) or True,
    "stalls": lambda handler: handler.rfile.read(1) or True,
    "flips a byte": lambda handler: (
        handler.path.endswith(".tar")
        and handler.send_part(lambda data: data[:600] + b"?" + data[601:])
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(toy_build, web, monkeypatch, fault):
    monkeypatch.setattr(remote, "STALL_SECONDS", 0.3 if fault == "stalls" else 30)
    server = web(toy_build, lambda h: h.server.asked.count(h.path) <= 2 and FAULTS[fault](h))
    assert members(open_shards(server.url).split("val")) == members(
        open_shards(toy_build).split("val")
    )
    assert server.asked.count("/val/val-000000.tar") == 3


@pytest.mark.parametrize("fault", ["hangs up", "stops halfway", "is busy", "flips a byte"])
def test_a_lasting_fault_names_the_shard_and_leaves_no_copy(
    toy_build, web, tmp_path, monkeypatch, fault
):
    monkeypatch.setenv("TIMDATA_RETRY_SECONDS", "0.1")
    server = web(toy_build, lambda handler: handler.path.endswith("tar") and FAULTS[fault](handler))
    with pytest.raises(InputError, match=f"{server.url}/val/val-000000.tar"):
        open_shards(server.url).split("val")[0]
    assert [path.name for path in tmp_path.glob("cache/shards/*")] == ["locks"]


@pytest.mark.parametrize("harm", [lambda data: data[:999], lambda data: b"?" + data[1:]])
def test_a_damaged_copy_is_downloaded_again(toy_build, web, tmp_path, harm):
    split = open_shards(web(toy_build).url).split("val")
    expected, copy = members(split), split.files[0].local()
    copy.write_bytes(harm(copy.read_bytes()))
    split.check()
    assert members(split) == expected


def test_verify_asks_the_server_and_not_the_cache(toy_copy, web):
    url = web(toy_copy).url
    verify(url, workers=1)
    (toy_copy / "val" / "val-000000.tar").write_bytes(b"short")
    with pytest.raises(InputError, match="cut short"):
        verify(url, workers=1)


def test_streaming_stays_in_bounds_and_downloads_each_shard_once(
    twelve, web, tmp_path, monkeypatch
):
    server = web(twelve)
    here, there = (open_shards(place).split("train") for place in (twelve, server.url))
    limit = limit_cache(monkeypatch, there, shards=6)
    check_cache_holds(there, window=3)
    order = islice(batch_order(there.counts, 0, batch=20, window=3), 60)
    for step, batch in enumerate(read_ahead(there, order, batch=20, window=3)):
        assert [there.record(n).members for n in batch] == [here.record(n).members for n in batch]
        if step == 0:
            assert len(server.asked) <= 1 + 3
        if step == 12:  # the second window is fetched before the first is spent
            wait_for(lambda: len(list(tmp_path.glob("cache/shards/*.tar"))) == 6)
        if step % 15 == 0:
            assert cached_bytes(tmp_path) <= limit
    assert step == 59
    assert set(Counter(server.asked).values()) == {1}


def test_readers_survive_each_others_evictions(twelve, web, monkeypatch):
    here, there = (open_shards(place).split("train") for place in (twelve, web(twelve).url))
    limit_cache(monkeypatch, there, shards=1)
    positions = [n * 307 % 1200 for n in range(40)]
    expected = [here.record(n).members for n in positions]
    with ThreadPoolExecutor(4) as pool:
        assert [record.members for record in pool.map(there.record, positions)] == expected
    assert [record.members for record in parallel_map(there.record, positions, 2)] == expected


def test_a_cache_too_small_for_the_shuffle_is_refused_with_the_cure(twelve, web, monkeypatch):
    split = open_shards(web(twelve).url).split("train")
    limit_cache(monkeypatch, split, shards=5)
    with pytest.raises(InputError, match=r"TIMDATA_CACHE_GIB.*runtime\.window=2"):
        check_cache_holds(split, split.window)
    monkeypatch.setenv("TIMDATA_CACHE_GIB", "lots")
    with pytest.raises(InputError, match="must be a number"):
        split[0]


def test_a_full_cache_disk_is_named_at_once(toy_build, web):
    refusal = Process("timdata", "inspect", web(toy_build).url, file_size=9999).ends(1, seconds=30)
    assert "point $TIMDATA_CACHE to another disk" in refusal.stderr


def test_larger_shards_make_a_narrower_window():
    assert [window_for([mib * 2**20] * 999) for mib in (1, 64, 900)] == [256, 64, 16]


@pytest.mark.parametrize("form", ["http://ann:hunter2@{}", "http://{}?token=hunter2"])
def test_credentials_reach_the_server_and_nothing_else(toy_copy, web, tmp_path, command, form):
    basic = "Basic " + base64.b64encode(b"ann:hunter2").decode()

    def guard(handler):
        if handler.headers["Authorization"] != basic and not handler.path.endswith("=hunter2"):
            handler.send_error(401)
            return True
        return False

    server = web(toy_copy, guard)
    url = form.format(server.url.removeprefix("http://"))
    data = open_shards(url)
    inspect(url, html=tmp_path / "page.html", workers=1)
    shown = [repr(data), repr(data.split("val").files), str(data.split("val").record(0))]
    shown.append((tmp_path / "page.html").read_text())
    server.meddle = lambda handler: handler.send_error(403) or True
    shown.append(command("timdata", "verify", url, fails=True).stderr)
    assert "Check the credentials" in shown[-1]
    assert all(server.url in text and "hunter2" not in text for text in shown)
    assert not any(b"hunter2" in data for data in contents(tmp_path / "cache").values())


def test_a_link_signed_for_one_tar_needs_no_manifest(toy_build, web):
    server = web(toy_build, lambda h: not h.path.endswith(".tar?sig=a") and not h.send_error(403))
    assert len(open_shards(f"{server.url}/val/val-000000.tar?sig=a").split("val")) == 10


@given(st.text("ab/:@%+=!", max_size=8), st.text("ab/:@%+=&?", max_size=8))
def test_any_password_and_token_come_out_of_a_url_and_go_back(password, token):
    url = f"https://ann:x{password.replace('@', '%40')}@host.test:8443/a/b.tar?t={token}"
    public, secrets = split_secrets(url)
    assert public == redacted(url) == "https://host.test:8443/a/b.tar"
    assert secrets.sign(public) == url


@pytest.mark.parametrize("url", ["http://host.test:80/a@b/c.tar", "hf://datasets/a/b@main/c.tar"])
def test_an_at_sign_in_a_path_is_no_login(url):
    assert split_secrets(url)[0] == url
