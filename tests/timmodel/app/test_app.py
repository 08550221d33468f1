"""The editor, driven in Chromium on loopback."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import timmodel
from shards.labels import cityscapes
from shards.support.errors import InputError
from timmodel.app.examples import load_examples
from timmodel.app.server import MAX_UPLOAD_BYTES

pytest.importorskip("gradio")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def url(run, renderer):
    with timmodel.serve(run, render=renderer) as url:
        yield url


def opened(page):
    expect(page.get_by_alt_text("Input")).to_be_visible()
    return page


def edit(page, text):
    page.get_by_placeholder("Say what to change").fill(text)
    page.get_by_role("button", name="Edit", exact=True).click()
    if text:
        expect(page.locator(".history li").last).to_contain_text(text)


def upload(page, path, button="Upload a map"):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download the {name}").click()
    return np.asarray(Image.open(download.value.path()))


def test_upload_chain_undo_and_download(visit, url, run, renderer, streets, tmp_path):
    instances, photo = min(streets.rglob("*_instanceIds.png")), min(streets.rglob("*8bit.png"))
    page = opened(visit(url))
    edit(page, "add a car")
    upload(page, instances)
    expect(page.locator(".history li")).to_have_count(0)
    upload(page, photo, "Add its real photo")
    expect(page.get_by_alt_text("Real photo")).to_be_visible()
    texts = ["remove the nearest car", "add a person on the left", "push the car away"]
    for text in texts:
        edit(page, text)
    expect(page.get_by_alt_text("Predicted mask")).to_be_visible()
    expect(page.locator(".head").first.locator("span")).to_have_text(texts[-1].split())
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".history li")).to_have_count(2)
    files = {name: tmp_path / f"{name}.png" for name in ("map", "photo")}
    options = {"render": renderer, "photo": photo, "map_out": files["map"]}
    timmodel.edit(run, instances, texts[:2], files["photo"], **options)
    for name, file in files.items():
        assert np.array_equal(downloaded(page, name), np.asarray(Image.open(file)))


def test_visitors_are_apart_and_their_text_stays_text(visit, url):
    first, second = opened(visit(url)), opened(visit(url))
    edit(first, "remove the <u>car</u> ${6 * 7} {{ 6 * 7 }}")
    edit(second, "add a car")
    edit(first, "add a person")
    expect(first.locator(".history li")).to_have_count(2)
    expect(second.locator(".history li")).to_have_count(1)
    assert not first.locator(".history u").count()


def test_a_mistake_is_named_and_loses_nothing(visit, url, tmp_path):
    Image.new("L", (8, 8), 99).save(tmp_path / "wrong.png")
    Image.new("1", (5000, 5000)).save(tmp_path / "huge.png")
    (tmp_path / "heavy.png").write_bytes(bytes(MAX_UPLOAD_BYTES + 1))
    page = opened(visit(url))
    edit(page, "add a car")
    edit(page, "")
    expect(page.locator(".message")).to_contain_text("is empty")
    upload(page, tmp_path / "wrong.png")
    expect(page.locator(".message")).to_contain_text("wrong.png holds label id 99")
    uploads = Path(os.environ["GRADIO_TEMP_DIR"])
    assert str(uploads) not in page.locator(".message").inner_text()
    upload(page, tmp_path / "huge.png")
    expect(page.locator(".message")).to_contain_text("Scale it down")
    upload(page, tmp_path / "heavy.png")
    expect(page.get_by_text("maximum allowed size")).to_be_visible()
    expect(page.locator(".history li")).to_have_count(1)
    assert not list(uploads.rglob("*.png"))
    assert page.request.get(f"{url}gradio_api/file={tmp_path / 'wrong.png'}").status == 403
    assert page.request.get(f"{url}config").json()["analytics_enabled"] is False


def test_it_listens_on_loopback_alone(url, run):
    port = urlsplit(url).port
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert {address.ip for address in listening if address.port == port} == {"127.0.0.1"}
    with pytest.raises(InputError, match="another --port"), timmodel.serve(run, port=port):
        pass


def test_shards_give_examples(street_edits, street_photos):
    assert all(
        example.instruction for example in load_examples(street_edits, cityscapes()).values()
    )
    assert all(e.photo.ndim == 3 for e in load_examples(street_photos, cityscapes()).values())
    with pytest.raises(InputError, match="another kind"):
        load_examples(street_edits, None)
