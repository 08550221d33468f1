import numpy as np
from PIL import Image
from playwright.sync_api import expect

import timmodel
from tests.narrated import ID, ring


def stroke(page, points):
    box = page.get_by_label("Canvas").bounding_box()
    first, *rest = (points * [box["width"], box["height"]] + [box["x"], box["y"]]).tolist()
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()


def test_typed_phrases_and_strokes_become_a_scene(visit, narrator_run, renderer_run, tmp_path):
    with timmodel.serve(narrator_run, render=renderer_run) as url:
        page = visit(url)
        phrase, listed = page.get_by_placeholder("Type a phrase"), page.locator(".history li")
        stroke(page, ring(0.5, 0.5)[::4])
        expect(page.get_by_role("alert")).to_contain_text("type a phrase first")

        phrase.fill("a dog")
        stroke(page, ring(0.8, 0.3, 0.1)[::2])
        expect(listed).to_have_text(["a dog: dog"])
        expect(phrase).to_have_value("")
        expect(page.get_by_alt_text("Rendered photo")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_text("Download the map").click()
        download.value.save_as(tmp_path / "map.png")
        rows, columns = np.nonzero(np.asarray(Image.open(tmp_path / "map.png")) == ID["dog"])
        assert np.allclose([columns.mean() / 64, rows.mean() / 64], [0.8, 0.3], atol=0.04)

        phrase.fill("a zebra")
        page.get_by_text("Add anywhere").click()
        expect(listed.last).to_contain_text("not drawn")
        page.get_by_text("Undo").click()
        expect(listed).to_have_count(1)
        page.get_by_text("Clear").click()
        expect(listed).to_have_count(0)
