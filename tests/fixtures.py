"""Fixtures of the renderer and the browser, for the modules that import them."""

import pytest

import timdata
import timmodel

QUICK_RENDERER = {
    "loss.perceptual": 0,
    "loss.pixel": 20,
    "model.channels": 16,
    "model.hidden": 16,
    "critic.channels": 8,
    "train.size": "64x32",
    "runtime.validations": 1,
}


@pytest.fixture(scope="session")
def street_photos(streets, tmp_path_factory):
    out = tmp_path_factory.mktemp("street-photos")
    timdata.build_photos(streets, out, size="128x64", workers=1)
    return out


@pytest.fixture(scope="session")
def renderer(street_photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("renderer")
    options = {"preset": "tiny", "steps": 60, "settings": QUICK_RENDERER}
    return timmodel.train_renderer(street_photos, out, **options).folder


@pytest.fixture(scope="module")
def chromium(program):
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium):
    """Open a URL as a new visitor. Requests to anywhere else are stopped, and fail the test."""
    contexts, faults = [], []

    def stop(route):
        faults.append(route.request.url)
        route.abort()

    def open_page(url):
        contexts.append(context := chromium.new_context())
        context.route(lambda to: not to.startswith(("file:", "http://127.0.0.1:")), stop)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
