from tests.fixtures import chromium, renderer, street_photos, visit  # noqa: F401
